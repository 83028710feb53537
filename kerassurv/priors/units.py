"""Units of time, and the refusals that keep a prior's unit and a cohort's from being confused."""

from kerassurv._core.problems import Blank, Option, Problem, Refusal

DAYS_IN = {"hours": 1 / 24, "days": 1.0, "weeks": 7.0, "months": 365.25 / 12, "years": 365.25}


def unit_not_stated(name: str, unit: str) -> Refusal:
    """The refusal of local outcomes whose unit nobody has said."""
    what = f"The prior ({name}) counts time in {unit}, and the unit of the cohort's times is not stated."
    remedy = (Option("time_unit", (Blank("UNIT"),)), f", where UNIT is one of {', '.join(DAYS_IN)}.")
    return Refusal(Problem(what, remedy))


def check_same_unit(name: str, own: str | None, stated: str) -> None:
    if own not in (None, stated):
        raise ValueError(f"The prior ({name}) counts time in {own}, but its `time_unit` was given as {stated!r}.")
