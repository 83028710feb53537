"""`kerassurv publish`: a saved model as a prior file, a calculator and a table for a paper."""

from argparse import Namespace
from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

import kerassurv as ks
from kerassurv._core import limits
from kerassurv._core.confidence import normal_deviations
from kerassurv._core.problems import Blank, Option, Problem, Refusal, refuse
from kerassurv._core.types import FittedNet
from kerassurv.cli.cohort_file import check_outputs
from kerassurv.cli.new_rows import NewRows, skipped_by_flag
from kerassurv.cli.wording import say
from kerassurv.priors.equations import CoxEquation
from kerassurv.priors.fields import Fields
from kerassurv.priors.from_model import read_inputs, to_equation
from kerassurv.priors.levels import ANY_OTHER
from kerassurv.priors.syntax import spelled


def publish(options: Namespace) -> None:
    # `--out ours` and `--out ours.toml` both write ours.toml and ours.html.
    stem = options.out.with_suffix("") if options.out.suffix.lower() in (".toml", ".html") else options.out
    prior_file = stem.with_name(f"{stem.name}.toml")
    page = stem.with_name(f"{stem.name}.html")
    check_outputs([prior_file, page], [options.table, options.model])
    new = NewRows.read(options, [options.model])
    if not new.saved:
        raise ValueError(f"{options.model} is a prior file already. `publish` takes a saved model.")
    (model,) = new.saved
    unit = _time_unit(model.time_unit, options)
    table = _usable_rows(new, options)

    net = model.load(model.trusting(new.vouched))
    equation = to_equation(net, table, options.times, unit, options.cause, options.tolerance)
    equation.name = options.name or stem.name
    equation.source = options.source
    ks.priors.save(equation, prior_file, fingerprint=options.fingerprint)
    say(f"Wrote {prior_file}")
    if len(Fields.of(equation)) > limits.CALCULATOR_FIELDS:
        say(f"No calculator was written: the equation has more than {limits.CALCULATOR_FIELDS:,} inputs.")
    else:
        ks.report.calculator(page, equation)
        say(f"Wrote {page}")
    print(for_a_paper(equation, _intervals(net, table) if equation.distance and equation.distance.exact else {}))


def for_a_paper(equation: CoxEquation, intervals: Mapping[str, str]) -> str:
    """All that a reader needs to work out a risk, with every digit that the prior file has."""
    assert equation.distance is not None
    baseline = {f"Time ({equation.time_unit})": _in_full(equation.times), "S0": _in_full(equation.baseline)}
    parts = [
        f"Risk by time t = 1 - S0(t) ^ exp(score - centre), where centre = {equation.centre:.15g}\n"
        "and the score is the sum of each term times its coefficient. A test counts as 1 if true, and 0 if not.",
        _aligned(_terms(equation, intervals)),
        _aligned(pd.DataFrame(baseline)),
        _aligned(_inputs(equation)),
        *_notes(equation),
        equation.distance.in_words(),
    ]
    return "\n\n".join(parts)


def _terms(equation: CoxEquation, intervals: Mapping[str, str]) -> pd.DataFrame:
    coefficients = equation.score.coefficients
    table = pd.DataFrame({"Term": [term.text for term in equation.score.terms], "Coefficient": _in_full(coefficients)})
    # One term of a spline has no meaning of its own, and an approximation's are not estimates of any effect.
    if equation.distance and equation.distance.exact:
        table["Hazard ratio"] = [_as_ratios(coefficient) for coefficient in coefficients]
    if intervals:
        table["95% interval"] = [intervals.get(term.text, "") for term in equation.score.terms]
    return table


def _intervals(net: FittedNet, table: pd.DataFrame) -> dict[str, str]:
    """Each term's interval for its hazard ratio, by the term's text, if the model has them."""
    effects = ks.explain.coefficients(net).dropna(subset="se")
    margin = normal_deviations(0.95) * np.array([-1, 1])
    ends = {(each.column, each.term): each.coefficient + margin * each.se for each in effects.itertuples()}
    terms = [term for each in read_inputs(net, table) for term in each.main_terms() if (term.column, term.name) in ends]
    return {term.text: _as_ratios(*ends[term.column, term.name]) for term in terms}


def _as_ratios(*coefficients: float) -> str:
    """One ratio, or a span of them, with enough decimals to show how they differ from 1."""
    size = max(map(abs, coefficients))
    if not 1e-5 < size < 4:
        return " to ".join(f"exp({coefficient:.3g})" for coefficient in coefficients)
    decimals = max(1 - int(np.floor(np.log10(size))), 2)
    return " to ".join(f"{np.exp(coefficient):.{decimals}f}" for coefficient in coefficients)


def _inputs(equation: CoxEquation) -> pd.DataFrame:
    allowed = {name: each.in_words() for name, each in equation.score.ranges.items()}
    for name, levels in equation.score.levels.items():
        allowed[name] = ", ".join("any other, as missing" if level == ANY_OTHER else repr(level) for level in levels)
    return pd.DataFrame({"Input": [spelled(name) for name in allowed], "Values": list(allowed.values())})


def _notes(equation: CoxEquation) -> list[str]:
    notes = []
    if equation.score.define:
        notes.append("\n".join(f"{name} = {each.text}" for name, each in equation.score.define.items()))
    if any("rcs(" in term.text for term in equation.score.terms):
        notes.append("rcs(x, knots, term=j) is non-linear term j of a restricted cubic spline, scaled as in R's rms.")
    if equation.scope is not None:
        notes.append(f"The risk is that of {equation.scope.in_words()}.")
    return notes


def _in_full(values: Iterable[float]) -> list[str]:
    return [f"{value:.15g}" for value in values]


def _aligned(table: pd.DataFrame) -> str:
    """Columns of text, flush left."""
    lines = [list(table.columns), *table.to_numpy().tolist()]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths, strict=True)).rstrip() for line in lines)


def _usable_rows(new: NewRows, options: Namespace) -> pd.DataFrame:
    table = new.table
    while True:
        problems = new.check(table)
        skipped = skipped_by_flag(problems, options)
        refuse([*new.problems, *(problem for problem in problems if problem not in skipped)])
        if not skipped:
            return table
        for problem in skipped:
            say(f"Left out: {problem.what}")
        table = table.iloc[np.setdiff1d(np.arange(len(table)), np.concatenate([each.rows for each in skipped]))]
        if table.empty:
            refuse(skipped)


def _time_unit(fitted: str | None, options: Namespace) -> str:
    if fitted and options.time_unit not in (None, fitted):
        raise ValueError(f"The model counts time in {fitted}, so --times and --time-unit must be in {fitted} too.")
    if not fitted and not options.time_unit:
        what = "The model does not know its unit of time, which a prior file must state."
        raise Refusal(Problem(what, (Option("time_unit", (Blank("UNIT"),)), ".")))
    return fitted or options.time_unit
