"""Refusing scaled columns where a prior expects them in their own units.

A prior may really have been written for z-scores. So two things must hold: a column bears a scaler's exact mark,
and something about the prior shows that it expects other values.
"""

import ast
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from enum import Enum
from typing import NamedTuple

import numpy as np

from kerassurv._core.labels import clean
from kerassurv._core.messages import listing
from kerassurv._core.problems import Option, Problem, Refusal, Remedy
from kerassurv._intake.trust import Trust
from kerassurv.priors.evaluation import Evaluator
from kerassurv.priors.inputs import Columns, Inputs
from kerassurv.priors.values import Values

# Loose enough for float32, and for values that were written to a file with four decimals.
_ROUND_OFF = 1e-4
_FEWEST_VALUES = 3
_LOGARITHMS = ("log", "ln", "log2", "log10")
# How far a cohort's column may lie from a model's own and still be on its scale.
_MOST_SDS_APART = 2.0
_MOST_RATIO_OF_SDS = 3.0
_FEWEST_VALUES_FOR_A_UNIT = 5
_LEAST_UNIT_RATIO = 1.8

# Not an argument, because it must reach an equation inside any wrapper, a user's own function included.
_VOUCHED: ContextVar[tuple[Trust, ...]] = ContextVar("vouched", default=())


class Mark(Enum):
    """What a scaler leaves. A proportion or a contrast can bear a `FAINT` mark by nature."""

    NONE = 0
    FAINT = 1
    PLAIN = 2


class Moments(NamedTuple):
    """Where a column lay in a model's training data. What the model did not keep is NaN."""

    middle: float
    spread: float


@contextmanager
def vouching(trust: Trust) -> Iterator[None]:
    """Within this, no prior takes these columns to be wrongly scaled, or to hold codes or slips."""
    token = _VOUCHED.set((*_VOUCHED.get(), trust))
    try:
        yield
    finally:
        _VOUCHED.reset(token)


def is_vouched(name: str) -> bool:
    return any(trust.everything or clean(name) in map(clean, trust.names) for trust in _VOUCHED.get())


def scalers_mark(column: np.ndarray) -> Mark:
    """Standard and robust scaling leave a plain mark; min-max scaling and centring leave a faint one."""
    values = column[~np.isnan(column)]
    if len(values) < _FEWEST_VALUES:
        return Mark.NONE
    low, high = values.min(), values.max()
    if low == high or (low >= 0 and not _near(high, 1)) or np.array_equal(values, values.round()):
        return Mark.NONE

    with np.errstate(over="ignore", invalid="ignore"):
        centred = abs(values.mean()) <= _ROUND_OFF * values.std()
        standard = centred and (_near(values.std(), 1) or _near(values.std(ddof=1), 1))
    lower, median, upper = np.percentile(values, [25, 50, 75])
    if standard or (_near(median, 0) and _near(upper - lower, 1)):
        return Mark.PLAIN
    return Mark.FAINT if centred or _near(max(high, -low), 1) else Mark.NONE


def marked_columns(columns: Columns) -> dict[str, Mark]:
    """Those of the inputs read so far that bear a mark, and that nobody has vouched for."""
    marks = {name: scalers_mark(values) for name, values in columns.as_numbers.items() if not is_vouched(name)}
    return {name: mark for name, mark in marks.items() if mark is not Mark.NONE}


def surely_scaled(columns: Columns) -> list[str]:
    """The inputs with a plain mark; or all those with a faint one, if only flags lack it."""
    marks = marked_columns(columns)
    others = [values for name, values in columns.as_numbers.items() if name not in marks]
    if all((np.isnan(values) | (values == 0) | (values == 1)).all() for values in others):
        return list(marks)
    return [name for name, mark in marks.items() if mark is Mark.PLAIN]


def scaled_inputs(names: Iterable[str], evidence: str) -> Refusal:
    names = sorted(names)
    what = f"Column {listing(names, 10)} has been scaled, but the prior expects its own units: {evidence}."
    remedy = "Give the prior the columns as they were measured. SurvivalNet needs no scaler in front of it."
    return Refusal(Problem(what, (remedy, *_or_vouch(names)), names[0]))


def _or_vouch(names: Sequence[str]) -> Remedy:
    return " If the prior is meant for these values, ", Option("trusted", tuple(names)), "."


def check_against_training(columns: Mapping[str, np.ndarray], trained_on: Mapping[str, Moments]) -> None:
    """Refuse columns that are scaled where a fitted model's were not, the reverse, and those in another unit."""
    apart = [name for name, values in columns.items() if _lie_apart(values, trained_on[name])]
    apart = [name for name in apart if not is_vouched(name)]
    scaled = [name for name in apart if scalers_mark(columns[name]) is not Mark.NONE]
    if scaled:
        raise scaled_inputs(scaled, f"it was fitted on values of {scaled[0]!r} {_in_words(trained_on[scaled[0]])}")
    raw = [name for name in apart if _near(trained_on[name].middle, 0) and abs(trained_on[name].spread - 1) < 0.05]
    far = [name for name in raw if abs(np.nanmean(columns[name])) > 5 * _MOST_SDS_APART]
    if far:
        what = f"The prior was fitted on scaled values of column {listing(far, 10)}, and these are not scaled."
        remedy = "Pass a function that scales them as its training data were, and then gives its Curves."
        raise Refusal(Problem(what, (remedy, *_or_vouch(far)), far[0]))
    for name in (name for name in apart if _is_in_another_unit(columns[name], trained_on[name])):
        what = (
            f"Column {name!r} seems to be in another unit: its values lie around {np.nanmean(columns[name]):.3g}, and "
            f"the prior was fitted on values {_in_words(trained_on[name])}."
        )
        raise Refusal(Problem(what, ("Convert it.", *_or_vouch([name])), name))


class RawUnitFinder(Evaluator):
    """An evaluator that notes each use of a marked column which makes sense only in the column's own units.

    Attributes:
        evidence: A clause for each such use.
    """

    def __init__(self, inputs: Inputs, marked: Iterable[str]) -> None:
        super().__init__(inputs)
        self.evidence: list[str] = []
        self._marked = frozenset(marked)

    def arithmetic(self, operator: ast.AST, operands: Sequence[Values]) -> Values:
        # 1 - x is as likely to be a complement as a shift.
        has_small_constant = any(operand.numbers.ndim == 0 and abs(operand.numbers) <= 1 for operand in operands)
        if isinstance(operator, ast.Sub) and not has_small_constant:
            self._note_far_constants(operands)
        return super().arithmetic(operator, operands)

    def call(self, name: str, arguments: Sequence[Values], keywords: dict[str, Values]) -> Values:
        result = super().call(name, arguments, keywords)
        if name in ("min", "max", "rcs") or (name == "clip" and not _is_symmetric(arguments[1:])):
            self._note_far_constants(arguments)
        elif name in (*_LOGARITHMS, "log1p", "sqrt") and arguments:
            numbers = arguments[0].numbers
            if (numbers <= 0 if name in _LOGARITHMS else numbers < 0).any():
                self._note(arguments[0], f"takes the {name} of")
        return result

    def order(self, operator: ast.cmpop, left: Values, right: Values) -> Values:
        self._note_far_constants([left, right])
        return super().order(operator, left, right)

    def equal(self, left: Values, right: Values) -> Values:
        result = super().equal(left, right)
        is_code = right.numbers.ndim == 0 and right.numbers not in (0, 1)
        if not (result.numbers == 1).any() and (is_code or (left.numbers < 0).any()):
            self._note(left, "looks for an exact value of")
        return result

    def truth(self, values: Values) -> Values:
        if (values.numbers < 0).any() and (values.numbers != 0).all():
            self._note(values, "expects 0 or 1 in")
        return super().truth(values)

    def _note_far_constants(self, operands: Sequence[Values]) -> None:
        """A threshold, knot or shift that lies further from the values than they are wide."""
        constants = [float(operand.numbers) for operand in operands if operand.numbers.ndim == 0]
        for operand in operands:
            known = operand.numbers[np.isfinite(operand.numbers)]
            width = np.ptp(known) if known.size else 0
            for constant in constants:
                if width and not known.min() - width <= constant <= known.max() + width:
                    self._note(operand, f"sets {constant:g} against")

    def _note(self, operand: Values, use: str) -> None:
        if operand.columns and operand.columns <= self._marked:
            self.evidence.append(f"it {use} {listing(sorted(operand.columns))}")


def _near(value: float, target: float) -> bool:
    return bool(abs(value - target) <= _ROUND_OFF)


def _is_symmetric(bounds: Sequence[Values]) -> bool:
    """Bounds such as -10 and 10 are a guard on a z-score."""
    return len(bounds) == 2 and np.array_equal(bounds[0].numbers, -bounds[1].numbers)


def _lie_apart(column: np.ndarray, trained_on: Moments) -> bool:
    values = column[~np.isnan(column)]
    if not values.size:
        return False
    spread = values.std()
    moved = abs(values.mean() - trained_on.middle) > _MOST_SDS_APART * spread
    stretched = spread > _MOST_RATIO_OF_SDS * trained_on.spread or trained_on.spread > _MOST_RATIO_OF_SDS * spread
    return bool(moved or stretched)


def _is_in_another_unit(column: np.ndarray, trained_on: Moments) -> bool:
    """Whether its mean is far from the model's, and its spread has changed by about the same factor."""
    values = column[~np.isnan(column)]
    if len(np.unique(values)) < _FEWEST_VALUES_FOR_A_UNIT or not (trained_on.middle > 0 and trained_on.spread > 0):
        return False
    factor = values.mean() / trained_on.middle
    is_far = abs(values.mean() - trained_on.middle) > 2 * _MOST_SDS_APART * trained_on.spread
    in_step = factor / 2 < values.std() / trained_on.spread < factor * 2
    return bool(is_far and in_step and not 1 / _LEAST_UNIT_RATIO < factor < _LEAST_UNIT_RATIO)


def _in_words(moments: Moments) -> str:
    return f"with a spread of {moments.spread:.3g}" if np.isnan(moments.middle) else f"around {moments.middle:.3g}"
