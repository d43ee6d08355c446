"""Error-free arithmetic on numbers held as an unevaluated sum of doubles, their *words*, largest first.

Only IEEE double operations and ordinary BLAS are used, so the precision is the same on every platform.
Sums and products follow Knuth and Dekker. Matrix products cut each factor into slices so short that BLAS
multiplies them without rounding (the scheme of Ozaki, Ogita, Oishi and Rump).
"""

import math
from collections.abc import Sequence

import numpy as np

from analytic.arrays import Array

Words = Sequence[Array]

#: Bits that each word is counted for. The other five absorb the growth of rounding errors in long sums.
BITS_PER_WORD = 48
_GRAM_ROWS = 2048


def _two_sum(a: Array, b: Array) -> tuple[Array, Array]:
    total = a + b
    b_part = total - a
    return total, (a - (total - b_part)) + (b - b_part)


def _halves(a: Array) -> tuple[Array, Array]:
    stretched = (2.0**27 + 1) * a
    high = stretched - (stretched - a)
    return high, a - high


def _two_product(a: Array, b: Array) -> tuple[Array, Array]:
    product = a * b
    (a1, a2), (b1, b2) = _halves(a), _halves(b)
    return product, ((a1 * b1 - product) + a1 * b2 + a2 * b1) + a2 * b2


def _sweep(terms: Words, count: int) -> list[Array]:
    rest, words = list(terms), list[Array]()
    while len(words) < count - 1 and len(rest) > 1:
        for i in range(len(rest) - 1, 0, -1):
            rest[i - 1], rest[i] = _two_sum(rest[i - 1], rest[i])
        words.append(rest.pop(0))
    return [*words, sum(rest[-2::-1], rest[-1])]


def distil(terms: Words, count: int) -> list[Array]:
    """Sum the terms into at most `count` words."""
    words = _sweep(terms, count)
    # After cancellation the leading word can be noise; a second sweep moves the value back to the front.
    return _sweep(words, count)


def add(a: Words, b: Words, count: int) -> list[Array]:
    return distil([x[i] for i in range(max(len(a), len(b))) for x in (a, b) if i < len(x)], count)


def multiply(a: Words, b: Words, count: int) -> list[Array]:
    levels: list[list[Array]] = [[] for _ in range(count)]
    for i, x in enumerate(a):
        for j, y in enumerate(b[: count - i]):
            if i + j == count - 1:
                levels[-1].append(x * y)
            else:
                product, error = _two_product(x, y)
                levels[i + j].append(product)
                levels[i + j + 1].append(error)
    if levels[-1]:
        levels[-1] = [sum(levels[-1][1:], levels[-1][0])]
    return distil([term for level in levels for term in level], count)


def power_of_two(size: Array | float) -> Array:
    """The smallest power of two above each size (1 for a zero): a scale that rounds nothing."""
    return np.ldexp(1.0, np.frexp(size)[1])


def _largest(a: Array, axis: int) -> Array:
    return np.maximum(a.max(axis, initial=0.0, keepdims=True), -a.min(axis, initial=0.0, keepdims=True))


def _slicing(inner: int, count: int) -> tuple[int, int]:
    """Bits per slice such that sums of `inner` products are exact, and the slices that `count` words need."""
    bits = (51 - math.ceil(math.log2(max(inner, 2)))) // 2
    return bits, math.ceil((BITS_PER_WORD * count + 4 - 53) / bits)


def _slices(words: Words, bits: int, depth: int) -> tuple[list[Array], list[Array]]:
    """Cut numbers below 1 into slices on ever finer grids. ``rests[i]`` is what is left after i slices."""
    rest, slices, rests = list(words), [], [words[0]]
    for level in range(1, depth + 1):
        shifter = 1.5 * 2.0 ** (52 - bits * level)
        piece = rest[0] + shifter
        piece -= shifter
        rest[0] = rest[0] - piece
        for i in range(len(rest) - 1):
            rest[i], rest[i + 1] = _two_sum(rest[i], rest[i + 1])
        slices.append(piece)
        rests.append(rest[0])
    return slices, rests


def matmul(a: Words, b: Words, count: int) -> list[Array]:
    """The product of two matrices."""
    # Slices are cut relative to a row's or column's largest entry, so first balance the shared axis.
    left, right = _largest(a[0], 0), _largest(b[0], 1).T
    used = (left > 0) & (right > 0)
    balance = power_of_two(np.sqrt(right) / np.sqrt(np.where(used, left, 1.0)))
    a, b = [x * (balance * used) for x in a], [x * (used / balance).T for x in b]
    rows, columns = power_of_two(_largest(a[0], 1)), power_of_two(_largest(b[0], 0))
    bits, depth = _slicing(a[0].shape[1], count)
    a_slices, a_rests = _slices([x / rows for x in a], bits, depth)
    b_slices, b_rests = _slices([x / columns for x in b], bits, depth)
    terms = []
    for level in range(depth):
        terms.append(sum((a_slices[i] @ b_slices[level - i] for i in range(level)), a_slices[level] @ b_slices[0]))
    terms.append(sum((a_slices[i] @ b_rests[depth - i] for i in range(depth)), a_rests[depth] @ b_rests[0]))
    return [word * rows * columns for word in distil(terms, count)]


def gram(a: Words, count: int) -> list[Array]:
    """AᵀA, a block of rows at a time and at half the cost of a general product."""
    total: list[Array] = [np.zeros((a[0].shape[1],) * 2)]
    for start in range(0, len(a[0]), _GRAM_ROWS):
        block = [x[start : start + _GRAM_ROWS] for x in a]
        scale = power_of_two(_largest(block[0], 0))
        bits, depth = _slicing(len(block[0]), count)
        slices, rests = _slices([x / scale for x in block], bits, depth)
        terms = []
        for level in range(depth + 1):
            # The last level gathers every remaining product, and is the only one that rounds.
            partners, half = (slices if level < depth else rests), (level + 1) // 2
            cross = sum((slices[i].T @ partners[level - i] for i in range(half)), np.zeros_like(total[0]))
            square = partners[half].T @ partners[half] if level % 2 == 0 or level == depth else 0.0
            terms.append((cross + cross.T + square) * scale * scale.T)
        total = add(total, terms, count)
    return total
