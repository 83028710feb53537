"""Holding an export's answers to those of `predict`."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from kerassurv._core.failures import explaining
from kerassurv._serving.examples import Case
from kerassurv._serving.graph import has_half_precision
from kerassurv._serving.requests import CONFIDENCE_LEVEL, asked
from kerassurv._serving.servable import Servable
from kerassurv._serving.server import Answers, cannot_run
from kerassurv._serving.signatures import SIGNATURES, Endpoint
from kerassurv.models.probing import FOR_FREE_AXES, FOR_INDEPENDENT_ROWS

_TOLERANCE = 1e-4
# For a prediction that was itself made with fewer digits: in half precision, or on a GPU.
_COARSE_TOLERANCE = 0.02


class Claim(NamedTuple):
    """What an output must be, or the part of its last axis that `causes` selects."""

    signature: str
    output: str
    values: np.ndarray
    causes: slice = slice(None)


def claims(endpoint: Endpoint, case: Case) -> Iterator[Claim]:
    """What Python answers to the `requests_for` these rows."""
    extra = asked(endpoint.edges[-1], case.rows)
    steps = len(case.curves) // len(extra["times"])
    intervals = endpoint.servable.intervals
    causes = range(1, case.curves.causes + 1)
    for signature in endpoint.signatures:
        wanted = {name: np.repeat(extra[name], steps, axis=0) for name in SIGNATURES[signature]}
        times = wanted.get("times", endpoint.default_times)
        curves = case.curves.given(wanted["since"]) if "since" in wanted else case.curves
        yield Claim(signature, "survival", curves.survival(times))
        yield Claim(signature, "risk", np.stack([curves.risk(times, cause) for cause in causes], -1))
        if intervals is None or "confidence_level" not in wanted:
            continue

        low, high = intervals.predict(case.rows, times, CONFIDENCE_LEVEL, None)
        yield Claim(signature, "survival_low", 1 - high)
        yield Claim(signature, "survival_high", 1 - low)
        # The causes share their code, and each would cost a trace, so the last stands for all.
        if len(causes) > 1:
            low, high = intervals.predict(case.rows, times, CONFIDENCE_LEVEL, causes[-1])
        yield Claim(signature, "risk_low", low, slice(-1, None))
        yield Claim(signature, "risk_high", high, slice(-1, None))


def require_independent_rows(servable: Servable, case: Case) -> None:
    """A server merges strangers' requests, so one row must not sway another."""
    with explaining("The model must take any number of rows, and fails on one"):
        alone = servable.predict({name: values[:1] for name, values in case.rows.items()}).survival(servable.edges)
    together = case.curves.survival(servable.edges)[: len(alone)]
    if np.abs(alone - together).max() > _tolerance(servable):
        raise ValueError(
            "The model's prediction for a row depends on the other rows in its batch, or on random numbers, so it was "
            f"not exported. {FOR_INDEPENDENT_ROWS}"
        )


def verify(servable: Servable, claimed: list[Claim], answers: Answers | str) -> None:
    if isinstance(answers, str):
        raise cannot_run(answers)
    tolerance = _tolerance(servable)
    hint = f" {FOR_FREE_AXES}" if any(None in each.shape for each in servable.arrays) else ""
    for signature, output, values, causes in claimed:
        answer = answers[signature]
        if not answer["valid"].all():
            problem = answer["problem"][~answer["valid"]][0].decode()
            raise ValueError(f"The export refuses a row that it must take, so it was not published. {problem}")
        answered = answer[output][..., causes]
        difference = np.abs(answered.reshape(values.shape) - values).max() if answered.size == values.size else np.inf
        if not difference <= tolerance:
            raise ValueError(
                f"The export's {output} from {signature} differs from the model's own by {difference:.2g}, so it was "
                f"not published.{hint}"
            )


def _tolerance(servable: Servable) -> float:
    is_coarse = has_half_precision(servable.model) or tf.config.list_logical_devices("GPU")
    return _COARSE_TOLERANCE if is_coarse else _TOLERANCE
