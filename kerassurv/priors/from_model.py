"""An equation from a fitted model. It asks the model for risks, and never reads its weights."""

import copy
import warnings
from itertools import islice

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from kerassurv._core import limits
from kerassurv._core.alignment import numbered
from kerassurv._core.causes import find_cause
from kerassurv._core.event_codes import Label
from kerassurv._core.first_entry import require_observed
from kerassurv._core.messages import check_choice
from kerassurv._core.problems import Note, refuse
from kerassurv._core.types import Features, FittedNet, Times
from kerassurv.priors.approximation import Target, nearest_terms, term_values
from kerassurv.priors.causes import Scope
from kerassurv.priors.distance import Distance
from kerassurv.priors.entries import positive, rounded
from kerassurv.priors.equations import CoxEquation
from kerassurv.priors.inputs import Columns, Inputs
from kerassurv.priors.made_up_rows import as_column, example_rows, probes_of, rows_around, table_of_columns
from kerassurv.priors.model_inputs import ModelInput, NominalInput, NumericInput
from kerassurv.priors.overlap import TrainingRows
from kerassurv.priors.units import DAYS_IN
from kerassurv.priors.worked_examples import work_example
from kerassurv.priors.writing_down import reference_score, written_down

_MOST_ROWS_COMPARED = 20_000
_FEWEST_ROWS_TO_APPROXIMATE = 30
_HAZARDS = (1e-30, 30.0)
_DIGITS_IF_EXACT = 8
_DIGITS_IF_APPROXIMATE = 4
_WIDEST_TOLERANCE = 0.1


def to_equation(
    net: FittedNet,
    X: Features,
    times: Times,
    time_unit: str,
    cause: Label | None = None,
    tolerance: float | None = None,
) -> CoxEquation:
    """See `SurvivalNet.to_equation`."""
    check_is_fitted(net)
    check_choice("time_unit", time_unit, DAYS_IN)
    model = _Model(net, times, cause)
    inputs = read_inputs(net, X)
    if not any(each.main_terms() for each in inputs):
        raise ValueError("The model uses none of its columns, so there is no equation to give.")
    table = table_of_columns({each.name: each.values for each in inputs})
    risks = model.risks(table)
    allowed = _default_tolerance(risks) if tolerance is None else positive(tolerance, "`tolerance`")

    equation = _exact(model, inputs, table, risks) or _approximate(model, inputs, table, risks)
    assert equation.distance is not None
    if equation.distance.p95 > allowed:
        raise _too_far(equation.distance, allowed, model)

    equation.name = "equation"
    equation.time_unit = time_unit
    equation.scope = model.scope
    equation.training_rows = TrainingRows.of(net.model_.profile)
    equation.examples = [work_example(equation, row) for row in islice(example_rows(inputs, table), 2)]
    return equation


def read_inputs(net: FittedNet, X: Features) -> list[ModelInput]:
    """The model's columns, in its training table's order, with an even sample of the rows of `X`."""
    profile = net.model_.profile
    encoding = net.model_.encoding
    blocks, problems = profile.read(X, net.trusted)
    refuse(problems)
    if not len(blocks.numbers):
        raise ValueError("`X` has no rows.")
    rows = slice(None, None, 1 + len(blocks.numbers) // _MOST_ROWS_COMPARED)
    clip = encoding.description["clip"]
    with_other_levels = {problem.column for problem in problems}

    found: dict[str, ModelInput] = {}
    for place, column in enumerate(encoding.numeric):
        found[column["name"]] = NumericInput(column, blocks.numbers[rows, place], profile.summary[[place]], clip)
    for place, column in enumerate(encoding.nominal):
        found[column["name"]] = NominalInput(column, blocks.codes[rows, place], column["name"] in with_other_levels)
    return [found[name] for name in profile.columns]


class _Model:
    """A model's risks of one cause at some times, for rows that may be made up."""

    def __init__(self, net: FittedNet, times: Times, cause: Label | None) -> None:
        self.times = np.unique(np.asarray(times, np.float64))
        if np.ndim(times) > 1 or not self.times.size or not (np.isfinite(self.times) & (self.times > 0)).all():
            raise ValueError(f"`times` must be one or more times above 0. Received: {times!r}")
        limits.check(len(self.times), limits.INTERVALS, "times for an equation")
        horizon = net.edges_[-1]
        if self.times[-1] > horizon * (1 + 1e-6):
            raise ValueError(
                f"Time {self.times[-1]:g} is past the model's horizon, {horizon:g}. Check that both are in one unit."
            )
        self.labels = tuple(net.causes_)
        self.cause = None if cause is None else find_cause(cause, self.labels)
        design = net.model_.network.design
        self.is_linear = not design["hidden"] and design["proportional"]
        self._net = copy.copy(net)
        self._net.trusted = "all"

    @property
    def scope(self) -> Scope | None:
        if len(self.labels) == 1:
            return None
        if self.cause is None:
            return Scope(None)
        is_numbered = self.labels == numbered(len(self.labels))
        return Scope((self.cause if is_numbered else str(self.labels[self.cause - 1]),), incidence=True)

    def risks(self, table: pd.DataFrame) -> np.ndarray:
        with warnings.catch_warnings(action="ignore", category=Note):
            curves = self._net.predict(table)
        require_observed(curves, self.times)
        return curves.risk(self.times, self.cause)

    def log_hazards(self, table: pd.DataFrame) -> np.ndarray:
        """The log of minus the log of 1 - risk, on which scale an equation is a sum."""
        with np.errstate(divide="ignore"):
            return np.log(np.clip(-np.log1p(-np.minimum(self.risks(table), 1)), *_HAZARDS))


def _exact(model: _Model, inputs: list[ModelInput], table: pd.DataFrame, risks: np.ndarray) -> CoxEquation | None:
    """The equation that follows from changing one column at a time, if it gives the model's own risks."""
    if not model.is_linear:
        return None
    limits.check(sum(len(each.main_terms()) for each in inputs), limits.PRIOR_TERMS, "terms for an equation")
    probes = probes_of(inputs)
    log_hazards = model.log_hazards(probes)
    # The time at which the reference person's risk is nearest a half has the most digits.
    changes = log_hazards[1:] - log_hazards[0]
    changes = changes[:, np.abs(log_hazards[0]).argmin()]

    coefficients: dict[str, float] = {}
    for each in filter(lambda each: each.main_terms(), inputs):
        texts = [term.text for term in each.main_terms()]
        own = slice(len(coefficients), len(coefficients) + len(texts))
        values = term_values(texts, table_of_columns({each.name: as_column(each, [each.usual, *each.probes()])}))
        coefficients |= zip(texts, np.linalg.solve(values[1:] - values[0], changes[own]).tolist(), strict=True)

    equation = written_down(coefficients, log_hazards[0], model.times, inputs, _DIGITS_IF_EXACT)
    # A few rows could agree by chance, so the probes must too.
    on_probes = Distance.between(_risks(equation, probes), -np.expm1(-np.exp(log_hazards)))
    equation.distance = Distance.between(_risks(equation, table), risks)
    return equation if equation.distance.exact and on_probes.exact else None


def _approximate(model: _Model, inputs: list[ModelInput], table: pd.DataFrame, risks: np.ndarray) -> CoxEquation:
    """Fitted on made-up rows around the user's, and measured on the user's own."""
    if len(table) < _FEWEST_ROWS_TO_APPROXIMATE:
        raise ValueError(
            f"No equation is exactly this model, and an approximation needs at least {_FEWEST_ROWS_TO_APPROXIMATE} "
            f"rows to place its knots and measure its distance. `X` has {len(table)}: pass the cohort's rows."
        )
    made_up = rows_around(inputs, len(table))
    target = Target(made_up, model.log_hazards(made_up))
    coefficients = {
        text: rounded(value, _DIGITS_IF_APPROXIMATE) for text, value in nearest_terms(inputs, target).items()
    }
    if not coefficients:
        raise ValueError("The model's columns are constant in `X`, so there is no equation to give.")
    scores = term_values(list(coefficients), made_up) @ list(coefficients.values())
    levels = target.levels(scores - reference_score(coefficients, inputs))
    equation = written_down(coefficients, levels, model.times, inputs, _DIGITS_IF_APPROXIMATE)
    equation.distance = Distance.between(_risks(equation, table), risks)
    return equation


def _risks(equation: CoxEquation, table: pd.DataFrame) -> np.ndarray:
    """As its own donor, a row is spared the checks that a borrower's get: a probe may lie outside a range."""
    rows = np.arange(len(table))
    return -np.expm1(-equation.evaluate(Inputs(Columns(table), rows, donors=rows)).numbers)


def _default_tolerance(risks: np.ndarray) -> float:
    """Where the event is rare, any equation is within a few points, so it must be near on the risks' own scale."""
    last = risks[:, -1]
    return min(_WIDEST_TOLERANCE, rounded(max(last.std(), last.mean() / 4, 1e-5), 2))


def _too_far(distance: Distance, allowed: float, model: _Model) -> ValueError:
    fewer_times = "ask for fewer times, " if len(model.times) > 1 else ""
    return ValueError(
        f"No short equation is near enough to this model. The best differs from its risks by {distance.mean:g} on "
        f"average, and by more than {distance.p95:g} in one row in twenty, where the tolerance is {allowed:g}. You can "
        f"{fewer_times}fit a proportional or a linear model, share the saved model instead, or raise the tolerance."
    )
