"""Scoring each subgroup on its own, and saying where one has too little to score."""

from collections.abc import Mapping, Sequence
from functools import cache, partial

import numpy as np
import pandas as pd

from kerassurv._core import limits
from kerassurv._core.curves import Curves
from kerassurv._core.types import Column
from kerassurv._intake.columns import read_levels
from kerassurv.metrics.cohort import Cohort, count_subjects
from kerassurv.metrics.score_table import CONCORDANCES, INTEGRALS, Plan, score_table

# With fewer subjects than this on either side, an estimate is mostly noise and its interval cannot be trusted.
FEWEST_EVENTS = 10
# The group of the rows that have no value.
NO_VALUE = "(missing)"
_MOST_GROUPS = 1_000
# A column with more different fractions than this is a measurement.
_MOST_FRACTIONS = 20


def read_groups(by: Column, cohort: Cohort) -> dict[object, np.ndarray]:
    """Each group's rows in the cohort, in the order of the values, and with the gaps last."""
    if isinstance(by, str):
        raise ValueError(f"`by` takes each row's group, such as X[{by!r}], and not the name of a column.")
    column = cohort.match_column(by, "by")
    advice = "Cut a measurement into bands first, as with pd.cut."
    if column.dtype.kind == "f" and (column.dropna() % 1).any():
        limits.check(column.nunique(), _MOST_FRACTIONS, f"different values in {column.name!r} for subgroups", advice)
    positions, levels = read_levels(column)
    limits.check(len(levels), _MOST_GROUPS, f"subgroups in {column.name!r}", advice)

    rows = pd.Series(positions).groupby(positions).indices
    gaps = rows.pop(-1, None)
    # A group goes by the spelling in its first row.
    names = column.iloc[[members[0] for members in rows.values()]].set_axis(list(rows))
    in_order = names.sort_values(key=_as_text if _is_mixed(names) else None)
    groups: dict[object, np.ndarray] = {name: rows[position] for position, name in in_order.items()}
    return groups if gaps is None else groups | {NO_VALUE: gaps}


def subgroup_table(
    cohort: Cohort,
    groups: Mapping[object, np.ndarray],
    models: Mapping[str, Curves],
    causes: Sequence[int | None],
    plan: Plan,
    z: float,
) -> pd.DataFrame:
    """`score_table` for each group and cause. Each group has its own censoring weights."""
    cohort.outcome.require_exact_times("This table of metrics")
    if not cohort.outcome.delayed:
        # A horizon that nobody at all reached is a mistake, and no group's shortcoming.
        cohort.steps_at(plan.horizons)
    parts = []
    for name, rows in groups.items():
        group = cohort.part(rows)
        own = {model: curves[rows] for model, curves in models.items()}
        for cause in causes:
            obstacle = cache(partial(shortcoming, group, cause))
            part = score_table(group, own, cause, plan, z, obstacle)
            part.insert(0, "group", pd.Series([name] * len(part), dtype=object))
            part["subjects"] = count_subjects(group.outcome)
            part["events"] = count_subjects(group.outcome[group.is_case(cause)])
            part["note"] = list(map(obstacle, part["metric"], part["time"], strict=True))
            parts.append(part)
    return pd.concat(parts, ignore_index=True).infer_objects()


def shortcoming(group: Cohort, cause: int | None, metric: str, time: float) -> str:
    """Why these rows are too few for a metric at this time; or nothing, if they will do."""
    (reached,) = group.as_observed(time)
    cases = group.is_case(cause) & (group.outcome.time <= reached)
    if count_subjects(group.outcome[cases]) < FEWEST_EVENTS:
        return f"Fewer than {FEWEST_EVENTS} subjects had the event by time {time:g}."
    if metric in CONCORDANCES.values():
        return ""
    if reached > group.observed_times[-1]:
        return f"Nobody was followed to time {time:g}."
    if metric in INTEGRALS:
        return ""
    controls = ~cases & (group.status_at(time, cause).inverse > 0)
    if count_subjects(group.outcome[controls]) < FEWEST_EVENTS:
        return f"Fewer than {FEWEST_EVENTS} subjects are known to have been free of the event at time {time:g}."
    return ""


def _is_mixed(names: pd.Series) -> bool:
    return pd.api.types.infer_dtype(names).startswith("mixed")


def _as_text(names: pd.Series) -> pd.Series:
    return names.astype(str)
