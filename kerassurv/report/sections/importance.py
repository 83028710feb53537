"""Permutation importance, for each model that can be asked about other rows."""

from collections.abc import Iterator

from kerassurv import explain, plots
from kerassurv.report.evidence import Evidence
from kerassurv.report.parts import Figure, Part, Text
from kerassurv.report.pictures import as_svg
from kerassurv.report.sources import Source

# Importance predicts once per column, so a wide table is screened down to this many first.
_MOST_COLUMNS = 60
_ROWS_TO_SCREEN_ON = 2_000


def importance(evidence: Evidence) -> Iterator[Part]:
    if evidence.cohort.outcome.delayed:
        return
    for source in evidence.sources:
        if source.model is not None and source.columns and source.curves.origin.lent is None:
            for cause in evidence.causes:
                yield _figure(evidence, source, source.columns, cause)


def _figure(evidence: Evidence, source: Source, columns: list[str], cause: int | None) -> Part:
    tried = _columns_to_try(evidence, source, columns, cause)
    rows = evidence.rows_for(source)
    try:
        table = explain.permutation_importance(source.model, rows, evidence.cohort.given, tried, cause=cause)
    except ValueError:
        # An equation's term, such as log(a - b), may be undefined for a shuffled row. The message names rows.
        return Text(f"{evidence.who(source.name)} refused shuffled rows. `permutation_importance` will say why.")
    reading = "How much worse the model gets when a column is shuffled, with 95% intervals. It is no causal effect."
    if len(tried) < len(columns):
        reading += f" Only {len(tried)} columns, screened by their correlation with the predicted risk, were tried."
    about = evidence.of_model(source.name) + evidence.of_cause(cause)
    svg = as_svg(plots.importance(table), "Rise in the Brier score")
    return Figure(f"importance{about}", f"Importance{about}", reading, svg)


def _columns_to_try(evidence: Evidence, source: Source, columns: list[str], cause: int | None) -> list[str]:
    """Of very many columns, those of labels and the numbers most correlated with the risk."""
    if len(columns) <= _MOST_COLUMNS:
        return columns
    numbers = evidence.table[columns].iloc[:_ROWS_TO_SCREEN_ON].select_dtypes("number")
    standardised = ((numbers - numbers.mean()) / numbers.std()).fillna(0)
    risk = evidence.models[source.name][:_ROWS_TO_SCREEN_ON].risk(evidence.horizons[-1], cause)
    strength = (standardised.T @ (risk - risk.mean())).abs()
    labels = [name for name in columns if name not in numbers]
    return [*labels, *strength.nlargest(_MOST_COLUMNS).index][:_MOST_COLUMNS]
