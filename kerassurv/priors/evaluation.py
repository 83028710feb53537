"""Evaluating an expression's tree on whole columns."""

import ast
from collections import defaultdict
from collections.abc import Sequence
from functools import reduce

import numpy as np

from kerassurv.priors.entries import number
from kerassurv.priors.functions import FUNCTIONS
from kerassurv.priors.inputs import Inputs
from kerassurv.priors.syntax import (
    ARITHMETIC,
    ORDER,
    Expression,
    LevelTest,
    column_name,
    function_name,
    level_test,
    options_of,
)
from kerassurv.priors.values import Values


class Evaluator:
    """Walks the trees that `syntax.parse` allows. True is 1 and false is 0.

    A gap leaves a value unknown only where it could change it: `0 * x`, `true or x` and the branch that is not
    taken need no `x`.

    Attributes:
        defined: The named expressions so far.
        compared: For each text column, the levels that the expressions so far have looked for.
    """

    def __init__(self, inputs: Inputs) -> None:
        self.inputs = inputs
        self.defined: dict[str, Values] = {}
        self.compared: dict[str, set[str]] = defaultdict(set)

    def evaluate(self, expression: Expression) -> Values:
        try:
            with np.errstate(all="ignore"):
                return self._visit(expression.tree)
        except (TypeError, ValueError, RecursionError) as error:
            raise ValueError(f"In the prior's expression {expression.text!r}: {error}") from None

    def arithmetic(self, operator: ast.AST, operands: Sequence[Values]) -> Values:
        function = ARITHMETIC[type(operator)]
        result = Values.made_from(operands, function(*(operand.numbers for operand in operands)))
        if isinstance(operator, ast.Mult) and result.gaps:
            left, right = operands
            return result.settled(result.unknown & ((left.numbers == 0) | (right.numbers == 0)), 0.0)
        return result

    def call(self, name: str, arguments: Sequence[Values], keywords: dict[str, Values]) -> Values:
        by_position = [argument.numbers for argument in arguments]
        by_name = {key: argument.numbers for key, argument in keywords.items()}
        return Values.made_from([*arguments, *keywords.values()], FUNCTIONS[name](*by_position, **by_name))

    def order(self, operator: ast.cmpop, left: Values, right: Values) -> Values:
        return Values.made_from([left, right], ORDER[type(operator)](left.numbers, right.numbers))

    def equal(self, left: Values, right: Values) -> Values:
        return Values.made_from([left, right], left.numbers == right.numbers)

    def truth(self, values: Values) -> Values:
        return Values.made_from([values], values.numbers != 0)

    def _visit(self, node: ast.expr) -> Values:
        match node:
            case ast.Constant(value=value):
                return _constant(value)
            case ast.Name(id=name) if name in self.defined:
                return self.defined[name]
            case ast.Name() | ast.Call(func=ast.Name(id="column")):
                name = self._column(node)
                return Values.of_column(name, self.inputs.numbers(name))
            case ast.Call():
                return self._visit_call(node)
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return _negated(self.truth(self._visit(operand)))
            case ast.UnaryOp(op=sign, operand=operand):
                return self.arithmetic(sign, [self._visit(operand)])
            case ast.BinOp(op=operator, left=left, right=right):
                return self.arithmetic(operator, [self._visit(left), self._visit(right)])
            case ast.BoolOp(op=connective, values=parts):
                tests = [self.truth(self._visit(part)) for part in parts]
                return _all_of(tests) if isinstance(connective, ast.And) else _any_of(tests)
            case ast.Compare(left=left, ops=operators, comparators=rights):
                return _all_of(list(map(self._compare, [left, *rights], operators, rights, strict=False)))
            case ast.IfExp(test=test, body=body, orelse=otherwise):
                return _choice(self.truth(self._visit(test)), self._visit(body), self._visit(otherwise))
        raise ValueError("a list can only follow `in`")

    def _column(self, node: ast.expr) -> str:
        return self.inputs.columns.find(column_name(node), "it")

    def _visit_call(self, node: ast.Call) -> Values:
        name = str(function_name(node))
        if name == "missing":
            if len(node.args) != 1 or node.keywords:
                raise ValueError("missing() takes one argument, a column's name")
            return Values(self.inputs.missing(self._column(node.args[0])).astype(np.float64))
        arguments = [self._visit(argument) for argument in node.args]
        keywords = {str(keyword.arg): self._visit(keyword.value) for keyword in node.keywords}
        return self.call(name, arguments, keywords)

    def _compare(self, left: ast.expr, operator: ast.cmpop, right: ast.expr) -> Values:
        if type(operator) in ORDER:
            return self.order(operator, self._visit(left), self._visit(right))
        if test := level_test(left, operator, right):
            found = self._has_level(test)
        else:
            subject, options = options_of(operator, left, right)
            values = self._visit(subject)
            found = _any_of([self.equal(values, self._visit(option)) for option in options])
        return found if isinstance(operator, ast.Eq | ast.In) else _negated(found)

    def _has_level(self, test: LevelTest) -> Values:
        name = self.inputs.columns.find(test.column, "it")
        wanted = set(test.levels)
        self.compared[name] |= wanted
        levels = self.inputs.levels(name)
        return Values.of_column(name, np.where(np.isnan(levels.positions), np.nan, levels.among(wanted)))


def _constant(value: object) -> Values:
    checked = float(value) if isinstance(value, bool) else number(value, "A constant")
    return Values(np.array(checked))


def _negated(test: Values) -> Values:
    return Values(1 - test.numbers, test.gaps, test.columns)


def _any_of(tests: Sequence[Values]) -> Values:
    if len(tests) == 1:
        return tests[0]
    one_holds = reduce(np.logical_or, [test.numbers == 1 for test in tests])
    return Values.made_from(tests, one_holds).settled(one_holds, 1.0)


def _all_of(tests: Sequence[Values]) -> Values:
    return tests[0] if len(tests) == 1 else _negated(_any_of([_negated(test) for test in tests]))


def _choice(test: Values, body: Values, otherwise: Values) -> Values:
    taken = [body.settled(test.numbers != 1, 0.0), otherwise.settled(test.numbers != 0, 0.0)]
    return Values.made_from([test, *taken], taken[0].numbers + taken[1].numbers)
