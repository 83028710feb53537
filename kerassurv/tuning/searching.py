"""A resumable search over `SurvivalNet`'s arguments, with folds and etas packed inside each trial."""

import json
import os
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import joblib
import keras
import keras_tuner
import numpy as np
import pandas as pd
from sklearn.base import clone
from tqdm import tqdm

from kerassurv._borrowing.teacher import Teacher
from kerassurv._core.files import replacing
from kerassurv._core.interpolation import INTERPOLATIONS
from kerassurv._core.messages import check_choice, check_count
from kerassurv._core.outcome import Outcome
from kerassurv._core.types import Column, Features, Outcomes, PathLike, PriorLike
from kerassurv._estimator.files import load_table_model
from kerassurv._estimator.fitting import Data, get_data_options, open_paths, trusting_priors
from kerassurv._estimator.survival_net import SurvivalNet
from kerassurv._format.record import plain
from kerassurv._intake.cohort import read_cohort
from kerassurv._intake.frames import as_table
from kerassurv._intake.trust import Trust
from kerassurv.layers import LINKS
from kerassurv.tuning.hypermodel import OPTIMIZERS
from kerassurv.tuning.oracles import ORACLES, save_state
from kerassurv.tuning.trials import DEFAULT, Trials

# The values to try, by the name of an argument, or of `width` or `depth`.
Choices = dict[str, list]


def search(
    X: Features,
    y: Outcomes,
    prior: PriorLike | None = None,
    sample_weight: Column | None = None,
    groups: Column | None = None,
    *,
    net: SurvivalNet | None = None,
    trials: int = 20,
    space: Mapping[str, Sequence[Any]] | None = None,
    method: str = "bayesian",
    directory: PathLike | None = None,
) -> tuple[SurvivalNet, pd.DataFrame] | tuple[None, None]:
    """Tune a `SurvivalNet`. Returns the fitted winner and a table of the trials, best first.

    Every trial is scored on the same folds and times by the cross-validated integrated Brier score. The
    first trial is `net` as it stands, and it wins unless another beats it by two paired standard errors.
    Under KerasTuner's chief and workers, the chief returns the result and each worker `(None, None)`.

    Args:
        X, y, prior, sample_weight, groups: As in `SurvivalNet.fit`. The weights are of `net`'s `weight_type`.
        net: The starting point; by default `SurvivalNet()`.
        trials: How many models to fit, the first included.
        space: Values to try by argument name, in place of the built-in ones. A list of one fixes it.
            `hidden` takes the place of `width` and `depth`.
        method: `"bayesian"` or `"random"`.
        directory: Keeps each trial, so that a stopped search resumes. It holds every row's held-out loss.

    Example:
        >>> X, y = ks.datasets.load("gbsg")
        >>> quick = ks.SurvivalNet(epochs=2, folds=2, repeats=1)
        >>> net, table = ks.tuning.search(X, y, net=quick, trials=2, space={"family": ["logit"], "hidden": [(8,)]})
        >>> len(table), int(table["chosen"].sum())
        (2, 1)
    """
    check_count("trials", trials, least=2)
    check_choice("method", method, ORACLES)
    net = _starting_model(net)
    distributed = "KERASTUNER_ORACLE_IP" in os.environ
    is_worker = distributed and "chief" not in os.environ.get("KERASTUNER_TUNER_ID", "")
    if distributed and directory is None:
        raise ValueError("A search over several workers needs a `directory` that all of them share.")

    data = Data(X, y, open_paths(prior, load_table_model), sample_weight, groups)
    outcome = read_cohort(X, y, sample_weight, groups, net.trusted, get_data_options(net.get_params())).outcome
    choices = _built_in_space(outcome.causes, len(outcome))
    for name, values in (space or {}).items():
        check_choice("A name in `space`", name, ["width", "depth", *net.get_params()])
        if not pd.api.types.is_list_like(values) or not len(values):
            raise ValueError(f"`space` needs a list of values to try for {name!r}, even of one. Received: {values!r}")
        choices[name] = list(values)

    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()) if directory is None else directory)
        _claim(folder, _fingerprint(data, outcome, net, choices, method))
        hidden = None if net.verbose == "auto" else not net.verbose
        bar = stack.enter_context(tqdm(total=trials, desc="Searching", unit="trial", disable=hidden))
        runs = Trials(net, data, folder, bar)
        bar.update(len(runs.results()))
        if not is_worker and DEFAULT not in runs.results():
            runs.run(DEFAULT, {})
        oracle = _oracle(method, choices, trials, seed=int(net.random_state) + 1)  # type: ignore[arg-type]
        _Tuner(oracle, runs, choices, folder).search(verbose=0)
        return (None, None) if is_worker else runs.winner()


def _starting_model(given: SurvivalNet | None) -> SurvivalNet:
    net = clone(SurvivalNet() if given is None else given)
    if net.backbone is not None:
        raise ValueError(
            "A search is for models of tables, and `net` has a `backbone`. Compare a few settings by their "
            "`cv_score_`, or with scikit-learn's GridSearchCV."
        )
    if net.folds == 1:
        raise ValueError("A search compares held-out scores, so it needs folds of 2 or more.")
    if not isinstance(net.random_state, int | np.integer):
        raise ValueError(f"All trials must share their folds: give a whole number. Received: {net.random_state=}")
    return net


def _built_in_space(causes: int, rows: int) -> Choices:
    # Batches double with each tenfold growth of the cohort.
    batch_factor = 2 ** max(int(np.log10(rows)) - 2, 0)
    return {
        "family": ["auto", *LINKS, *(["gamma", "inverse_gaussian"] if causes == 1 else [])],
        "proportional": [False, True],
        "intervals": [10, 20, 40, 80],
        "interpolation": list(INTERPOLATIONS[:2]),
        "width": [16, 32, 64, 128],
        "depth": [0, 1, 2, 3],
        "dropout": [0.0, 0.1, 0.25, 0.4],
        "optimizer": OPTIMIZERS,
        "learning_rate": [3e-4, 1e-3, 3e-3, 1e-2, 3e-2],
        "batch_size": [size * batch_factor for size in (16, 32, 64, 128)],
    }


def _oracle(method: str, choices: Choices, trials: int, seed: int) -> keras_tuner.Oracle:
    hyperparameters = keras_tuner.HyperParameters()
    for name, values in choices.items():
        # Places in the list, since KerasTuner's choices cannot be None, tuples or of mixed types.
        hyperparameters.Choice(name, list(range(len(values))))
    objective = keras_tuner.Objective("score", "min")
    # The starting model is one of the trials.
    return ORACLES[method](
        objective, trials - 1, seed=seed, hyperparameters=hyperparameters, max_consecutive_failed_trials=trials
    )


class _Tuner(keras_tuner.Tuner):
    def __init__(self, oracle: keras_tuner.Oracle, runs: Trials, choices: Choices, folder: Path) -> None:
        self.runs = runs
        self.choices = choices
        super().__init__(oracle, directory=folder, project_name="oracle", overwrite=False)

    def save(self) -> None:
        if not self._is_worker():
            self.oracle.save()
        save_state(self, self._get_tuner_fname())

    def run_trial(self, trial: keras_tuner.engine.trial.Trial, **_: Any) -> dict[str, float]:
        changes = {name: values[trial.hyperparameters.get(name)] for name, values in self.choices.items()}
        hidden = (changes.pop("width"),) * changes.pop("depth")
        try:
            return {"score": self.runs.run(trial.trial_id, {"hidden": hidden} | changes)}
        except Exception as error:
            # KerasTuner would print this, mark the trial as failed and carry on as if all were well.
            raise keras_tuner.errors.FatalValueError(f"Trial {trial.trial_id} could not run: {error}") from error


def _fingerprint(data: Data, outcome: Outcome, net: SurvivalNet, choices: Choices, method: str) -> str:
    """A hash of everything that decides the trials' scores."""
    table = as_table(data.X)
    sources = []
    if data.prior is not None:
        priors = trusting_priors(data.prior, Trust.of(net.trusted, list(table.columns)))
        sources = Teacher(priors, data.X, outcome).sources
    parts = [
        list(table.columns),
        pd.util.hash_pandas_object(table, index=False).to_numpy(),
        [outcome.time, outcome.event, outcome.entry, outcome.weight, outcome.subject, outcome.last_free],
        [(source.whole.edges, source.whole.log_probs) for source in sources],
        json.dumps([net.get_params() | {"verbose": 0, "n_jobs": 1}, choices, method], default=_describe_setting),
    ]
    return joblib.hash([joblib.hash(part) for part in parts])


def _describe_setting(value: object) -> object:
    """As `plain`, without an optimiser's name, which Keras numbers in order of creation."""
    description: Any = plain(value)
    if isinstance(value, keras.Optimizer):
        description["config"].pop("name", None)
    return description


def _claim(folder: Path, fingerprint: str) -> None:
    """KerasTuner resumes whatever it finds, and would mix trials from different data."""
    path = folder / "fingerprint.txt"
    if not path.exists():
        with replacing(path) as draft:
            draft.write_text(fingerprint, "utf-8")
    if path.read_text("utf-8") != fingerprint:
        raise ValueError(
            f"{folder} holds a search on other data, or with another prior, space or starting model. "
            "Resume it as it was started, or choose a new directory."
        )
