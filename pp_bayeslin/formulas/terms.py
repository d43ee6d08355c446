"""Parsing a formula into its response and its terms, and refusing at once one that expands without bound."""

import math
import re
from collections.abc import Sequence
from typing import Any

from formulaic.errors import FormulaicError
from formulaic.formula import SimpleFormula
from formulaic.parser import DefaultFormulaParser
from formulaic.parser.types import ASTNode, Factor, Term, Token

from analytic.errors import InputError
from pp_bayeslin.files.tables.layout import tidy
from pp_bayeslin.files.wording import quoted

#: The most columns that a formula may give.
MOST_COLUMNS = 10_000
#: The most products that may be formed on the way there: (a + b + c)**2 forms nine, for six terms.
_MOST_PRODUCTS = 200_000
_STRING_OR_QUOTED_NAME = re.compile(r"""("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')|`([^`]*)`""")
_POWERS = "In a formula, **, ^, * and : mean interactions; a power is I(x**2) or poly(x, 2)"
_GROUPS = " For (1 | g), write the term g, and give it the prior 'g=normal(0, half_cauchy(1))'."
_PARSER = DefaultFormulaParser(feature_flags={"twosided"})


def too_many_columns(count: float, advice: str = "") -> InputError:
    return InputError(
        f"formula expands to {f'{count:,.0f}' if count < 1e15 else 'more than 10¹⁵'} columns or more, and the limit "
        f"is {MOST_COLUMNS:,}. {advice or 'Use fewer interactions, or of lower order'}"
    )


def backtick_hint(formula: str, columns: Sequence[str]) -> str:
    bare = [name for name in columns if not name.isidentifier() and name in formula and f"`{name}`" not in formula]
    return f" A name with spaces or signs goes in backticks: `{max(bare, key=len)}`." if bare else ""


def unquote(text: str) -> tuple[str, dict[str, str]]:
    """The text with an identifier in place of each name in backticks, and the name that each stands for."""
    names: dict[str, str] = {}

    def replace(match: re.Match[str]) -> str:
        return match[1] or f" {names.setdefault(match[2], f'_quoted{len(names)}_')} "

    return _STRING_OR_QUOTED_NAME.sub(replace, text).strip(), {alias: name for name, alias in names.items()}


def _tokens(formula: str) -> list[Token]:
    """formulaic's own handling of backticks trips on keywords, quotes, and a name that is also a function's."""
    text, names = unquote(formula)
    tokens = list(_PARSER.get_tokens(text))
    for token in tokens:
        if token.kind is Token.Kind.NAME:
            token.token = tidy(names.get(token.token, token.token))
        elif token.kind is Token.Kind.PYTHON:
            token.token = re.sub(r"_quoted\d+_", lambda m: f"`{names[m[0]]}`" if m[0] in names else m[0], token.token)
    return tokens


def _require_small(tree: Any, dot: int) -> None:
    """Bound each node's terms from those of its arguments, with no recursion, since formulas can be long."""
    order, sizes = [tree], dict[int, int]()
    for node in order:
        order += getattr(node, "args", [])
    for node in reversed(order):
        symbol = node.operator.symbol if isinstance(node, ASTNode) else ""
        parts = [sizes[id(argument)] for argument in getattr(node, "args", [])]
        if symbol in ("**", "^") and str(node.args[1]).isdecimal():
            if isinstance(node.args[0], Token) and int(str(node.args[1])) > 1:
                raise InputError(f"formula raises a single term to a power, which would change nothing. {_POWERS}")
            power = min(int(str(node.args[1])), 64)
            size = sum(math.comb(parts[0], k) for k in range(1, power + 1))
            if size <= MOST_COLUMNS and max(parts[0], 2) ** power > _MOST_PRODUCTS:
                raise InputError(
                    f"formula raises its terms to the power {node.args[1]}, and the limit is {_MOST_PRODUCTS:,} "
                    f"products. {_POWERS}"
                )
        elif symbol in (":", "*"):
            if all(isinstance(side, Token) for side in node.args) and str(node.args[0]) == str(node.args[1]):
                raise InputError(f"formula multiplies {quoted(node.args[0])} by itself. {_POWERS}")
            size = math.prod(parts) + (sum(parts) if symbol == "*" else 0)
        else:
            size = dot if symbol == "." else parts[0] if symbol == "-" else sum(parts) or 1
        if size > MOST_COLUMNS + 2:
            raise too_many_columns(min(size, 10**15))
        sizes[id(node)] = size


def parse(formula: str, columns: Sequence[str], dot: Sequence[str]) -> tuple[Factor, list[Term], list[Factor]]:
    """The response, the terms in the order of the design, and all factors written. `dot` is what '.' stands for."""
    if not isinstance(formula, str):
        raise InputError(f"formula must be text such as 'y ~ x', but it is a {type(formula).__name__}")
    context = {"__formulaic_variables_available__": list(dot), "__formulaic_variables_used_lhs__": []}
    try:
        tokens = _tokens(formula)
        tree = _PARSER.get_ast_from_tokens(tokens, context=context)
        _require_small(tree, len(dot))
        sides = _PARSER.get_terms_from_ast(tree, context=context)
        written = [token.to_factor() for token in tokens if token.kind.value in ("name", "python")]
    except InputError:
        raise
    except (FormulaicError, SyntaxError, ValueError, LookupError, TypeError, AttributeError, StopIteration) as error:
        cause = error.msg if isinstance(error, SyntaxError) else str(error).partition("\n")[0]
        hint = backtick_hint(formula, columns) or (_GROUPS if "|" in formula else "")
        raise InputError(f"formula {quoted(formula)} cannot be read: {cause.rstrip('.')}.{hint}") from None
    except (RecursionError, MemoryError):
        raise InputError(f"formula {quoted(formula)} is nested too deeply") from None
    left = list(getattr(sides, "lhs", []))
    # formulaic would take 'after - before ~ x' for 'after ~ x'.
    if isinstance(tree, ASTNode) and tree.operator.symbol == "~" and left and not isinstance(tree.args[0], Token):
        raise InputError(
            f"formula {quoted(formula)} must have one response to the left of a '~'. Arithmetic goes inside I(), as in "
            f"'I(after - before) ~ x'.{backtick_hint(formula, columns)}"
        )
    if len(left) != 1 or len(left[0].factors) != 1 or is_literal(left[0].factors[0]):
        raise InputError(f"formula {quoted(formula)} must have one response to the left of a '~', as in 'y ~ x'")
    return left[0].factors[0], list(SimpleFormula(list(sides.rhs))), written


def is_literal(factor: Factor) -> bool:
    return factor.eval_method is Factor.EvalMethod.LITERAL
