"""The links, which turn a linear predictor into the log-probabilities of an interval.

With `a` the predictor, the hazard is `sigmoid(a)` under the logit link, `1 - exp(-exp(a))` under cloglog and
`exp(a)` under log (Liu et al., 2022). Throughout, `stay` is log(1 - hazard) and `event` is log(hazard).
"""

import numpy as np
from keras import ops

from kerassurv._core.types import Tensor

LINKS = ("logit", "cloglog", "log")

# The log link could pass a hazard of 1. It is exact up to here, then approaches 1 smoothly.
LOG_LINK_CAP = 0.95
_LOG_CAP = float(np.log(LOG_LINK_CAP))
_SLOPE_AT_LOG_CAP = LOG_LINK_CAP / (1 - LOG_LINK_CAP)
# Past this, the cloglog link grows linearly, so that losses and gradients stay finite.
_CLOGLOG_CAP = 8.0
# Below minus this, log(1 - exp(-exp(a))) and log(softplus(a)) both equal `a` in float32.
_TAIL = 30.0


def link_log_probs(predictor: Tensor, link: str) -> Tensor:
    """Link-scale predictors `(..., K, q)` to log-probabilities `(..., K, q + 1)`.

    The link acts on the causes' total, log(sum(exp(predictor))), and a softmax shares it out. With the
    logit link, that is a softmax over the causes and a fixed zero for "no event".
    """
    one_cause = predictor.shape[-1] == 1
    total = ops.squeeze(predictor, -1) if one_cause else ops.logsumexp(predictor, axis=-1)

    # The link runs on a flat tensor, because XLA unrolls a short last axis, which is slow to compile and to run.
    shape = (-1, *total.shape[1:])
    flat_total = ops.reshape(total, (-1,))
    stay, any_event = _STAY_AND_EVENT[link](flat_total)
    stay = ops.reshape(stay, shape)
    any_event = ops.reshape(any_event, shape)
    if one_cause:
        return ops.stack([stay, any_event], axis=-1)

    causes = ops.unstack(predictor, axis=-1)
    events = [cause - ops.reshape(flat_total, shape) + any_event for cause in causes]
    return ops.stack([stay, *events], axis=-1)


def predictor_for(increments: np.ndarray, link: str) -> np.ndarray:
    """The inverse of `link_log_probs`: the predictors that give these hazard increments, both `(..., K, q)`."""
    total = increments.sum(-1, keepdims=True)
    # The hazard of any event is 1 - exp(-total). This is the exponential of its link.
    if link == "logit":
        linked = np.expm1(total)
    elif link == "cloglog":
        linked = total
    else:
        linked = -np.expm1(-total)
    return np.log(linked * increments / total)


def logit_to_link(logit: Tensor, link: str) -> Tensor:
    """link(sigmoid(logit)): the same hazard, on another link's scale."""
    if link == "logit":
        return logit
    if link == "log":
        return -ops.softplus(-logit)
    bounded = ops.maximum(logit, -_TAIL)
    return ops.log(ops.softplus(bounded)) + ops.minimum(logit + _TAIL, 0.0)


def link_to_logit(predictor: np.ndarray, link: str) -> np.ndarray:
    """The inverse of `logit_to_link`."""
    linked = np.exp(predictor)
    if link == "logit":
        odds = linked
    elif link == "cloglog":
        odds = np.expm1(linked)
    else:
        odds = linked / (1 - linked)
    return np.log(odds)


def log_event(log_total: Tensor) -> Tensor:
    """log(1 - exp(-H)) from log H, finite however small H is."""
    bounded = ops.clip(log_total, -_TAIL, _CLOGLOG_CAP)
    hazard = -ops.expm1(-ops.exp(bounded))
    return ops.log(hazard) + ops.minimum(log_total + _TAIL, 0.0)


def _logit(predictor: Tensor) -> tuple[Tensor, Tensor]:
    # stay = -softplus(a). TensorFlow's own softplus has three branches, and takes XLA much longer to compile.
    above = ops.relu(predictor)
    stay = -above - ops.log1p(ops.exp(predictor - 2 * above))
    return stay, predictor + stay


def _cloglog(predictor: Tensor) -> tuple[Tensor, Tensor]:
    # stay = -exp(a), continued along its tangent past the cap.
    capped = ops.minimum(predictor, _CLOGLOG_CAP)
    stay = -ops.exp(capped) * (1 + ops.relu(predictor - _CLOGLOG_CAP))
    return stay, log_event(predictor)


def _log(predictor: Tensor) -> tuple[Tensor, Tensor]:
    # stay = log(1 - exp(a)), continued along its tangent past the cap.
    capped = ops.minimum(predictor, _LOG_CAP)
    stay = ops.log1p(-ops.exp(capped)) - (predictor - capped) * _SLOPE_AT_LOG_CAP
    is_exact = predictor <= _LOG_CAP
    # The bound acts only where this branch is not taken, and keeps its gradient finite there.
    event_past_cap = ops.log1p(-ops.exp(ops.minimum(stay, -1.0)))
    return stay, ops.where(is_exact, predictor, event_past_cap)


_STAY_AND_EVENT = {"logit": _logit, "cloglog": _cloglog, "log": _log}
