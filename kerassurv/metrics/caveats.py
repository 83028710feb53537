"""What the origin of some curves means for their scores: apparent scores, a borrowed baseline, or no shape."""

from collections.abc import Iterable, Mapping

from kerassurv._core.curves import Curves
from kerassurv._core.messages import listing, warn
from kerassurv._core.outcome import Outcome

# The name under which a single model's curves are reported.
UNNAMED = "model"


class ApparentScoreWarning(UserWarning):
    """The model was fitted on some of the rows that it is being scored on, so the scores are too optimistic.

    Example:
        To look at apparent scores on purpose, silence this warning and no other:

        >>> import warnings
        >>> with warnings.catch_warnings():
        ...     warnings.simplefilter("ignore", ks.metrics.ApparentScoreWarning)
    """


def warn_if_apparent(outcome: Outcome, models: Curves | Mapping[str, Curves]) -> dict[str, float]:
    """Warn once if any model was fitted on these rows. Returns the share of the rows for each that was."""
    named = models if isinstance(models, Mapping) else {UNNAMED: models}
    shares = {name: curves.origin.share_seen(outcome) for name, curves in named.items()}
    seen = {name: share for name, share in shares.items() if share > 0}
    if seen:
        facts = [f"{_model(name, named)} was fitted on {in_words(share)} of these rows" for name, share in seen.items()]
        warn(
            f"These scores are apparent ones, and so too optimistic: {' and '.join(facts)}. "
            "Score other rows, or use cross-validation.",
            ApparentScoreWarning,
        )
    return seen


def in_words(share: float) -> str:
    """A share that was estimated, in words no surer than the estimate, such as "about 40%"."""
    if share == 1:
        return "all"
    return "most or all" if share >= 0.75 else f"about {round(share, 1):.0%}"


def require_own_baseline(curves: Curves, times: Iterable[float | None], cause: int | None) -> None:
    """Refuse a calibration figure that would only give the outcomes back. A time of None is the whole curve."""
    if not all(curves.origin.is_own(time, cause) for time in times):
        raise ValueError(
            f"{borrowed_baseline(curves, cause)} No calibration figure can be given. {where_calibrated(curves, cause)}"
        )


def warn_of_borrowed_baseline(models: Mapping[str, Curves], time: float, cause: int | None, gains: str) -> None:
    """Warn of a figure that can be given, but that `gains` from a baseline taken from the scored outcomes."""
    for name, curves in models.items():
        if not curves.origin.is_own(time, cause):
            reason = borrowed_baseline(curves, cause, whose_curves(name, models))
            warn(f"{reason} Their {gains} gains from that. {where_calibrated(curves, cause)}")


def whose_curves(name: str, models: Mapping[str, Curves]) -> str:
    return "These curves" if len(models) == 1 else f"The curves of {name!r}"


def borrowed_baseline(curves: Curves, cause: int | None, whose: str = "These curves") -> str:
    of_cause = f" for cause {cause}" if cause is not None and curves.causes > 1 else ""
    return f"{whose} took their baseline{of_cause} from the outcomes being scored, and so agree with them by design."


def where_calibrated(curves: Curves, cause: int | None) -> str:
    """The remedy for a borrowed baseline."""
    if curves.origin.own_times and cause in curves.origin.own_causes:
        return f"Ask at a published time ({published_times(curves)}), or take the baseline from other rows."
    return "Take the baseline from other rows."


def require_shape(curves: Curves, wanted: str) -> None:
    """Refuse curves that answer only at their published times."""
    if curves.origin.only_own_times:
        raise ValueError(
            f"These curves give risks only at their published times ({published_times(curves)}), but {wanted} "
            "needs the whole curve. Use a metric at one of those times, or pass `y` to as_curves for a baseline."
        )


def published_times(curves: Curves) -> str:
    return listing((float(f"{time:.6g}") for time in curves.origin.own_times), 10)


def _model(name: str, named: Mapping[str, Curves]) -> str:
    return "the model" if len(named) == 1 else f"model {name!r}"
