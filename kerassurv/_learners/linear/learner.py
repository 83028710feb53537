"""The exact linear model as a `Learner`. Its folds only score it: the model that is kept has seen every row."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from kerassurv._borrowing.learner import Task
from kerassurv._core.baseline_error import estimate_baseline_error
from kerassurv._core.curves import Curves
from kerassurv._core.exposure import find_continuous_intervals
from kerassurv._core.messages import listing, warn
from kerassurv._core.outcome import Outcome
from kerassurv._core.targets import cohort_counts
from kerassurv._intake.cohort import TrainingCohort
from kerassurv._intake.encoding import Encoding, Term
from kerassurv._intake.level_rules import INFREQUENT
from kerassurv._learners.assembly import Covariance, Exact, Network
from kerassurv._learners.linear.counts import Rows, Targets
from kerassurv._learners.linear.cox import CoxSolver
from kerassurv._learners.linear.estimate import SMOOTH_BASELINE, Estimate, estimate, pool_imputations
from kerassurv._learners.linear.family import Family, Layout
from kerassurv._learners.linear.frailties import Frailty
from kerassurv._learners.linear.imputation import IncompleteColumn, count_subjects_per_draw, draw_imputations
from kerassurv._learners.linear.links import Link
from kerassurv._learners.linear.outcome_models import CoxOutcomeModel, GridOutcomeModel, OutcomeModel
from kerassurv._learners.linear.solver import GridSolver, Penalty
from kerassurv._learners.packed.settings import NetworkSettings
from kerassurv._learners.privacy import thin_intervals, unlinked
from kerassurv.layers import LINKS
from kerassurv.layers.uncertainty import UncertaintyDesign

# The work of a step grows with the cube of their number.
_MOST_COEFFICIENTS = 1_000
_MOST_BASELINE_PARAMETERS = 2_000
# After a step this short, the next would change one interval's hazard by a few percent, which no score can see.
_FOLD_TOLERANCE = 0.5
_MOST_FOLD_STEPS = 15
# A fold may have separation that the whole cohort has not.
_LEAST_FOLD_PENALTY = 1e-2
# The indicators that the encoding adds, for missing values and infrequent levels, can be collinear or separate the
# outcomes in a valid table. This precision, a standard deviation of 32, keeps their coefficients finite.
_ADDED_INDICATOR_PRECISION = 1e-3


def is_solved_exactly(settings: NetworkSettings, encoding: Encoding, causes: int, intervals: int) -> bool:
    """If not, a `penalty` is refused. A linear proportional model that has to be trained in epochs says so."""
    wanted = settings.linear and settings.is_proportional
    obstacle = _obstacle(encoding, causes, intervals) if wanted else "it is for hidden=() with proportional effects"
    if obstacle and settings.penalty != "auto":
        raise ValueError(f"`penalty` needs a model that is solved exactly, but {obstacle}. Leave it out.")
    if obstacle and wanted:
        warn(f"This linear model is trained in epochs, so it is shrunk and has no standard errors: {obstacle}.")
    return not obstacle


def _obstacle(encoding: Encoding, causes: int, intervals: int) -> str:
    if len(encoding.embedded):
        return f"there are too many levels in {listing(encoding.nominal[each]['name'] for each in encoding.embedded)}"
    if causes * encoding.width > _MOST_COEFFICIENTS:
        return f"there are {causes * encoding.width:,} coefficients, and the most is {_MOST_COEFFICIENTS:,}"
    if causes * intervals > _MOST_BASELINE_PARAMETERS:
        return f"intervals x causes is {causes * intervals:,}, and the most is {_MOST_BASELINE_PARAMETERS:,}"
    return ""


class LinearLearner:
    """One coefficient for each input and cause, and a free baseline in each interval.

    With the cloglog link it is Cox's model, unless the user has declared time discrete by giving `edges` on which
    every event lies. `has_user_edges` says whether they are the user's.
    """

    def __init__(
        self,
        settings: NetworkSettings,
        cohort: TrainingCohort,
        encoding: Encoding,
        edges: np.ndarray,
        has_user_edges: bool,
    ) -> None:
        self.settings = settings
        self.encoding = encoding
        self.outcome = cohort.outcome
        self.rare = np.flatnonzero(cohort.scales.rare)
        self.design = settings.design(encoding, edges, self.outcome.causes)
        self.features = self.inputs = encoding.encode(cohort.blocks)
        self.free, self._terms = _find_free_inputs(encoding, self.inputs, self.outcome.weight > 0)

        name = self.design["family"]
        self.is_link = name in LINKS
        layout = Layout(self.outcome.causes, len(edges) - 1, len(self.free), extra=int(not self.is_link))
        self.family: Family = Link(name, layout) if self.is_link else Frailty(name, self.design["alpha"], layout)
        is_discrete = has_user_edges and not find_continuous_intervals(self.outcome, edges).any()
        self._is_cox = name == "cloglog" and not (is_discrete or self.outcome.interval_censored)
        is_added = np.array([term.name.startswith(("missing vs ", f"{INFREQUENT} vs ")) for term in self._terms], bool)
        self._min_precision = _ADDED_INDICATOR_PRECISION * is_added
        is_imputed = cohort.options.missing_strategy == "impute"
        self._incomplete_columns = _find_incomplete_columns(cohort, self._terms) if is_imputed else []

    def train(self, task: Task) -> LinearMembers:
        outcome = self.outcome
        counts = cohort_counts(outcome, task.edges, outcome.weight, task.continuous)
        solvers = (self._build_solver(task, inputs, borrows=False) for inputs in self._iterate_completed_inputs(task))
        first_solver = next(solvers)
        local = estimate(first_solver, self.settings.penalty, self._terms, counts)
        if self._incomplete_columns:
            subjects_per_draw = count_subjects_per_draw(self._incomplete_columns, outcome)
            local = pool_imputations(local, solvers, self._terms, subjects_per_draw)
        if not self._is_cox:
            local = self._bound_small_risk_sets(local, task)

        # Folds and borrowing take a missing value as new rows do: its conditional mean, without the outcome.
        # A prior's counts say nothing of an imputed draw, so regressing them on one would attenuate its effect.
        borrows = task.expected is not None
        is_same = not (borrows or self._incomplete_columns)
        solver = first_solver if is_same else self._build_solver(task, self._free_inputs, borrows)
        start = self.clip_baseline(local.parameters, task)
        by_fold = [self._fold(solver, task, local.penalty, start, fold) for fold in range(len(task.folds.held_out))]
        held_out = [[curves[eta] for curves in by_fold] for eta in range(len(task.etas))]
        return LinearMembers(self, solver, task, local, held_out)

    def _build_solver(self, task: Task, inputs: np.ndarray, borrows: bool) -> CoxSolver | GridSolver:
        """Return the solver for these free `inputs`. A prior's expected counts need the likelihood on the grid."""
        centre = self.family.start(task.whole_baseline)
        if self._is_cox and not borrows:
            return CoxSolver(self.family.layout, self.outcome, inputs, task.edges, centre, self._min_precision)
        rows = Rows(self.outcome, inputs, task.edges, task.continuous, has_prior=borrows)
        return GridSolver(self.family, rows, centre, self._min_precision)

    def _iterate_completed_inputs(self, task: Task) -> Iterator[np.ndarray]:
        """Yield the free inputs: once, or once for each imputation."""
        if not self._incomplete_columns:
            yield self._free_inputs
            return
        # In the folds' standard order, so that the order of the table changes no draw.
        rows = task.folds.rows
        outcome = self.outcome[rows]
        columns = [column._replace(is_missing=column.is_missing[rows]) for column in self._incomplete_columns]
        model = self._build_outcome_model(task, outcome)
        inputs = self._free_inputs
        for imputed in draw_imputations(inputs[rows], columns, outcome, model, np.random.default_rng(task.seed)):
            completed = inputs.copy()
            completed[rows] = imputed
            yield completed

    def _build_outcome_model(self, task: Task, outcome: Outcome) -> OutcomeModel:
        if self._is_cox and task.continuous.any():
            return CoxOutcomeModel(outcome, len(self.free))

        def build_solver(inputs: np.ndarray) -> GridSolver:
            rows = Rows(outcome, inputs, task.edges, task.continuous, has_prior=False)
            return GridSolver(self.family, rows, self.family.start(task.whole_baseline), self._min_precision)

        return GridOutcomeModel(outcome, task.edges, task.continuous, build_solver)

    def clip_baseline(self, parameters: np.ndarray, task: Task) -> np.ndarray:
        """Return `parameters` with each interval's baseline within a factor of e of the cohort's smoothed shape."""
        layout = self.family.layout
        clipped = parameters.copy()
        departure = layout.baseline(parameters - self.family.start(task.whole_baseline))
        typical = np.clip(np.median(departure, axis=1, keepdims=True), -3, 3)
        layout.baseline(clipped)[:] += np.clip(departure, typical - 1, typical + 1) - departure
        return clipped

    @property
    def _free_inputs(self) -> np.ndarray:
        return self.inputs if len(self.free) == self.encoding.width else self.inputs[:, self.free]

    def _bound_small_risk_sets(self, local: Estimate, task: Task) -> Estimate:
        """An event among one or two early entrants would otherwise give everyone a risk of 1 from then on."""
        layout = self.family.layout
        is_small = thin_intervals(self.outcome, task.edges)
        is_small[np.flatnonzero(~is_small).max(initial=0) :] = False
        is_bounded = np.zeros(layout.size, bool)
        layout.baseline(is_bounded)[:] = is_small
        clipped = self.clip_baseline(local.parameters, task)
        is_bounded &= clipped < local.parameters
        parameters = np.where(is_bounded, clipped, local.parameters)
        return replace(local, parameters=parameters, saturated=local.saturated | is_bounded)

    def _fold(
        self, solver: CoxSolver | GridSolver, task: Task, penalty: Penalty, start: np.ndarray, fold: int
    ) -> list[Curves]:
        """For each eta, the curves of a fold's held-out rows."""
        solver = replace(solver, centre=self.family.start(task.baselines[fold]))
        weight = self.outcome.weight.copy()
        weight[task.folds.held_out[fold]] = 0
        expected = None if task.expected is None else task.expected[fold % len(task.expected)]
        held_out = solver.inputs[task.folds.held_out[fold]]

        parameters = start
        curves = []
        for eta, noise in zip(task.etas, task.noise, strict=True):
            targets = Targets(weight, eta / (1 + eta), expected, task.merged)
            own = Penalty(noise * max(penalty.coefficients, _LEAST_FOLD_PENALTY), noise * SMOOTH_BASELINE)
            parameters = solver.solve(targets, own, parameters, _FOLD_TOLERANCE, _MOST_FOLD_STEPS).coefficients
            log_probs = np.moveaxis(self.family.log_probs(parameters, held_out), 0, -1)
            curves.append(Curves(log_probs, task.edges, self.settings.interpolation))
        return curves


@dataclass(frozen=True)
class LinearMembers:
    """The model of the `local` rows alone, from which that of any eta is a few steps away."""

    learner: LinearLearner
    solver: CoxSolver | GridSolver
    task: Task
    local: Estimate
    held_out: list[list[Curves]]

    @property
    def history(self) -> pd.DataFrame:
        """There are no epochs."""
        return pd.DataFrame({"epoch": [], "eta": [], "loss": []})

    def ensemble(self, shares: np.ndarray) -> Network:
        """A mean of linear models is not linear, so this is the one model of the mean of their counts."""
        learner = self.learner
        layout = learner.family.layout
        parameters = self._blended(shares)
        kernel = np.zeros((1, learner.encoding.width, layout.causes))
        kernel[0, learner.free] = layout.coefficients(parameters).T
        weights = {"head.kernel": kernel} | learner.family.weights(parameters)
        exact = Exact(self.local.penalty.coefficients, self._table(kernel[0]))
        return Network(learner.design, [1.0], weights, exact, self._covariance() if learner.is_link else None)

    def _blended(self, shares: np.ndarray) -> np.ndarray:
        task = self.task
        prior_share = float(shares @ (task.etas / (1 + task.etas)))
        if task.expected is None or not prior_share:
            return self.local.parameters
        targets = Targets(self.learner.outcome.weight, prior_share, task.expected.mean(0), task.merged)
        penalty = Penalty(*np.multiply(self.local.penalty, shares @ task.noise))
        start = self.learner.clip_baseline(self.local.parameters, task)
        return self.solver.solve(targets, penalty, start).coefficients

    def _table(self, kernel: np.ndarray) -> pd.DataFrame:
        """Each of the encoding's terms for each cause, with its coefficient and standard error."""
        learner = self.learner
        terms = list(learner.encoding.terms())
        contrasts = np.zeros((len(terms), learner.encoding.width))
        for contrast, term in zip(contrasts, terms, strict=True):
            contrast[term.inputs] = term.contrast
        free = contrasts[:, learner.free]

        tables = []
        for cause, coefficients in enumerate(kernel.T):
            own = learner.family.layout.coefficient_places(cause)
            variances = (free @ self.local.covariance[own, own] * free).sum(1)
            table: dict[str, Any] = {
                "cause": cause + 1,
                "column": [term.column for term in terms],
                "term": [term.name for term in terms],
                "coefficient": contrasts @ coefficients,
                "se": np.sqrt(np.where(variances > 0, variances, np.nan)),
            }
            if (jackknife := self.local.jackknife) is not None:
                excess = np.maximum((free @ jackknife.excess[own, own] * free).sum(1), 0)
                table |= {"jackknife_se": np.sqrt(table["se"] ** 2 + excess), "df": jackknife.degrees_of_freedom}
            tables.append(pd.DataFrame(table))
        return pd.concat(tables, ignore_index=True)

    def _covariance(self) -> Covariance:
        """Of the baseline and of every input's coefficient, including those that are fixed at 0."""
        learner = self.learner
        layout = learner.family.layout
        size = layout.intervals + learner.encoding.width
        within_a_cause = np.append(np.arange(layout.intervals), layout.intervals + learner.free)
        places = (size * np.arange(layout.causes)[:, None] + within_a_cause).ravel()
        matrix = np.zeros((layout.causes * size, layout.causes * size))
        private = np.append(thin_intervals(learner.outcome, self.task.edges), np.isin(learner.free, learner.rare))
        matrix[np.ix_(places, places)] = unlinked(self.local.bounded_covariance, np.tile(private, layout.causes))
        design: UncertaintyDesign = {
            "link": learner.design["family"],
            "basis": None,
            "terms": learner.encoding.width,
            "trends": 0,
            "trend": [],
            "joint": True,
            "baseline_error": estimate_baseline_error(learner.outcome, self.task.edges, early_only=True),
        }
        return Covariance(design, matrix[None])


def _find_free_inputs(encoding: Encoding, inputs: np.ndarray, used: np.ndarray) -> tuple[np.ndarray, list[Term]]:
    """The inputs that get a coefficient, and the term of each. A constant and a reference level get none."""
    varies = (inputs != inputs[used.argmax()]).any(0, where=used[:, None])
    by_input = {int(term.inputs[term.contrast.argmax()]): term for term in encoding.terms()}
    free = [place for place in sorted(by_input) if varies[place]]
    return np.array(free, np.int64), [by_input[place] for place in free]


def _find_incomplete_columns(cohort: TrainingCohort, terms: list[Term]) -> list[IncompleteColumn]:
    """Return the columns that have a coefficient and a missing value. `terms` has the term of each free input."""
    if cohort.blocks.complete:
        return []
    profile = cohort.profile
    is_missing = np.hstack([np.isnan(cohort.blocks.numbers), cohort.blocks.codes == 0])
    is_missing[cohort.outcome.weight == 0] = False
    column_of_input = np.array([term.column for term in terms], object)
    columns = [
        IncompleteColumn(np.flatnonzero(column_of_input == name), mask, name in profile.levels)
        for name, mask in zip([*profile.numeric, *profile.levels], is_missing.T, strict=True)
    ]
    return [column for column in columns if len(column.inputs) and column.is_missing.any()]
