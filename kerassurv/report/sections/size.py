"""Whether the cohort is large enough to judge a model, and to develop one."""

from collections.abc import Iterator
from contextlib import suppress

import pandas as pd

from kerassurv._intake.columns import is_nominal, read_levels
from kerassurv.metrics import sample_size
from kerassurv.metrics.cohort import count_subjects
from kerassurv.report import phrases
from kerassurv.report.evidence import Evidence
from kerassurv.report.parts import Cell, Part, Table, Text

_EVENTS_TO_JUDGE = 100
# The first is the cautious assumption, on which the verdict rests.
_R_SQUARED = (0.15, 0.3, 0.5)
_CRITERIA = {
    "shrinkage": "Coefficients need shrinking by 10% at most",
    "optimism": "The apparent R\N{SUPERSCRIPT TWO} is too high by 0.05 at most",
    "overall_risk": "The overall risk is known to within 0.05",
}


def size(evidence: Evidence) -> Iterator[Part]:
    cohort = evidence.cohort
    time = evidence.horizons[-1]
    parameters = sum(_parameters(evidence.table[[name]].iloc[:, 0]) for name in evidence.columns)
    for cause in evidence.causes:
        cases = cohort.is_case(cause) & (cohort.outcome.time <= cohort.as_observed(time))
        events = count_subjects(cohort.outcome[cases])
        verdict = "enough" if events >= _EVENTS_TO_JUDGE else "too few, so expect wide intervals"
        yield Text(
            f"By {evidence.when(time)}, {phrases.people(events)} subjects had the event. By the rule of thumb of "
            f"{_EVENTS_TO_JUDGE} events, that is {verdict}.",
            f"To judge a model{evidence.of_cause(cause)}.",
        )
        if events and parameters and time:
            yield from _to_develop(evidence, parameters, time, cause)


def _parameters(column: pd.Series) -> int:
    with suppress(ValueError):
        return max(len(read_levels(column)[1]) - 1, 0) if is_nominal(column) else 1
    return 0


def _to_develop(evidence: Evidence, parameters: int, time: float, cause: int | None) -> Iterator[Part]:
    outcome = evidence.cohort.outcome
    needed = {each: sample_size(outcome, parameters, time, each, cause) for each in _R_SQUARED}
    least = needed[_R_SQUARED[0]]["subjects"].max()
    available = count_subjects(outcome)
    description = f"There are {available:,}"
    if evidence.has_sampling_weights:
        available = round(evidence.cohort.effective_size)
        description += f", with an effective sample size of {available:,}"
    verdict = "which is enough"
    if available < least:
        verdict = "which is too few: a model made from them alone would need shrinkage or a prior"
    yield Text(
        f"A regression on these columns has {phrases.counted(parameters, 'parameter')}, and needs {least:,} subjects "
        f"by the criteria of Riley et al. (2019). {description}, {verdict}.",
        f"To develop one{evidence.of_cause(cause)}.",
    )

    data = pd.concat(needed, names=["r_squared"]).reset_index().assign(parameters=parameters)
    cells = {
        criterion: [Cell(f"{row.subjects:,}", f"{row.events:,} events") for row in rows.itertuples()]
        for criterion, rows in data.groupby("criterion")
    }
    yield Table(
        f"sample size{evidence.of_cause(cause)}",
        f"Subjects needed to develop a regression with no prior{evidence.of_cause(cause)}",
        "A cohort must meet all three criteria. Each column assumes a Nagelkerke R\N{SUPERSCRIPT TWO} on new rows, "
        "and the verdict above takes the lowest. A network, a spline or an interaction has more parameters.",
        ["Criterion", *(f"R\N{SUPERSCRIPT TWO} = {each}" for each in _R_SQUARED)],
        [[words, *cells[criterion]] for criterion, words in _CRITERIA.items()],
        data,
    )
