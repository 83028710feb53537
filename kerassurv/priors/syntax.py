"""Parsing an expression, and all that one may contain. Expressions come from strangers, so none runs as code."""

import ast
import keyword
import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from kerassurv._core import limits
from kerassurv._intake.level_rules import TextRule
from kerassurv.priors.functions import FUNCTIONS

ARITHMETIC: dict[type, np.ufunc] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
}
ORDER: dict[type, np.ufunc] = {
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
}
_EQUALITY = (ast.Eq, ast.NotEq, ast.In, ast.NotIn)
_LOGIC = (ast.And, ast.Or, ast.Not)
_BRANCHES = (ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.IfExp, ast.Call, ast.keyword, ast.Tuple, ast.List)
_LEAVES = (ast.Name, ast.Load, ast.Constant)
_ALLOWED = (*ARITHMETIC, *ORDER, *_EQUALITY, *_LOGIC, *_BRANCHES, *_LEAVES)
_CALLABLE = ("column", "missing", *FUNCTIONS)
_QUOTED_TEXT_OR_CARET = re.compile(r"""('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")|\^""")


class Expression(NamedTuple):
    text: str
    tree: ast.expr


class LevelTest(NamedTuple):
    """`levels` are spelled as in the expression."""

    column: str
    levels: list[str]


def parse(text: object) -> Expression:
    if not isinstance(text, str):
        raise ValueError(f"An expression must be text. Received: {text!r}")
    limits.check(len(text), limits.EXPRESSION_CHARACTERS, "characters in an expression", "Split it up with `define`.")
    # Papers write powers with ^, which Python would read as exclusive or.
    source = _QUOTED_TEXT_OR_CARET.sub(lambda found: found[1] or "**", text.strip())
    try:
        tree = ast.parse(source, mode="eval").body
    except (SyntaxError, RecursionError, MemoryError, ValueError) as error:
        raise ValueError(
            f"Cannot read the expression {text!r}: {error}. For a name with spaces, write column('the name')."
        ) from None
    for node in ast.walk(tree):
        _check_allowed(node, text)
    return Expression(text, tree)


def function_name(node: ast.AST) -> str | None:
    """The name that a node calls, if it is a call of a plain name."""
    return node.func.id if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) else None


def column_name(node: ast.expr) -> str:
    """The name in `age` or in `column('age at entry')`."""
    match node:
        case ast.Name(id=name):
            return name
        case ast.Call(func=ast.Name(id="column"), args=[ast.Constant(value=name)], keywords=[]):
            return str(name)
    raise ValueError("expected a column's name")


def spelled(column: str) -> str:
    """A column as an expression names it. Python would turn a bare micro sign into a Greek mu."""
    is_plain = column.isidentifier() and not keyword.iskeyword(column) and unicodedata.is_normalized("NFKC", column)
    return column if is_plain else f"column({column!r})"


def options_of(operator: ast.cmpop, left: ast.expr, right: ast.expr) -> tuple[ast.expr, list[ast.expr]]:
    """What a test of equality looks at, and what it looks for."""
    if is_text(left) and isinstance(operator, ast.Eq | ast.NotEq):
        left, right = right, left
    options = right.elts if isinstance(right, ast.Tuple | ast.List) else [right]
    if not options:
        raise ValueError("the list is empty")
    return left, options


def level_test(left: ast.expr, operator: ast.cmpop, right: ast.expr) -> LevelTest | None:
    """The column and the levels, if this is a comparison with text."""
    if type(operator) in ORDER:
        return None
    subject, options = options_of(operator, left, right)
    if not any(map(is_text, options)):
        return None
    return LevelTest(column_name(subject), [TextRule("none").normalize(ast.literal_eval(each)) for each in options])


def find_level_tests(expression: Expression) -> Iterator[LevelTest]:
    """Yield every comparison with text. A malformed one is left for evaluation to report."""
    for node in ast.walk(expression.tree):
        if isinstance(node, ast.Compare):
            for pair in zip([node.left, *node.comparators], node.ops, node.comparators, strict=False):
                with suppress(ValueError):
                    yield from filter(None, [level_test(*pair)])


def is_text(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, str)


def _is_chain(node: ast.AST) -> bool:
    return isinstance(node, ast.Compare) and len(node.ops) > 1


def _check_allowed(node: ast.AST, text: str) -> None:
    if not isinstance(node, _ALLOWED):
        hint = " For a name with a dot, write column('the.name')." if isinstance(node, ast.Attribute) else ""
        raise ValueError(f"The expression {text!r} uses {type(node).__name__}, which is not allowed.{hint}")
    # The middle of a < b < c is worked out twice, so each level of nesting would double the work.
    if _is_chain(node) and sum(map(_is_chain, ast.walk(node))) > 1:
        raise ValueError(f"The expression {text!r} has one chain of comparisons inside another. Name it in `define`.")
    if isinstance(node, ast.Call) and function_name(node) not in _CALLABLE:
        raise ValueError(f"The expression {text!r} may call only {', '.join(_CALLABLE)}.")
