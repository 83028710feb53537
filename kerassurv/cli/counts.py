"""The numbers of rows, subjects and events that the commands print. Rows of weight 0 are not counted."""

import numpy as np

from kerassurv._core.outcome import Outcome
from kerassurv._core.value_labels import Labels


def describe_rows(file_row_count: int, outcome: Outcome) -> str:
    """For example "300 rows, left out 3 and kept 297 of 120 subjects"."""
    kept_count = np.count_nonzero(outcome.weight)
    text = f"{file_row_count:,} rows"
    if kept_count < file_row_count:
        text += f", left out {file_row_count - kept_count:,} and kept {kept_count:,}"
    if outcome.subject is not None or outcome.weight_type == "frequency":
        joint = ", which represent" if outcome.weight_type == "frequency" else " of"
        text += f"{joint} {outcome.represented_subject_count:,.10g} subjects"
    return text


def describe_events(outcome: Outcome, value_labels: Labels) -> str:
    """For example "110 coded 1 (Dead)". A frequency weight counts as that many events."""
    frequency = outcome.weight if outcome.weight_type == "frequency" else outcome.weight > 0
    counts = np.bincount(outcome.event, frequency, minlength=outcome.causes + 1)[1:]
    return ", ".join(
        f"{count:,.10g} coded {code!r}" + (f" ({value_labels[code]})" if code in value_labels else "")
        for count, code in zip(counts, outcome.labels, strict=True)
    )
