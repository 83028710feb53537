"""One whole fit, from the user's rows to the model that ships."""

import copy
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, fields, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import keras
import numpy as np
import pandas as pd
from threadpoolctl import ThreadpoolController

from kerassurv import priors
from kerassurv._borrowing import procedure
from kerassurv._borrowing.learner import Learner
from kerassurv._borrowing.plan import Plan
from kerassurv._borrowing.teacher import Teacher
from kerassurv._core.fingerprint import hash_rows
from kerassurv._core.messages import check_choice, warn
from kerassurv._core.outcome import Outcome
from kerassurv._core.threads import allowing, thread_count
from kerassurv._core.types import Column, Features, Outcomes, PathLike, PriorLike
from kerassurv._core.weights import count_repetitions
from kerassurv._format.record import FitRecord
from kerassurv._intake.blocks import Blocks
from kerassurv._intake.cohort import Beside, TrainingCohort, read_cohort, with_numbers
from kerassurv._intake.encoding import Encoding
from kerassurv._intake.learn_encoding import learn_encoding
from kerassurv._intake.options import MISSING_STRATEGIES, DataOptions
from kerassurv._intake.parts import holds_arrays
from kerassurv._intake.trust import Trust, Trusted
from kerassurv._learners.assembly import Blueprint, Network
from kerassurv._learners.backbone import keras_prior
from kerassurv._learners.backbone.assembly import FrozenBlueprint, TunedBlueprint
from kerassurv._learners.backbone.binding import Backbone, bind
from kerassurv._learners.backbone.learner import BackboneLearner, affordable
from kerassurv._learners.backbone.making import check_maker
from kerassurv._learners.linear.learner import LinearLearner, is_solved_exactly
from kerassurv._learners.packed.learner import PackedLearner
from kerassurv._learners.packed.settings import NetworkSettings
from kerassurv._learners.regression.learner import RegressionLearner
from kerassurv.layers import BackboneModel, TableModel
from kerassurv.layers.network import Design, check_size
from kerassurv.priors.adapters import Vouched

type AnyBlueprint = Blueprint | FrozenBlueprint | TunedBlueprint
type Callbacks = Sequence[keras.callbacks.Callback]


@dataclass(frozen=True)
class Data:
    """The arguments of `SurvivalNet.fit` that say what to learn from. Any path in `prior` has been opened."""

    X: Features
    y: Outcomes
    prior: PriorLike | None = None
    sample_weight: Column | None = None
    groups: Column | None = None


@dataclass(frozen=True)
class Checked:
    """`Data`, read. With a `backbone`, the cohort's table is the one beside the arrays, and may have no column."""

    cohort: TrainingCohort
    teacher: Teacher | None
    backbone: Backbone | None

    @property
    def beside(self) -> Beside | None:
        return None if self.backbone is None else self.backbone.rows.beside

    @property
    def columns(self) -> list[str]:
        """The name of each array and column."""
        return (self.cohort if self.backbone is None else self.backbone).profile.columns


@dataclass(frozen=True)
class Fitted:
    """`local` is the model of the local rows alone, as in `procedure.Fit`."""

    blueprint: AnyBlueprint
    record: FitRecord
    held_out: procedure.HeldOut | None
    local: AnyBlueprint | None


@dataclass(frozen=True)
class _Learning:
    """What learns, by which plan, and how what it leaves becomes a blueprint."""

    learner: Learner[Any]
    plan: Plan
    second: procedure.SecondOpinion | None
    blueprint: Callable[[procedure.Fit], AnyBlueprint]


@dataclass(frozen=True)
class _Setup:
    """What every kind of learner is made from."""

    plan: Plan
    network: NetworkSettings
    edges: np.ndarray
    callbacks: Callbacks


def fit(parameters: dict[str, Any], data: Data, callbacks: Callbacks = ()) -> Fitted:
    """`parameters` are the estimator's."""
    return fit_cohort(parameters, read_data(parameters, data), callbacks)


def check_parameters(parameters: dict[str, Any]) -> tuple[Plan, NetworkSettings]:
    """How to borrow, and the network."""
    thread_count(parameters["n_jobs"])
    if parameters["backbone"] is not None:
        check_maker(parameters["backbone"])
    return _picked(Plan, parameters), _picked(NetworkSettings, parameters)


def get_data_options(parameters: dict[str, Any]) -> DataOptions:
    """Return the estimator's options for reading a table, with `missing_strategy="auto"` resolved."""
    strategy = parameters["missing_strategy"]
    check_choice("missing_strategy", strategy, ("auto", *MISSING_STRATEGIES))
    if strategy == "auto":
        # Indicators predict well, but they leave confounding in the unpenalised ratios that a study reports.
        strategy = "impute" if len(parameters["hidden"]) == 0 and parameters["penalty"] == 0 else "indicator"
    return DataOptions(parameters["weight_type"], strategy, parameters["min_frequency"])


def read_data(parameters: dict[str, Any], data: Data) -> Checked:
    plan, _ = check_parameters(parameters)
    rows = (data.X, data.y, data.sample_weight, data.groups, parameters["trusted"], get_data_options(parameters))
    with _one_blas_thread(), allowing(parameters["n_jobs"]):
        if parameters["backbone"] is None:
            _refuse_arrays(data.X)
            checked = Checked(read_cohort(*rows), None, None)
        else:
            cohort, backbone = bind(parameters["backbone"], int(plan.generator().integers(2**31)), *rows)
            checked = Checked(cohort, None, backbone)
        return (
            checked if data.prior is None else replace(checked, teacher=_teacher(data, checked, parameters["trusted"]))
        )


def fit_cohort(
    parameters: dict[str, Any], checked: Checked, callbacks: Callbacks = (), with_local: bool = False
) -> Fitted:
    plan, network = check_parameters(parameters)
    checked = _split_aggregated_rows(checked)
    outcome = checked.cohort.outcome
    with _one_blas_thread(), allowing(parameters["n_jobs"]):
        edges = procedure.choose_edges(plan.intervals, outcome, checked.teacher)
        learning = _choose_learning(_Setup(plan, network, edges, callbacks), checked)
        found = procedure.fit(
            learning.learner, outcome, checked.teacher, edges, learning.plan, learning.second, with_local
        )

    record = _record(parameters, found, list(outcome.labels))
    local = None if found.local is None else learning.blueprint(found.local)
    return Fitted(learning.blueprint(found), record, found.held_out, local)


def _split_aggregated_rows(checked: Checked) -> Checked:
    """Expand the rows of an aggregated table by their frequencies, so that folds can divide each row's subjects.

    Holding out whole cells of such a table would remove all the evidence for them. A row with features of its own
    stays whole, as its duplicates would, unless each of its subjects needs an imputed value.
    """
    cohort, outcome = checked.cohort, checked.cohort.outcome
    counts_whole_subjects = outcome.subject is not None and outcome.subject_copies.max() > 1
    if outcome.weight_type != "frequency" or counts_whole_subjects or checked.backbone is not None:
        return checked
    is_split = pd.Series(hash_rows(*cohort.blocks)).duplicated(keep=False).to_numpy() & (outcome.subject is None)
    if cohort.options.missing_strategy == "impute":
        is_split = is_split | np.isnan(cohort.blocks.numbers).any(1) | (cohort.blocks.codes == 0).any(1)
    repetitions = np.maximum(count_repetitions(outcome.weight) * is_split, 1)
    rows = np.repeat(np.arange(len(outcome)), repetitions)
    outcome = replace(outcome[rows], weight=(outcome.weight / repetitions)[rows])
    cohort = replace(cohort, blocks=Blocks(*(block[rows] for block in cohort.blocks)), outcome=outcome)
    return Checked(cohort, None if checked.teacher is None else checked.teacher.repeat_rows(rows, outcome), None)


def _refuse_arrays(X: Features) -> None:
    """One column on its own is more likely a slip than a network's input, and is refused as a table."""
    if holds_arrays(X) and (isinstance(X, Mapping) or np.ndim(X[:1]) > 1):
        raise ValueError(
            "`X` must be a DataFrame or an array (rows, columns). For images or sequences, give SurvivalNet a "
            "network that takes them, with backbone=."
        )


def _teacher(data: Data, checked: Checked, trusted: Trusted) -> Teacher:
    trust = Trust.of(trusted, checked.columns)
    prior = trusting_priors(data.prior, trust)
    if checked.backbone is not None:
        prior = _each(prior, _predicting_curves)
    teacher = Teacher(prior, data.X, checked.cohort.outcome)
    if not trust.everything:
        teacher.refuse_overlap()
    return teacher


def _choose_learning(setup: _Setup, checked: Checked) -> _Learning:
    backbone = checked.backbone
    has_prior = checked.teacher is not None
    if backbone is None:
        return _of_a_table(setup, checked.cohort, has_prior)
    if backbone.is_frozen:
        return _of_a_frozen_backbone(setup, checked.cohort, has_prior, backbone)
    return _of_a_trainable_backbone(setup, checked.cohort, backbone)


def _of_a_table(setup: _Setup, cohort: TrainingCohort, has_prior: bool) -> _Learning:
    plan, network, edges = setup.plan, setup.network, setup.edges
    encoding = _encoding(cohort, network)
    is_exact = is_solved_exactly(network, encoding, cohort.outcome.causes, len(edges) - 1)
    if not is_exact:
        _check_weights(network.design(encoding, edges, cohort.outcome.causes), plan, cohort.outcome, has_prior)

    learner: Learner[Network]
    if is_exact:
        if setup.callbacks:
            warn("A linear model is solved exactly, with no epochs, so the callbacks are not called.")
        learner = LinearLearner(network, cohort, encoding, edges, has_user_edges=np.ndim(plan.intervals) > 0)
        # Its folds only score it, and are no ensemble.
        plan = replace(plan, repeats=1) if plan.repeats == "auto" else plan
    else:
        learner = PackedLearner(network, cohort, encoding, edges, setup.callbacks)

    # The regression gives the intervals, unless a linear model's own covariance does.
    second = None
    if has_prior or not (isinstance(learner, LinearLearner) and learner.is_link):
        second = procedure.SecondOpinion(
            RegressionLearner(cohort, encoding, learner.inputs), network.leaves_the_model_open
        )

    def blueprint(kept: procedure.Fit) -> Blueprint:
        return Blueprint(encoding, cohort.profile, network.interpolation, kept.model, kept.second, kept.second_share)

    return _Learning(learner, plan, second, blueprint)


def _of_a_frozen_backbone(setup: _Setup, cohort: TrainingCohort, has_prior: bool, backbone: Backbone) -> _Learning:
    """Its features are more columns of the table."""
    cohort = with_numbers(cohort, backbone.feature_names, backbone.features)
    of_the_table = _of_a_table(setup, cohort, has_prior)

    def blueprint(kept: procedure.Fit) -> FrozenBlueprint:
        table = of_the_table.blueprint(kept)
        assert isinstance(table, Blueprint)
        return FrozenBlueprint(backbone, cohort, table)

    return replace(of_the_table, blueprint=blueprint)


def _of_a_trainable_backbone(setup: _Setup, cohort: TrainingCohort, backbone: Backbone) -> _Learning:
    encoding = _encoding(cohort, setup.network)
    learner = BackboneLearner(setup.network, cohort, encoding, setup.edges, setup.callbacks, backbone)

    def blueprint(kept: procedure.Fit) -> TunedBlueprint:
        return TunedBlueprint(backbone, cohort, encoding, setup.network.interpolation, kept.model)

    return _Learning(learner, affordable(setup.plan), None, blueprint)


def _record(parameters: dict[str, Any], found: procedure.Fit, causes: list) -> FitRecord:
    exact = found.model.exact if isinstance(found.model, Network) else None
    return FitRecord(
        parameters=parameters,
        eta=found.eta,
        cv_score=None if found.held_out is None else -found.held_out.mean,
        causes=causes,
        metadata={},
        history=found.history,
        borrowing=found.borrowing,
        prior_calibration=found.prior_calibration,
        penalty=None if exact is None else exact.penalty,
        coefficients=None if exact is None else exact.coefficients,
    )


def _check_weights(design: Design, plan: Plan, outcome: Outcome, has_prior: bool) -> None:
    """Training builds one group of etas at a time, and only after the prior's lessons, so all are counted here."""
    etas = len(plan.etas(has_prior))
    repeats = plan.repeats_for(outcome.subject_count, int(np.count_nonzero(outcome.weight)), etas)
    check_size(design, members=etas * plan.folds * repeats)


def _one_blas_thread() -> AbstractContextManager[object]:
    """The matrices are small. BLAS threads gain little on them, and spin on a core that training could use."""
    return _thread_pools().limit(limits=1, user_api="blas")


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def _encoding(cohort: TrainingCohort, network: NetworkSettings) -> Encoding:
    rows = int(np.count_nonzero(cohort.outcome.weight))
    bins = network.bins_for(cohort.people_count, rows, len(cohort.profile.columns))
    return learn_encoding(cohort, bins, network.linear)


def open_paths(prior: PriorLike | None, load_model: Callable[[PathLike], PriorLike]) -> PriorLike | None:
    """The same priors, with each path replaced by the prior file or the model that is there."""

    def opened(each: PriorLike) -> PriorLike:
        if not isinstance(each, str | os.PathLike):
            return each
        return priors.load(each) if Path(each).suffix.lower() == ".toml" else load_model(each)

    return _each(prior, opened)


def trusting_priors(prior: PriorLike, trust: Trust) -> PriorLike:
    """A prior checks the local rows too, so it must hear what the user vouches for."""
    return _each(prior, lambda each: _with_trust(each, trust))


def _with_trust(prior: PriorLike, trust: Trust) -> PriorLike:
    if isinstance(prior, keras.Model):
        return prior
    model = getattr(prior, "model_", None)
    if not isinstance(model, TableModel | BackboneModel):
        return Vouched(prior, trust) if trust.everything or trust.names else prior
    columns = model.profile.columns
    trusting = copy.copy(prior)
    trusting.trusted = Trust.of(prior.trusted, columns).joined(trust, columns)
    return trusting


def _predicting_curves(prior: PriorLike) -> PriorLike:
    return partial(keras_prior.curves_from, prior) if isinstance(prior, keras.Model) else prior


def _each(prior: PriorLike, change: Callable[[PriorLike], PriorLike]) -> PriorLike:
    if isinstance(prior, Mapping):
        return {name: change(each) for name, each in prior.items()}
    if isinstance(prior, list | tuple):
        return [change(each) for each in prior]
    return change(prior)


def _picked[Settings: (Plan, NetworkSettings)](kind: type[Settings], parameters: dict[str, Any]) -> Settings:
    return kind(**{field.name: parameters[field.name] for field in fields(kind)})
