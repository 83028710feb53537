"""KerasTuner's oracles, saved atomically. It rewrites its files in place, so a kill could leave one empty."""

import json
from pathlib import Path
from typing import Protocol

import keras_tuner
from keras_tuner.engine.trial import Trial

from kerassurv._core.files import replacing


class Stateful(Protocol):
    """A tuner, an oracle or a trial."""

    def get_state(self) -> dict: ...


def save_state(stateful: Stateful, path: str | Path) -> None:
    """Write the file that KerasTuner's own `save` would, but whole or not at all."""
    text = json.dumps(stateful.get_state())
    with replacing(path) as draft:
        draft.write_text(text, "utf-8")


class _Atomic(keras_tuner.Oracle):
    """Replaces the two methods through which an oracle writes, and mends what a kill between them leaves."""

    def reload(self) -> None:
        super().reload()
        # A trial's file is written before the oracle's. One that the oracle has not heard of would count, unrun.
        self.trials: dict[str, Trial] = {name: self.trials[name] for name in self.start_order}
        # The oracle is saved while a trial that has ended still counts as running.
        self._retry_queue: list[str] = [name for name in self._retry_queue if name not in self.end_order]

    def save(self) -> None:
        save_state(self, self._get_oracle_fname())

    def _save_trial(self, trial: Trial) -> None:
        folder = Path(self._get_trial_dir(trial.trial_id))
        save_state(trial, folder / "trial.json")


class _Bayesian(_Atomic, keras_tuner.oracles.BayesianOptimizationOracle):
    pass


class _Random(_Atomic, keras_tuner.oracles.RandomSearchOracle):
    pass


ORACLES = {"bayesian": _Bayesian, "random": _Random}
