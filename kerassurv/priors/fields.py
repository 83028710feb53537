"""The columns that an equation asks for, found from its expressions alone."""

import ast
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from kerassurv._core.labels import clean
from kerassurv._intake.level_rules import TextRule, infer_declared_rule
from kerassurv.priors.equations import CoxEquation, DiscreteModel
from kerassurv.priors.groups import ByGroup
from kerassurv.priors.levels import ANY_OTHER
from kerassurv.priors.parametric import AFTEquation, RoystonParmar
from kerassurv.priors.predictor import LinearPredictor
from kerassurv.priors.published import Anchored
from kerassurv.priors.ranges import Range
from kerassurv.priors.syntax import column_name, function_name, level_test

# The inputs of each named expression.
type Definitions = dict[str, Fields]


@dataclass
class Field:
    """One input.

    Attributes:
        name: The column's.
        levels: What it may hold, if it is text.
        text_rule: How a text is compared with them.
        closed: Whether those are the levels that it declares, and not just the ones that the equation looks for.
        others_are_gaps: Whether any other level counts as a gap.
        range: What it may hold, if it is a number and the equation says.
        optional: Whether the equation has its own rule for a gap in it.
    """

    name: str
    levels: list[str] = field(default_factory=list)
    text_rule: TextRule = field(default_factory=TextRule)
    closed: bool = False
    others_are_gaps: bool = False
    range: Range | None = None
    optional: bool = False


class Fields(dict[str, Field]):
    """An equation's inputs by name, in the order in which it first uses them."""

    @classmethod
    def of(cls, equation: Anchored) -> Fields:
        fields = cls()
        fields._add_equation(equation)
        for own in fields.values():
            own.text_rule = own.text_rule if own.closed else infer_declared_rule(own.levels)
            own.levels = list(dict.fromkeys(map(own.text_rule.normalize, own.levels)))
        return fields

    def get_alike(self, name: str) -> Field | None:
        """As a table's column is found: by its exact name, or else whatever the case."""
        if name in self:
            return self[name]
        alike = [each for each in self.values() if clean(each.name) == clean(name)]
        return alike[0] if len(alike) == 1 else None

    def find(self, name: str) -> Field:
        """A name that is like no other gets a new field."""
        return self.get_alike(name) or self._exactly(name)

    def _exactly(self, name: str) -> Field:
        return self.setdefault(name, Field(name))

    def _add_equation(self, equation: Anchored) -> None:
        if isinstance(equation, ByGroup):
            for column, levels in zip(equation.columns, zip(*equation.equations, strict=True), strict=True):
                _add_levels(self._exactly(column), list(levels), closed=True)
            for member in equation.equations.values():
                self._add_equation(member)
            return
        predictors = predictors_of(equation)
        for predictor in predictors:
            self._add_expressions(predictor)
        self._add_declared(predictors[0].levels, predictors[0].ranges)

    def _add_expressions(self, predictor: LinearPredictor) -> None:
        # Each definition's columns are added where it is first used, so that the fields follow the terms.
        defined: Definitions = {}
        for name, expression in predictor.define.items():
            own = Fields()
            own._visit(expression.tree, defined)
            defined[name] = own
        for term in predictor.terms:
            self._visit(term.tree, defined)
        for own in defined.values():
            self._include(own)

    def _include(self, others: Fields) -> None:
        for name, other in others.items():
            _add_levels(self._exactly(name), other.levels, closed=False)
            self[name].optional |= other.optional

    def _add_declared(self, levels: Mapping[str, list[str]], ranges: Mapping[str, Range]) -> None:
        for name, declared in levels.items():
            own = self.find(name)
            _add_levels(own, [level for level in declared if level != ANY_OTHER], closed=True)
            own.others_are_gaps |= ANY_OTHER in declared
        for name, allowed in ranges.items():
            own = self.find(name)
            if own.range is not None and own.range != allowed:
                allowed = Range(min(own.range.low, allowed.low), max(own.range.high, allowed.high))
            own.range = allowed

    def _visit(self, node: ast.AST, defined: Definitions) -> None:
        match node:
            case ast.Name(id=name) if name in defined:
                self._include(defined[name])
            case ast.Name() | ast.Call(func=ast.Name(id="column")):
                self._exactly(column_name(node))
            case ast.Call(args=[column]) if function_name(node) == "missing":
                self._exactly(column_name(column)).optional = True
            case ast.Compare(left=left, ops=operators, comparators=rights):
                for pair in zip([left, *rights], operators, rights, strict=False):
                    self._visit_comparison(*pair, defined)
            case _:
                for child in _operands(node):
                    self._visit(child, defined)

    def _visit_comparison(self, left: ast.expr, operator: ast.cmpop, right: ast.expr, defined: Definitions) -> None:
        if test := level_test(left, operator, right):
            _add_levels(self._exactly(test.column), test.levels, closed=False)
        else:
            self._visit(left, defined)
            self._visit(right, defined)


def predictors_of(equation: Anchored) -> list[LinearPredictor]:
    """An equation's score, and then anything else that it works out from a row."""
    if isinstance(equation, AFTEquation):
        return [equation.score, equation.sigma]
    if isinstance(equation, RoystonParmar):
        return [equation.score, *equation.varying.values()]
    if isinstance(equation, CoxEquation | DiscreteModel):
        return [equation.score]
    raise ValueError(f"This needs an equation, which works out risks from inputs. Received: {type(equation).__name__}")


def _operands(node: ast.AST) -> Iterator[ast.AST]:
    return (child for child in ast.iter_child_nodes(node) if child is not getattr(node, "func", None))


def _add_levels(own: Field, levels: list[str], closed: bool) -> None:
    """Declared levels keep their order, and come first."""
    both = [*levels, *own.levels] if closed and not own.closed else [*own.levels, *levels]
    own.levels = list(dict.fromkeys(both))
    own.closed |= closed
    if closed:
        own.text_rule = own.text_rule.combine(infer_declared_rule(levels))
