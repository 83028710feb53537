"""What an export answers."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf
from keras import ops

from kerassurv._core import interpolation as between
from kerassurv._core.confidence import risk_bounds
from kerassurv._core.grid import elapsed, locate
from kerassurv._core.roundoff import FLOAT32_SLACK
from kerassurv._serving.inputs import Input, check_array, flag
from kerassurv._serving.servable import Batch, Servable
from kerassurv.layers.uncertainty import Stretch
from kerassurv.layers.unseen_levels import widen_bounds

# The inputs that each signature takes besides the model's own, with their shapes.
SIGNATURES: dict[str, dict[str, tuple[None, ...]]] = {
    "serving_default": {},
    "at_times": {"times": (None, None)},
    "given_survival": {"times": (None, None), "since": (None,)},
    "with_interval": {"times": (None, None), "confidence_level": (None,)},
}
_NOT_FINITE = "The model's prediction for this row is not finite."

type Outputs = dict[str, tf.Tensor]


class Argument(NamedTuple):
    """A tensor that the signatures are traced on: one array, or several columns `stacked` side by side."""

    spec: tf.TensorSpec
    inputs: Sequence[Input]
    stacked: bool


class Endpoint:
    """From the model's inputs, then maybe `times` and `since`, to survival and each cause's risk.

    Nothing in a row's values can fail a request, or change what another row gets.
    """

    def __init__(self, servable: Servable, default_times: np.ndarray) -> None:
        self.servable = servable
        self.edges = servable.edges
        self.default_times = default_times
        self.arguments = _arguments(servable)
        # Each is traced and stored once, for all the signatures.
        self._checked = tf.function(self._check, autograph=False)
        self._log_probs = tf.function(servable.log_probs, autograph=False)

    @property
    def signatures(self) -> dict[str, Callable[..., Outputs]]:
        """Those of `SIGNATURES` that this model can answer, each with its function."""
        functions = dict.fromkeys(SIGNATURES, self.serve)
        del functions["with_interval"]
        return functions | ({} if self.servable.intervals is None else {"with_interval": self.serve_interval})

    def serve(self, *values: tf.Tensor) -> Outputs:
        features = len(self.arguments)
        batch, problem = self._checked(*values[:features])
        log_probs, problem = _finite(self._log_probs(batch), problem)
        asked = {}
        for name, times in zip(("times", "since"), values[features:], strict=False):
            asked[name], problem = self._checked_times(name, times, problem)

        if log_probs.shape.rank == 3:
            return _answer(self._estimates(log_probs, **asked), problem, batch.note)
        # Each step of a sequence is a row of its own.
        rows, steps = tf.unstack(tf.shape(log_probs)[:2])
        asked = {name: tf.repeat(times, steps, axis=0) for name, times in asked.items()}
        estimates = self._estimates(tf.reshape(log_probs, (-1, *log_probs.shape[2:])), **asked)
        by_step = {
            name: tf.reshape(flat, (rows, steps, *tf.unstack(tf.shape(flat))[1:])) for name, flat in estimates.items()
        }
        return _answer(by_step, problem, batch.note)

    def serve_interval(self, *values: tf.Tensor) -> Outputs:
        """As `serve` at given times, with the bounds of `predict_interval`."""
        assert self.servable.intervals is not None
        *features, times, level = values
        batch, problem = self._checked(*features)
        times, problem = self._checked_times("times", times, problem)
        level = _one_per_row("confidence_level", level, problem)
        problem = flag(
            problem, ~((level > 0) & (level < 1)), "`confidence_level` must be between 0 and 1, such as 0.95."
        )

        causes = self.servable.intervals.causes
        wanted = [None, *range(1, causes + 1)] if causes > 1 else [None]
        stretch = Stretch(tf.cast(self._position(times), tf.float32))
        log_probs, errors = self.servable.intervals.with_errors(batch, stretch, wanted)
        log_probs, problem = _finite(log_probs, problem)
        log_survival, risk = self._curves(log_probs, times, skipped=None)

        z = tf.math.ndtri(0.5 + level / 2)[:, None]
        margins = z[..., None] * tf.cast(errors, tf.float64)
        problem = _unless_known(problem, tf.math.is_nan(margins))
        any_risk = -tf.math.expm1(log_survival)
        is_early = stretch.end[..., None] < np.array(
            list(map(self.servable.intervals.first_events, wanted)), np.float32
        )
        least, most = risk_bounds(ops, any_risk, margins[..., 0], is_early[..., 0])
        low, high = risk_bounds(ops, risk, margins[..., -causes:], is_early[..., -causes:])
        if self.servable.intervals.half_widths is not None:
            half_widths = self.servable.intervals.half_widths(batch, z, wanted)
            least, most = widen_bounds(ops, any_risk, least, most, half_widths[..., 0])
            low, high = widen_bounds(ops, risk, low, high, half_widths[..., -causes:])
        survival = {"survival": tf.exp(log_survival), "survival_low": 1 - most, "survival_high": 1 - least}
        return _answer(survival | {"risk": risk, "risk_low": low, "risk_high": high}, problem, batch.note)

    def _check(self, *values: tf.Tensor) -> tuple[Batch, tf.Tensor]:
        """The model's inputs, and each row's problem with them, or ""."""
        problem = tf.fill(tf.shape(values[0])[:1], "")
        arrays = {}
        blocks = {}
        for argument, tensor in zip(self.arguments, values, strict=True):
            first = argument.inputs[0]
            tensor = tf.ensure_shape(tensor, argument.spec.shape)
            if len(values) > 1:
                _one_per_row(first.name, tensor, problem)
            if argument.stacked:
                blocks[first.dtype] = tensor
            else:
                arrays[first.name], problem = check_array(first, tensor, problem)
        numbers = blocks.get("float64")
        texts = blocks.get("string")
        if self.servable.columns is None:
            return Batch(arrays, numbers, texts), problem
        numbers, texts, note, problem = self.servable.columns.check(numbers, texts, problem)
        return Batch(arrays, numbers, texts, note), problem

    def _estimates(
        self, log_probs: tf.Tensor, times: tf.Tensor | None = None, since: tf.Tensor | None = None
    ) -> Outputs:
        times = tf.constant(self.default_times) if times is None else times
        skipped = None if since is None else elapsed(ops, self._position(since), len(self.edges) - 1)
        log_survival, risk = self._curves(log_probs, times, skipped)
        return {"survival": tf.exp(log_survival), "risk": risk}

    def _curves(self, log_probs: tf.Tensor, times: tf.Tensor, skipped: tf.Tensor | None) -> tuple[tf.Tensor, tf.Tensor]:
        """Log survival `(batch, T)`, and each cause's risk `(batch, T, q)`."""
        edges = tf.constant(self.edges)
        interpolation = self.servable.interpolation
        log_survival = between.log_survival(ops, log_probs[..., 0], edges, times, interpolation, skipped)
        causes = range(1, log_probs.shape[-1])
        if len(causes) == 1:
            risks = [-tf.math.expm1(log_survival)]
        else:
            risks = [between.incidence(ops, log_probs, cause, edges, times, interpolation, skipped) for cause in causes]
        return log_survival, tf.stack(risks, -1)

    def _checked_times(self, name: str, times: tf.Tensor, problem: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The times, with 0 for any that is out of range."""
        times = _one_per_row(name, times, problem)
        horizon = self.edges[-1]
        in_range = (times >= 0) & (times <= horizon * (1 + FLOAT32_SLACK))
        problem = flag(problem, ~in_range, f"`{name}` must be from 0 to the model's horizon, {horizon:g}.")
        return tf.where(in_range, tf.minimum(times, horizon), np.float64(0)), problem

    def _position(self, times: tf.Tensor) -> tf.Tensor:
        """In units of intervals."""
        interval, fraction = locate(ops, tf.constant(self.edges), times)
        return tf.cast(interval, tf.float64) + fraction


def _arguments(servable: Servable) -> list[Argument]:
    groups = [([each], each.shape, False) for each in servable.arrays]
    if servable.columns is not None:
        blocks = (servable.columns.numeric, servable.columns.nominal)
        groups += [(block, (len(block),), True) for block in blocks if block]
    return [
        Argument(tf.TensorSpec((None, *shape), inputs[0].dtype, f"argument_{number}"), inputs, stacked)
        for number, (inputs, shape, stacked) in enumerate(groups)
    ]


def _finite(log_probs: tf.Tensor, problem: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The same in float64, and the problems with that of any row that is not finite."""
    return tf.minimum(tf.cast(log_probs, tf.float64), 0), _unless_known(problem, ~tf.math.is_finite(log_probs))


def _unless_known(problem: tf.Tensor, not_finite: tf.Tensor) -> tf.Tensor:
    """A bad input says more than the bad output that it leads to."""
    return tf.where(problem == "", flag(problem, not_finite, _NOT_FINITE), problem)


def _answer(estimates: Outputs, problem: tf.Tensor, note: tf.Tensor | None) -> Outputs:
    """An invalid row's numbers are NaN, so that no client can take them for a risk."""
    valid = problem == ""
    answer = {"valid": valid, "problem": problem if note is None else tf.where(valid, note, problem)}
    for name, values in estimates.items():
        by_row = tf.reshape(valid, (-1, *[1] * (values.shape.rank - 1)))
        answer[name] = tf.where(by_row, tf.cast(values, tf.float32), np.float32("nan"))
    return answer


def _one_per_row(name: str, values: tf.Tensor, problem: tf.Tensor) -> tf.Tensor:
    """A request of the wrong shape has no rows to blame, so it fails. The session would broadcast it."""
    same = tf.shape(values)[0] == tf.shape(problem)[0]
    # The raw op: tf.Assert wraps itself in a conditional, which costs a one-row request more than the network.
    tf.raw_ops.Assert(condition=same, data=[f"`{name}` needs one entry per row."])
    return tf.ensure_shape(values, values.shape)
