"""A linear predictor: coefficients times expressions of raw columns."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np

from kerassurv._core import limits
from kerassurv._core.messages import rows_where
from kerassurv._intake.level_rules import normalize_declared
from kerassurv.priors.entries import Entries, number, table_of
from kerassurv.priors.evaluation import Evaluator
from kerassurv.priors.inputs import Inputs
from kerassurv.priors.levels import check_levels, declare_levels, replace_other_levels
from kerassurv.priors.ranges import DeclaredRanges, check_ranges, read_ranges
from kerassurv.priors.scaling import RawUnitFinder, marked_columns, scaled_inputs
from kerassurv.priors.syntax import Expression, find_level_tests, parse
from kerassurv.priors.values import Gaps, Values, join_gaps

Coefficients = Mapping[str, float]
Definitions = Mapping[str, str]
DeclaredLevels = Mapping[str, Sequence[object]]


class LinearPredictor:
    """A sum of coefficients times expressions.

    Args:
        coefficients: A number for each expression.
        define: Named expressions, each usable by later ones and by the terms.
        levels: The values that each text column may hold.
        ranges: The values for which each numeric column is meant.
    """

    def __init__(
        self,
        coefficients: Coefficients,
        define: Definitions | None = None,
        levels: DeclaredLevels | None = None,
        ranges: DeclaredRanges | None = None,
    ) -> None:
        coefficients = table_of(coefficients, "coefficients")
        define = table_of(define, "define")
        limits.check(len(coefficients), limits.PRIOR_TERMS, "terms in the prior")
        limits.check(len(define), limits.PRIOR_DEFINITIONS, "definitions in the prior")
        self.terms = [parse(text) for text in coefficients]
        self.coefficients = [number(value, f"The coefficient of {text!r}") for text, value in coefficients.items()]
        self.define = {name: parse(text) for name, text in define.items()}
        self.levels = {name: _cleaned(values) for name, values in table_of(levels, "levels").items()}
        self.ranges = read_ranges(ranges)

    def with_terms(self, coefficients: Coefficients) -> LinearPredictor:
        """Other terms, with these definitions and levels. The ranges are left for this one to check."""
        return LinearPredictor(coefficients, {name: each.text for name, each in self.define.items()}, self.levels)

    def entries(self, terms: str = "coefficients") -> Entries:
        """As a prior file holds it, with the terms under that name."""
        return {
            "levels": self.levels,
            "ranges": {name: each.as_list() for name, each in self.ranges.items()},
            "define": {name: expression.text for name, expression in self.define.items()},
            terms: {term.text: value for term, value in zip(self.terms, self.coefficients, strict=True)},
        }

    def evaluate(self, inputs: Inputs) -> Values:
        """Each row's score, `(rows,)`. Rows as the user gave them are checked too."""
        declare_levels(inputs.columns, self._mentioned_levels)
        if inputs.as_given:
            replace_other_levels(inputs, self.levels)
        evaluator = Evaluator(inputs)
        score = np.zeros(len(inputs))
        gaps: Gaps = {}
        undefined: str | None = None
        for (term, values), coefficient in zip(self._each_term(evaluator), self.coefficients, strict=True):
            with np.errstate(all="ignore"):
                score += coefficient * values.numbers
            gaps = join_gaps([gaps, values.gaps])
            rows = values.undefined | Values(score, gaps).undefined
            if inputs.as_given and undefined is None and rows.any():
                undefined = f"The prior's term {term.text!r} is not finite in {rows_where(rows, inputs.index)}."

        if inputs.as_given:
            check_levels(inputs, evaluator.compared, self.levels)
            self._check_not_scaled(inputs)
            check_ranges(inputs, self.ranges)
        # This comes last, since scaled inputs are the likelier cause of the log of a negative number.
        if undefined is not None:
            raise ValueError(undefined)
        return Values(np.where(np.isfinite(score), score, np.nan), gaps)

    @cached_property
    def _mentioned_levels(self) -> dict[str, list[str]]:
        """Each column's declared levels, or else those that it is compared with."""
        compared: dict[str, list[str]] = {}
        for expression in (*self.define.values(), *self.terms):
            for test in find_level_tests(expression):
                compared.setdefault(test.column, []).extend(test.levels)
        return compared | self.levels

    def _each_term(self, evaluator: Evaluator) -> Iterator[tuple[Expression, Values]]:
        for name, expression in self.define.items():
            evaluator.defined[name] = evaluator.evaluate(expression)
        for term in self.terms:
            yield term, evaluator.evaluate(term)

    def _check_not_scaled(self, inputs: Inputs) -> None:
        marked = marked_columns(inputs.columns)
        if not marked:
            return
        finder = RawUnitFinder(inputs, marked)
        for _ in self._each_term(finder):
            if finder.evidence:
                raise scaled_inputs(marked, finder.evidence[0])


def _cleaned(levels: object) -> list[str]:
    return normalize_declared(np.array(levels, object).ravel())
