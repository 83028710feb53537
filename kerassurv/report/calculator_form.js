// The form, the table and the chart. Every name and level goes into the page as a text node.

const page = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);
const MOST_CHOICES = 12;
const MOST_NAMES = 8;
// A level that the equation does not look for.
const OTHER = "Any other";
const NUMBER = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;
// Many phones offer only a decimal comma. One before exactly three digits might mark thousands, so it is refused.
const DECIMAL_COMMA = /^[+-]?(0?,\d+|\d+,(?!\d{3}$)\d+)$/;

function add(parent, tag, attributes = {}, text = "") {
  const element = document.createElementNS(parent.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return parent.appendChild(element);
}

// The values of a drop-down list, or null for a field that is typed in.
function choicesOf(field) {
  if (field.levels.length) return field.closed ? field.levels : [...field.levels, OTHER];
  const [low, high, step] = field.range ?? [];
  const count = step ? Math.floor((high - low) / step + SLACK) + 1 : Infinity;
  if (count > MOST_CHOICES) return null;
  return Array.from({ length: count }, (_, n) => String(Number((low + n * step).toPrecision(12))));
}

function addField(field, place) {
  const box = add(byId("fields"), "div", { class: "field" });
  const id = `field-${place}`;
  const choices = choicesOf(field);
  add(box, "label", { for: id, dir: "auto" }, field.name);
  const control = add(box, choices ? "select" : "input", { id, "aria-describedby": `${id}-hint ${id}-error` });
  const hints = [];
  if (choices) {
    const gap = field.others_are_gaps ? "Other or not known" : "Not known";
    add(control, "option", { value: "" }, field.optional ? gap : "Choose");
    for (const choice of choices) add(control, "option", { value: choice }, choice);
  } else {
    // A phone's decimal keypad has no minus sign.
    if (field.range && field.range[0] >= 0) control.inputMode = "decimal";
    hints.push(field.range ? rangeInWords(field.range) : "A number; no range is stated");
    if (field.optional) hints.push("blank if not known");
  }
  add(box, "p", { id: `${id}-hint`, class: "note" }, hints.join("; "));
  return { ...field, place, control, isTyped: !choices, error: add(box, "p", { id: `${id}-error`, class: "error" }) };
}

const fields = page.fields.map(addField);

// A field's text as the equation takes it, or null for a gap.
function read(field) {
  if (!field.isTyped) return field.control.value || null;
  let text = field.control.value.trim().replace("\u2212", "-");
  if (text === "") return null;
  if (DECIMAL_COMMA.test(text)) text = text.replace(",", ".");
  if (!NUMBER.test(text) || !Number.isFinite(Number(text))) {
    throw new Refusal([field.place], "must be a plain number, such as 12.5");
  }
  if (field.range && !isInRange(Number(text), field.range)) {
    throw new Refusal([field.place], `must be from ${rangeInWords(field.range)}`);
  }
  return text;
}

// The result of `work`; or, if it refuses, null, with the refusal added to `refusals`.
function attempt(work, refusals) {
  try {
    return work();
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    refusals.push(error);
    return null;
  }
}

function named(places, joiner) {
  const names = [...new Set(places)].sort((a, b) => a - b).map((place) => fields[place].name);
  const more = names.length > MOST_NAMES ? ` and ${names.length - MOST_NAMES} more` : "";
  return names.slice(0, MOST_NAMES).join(joiner) + more;
}

function update() {
  const refusals = [];
  const row = fields.map((field) => attempt(() => read(field), refusals));
  const risks = refusals.length ? null : attempt(() => risksOf(page.equation, row, page.times), refusals);
  const sentence = (refusal) => `${named(refusal.fields, " with ") || "An input"} ${refusal.message}.`;

  for (const field of fields) {
    const own = refusals.find((refusal) => refusal.fields.includes(field.place));
    field.error.textContent = own ? sentence(own) : "";
    field.control.setAttribute("aria-invalid", Boolean(own));
  }
  const answered = Array.isArray(risks);
  const blank = fields.filter((field) => field.optional && row[field.place] === null).map((field) => field.place);
  let status = refusals.map(sentence).join(" ");
  if (isUnknown(risks)) status = `Fill in ${named(risks.fields, ", ")}.`;
  if (answered && blank.length) status = `Taken as not known: ${named(blank, ", ")}.`;

  byId("status").textContent = status;
  byId("status").className = refusals.length ? "refused" : "";
  byId("risks").hidden = !answered;
  byId("figure").hidden = !answered;
  byId("risks").tBodies[0].replaceChildren();
  if (answered) {
    showTable(risks);
    showChart(risks);
  }
}

const inFigures = (value) => value.toLocaleString("en", { maximumSignificantDigits: 6 });

function timeInWords(time) {
  if (!page.unit) return `time ${inFigures(time)}`;
  return `${inFigures(time)} ${time === 1 ? page.unit.slice(0, -1) : page.unit}`;
}

// No equation is sure enough to print 0% or 100%.
function inPercent(risk) {
  if (risk < 0.00005) return "below 0.01%";
  if (risk > 0.999) return "above 99.9%";
  return `${(100 * risk).toFixed(risk < 0.01 ? 2 : 1)}%`;
}

function showTable(risks) {
  for (const place of page.listed) {
    const line = add(byId("risks").tBodies[0], "tr");
    add(line, "th", { scope: "row" }, `By ${timeInWords(page.times[place])}`);
    add(line, "td", { "data-time": page.times[place], "data-risk": risks[place] }, inPercent(risks[place]));
  }
}

// A round step that divides `span` into five parts at most.
function roundStep(span) {
  const power = 10 ** Math.floor(Math.log10(span / 5));
  return power * [1, 2, 5, 10].find((factor) => 5 * factor * power >= span * (1 - SLACK));
}

function showChart(risks) {
  const chart = byId("chart");
  // One unit is one pixel, so that the labels are as large on a phone as anywhere.
  const width = byId("figure").clientWidth;
  const height = clip(0.62 * width, 190, 300);
  const margin = { left: 48, right: 20, top: 10, bottom: 44 };
  chart.replaceChildren();
  chart.setAttribute("viewBox", `0 0 ${width} ${height}`);

  const last = page.times.at(-1);
  const highest = Math.max(risks.at(-1), 0.01);
  const riskStep = roundStep(highest);
  const lines = Math.ceil(highest / riskStep - SLACK);
  const x = (time) => margin.left + (time / last) * (width - margin.left - margin.right);
  const y = (risk) => margin.top + (1 - risk / (lines * riskStep)) * (height - margin.top - margin.bottom);

  for (let line = 0; line <= lines; line++) {
    const level = y(line * riskStep);
    add(chart, "line", { class: "grid", x1: x(0), x2: x(last), y1: level, y2: level });
    add(chart, "text", { x: x(0) - 8, y: level + 4, "text-anchor": "end" }, `${inFigures(100 * line * riskStep)}%`);
  }
  for (let time = 0; time <= last * (1 + SLACK); time += roundStep(last)) {
    add(chart, "text", { x: x(time), y: y(0) + 20, "text-anchor": "middle" }, inFigures(time));
  }
  add(chart, "text", { x: x(last / 2), y: height - 4, "text-anchor": "middle" }, page.unit ? `Time (${page.unit})` : "Time");

  const points = [[x(0), y(0)], ...risks.map((risk, place) => [x(page.times[place]), y(risk)])];
  add(chart, "polyline", { class: page.smooth ? "curve" : "curve joined", points: points.join(" ") });
  for (const place of page.smooth ? page.listed : page.times.keys()) {
    add(chart, "circle", { class: "point", cx: x(page.times[place]), cy: y(risks[place]), r: 4 });
  }
}

function fillWith(textOf) {
  for (const field of fields) {
    const text = textOf(field);
    field.control.value = text;
    // An example may hold a level that the list has only as one of the others.
    if (field.control.selectedIndex < 0) field.control.value = field.closed ? "" : OTHER;
  }
  update();
}

byId("form").addEventListener("input", update);
byId("form").addEventListener("change", update);
byId("form").addEventListener("submit", (event) => event.preventDefault());
byId("example").addEventListener("click", () => fillWith((field) => field.example));
byId("clear").addEventListener("click", () => fillWith(() => ""));
addEventListener("resize", update);
update();
