"""Equations as journals publish them."""

from abc import abstractmethod
from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.special import expit

from kerassurv._core.messages import check_choice, listing
from kerassurv.priors.entries import Entries, keyed_by_time, number, numbers_by_time, table_of
from kerassurv.priors.filling import fill_unknown
from kerassurv.priors.inputs import Inputs
from kerassurv.priors.plausibility import check_scores
from kerassurv.priors.predictor import Coefficients, DeclaredLevels, Definitions, LinearPredictor
from kerassurv.priors.published import HIGHEST_HAZARD, Anchored
from kerassurv.priors.ranges import DeclaredRanges
from kerassurv.priors.values import Values

# The exponential of this, times any baseline, is still finite.
_HIGHEST_PREDICTOR = 300.0
_LOWEST_SURVIVAL = np.exp(-HIGHEST_HAZARD)


class Equation(Anchored):
    """A prior that works out its risks from a row's inputs. A row with gaps gets the mean risk over its donors."""

    @abstractmethod
    def evaluate(self, inputs: Inputs) -> Values:
        """The cumulative hazards, `(rows, times)`, and the gaps that leave some unknown."""

    def cumulative_hazards(self, table: pd.DataFrame) -> np.ndarray:
        inputs = Inputs.of(table)
        hazards = self.evaluate(inputs)
        if hazards.unknown.any():
            survival = fill_unknown(hazards, inputs.columns, self._survival)
            hazards.numbers[hazards.unknown] = -np.log(np.maximum(survival, _LOWEST_SURVIVAL))
        return hazards.numbers

    def _survival(self, inputs: Inputs) -> np.ndarray:
        return np.exp(-self.evaluate(inputs).numbers)


class CoxEquation(Equation):
    """`risk(t) = 1 - S0(t) ^ exp(score - centre)`, where the score sums coefficients times expressions.

    `.times` are the published times, and `.risk(X)` gives the risks at them, `(rows, times)`.

    Args:
        coefficients: A log hazard ratio for each expression, such as `{"log(age)": 2.3, "grade == 3": 0.4}`.
        centre: The score at which the baseline holds. It has no default, since a wrong one shifts every
            risk and no ranking metric notices. It is 0 if the paper's baseline is for a score of zero.
        baseline_survival: S0 at one or more times, such as `{5: 0.804}`.
        hazard_ratios: The same as `coefficients` but as hazard ratios, instead or as well.
        define: Named expressions, each usable by later ones and by the terms.
        levels: The values that each text column may hold.
        ranges: `(low, high)` for each numeric column, or `(low, high, step)`. A value outside gets a warning.

    Example:
        Smoking doubles the hazard, so it squares the chance of surviving:

        >>> equation = ks.priors.CoxEquation(hazard_ratios={"smoker": 2}, centre=0, baseline_survival={5: 0.9})
        >>> equation.risk({"smoker": [0, 1]}).round(2)
        array([[0.1 ],
               [0.19]])
    """

    def __init__(
        self,
        coefficients: Coefficients | None = None,
        *,
        centre: float,
        baseline_survival: Mapping[float, float],
        hazard_ratios: Coefficients | None = None,
        define: Definitions | None = None,
        levels: DeclaredLevels | None = None,
        ranges: DeclaredRanges | None = None,
    ) -> None:
        self.score = LinearPredictor(log_ratios(coefficients, hazard_ratios, "hazard_ratios"), define, levels, ranges)
        self.centre = number(centre, "`centre`")
        self.times, self.baseline = _read_baseline_survival(baseline_survival)

    def __repr__(self) -> str:
        about = [f"terms={len(self.score.terms)}", f"times=[{listing(self.times)}]"]
        if self.distance is not None:
            about.append("exact" if self.distance.exact else str(self.distance))
        return f"CoxEquation({', '.join(about)})"

    def entries(self) -> Entries:
        baseline = keyed_by_time(self.times, self.baseline.tolist())
        return {"centre": self.centre, "baseline_survival": baseline, **self.score.entries()}

    def evaluate(self, inputs: Inputs) -> Values:
        score = self.score.evaluate(inputs)
        baseline = -np.log(self.baseline)
        if inputs.as_given:
            check_scores(score.numbers, self.centre, np.log(baseline[baseline > 0]), inputs.columns)
        relative_risk = np.exp(np.minimum(score.numbers - self.centre, _HIGHEST_PREDICTOR))
        return Values(np.outer(relative_risk, baseline), score.gaps)


class DiscreteModel(Equation):
    """`link(hazard in period k) = baseline_k + score`, where the score sums coefficients times expressions.

    `.times` are the ends of the periods, and `.risk(X)` gives the risks by then, `(rows, times)`.

    Args:
        coefficients: A number for each expression.
        link: `"logit"`, `"cloglog"` or `"log"`.
        baselines: The intercept of each period, on the link scale, by the time at which the period ends.
        define: Named expressions, each usable by later ones and by the terms.
        levels: The values that each text column may hold.
        ranges: `(low, high)` for each numeric column, or `(low, high, step)`. A value outside gets a warning.

    Example:
        Odds of 1 to 4 in each period are a hazard of 20%:

        >>> model = ks.priors.DiscreteModel({"frail": np.log(2)}, link="logit", baselines={1: -2.079, 2: -2.079})
        >>> model.risk({"frail": [1]}).round(2)
        array([[0.2 , 0.36]])
    """

    needs_shape = False

    def __init__(
        self,
        coefficients: Coefficients,
        *,
        link: str,
        baselines: Mapping[float, float],
        define: Definitions | None = None,
        levels: DeclaredLevels | None = None,
        ranges: DeclaredRanges | None = None,
    ) -> None:
        check_choice("link", link, ("logit", "cloglog", "log"))
        self.link = link
        self.score = LinearPredictor(coefficients, define, levels, ranges)
        self.times, self.baselines = numbers_by_time(baselines, "baselines")

    def entries(self) -> Entries:
        baselines = keyed_by_time(self.times, self.baselines.tolist())
        return {"link": self.link, "baselines": baselines, **self.score.entries()}

    def evaluate(self, inputs: Inputs) -> Values:
        score = self.score.evaluate(inputs)
        if inputs.as_given:
            check_scores(score.numbers, 0.0, np.logaddexp.accumulate(self.baselines), inputs.columns)
        predictor = np.minimum(score.numbers[:, None] + self.baselines, _HIGHEST_PREDICTOR)
        return Values(np.cumsum(self._increments(predictor), 1), score.gaps)

    def _increments(self, predictor: np.ndarray) -> np.ndarray:
        """Minus the log of the chance of coming through each period."""
        if self.link == "cloglog":
            return np.exp(predictor)
        survived = expit(-predictor) if self.link == "logit" else -np.expm1(predictor)
        return -np.log(np.maximum(survived, _LOWEST_SURVIVAL))


def log_ratios(coefficients: Coefficients | None, ratios: Coefficients | None, name: str) -> Coefficients:
    """The coefficients, with those that were given as ratios under that `name`."""
    terms = dict(table_of(coefficients, "coefficients"))
    for text, ratio in table_of(ratios, name).items():
        what = f"The {name.removesuffix('s').replace('_', ' ')} of {text!r}"
        if text in terms or number(ratio, what) <= 0:
            raise ValueError(f"{what} must be above 0, and not also given as a coefficient.")
        terms[text] = np.log(float(ratio))
    if not terms:
        raise ValueError(f"An equation needs `coefficients` or `{name}`: a number for each expression.")
    return terms


def _read_baseline_survival(table: Mapping[float, float]) -> tuple[np.ndarray, np.ndarray]:
    # A table may begin with the survival of 1 at time 0.
    if isinstance(table, Mapping) and len(table) > 1 and table.get(0) == 1:
        table = {time: survival for time, survival in table.items() if time != 0}
    times, survival = numbers_by_time(table, "baseline_survival")
    if (survival <= 0).any() or (survival > 1).any() or (np.diff(survival) > 0).any():
        raise ValueError(
            f"`baseline_survival` must be above 0, at most 1, and never rise. Received: {listing(survival)}"
        )
    return times, survival
