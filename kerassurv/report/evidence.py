"""Everything that the report's sections are written from."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from kerassurv._core.causes import Cause
from kerassurv._core.curves import Curves
from kerassurv._core.messages import check_count
from kerassurv._core.outcome import Outcome
from kerassurv._core.types import Column, Features, Outcomes, Rows, Times
from kerassurv._intake.frames import as_table, find_columns
from kerassurv._intake.profile import has_names
from kerassurv._validation.study import Validation
from kerassurv.metrics import evaluate
from kerassurv.metrics.caveats import UNNAMED
from kerassurv.metrics.cohort import Cohort, count_rows
from kerassurv.metrics.comparison import match_all
from kerassurv.metrics.decisions import read_thresholds
from kerassurv.metrics.horizons import reached
from kerassurv.metrics.score_table import Plan
from kerassurv.metrics.subgroups import read_groups
from kerassurv.metrics.summary import causes_to_score
from kerassurv.report.sources import Source

# A column's name, a list of names, or each row's group.
type Grouping = str | Sequence[str] | Column

_MOST_HORIZONS_DRAWN = 4


@dataclass(frozen=True)
class Request:
    """The arguments of `write` that say what to report on."""

    X: Features
    y: Outcomes
    times: Times | None = None
    sample_weight: Column | None = None
    time_unit: str | None = None
    cause: Cause = None
    by: Grouping | None = None
    thresholds: ArrayLike | None = None
    left_out: Mapping[str, int] = field(default_factory=dict)
    weight_type: str | None = None
    study: Validation | None = None

    def of_study(self, study: Validation, outcome: Outcome) -> Request:
        """With the study's own subjects and weights, and by default its horizons and cause. `outcome` is `y`'s."""
        own = study.outcome
        if not (np.array_equal(own.time, outcome.time) and np.array_equal(own.event, outcome.event)):
            raise ValueError("`X` and `y` must be those that were given to ks.validate, in the same order.")
        if self.sample_weight is not None and (outcome.weight != own.weight + study.incomplete.weight).any():
            raise ValueError("A validation is reported with its own weights. Give `sample_weight` to ks.validate.")
        if self.weight_type not in (None, own.weight_type) and not np.isin(own.weight, (0, 1)).all():
            raise ValueError(
                f"weight_type={self.weight_type!r}, but the validation used {own.weight_type!r}. "
                "Set `weight_type` on the model that is given to ks.validate."
            )
        times = study.protocol.times if self.times is None else self.times
        cause = study.protocol.cause if self.cause is None else self.cause
        return replace(
            self,
            y=study.out_of_fold.outcome,
            sample_weight=None,
            weight_type=None,
            times=times,
            cause=cause,
            study=study,
        )


@dataclass(frozen=True)
class Evidence:
    """The request, checked and scored.

    Attributes:
        table: The rows of `X` that are scored, which are those of `cohort`.
        models: Each source's curves for those rows, under the name that the page gives it.
        scores: The table of `ks.evaluate`.
        groupings: For each way of forming subgroups, each group's rows.
        left_out: How many rows were left out for each reason, a weight of 0 included.
    """

    request: Request
    sources: list[Source]
    cohort: Cohort
    table: pd.DataFrame
    models: dict[str, Curves]
    plan: Plan
    causes: list[int | None]
    scores: pd.DataFrame
    groupings: dict[str, dict[object, np.ndarray]]
    left_out: dict[str, int]

    @classmethod
    def of(cls, request: Request, sources: list[Source]) -> Evidence:
        given = {source.name: source.curves for source in sources}
        cohort = Cohort.for_ranking(request.y, request.sample_weight, given, request.weight_type)
        cohort.outcome.require_weight_type()
        cohort.outcome.require_exact_times("The report")
        cause = cohort.cause_number(request.cause, given)
        models = match_all(cohort, given, cause)
        whole = as_table(request.X)
        columns = _groupings(request.by, whole)
        study = request.study
        incomplete_count, weightless_count = 0, len(whole) - len(cohort)
        if study is not None:
            incomplete_count = count_rows(study.incomplete)
            weightless_count = int(np.sum(study.outcome.weight + study.incomplete.weight == 0))
            if study.protocol.by is not None:
                columns = {study.protocol.by: study.fold} | columns
            rows = study.out_of_fold.rows
            every_row = Cohort(replace(study.outcome, weight=np.ones(len(whole))))
            columns = {name: every_row.match_column(values, "by").iloc[rows] for name, values in columns.items()}
            whole = whole.iloc[rows]
        table = whole.iloc[cohort.kept]
        groupings = {name: read_groups(values, cohort) for name, values in columns.items()}
        left_out = _left_out(request.left_out, incomplete_count, weightless_count)
        if request.thresholds is not None:
            read_thresholds(request.thresholds)

        times = published_times(cohort, models) if request.times is None else request.times
        scores = evaluate(
            request.y, given, times, request.cause, request.sample_weight, weight_type=request.weight_type
        )
        plan = Plan.of(cohort, models.values(), times)
        causes = causes_to_score(cohort, models.values(), cause)
        return cls(request, sources, cohort, table, models, plan, causes, scores, groupings, left_out)

    @property
    def horizons(self) -> np.ndarray:
        return np.unique(self.plan.horizons)

    @property
    def drawn_horizons(self) -> np.ndarray:
        """Of many horizons, a few that are evenly spread and end with the last."""
        places = np.linspace(0, len(self.horizons) - 1, _MOST_HORIZONS_DRAWN)
        return self.horizons[np.unique(places.round().astype(int))]

    @property
    def columns(self) -> list[str]:
        """Those that some model reads; or all of them, if no model says which it reads."""
        read = {name for source in self.sources for name in source.columns or ()}
        return [name for name in self.table.columns.unique() if name in read or not read]

    @property
    def apparent(self) -> dict[str, float]:
        return self.scores.attrs["apparent"]

    @property
    def time_label(self) -> str:
        clock = "Time since entry" if self.cohort.restarted else "Time"
        return f"{clock} ({self.request.time_unit})" if self.request.time_unit else clock

    @property
    def has_sampling_weights(self) -> bool:
        return self.cohort.outcome.weight_type == "sampling" and bool(np.ptp(self.cohort.weight))

    def rows_for(self, source: Source, indices: Rows = slice(None)) -> Features:
        """The scored rows as a model takes them: its own columns, by name or by position as they were given."""
        rows = self.table[source.columns].iloc[indices]
        return rows if has_names(self.request.X) else rows.to_numpy()

    def for_the_page(self, scores: pd.DataFrame) -> pd.DataFrame:
        """The end of follow-up is one subject's time. Rounded up, it stands for the same span."""
        last = self.cohort.observed_times[-1]
        if self.request.times is not None or not last:
            return scores
        step = 10 ** (np.floor(np.log10(last)) - 1)
        whole_follow_up = (scores["metric"] == "concordance") & (scores["time"] == last)
        return scores.assign(time=scores["time"].mask(whole_follow_up, np.ceil(last / step) * step))

    def when(self, time: float) -> str:
        """Such as "1825 days"."""
        return f"{time:g} {self.request.time_unit}" if self.request.time_unit else f"time {time:g}"

    def who(self, name: str) -> str:
        """A model as the subject of a sentence."""
        return (
            "The model"
            if name == UNNAMED
            else f"The model \N{LEFT DOUBLE QUOTATION MARK}{name}\N{RIGHT DOUBLE QUOTATION MARK}"
        )

    def of_model(self, name: str) -> str:
        """What to add to a title, if there are several models."""
        return f", {name}" if len(self.sources) > 1 else ""

    def of_cause(self, cause: int | None) -> str:
        """What to add to a title, if there are several causes."""
        labels = self.cohort.cause_labels(self.models)
        if len(labels) < 2:
            return ""
        return ", any event" if cause is None else f", cause {labels[cause - 1]}"


def _groupings(by: Grouping | None, table: pd.DataFrame) -> dict[str, Column]:
    if by is None:
        return {}
    if isinstance(by, pd.DataFrame):
        return {str(name): column for name, column in by.items()}
    # A list as long as the table is each row's group.
    if isinstance(by, str) or (isinstance(by, list | tuple) and len(by) != len(table)):
        return {name: table[name] for name in find_columns(table, map(str, np.atleast_1d(by)), "`by`")}
    return {str(getattr(by, "name", None) or "group"): by}


def _left_out(given: Mapping[str, int], incomplete_count: int, weightless_count: int) -> dict[str, int]:
    if not isinstance(given, Mapping):
        raise ValueError(f"`left_out` must be a dict from each reason to its number of rows. Received: {given!r}")
    for reason, rows in given.items():
        check_count(f"left_out[{reason!r}]", rows, least=0)
    reasons = Counter(given) + Counter({"A missing value": incomplete_count, "A weight of 0": weightless_count})
    return {str(reason): int(rows) for reason, rows in reasons.items()}


def published_times(cohort: Cohort, models: Mapping[str, Curves]) -> np.ndarray | None:
    """The default horizons of curves that the outcomes completed: only at these can calibration be judged."""
    if cohort.restarted:
        # Times count from each row's entry, so none is a published one.
        return None
    for curves in models.values():
        if curves.origin.lent is not None and curves.origin.own_times:
            times = reached(curves, min(map(cohort.reach, models.values())))
            return times if len(times) else None
    return None
