"""One offline page on which anybody can work out an equation's risks."""

import base64
import hashlib
import os
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd

from kerassurv import __version__, priors
from kerassurv._core import limits
from kerassurv._core.types import PathLike, Times
from kerassurv.priors.entries import rounded
from kerassurv.priors.equations import Equation
from kerassurv.priors.fields import Fields
from kerassurv.priors.groups import ByGroup
from kerassurv.priors.parametric import Parametric
from kerassurv.priors.ranges import DeclaredRanges, read_ranges
from kerassurv.priors.saving import examples_for, unwrap
from kerassurv.report.page_model import PageModel
from kerassurv.report.rendering import fill_template

# The arithmetic comes first, and then the form and the chart that use it.
_SCRIPTS = [Path(__file__).with_name(name) for name in ("calculator_risks.js", "calculator_form.js")]
_MOST_TIMES_LISTED = 12


def calculator(
    path: PathLike,
    equation: priors.Prior | PathLike,
    *,
    title: str | None = None,
    times: Times | None = None,
    time_unit: str | None = None,
    ranges: DeclaredRanges | None = None,
) -> None:
    """Write a page with a field for each of an equation's inputs, which shows the risks and their curve.

    The page is one file. It makes no request, so what is typed into it stays on the device.

    Args:
        path: The HTML file to write. It is replaced only once the new page is complete.
        equation: Any equation in `ks.priors`, or the path of its prior file.
        title: The page's heading; by default the equation's name.
        times: The times to list, in the equation's own unit. By default they are its published times, or a few up
            to its horizon.
        time_unit: Its unit of time, if it does not know: hours, days, weeks, months or years.
        ranges: `(low, high)` or `(low, high, step)` for numeric inputs, beside any that the equation states. The
            page refuses other values.

    Example:
        >>> from pathlib import Path
        >>> ks.report.calculator("rotterdam.html", ks.datasets.prior_file(), ranges={"nodes": (0, 50)})
        >>> "Rotterdam equation" in Path("rotterdam.html").read_text("utf-8")
        True
    """
    if isinstance(path, priors.Prior):
        raise ValueError("The path comes first, and then the equation: calculator(path, equation).")
    prior = priors.load(equation) if isinstance(equation, str | os.PathLike) else equation
    model, unit, scope = unwrap(prior, time_unit)
    if not isinstance(model, Equation):
        raise ValueError(
            f"A calculator needs an equation, which works out risks from inputs, not a {type(model).__name__}. "
            "A SurvivalNet gives one with to_equation."
        )
    fields = _fields(model, ranges)
    listed = _listed_times(model) if times is None else np.unique(np.asarray(times, np.float64))
    if not listed.size:
        raise ValueError("`times` must list at least one time.")
    answering = model.answering_at(listed)
    example = _example(model, fields)

    data = {
        "fields": [asdict(field) | {"example": example.get(name, "")} for name, field in fields.items()],
        "equation": PageModel(fields).equation(answering),
        "times": answering.times.tolist(),
        "listed": np.searchsorted(answering.times, listed).tolist(),
        "smooth": _is_parametric(model),
        "unit": unit or "",
    }
    script = "\n".join(file.read_text("utf-8") for file in _SCRIPTS)
    fill_template(
        "calculator.html",
        path,
        data=data,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        title=title or (model.name if model.name not in ("prior", "equation") else "Risk calculator"),
        event="the event" if scope is None else scope.in_words(),
        source=model.source,
        distance=model.distance,
        has_example=bool(example),
        version=__version__,
    )


def _fields(model: Equation, ranges: DeclaredRanges | None) -> Fields:
    fields = Fields.of(model)
    limits.check(len(fields), limits.CALCULATOR_FIELDS, "inputs for a calculator")
    for name, allowed in read_ranges(ranges).items():
        field = fields.get_alike(name)
        if field is None or field.levels:
            raise ValueError(f"`ranges` names {name!r}, which is not one of the equation's numeric inputs.")
        field.range = allowed
    return fields


def _example(model: Equation, fields: Fields) -> dict[str, str]:
    """The first worked example's values, as someone would type or choose them."""
    rows = [example["row"] for example in examples_for(model)]
    texts = {}
    for name, value in rows[0].items() if rows else ():
        field = fields.get_alike(name)
        if field is not None and not pd.isna(value):
            texts[field.name] = field.text_rule.normalize(
                value if field.levels or isinstance(value, str) else float(value)
            )
    return texts


def _is_parametric(model: object) -> bool:
    if isinstance(model, ByGroup):
        return all(map(_is_parametric, model.equations.values()))
    return isinstance(model, Parametric)


def _listed_times(model: Equation) -> np.ndarray:
    """The published times, or evenly many of them; or round ones, if the equation answers at any."""
    last = model.times[-1]
    if not _is_parametric(model):
        return model.times[::-1][:: 1 + (len(model.times) - 1) // _MOST_TIMES_LISTED][::-1]
    steps = np.array([1, 2, 5, 10]) * 10 ** np.floor(np.log10(last / 6))
    step = steps[steps >= last / 6][0]
    return np.unique([*(rounded(time, 6) for time in np.arange(step, last - step / 4, step)), last])
