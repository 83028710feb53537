"""Columns whose effects the data cannot settle: those that repeat each other, and those that decide the outcome."""

import numpy as np

from kerassurv._core.messages import listing
from kerassurv._core.problems import Problem
from kerassurv._core.regression import Solution
from kerassurv._intake.encoding import Term
from kerassurv._learners.linear.solver import LinearSolver

# Inputs are float32, so an exact relation leaves about 1e-14 of their variance.
_NO_VARIANCE = 1e-10
_LEAST_PART = 1e-6
# No finite estimate of an effect per standard deviation, or between levels, is as unsure as this.
_RUNAWAY_ERROR = 100.0
_TERMS_NAMED = 10
# Bounds the memory of the float64 copy of the inputs.
_CHUNK_ROWS = 8_192
_RESTS_ON_THE_PENALTY = "The size that is reported rests on the penalty."


def collinearity(solver: LinearSolver, terms: list[Term], penalised: bool) -> list[Problem]:
    """`terms` has the term of each input. Those that always have a penalty are exempt."""
    checked = np.flatnonzero(solver.min_precision == 0)
    terms = [terms[index] for index in checked]
    if not terms:
        return []
    rows = np.flatnonzero(solver.outcome.weight)
    count = len(solver.outcome.expanded_rows)
    if count <= len(terms):
        what = f"There are {len(terms):,} coefficients for {count:,} rows, too many for maximum likelihood."
        return [] if penalised else [Problem(what, ("Leave out the penalty of 0, and one is chosen for you.",))]

    total, products = np.zeros(len(terms)), np.zeros((len(terms), len(terms)))
    for start in range(0, len(rows), _CHUNK_ROWS):
        design = solver.inputs[rows[start : start + _CHUNK_ROWS]][:, checked].astype(np.float64)
        total += design.sum(0)
        products += design.T @ design
    covariance = products / len(rows) - np.outer(total, total) / len(rows) ** 2
    variances, directions = np.linalg.eigh(covariance)
    involved = (directions[:, variances < _NO_VARIANCE] ** 2).sum(1) > _LEAST_PART
    if not involved.any():
        return []
    what = f"{_named(terms, involved)} collinear: one follows exactly from the rest, so no data can tell them apart."
    remedy = "The penalty shares the effect among them. To report it, drop one." if penalised else "Drop one of them."
    return [Problem(what, (remedy,), blocks=not penalised)]


def separation(unpenalised: Solution, solver: LinearSolver, terms: list[Term], penalised: bool) -> list[Problem]:
    """As a coefficient runs off to infinity, the information about it vanishes."""
    labels = solver.outcome.labels
    by_cause = solver.layout.coefficients(unpenalised.covariance.diagonal())
    problems = []
    for label, variances in zip(labels, by_cause, strict=True):
        runaway = variances > _RUNAWAY_ERROR**2
        if runaway.any():
            which = f" for cause {listing([label])}" if len(labels) > 1 else ""
            what = (
                f"{_named(terms, runaway)} infinite{which} by maximum likelihood. That is separation: a group has no "
                "events, say, or the values put the events in perfect order."
            )
            remedy = "Merge rare levels, drop the column, or use a penalty above 0."
            problems.append(Problem(what, (_RESTS_ON_THE_PENALTY if penalised else remedy,), blocks=not penalised))
    return problems


def _named(terms: list[Term], chosen: np.ndarray) -> str:
    found = [terms[place] for place in np.flatnonzero(chosen)]
    names = [repr(term.column) + ("" if term.name == "per unit" else f" ({term.name})") for term in found]
    shown = ", ".join(names[:_TERMS_NAMED]) + (", ..." if len(names) > _TERMS_NAMED else "")
    return f"The effect of {shown} is" if len(names) == 1 else f"The effects of {shown} are"
