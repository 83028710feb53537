"""An equation as plain data, for `calculator.js` to evaluate. No text of the user's ever becomes code."""

import ast
from typing import Any

import numpy as np
import pandas as pd

from kerassurv.priors.equations import CoxEquation, DiscreteModel
from kerassurv.priors.fields import Fields
from kerassurv.priors.groups import ByGroup
from kerassurv.priors.inputs import Columns, Inputs
from kerassurv.priors.levels import ANY_OTHER
from kerassurv.priors.parametric import AFTEquation, RoystonParmar
from kerassurv.priors.predictor import LinearPredictor
from kerassurv.priors.published import Anchored
from kerassurv.priors.syntax import ORDER, column_name, function_name, level_test, options_of

# What JSON can hold.
type Plain = Any
# An expression: the name of an operation, and then its operands.
type Node = list[Plain]


class PageModel:
    """Describes equations whose inputs are these `fields`. The page knows a field by its position."""

    def __init__(self, fields: Fields) -> None:
        self._fields = fields
        self._places = {name: place for place, name in enumerate(fields)}
        nobody = np.zeros(0, np.int64)
        self._no_rows = Inputs(Columns(pd.DataFrame(columns=list(fields), dtype=float)), nobody, donors=nobody)

    def equation(self, equation: Anchored) -> dict[str, Plain]:
        match equation:
            case ByGroup():
                groups = [{"levels": levels, **self.equation(each)} for levels, each in equation.equations.items()]
                return {"kind": "groups", "by": [self._place(name) for name in equation.columns], "groups": groups}
            case CoxEquation():
                own = {"kind": "cox", "centre": equation.centre, "hazards": (-np.log(equation.baseline)).tolist()}
            case DiscreteModel():
                own = {"kind": "discrete", "link": equation.link, "baselines": equation.baselines.tolist()}
            case AFTEquation():
                own = {"kind": "aft", "error": equation.error, "q": equation.q, "intercept": equation.intercept}
                own["scale"] = self._terms(equation.sigma)
            case RoystonParmar():
                own = {"kind": "spline", "error": equation.error, "varying": self._varying(equation)}
                own["baseline"] = equation.over_time(equation.baseline).tolist()
            case _:
                raise ValueError(f"A calculator needs an equation. Received: {type(equation).__name__}")
        return own | self._predictor(equation.score)

    def _predictor(self, predictor: LinearPredictor) -> dict[str, Plain]:
        names = list(predictor.define)
        closed = {name: levels for name, levels in predictor.levels.items() if ANY_OTHER not in levels}
        terms = self._terms(predictor)
        return {
            "define": [self._node(each.tree, names[:place]) for place, each in enumerate(predictor.define.values())],
            "terms": terms,
            "ranges": [[self._place(name), allowed] for name, allowed in predictor.ranges.items()],
            "allowed": [[self._place(name), levels] for name, levels in closed.items()],
        }

    def _terms(self, predictor: LinearPredictor) -> list[Plain]:
        # This refuses what only evaluation finds, such as a function with the wrong arguments.
        predictor.evaluate(self._no_rows)
        nodes = [self._node(term.tree, list(predictor.define)) for term in predictor.terms]
        return list(zip(predictor.coefficients, nodes, strict=True))

    def _varying(self, equation: RoystonParmar) -> list[Plain]:
        return [
            {"terms": self._terms(equation.varying[text]), "effect": equation.over_time(effect).tolist()}
            for text, effect in equation.time_varying.items()
        ]

    def _place(self, name: str) -> int:
        return self._places[self._fields.find(name).name]

    def _node(self, node: ast.expr, defined: list[str]) -> Node:
        def each(*operands: ast.expr) -> list[Node]:
            return [self._node(operand, defined) for operand in operands]

        match node:
            case ast.Constant(value=int() | float() as value):
                return ["number", float(value)]
            case ast.Name(id=name) if name in defined:
                return ["defined", defined.index(name)]
            case ast.Name() | ast.Call(func=ast.Name(id="column")):
                return ["column", self._place(column_name(node))]
            case ast.Call(func=ast.Name(id="missing"), args=[column], keywords=[]):
                return ["missing", self._place(column_name(column))]
            case ast.Call():
                return ["call", function_name(node), *each(*_in_order(node))]
            case ast.UnaryOp(op=operator, operand=operand):
                return ["call", type(operator).__name__, *each(operand)]
            case ast.BinOp(op=operator, left=left, right=right):
                return ["call", type(operator).__name__, *each(left, right)]
            case ast.BoolOp(op=connective, values=parts):
                return [type(connective).__name__.lower(), *each(*parts)]
            case ast.Compare(left=left, ops=operators, comparators=rights):
                pairs = zip([left, *rights], operators, rights, strict=False)
                return ["and", *(self._comparison(*pair, defined) for pair in pairs)]
            case ast.IfExp(test=test, body=body, orelse=otherwise):
                return ["if", *each(test, body, otherwise)]
        raise ValueError(f"The prior's expression {ast.unparse(node)!r} is not a number.")

    def _comparison(self, left: ast.expr, operator: ast.cmpop, right: ast.expr, defined: list[str]) -> Node:
        if type(operator) in ORDER:
            return ["call", type(operator).__name__, self._node(left, defined), self._node(right, defined)]
        if test := level_test(left, operator, right):
            normalize = self._fields.find(test.column).text_rule.normalize
            found = ["level", self._place(test.column), list(map(normalize, test.levels))]
        else:
            subject, options = options_of(operator, left, right)
            found = ["among", *(self._node(each, defined) for each in (subject, *options))]
        return found if isinstance(operator, ast.Eq | ast.In) else ["call", "Not", found]


def _in_order(call: ast.Call) -> list[ast.expr]:
    """A call's arguments by position alone. A spline's `term` comes first."""
    name = function_name(call)
    named = {keyword.arg: keyword.value for keyword in call.keywords}
    arguments = [named.pop("term", ast.Constant(1)), *call.args] if name == "rcs" else list(call.args)
    parameters = {"clip": ("x", "low", "high"), "min": ("first", "second"), "max": ("first", "second")}
    for parameter in parameters.get(str(name), ("x",))[len(call.args) :]:
        if parameter in named:
            arguments.append(named.pop(parameter))
    return arguments
