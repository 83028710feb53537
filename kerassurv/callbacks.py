"""A Keras callback that scores the validation rows' curves after each epoch."""

import keras
from numpy.typing import ArrayLike

from kerassurv import metrics, models
from kerassurv._core.outcome import read_outcome
from kerassurv._core.types import Column, Outcomes, Times
from kerassurv.models.outputs import ModelInputs, OutputName


class ValidationMetrics(keras.callbacks.Callback):
    """Logs `val_concordance` and `val_ibs`, computed exactly over all the given rows.

    Unlike `val_loss`, both mean the same for every eta, grid and family, so they are the ones to stop and tune
    on. List this callback before those that read them, and tell those the direction:
    `EarlyStopping("val_ibs", mode="min")`. With start/stop rows only the concordance is logged.

    Args:
        x: The validation features, as the model takes them; for an exact frailty model, without the times.
        y: Their outcomes, from `ks.outcomes`.
        times, cause, sample_weight: As in `ks.metrics.integrated_brier_score`.
        interpolation, edges: As in `ks.models.predict`.
        output: Which output to score, if several are about survival. Its name goes into the logs' keys, as it
            does for Keras's own metrics: `val_death_ibs`.

    Example:
        >>> X, y, _ = ks.datasets.nonlinear(100)
        >>> x = X.to_numpy("float32")
        >>> edges = ks.time_grid(y, 5)
        >>> model = ks.models.proportional(ks.models.mlp(3, hidden=()), edges)
        >>> model.compile("adam", ks.losses.KLHazardLoss(), run_eagerly=True)
        >>> scores = ks.callbacks.ValidationMetrics(x[32:], y[32:])
        >>> log = model.fit(x[:32], ks.make_targets(y[:32], edges), callbacks=[scores], verbose=0)
        >>> sorted(log.history)
        ['loss', 'val_concordance', 'val_ibs']
    """

    def __init__(
        self,
        x: ModelInputs,
        y: Outcomes,
        times: Times | None = None,
        cause: int | None = None,
        sample_weight: Column | None = None,
        interpolation: str = "constant_hazard",
        edges: ArrayLike | None = None,
        output: OutputName | None = None,
    ) -> None:
        super().__init__()
        self.x = x
        self.outcome = read_outcome(y, sample_weight)
        self.outcome.require_events()
        self.outcome.require_exact_times("ValidationMetrics")
        self.times = times
        self.cause = cause
        self.interpolation = interpolation
        self.edges = edges
        self.output = output

    def on_train_begin(self, logs: dict | None = None) -> None:
        # Made once, so that its prediction function is traced once.
        self._on_grid = models.on_grid(self.model, self.output)

    def on_epoch_end(self, epoch: int, logs: dict | None = None) -> None:
        if logs is None:
            logs = {}
        curves = models.predict(self._on_grid, self.x, self.interpolation, self.edges)
        prefix = "val" if self.output is None else f"val_{self.output}"
        logs[f"{prefix}_concordance"] = metrics.concordance(self.outcome, curves, self.cause)
        if not self.outcome.is_start_stop:
            logs[f"{prefix}_ibs"] = metrics.integrated_brier_score(self.outcome, curves, self.times, self.cause)
