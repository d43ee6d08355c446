"""Raw powers of a column in extra precision. Rounding x¹⁰ to a double costs NIST's Filip half of its digits."""

import ast
from collections.abc import Mapping

from analytic.arrays import Array
from analytic.models.features import MOST_DEGREE
from analytic.precision.wide import Number, concatenate, widen


def exponents(source: str) -> list[int]:
    """The power of its one column that each of a factor's features is, if the factor is nothing but raw powers."""
    match ast.parse(source.removeprefix("I") if source.startswith("I(") else source, mode="eval").body:
        case ast.BinOp(ast.Name("_use0"), ast.Pow(), ast.Constant(int(power))) if 1 <= power <= MOST_DEGREE:
            return [power]
        case ast.Call(ast.Name("poly"), [ast.Name("_use0"), *placed], named):
            options = dict(zip(("degree", "raw"), placed, strict=False)) | {k.arg: k.value for k in named}
            match options:
                case {"degree": ast.Constant(int(degree)), "raw": ast.Constant(True)}:
                    return list(range(1, degree + 1))
    return []


def with_wide_powers(design: Array, powers: Mapping[int, tuple[Array, int]], words: int) -> Number:
    """The design, with the column at each place replaced by its (base, exponent) in that many words."""
    pieces, done = [], 0
    ladders: dict[int, list[Number]] = {}
    for place, (base, exponent) in sorted(powers.items()):
        ladder = ladders.setdefault(id(base), [base[:, None]])
        while len(ladder) < exponent:
            ladder.append(widen(ladder[-1], words) * ladder[0])
        pieces += [design[:, done:place], ladder[exponent - 1]]
        done = place + 1
    return concatenate([*pieces, design[:, done:]], axis=1)
