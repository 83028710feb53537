"""Worked examples: checking an equation against those in its file, and working out new ones."""

from collections.abc import Mapping
from decimal import Decimal

import numpy as np
import pandas as pd

from kerassurv._core import limits
from kerassurv._core.problems import prefixed
from kerassurv.priors.base import Prior
from kerassurv.priors.entries import Entries, number, rounded
from kerassurv.priors.published import Anchored

_WIDEST_DEFAULT_TOLERANCE = 0.005
_DIGITS = 4


def work_example(prior: Anchored, row: Mapping[str, object]) -> Entries:
    """A row's risk at the last time. A gap is NaN, which TOML can hold."""
    plain = {str(name): _as_toml_holds(value) for name, value in row.items()}
    risk = prior.risk(pd.DataFrame([plain]))[0, -1]
    return {"time": float(prior.times[-1]), "risk": rounded(risk, _DIGITS), "row": plain}


def _as_toml_holds(value: object) -> object:
    if pd.isna(value):
        return np.nan
    return value.item() if isinstance(value, np.generic) else value


def check_examples(prior: Prior, examples: object) -> None:
    if not isinstance(examples, list):
        raise ValueError("each worked example must be a table headed [[examples]].")
    limits.check(len(examples), limits.PRIOR_EXAMPLES, "worked examples")
    for count, example in enumerate(examples, 1):
        if not isinstance(prior, Anchored):
            raise ValueError("a score has no risks, so it can have no worked examples.")
        _check_example(prior, example, f"worked example {count}")


def _check_example(prior: Anchored, example: object, label: str) -> None:
    if not isinstance(example, dict) or set(example) - {"tolerance"} != {"row", "time", "risk"}:
        raise ValueError(f"{label} needs `row`, `time` and `risk`, and may have `tolerance`.")
    row = example["row"]
    time = number(example["time"], f"`time` of {label}")
    published = number(example["risk"], f"`risk` of {label}")
    tolerance = number(example.get("tolerance", _default_tolerance(published)), f"`tolerance` of {label}")
    if not isinstance(row, dict) or any(isinstance(value, list | dict) for value in row.values()):
        raise ValueError(f"`row` of {label} must give one value for each column.")

    with prefixed(f"{label}: "):
        risk = prior.risk(pd.DataFrame([row]), [time]).item()
    if not abs(risk - published) <= tolerance:
        raise ValueError(
            f"{label} should give a risk of {published}, but the equation gives {risk:.5f}. "
            "Check the coefficients, the units and the centre."
        )


def _default_tolerance(published: float) -> float:
    """One in the last digit."""
    last_digit = 10.0 ** int(Decimal(str(published)).as_tuple().exponent)
    return min(last_digit, _WIDEST_DEFAULT_TOLERANCE)
