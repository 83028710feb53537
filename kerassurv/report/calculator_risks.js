"use strict";
// An equation's risks for one row, as kerassurv.priors works them out. `row` has each field's text, or null for a gap.

const LOWEST_SURVIVAL = Math.exp(-700);
const HIGHEST_PREDICTOR = 300;
const SLACK = 1e-6;

// A value that cannot be known until these fields are filled in. NaN is different: undefined, as log(-1) is.
class Unknown {
  constructor(fields) {
    this.fields = fields;
  }
}

// Inputs for which the equation has no answer. `fields` are at fault, and `problem` completes a sentence about them.
class Refusal extends Error {
  constructor(fields, problem) {
    super(problem);
    this.fields = fields;
  }
}

const isUnknown = (value) => value instanceof Unknown;
const sum = (values) => values.reduce((total, value) => total + value, 0);
const clip = (x, low, high) => Math.min(Math.max(x, low), high);

function restrictedCubic(term, x, ...knots) {
  const cube = (knot) => Math.max(x - knot, 0) ** 3;
  const own = knots[term - 1];
  const [beforeLast, last] = knots.slice(-2);
  const tail = cube(beforeLast) * (last - own) - cube(last) * (beforeLast - own);
  return (cube(own) - tail / (last - beforeLast)) / (last - knots[0]) ** 2;
}

const FUNCTIONS = {
  Add: (a, b) => a + b,
  Sub: (a, b) => a - b,
  Mult: (a, b) => a * b,
  Div: (a, b) => a / b,
  // JavaScript alone leaves 1 to an infinite power undefined.
  Pow: (a, b) => (Math.abs(a) === 1 && !Number.isFinite(b) ? 1 : a ** b),
  USub: (a) => -a,
  UAdd: (a) => a,
  Not: (a) => a === 0,
  Lt: (a, b) => a < b,
  LtE: (a, b) => a <= b,
  Gt: (a, b) => a > b,
  GtE: (a, b) => a >= b,
  log: Math.log,
  ln: Math.log,
  log2: Math.log2,
  log10: Math.log10,
  log1p: Math.log1p,
  exp: Math.exp,
  sqrt: Math.sqrt,
  abs: Math.abs,
  min: Math.min,
  max: Math.max,
  clip,
  rcs: restrictedCubic,
};

// The result of `operate`, unless one of the operands is unknown or undefined.
function madeFrom(operands, operate) {
  const unknown = operands.filter(isUnknown);
  if (unknown.length) return new Unknown([...new Set(unknown.flatMap((each) => each.fields))]);
  return operands.some(Number.isNaN) ? NaN : Number(operate(...operands));
}

// One test that is `decisive` settles them all: true for "or", and false for "and".
function decidedBy(decisive, tests) {
  return tests.includes(decisive) ? decisive : madeFrom(tests, () => 1 - decisive);
}

// A gap leaves a value unknown only where it could change it.
function evaluate(node, row, defined) {
  const [kind, first, ...rest] = node;
  const visit = (operand) => evaluate(operand, row, defined);
  const truth = (operand) => madeFrom([visit(operand)], (value) => value !== 0);
  switch (kind) {
    case "number":
      return first;
    case "defined":
      return defined[first];
    case "missing":
      return Number(row[first] === null);
    case "column":
      return row[first] === null ? new Unknown([first]) : asNumber(row[first]);
    case "level":
      return row[first] === null ? new Unknown([first]) : Number(rest[0].includes(row[first]));
    case "and":
    case "or":
      return decidedBy(Number(kind === "or"), [first, ...rest].map(truth));
    case "among": {
      const value = visit(first);
      const tests = rest.map((option) => madeFrom([value, visit(option)], (a, b) => a === b));
      return decidedBy(1, tests);
    }
    case "if": {
      const test = truth(first);
      return test === 1 ? visit(rest[0]) : test === 0 ? visit(rest[1]) : test;
    }
    default: {
      const operands = rest.map(visit);
      if (first === "Mult" && operands.includes(0) && operands.some(isUnknown)) return 0;
      return madeFrom(operands, FUNCTIONS[first]);
    }
  }
}

function asNumber(text) {
  return text === "true" ? 1 : text === "false" ? 0 : text === "" ? NaN : Number(text);
}

// The fields that go into an expression.
function fieldsOf(node, equation, seen = new Set()) {
  if (seen.has(node)) return [];
  seen.add(node);
  const [kind, first] = node;
  if (kind === "defined") return fieldsOf(equation.define[first], equation, seen);
  if (["column", "level", "missing"].includes(kind)) return [first];
  return node.filter(Array.isArray).flatMap((operand) => fieldsOf(operand, equation, seen));
}

// The sum of each list of terms, or an Unknown.
function scores(lists, equation, row) {
  const defined = [];
  for (const node of equation.define) defined.push(evaluate(node, row, defined));
  const product = ([coefficient, node]) => {
    const value = madeFrom([evaluate(node, row, defined)], (x) => coefficient * x);
    if (isUnknown(value) || Number.isFinite(value)) return value;
    throw new Refusal(fieldsOf(node, equation), "cannot take that value in this equation");
  };
  const totals = lists.map((terms) => madeFrom(terms.map(product), (...values) => sum(values)));
  return totals.some(isUnknown) ? madeFrom(totals) : totals;
}

function isInRange(value, [low, high, step]) {
  const slack = SLACK * (high - low);
  const steps = step === null ? 0 : (value - low) / step;
  return value >= low - slack && value <= high + slack && Math.abs(steps - Math.round(steps)) <= SLACK;
}

function rangeInWords([low, high, step]) {
  return `${low} to ${high}` + (step === null ? "" : ` in steps of ${step}`);
}

// One group's equation may allow less than the form as a whole does.
function checkInputs(equation, row) {
  for (const [field, range] of equation.ranges) {
    if (row[field] !== null && !isInRange(asNumber(row[field]), range)) {
      throw new Refusal([field], `must be from ${rangeInWords(range)}`);
    }
  }
  for (const [field, levels] of equation.allowed) {
    if (row[field] !== null && !levels.includes(row[field])) {
      throw new Refusal([field], `must be one of ${levels.join(", ")}`);
    }
  }
}

// Stirling's series, once the argument is large enough for it.
function logGamma(a) {
  if (a < 15) return logGamma(a + 1) - Math.log(a);
  const series = 1 / 12 - (1 / 360 - (1 / 1260 - 1 / (1680 * a * a)) / (a * a)) / (a * a);
  return (a - 0.5) * Math.log(a) - a + Math.log(2 * Math.PI) / 2 + series / a;
}

// The lower and upper tails at x of a gamma distribution of shape a: a power series, or Legendre's continued fraction.
function gammaTails(a, x) {
  if (x === Infinity) return [1, 0];
  const front = Math.exp(a * Math.log(x) - x - logGamma(a));
  const depth = Math.ceil(200 + 12 * Math.sqrt(a));
  if (x < a + 1) {
    let series = 1;
    for (let n = depth; n > 0; n--) series = 1 + (series * x) / (a + n);
    return [(front * series) / a, 1 - (front * series) / a];
  }
  let fraction = 0;
  for (let n = depth; n > 0; n--) fraction = (n * (a - n)) / (x - a + 2 * n + 1 + fraction);
  const upper = front / (x - a + 1 + fraction);
  return [1 - upper, upper];
}

// P(W <= z) for each standard error distribution.
const DISTRIBUTIONS = {
  extreme_value: (z) => -Math.expm1(-Math.exp(z)),
  logistic: (z) => 1 / (1 + Math.exp(-z)),
  normal(z) {
    const tail = gammaTails(0.5, (z * z) / 2)[1] / 2;
    return z < 0 ? tail : 1 - tail;
  },
  log_gamma: (z, q) => gammaTails(q ** -2, Math.exp(q * z) / q ** 2)[q > 0 ? 0 : 1],
};

// The chance of coming through one period.
const LINKS = {
  cloglog: (predictor) => Math.exp(-Math.exp(predictor)),
  logit: (predictor) => 1 / (1 + Math.exp(predictor)),
  log: (predictor) => Math.max(-Math.expm1(predictor), LOWEST_SURVIVAL),
};

function parametricRisks(equation, standardised) {
  const risk = (z) => DISTRIBUTIONS[equation.error](clip(z, -HIGHEST_PREDICTOR, HIGHEST_PREDICTOR), equation.q);
  let highest = 0;
  return standardised.map((z) => (highest = Math.max(highest, risk(z))));
}

// For each kind of equation: the lists of terms that it needs, and its risks given their sums.
const KINDS = {
  cox: {
    lists: (equation) => [equation.terms],
    risks(equation, [score]) {
      const ratio = Math.exp(Math.min(score - equation.centre, HIGHEST_PREDICTOR));
      return equation.hazards.map((hazard) => -Math.expm1(-ratio * hazard));
    },
  },
  discrete: {
    lists: (equation) => [equation.terms],
    risks(equation, [score]) {
      let survival = 1;
      return equation.baselines.map((baseline) => 1 - (survival *= LINKS[equation.link](baseline + score)));
    },
  },
  aft: {
    lists: (equation) => [equation.terms, equation.scale],
    risks(equation, [score, scale], times) {
      if (scale <= 0) throw new Refusal(fieldsOf(equation.scale[0][1], equation), "gives the equation no valid scale");
      const standardised = times.map((time) => (Math.log(time) - equation.intercept - score) / scale);
      return parametricRisks(equation, standardised);
    },
  },
  spline: {
    lists: (equation) => [equation.terms, ...equation.varying.map((each) => each.terms)],
    risks(equation, [score, ...values]) {
      const change = (time) => sum(equation.varying.map((each, place) => values[place] * each.effect[time]));
      const standardised = equation.baseline.map((baseline, time) => baseline + score + change(time));
      return parametricRisks(equation, standardised);
    },
  },
};

// The risk at each of the times, or an Unknown. It may throw a Refusal.
function risksOf(equation, row, times) {
  if (equation.kind === "groups") {
    const blank = equation.by.filter((field) => row[field] === null);
    if (blank.length) return new Unknown(blank);
    const own = equation.groups.find(({ levels }) => equation.by.every((field, i) => row[field] === levels[i]));
    if (!own) throw new Refusal(equation.by, "is not a group that has an equation");
    return risksOf(own, row, times);
  }
  checkInputs(equation, row);
  const kind = KINDS[equation.kind];
  const totals = scores(kind.lists(equation), equation, row);
  return isUnknown(totals) ? totals : kind.risks(equation, totals, times);
}
