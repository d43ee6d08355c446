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


def _slices(words: Words, scale: Array, bits: int, depth: int, space: Array | None = None) -> tuple[Array, Array]:
    """Cut words / scale, all below 1, into slices on ever finer grids. ``rests[i]`` is what is left after i slices.

    Both lists end early once nothing is left, as happens to plain doubles. `space` is memory to reuse.
    """
    slices, rests = np.empty((2, depth + 1, *words[0].shape)) if space is None else space[:, :, : len(words[0])]
    np.multiply(words[0], 1 / scale, out=rests[0])
    lower = [word / scale for word in words[1:]]
    for level in range(depth):
        shifter = 1.5 * 2.0 ** (52 - bits * (level + 1))
        np.subtract(np.add(rests[level], shifter, out=slices[level]), shifter, out=slices[level])
        rest = np.subtract(rests[level], slices[level], out=rests[level + 1])
        if lower:
            rest[...], lower[0] = _two_sum(rest, lower[0])
            for i in range(len(lower) - 1):
                lower[i], lower[i + 1] = _two_sum(lower[i], lower[i + 1])
        elif level >= 2 and not rest.any():
            return slices[: level + 1], rests[: level + 1]
    return slices[:depth], rests[: depth + 1]


def _level(left: Array, right: Array, level: int, first: int) -> Array:
    """Σ left[i] @ right[level − i] over the `first` values of i."""
    total = np.zeros((left.shape[1], right.shape[2]))
    for i in range(max(level - len(right) + 1, 0), min(first, len(left))):
        total += left[i] @ right[level - i]
    return total


def matmul(a: Words, b: Words, count: int) -> list[Array]:
    """The product of two matrices."""
    # Slices are cut relative to a row's or column's largest entry, so first balance the shared axis.
    left, right = _largest(a[0], 0), _largest(b[0], 1).T
    used = (left > 0) & (right > 0)
    balance = power_of_two(np.sqrt(right) / np.sqrt(np.where(used, left, 1.0)))
    a, b = [x * (balance * used) for x in a], [x * (used / balance).T for x in b]
    rows, columns = power_of_two(_largest(a[0], 1)), power_of_two(_largest(b[0], 0))
    bits, depth = _slicing(a[0].shape[1], count)
    (a_slices, a_rests), (b_slices, b_rests) = _slices(a, rows, bits, depth), _slices(b, columns, bits, depth)
    # Products on one grid add up exactly. The last term gathers all the finer ones, and alone is rounded.
    terms = [_level(a_slices, b_slices, level, level + 1) for level in range(depth)]
    terms.append(_level(a_slices, b_rests, depth, depth) + _level(a_rests[depth:], b_rests, 0, 1))
    return [word * rows * columns for word in distil(terms, count)]


def gram(a: Words, count: int) -> list[Array]:
    """AᵀA, a block of rows at a time and at half the cost of a general product."""
    rows, size = a[0].shape
    bits, depth = _slicing(min(rows, _GRAM_ROWS), count)
    space = np.empty((2, depth + 1, min(rows, _GRAM_ROWS), size))
    total: list[Array] = [np.zeros((size, size))]
    for start in range(0, rows, _GRAM_ROWS):
        block = [x[start : start + _GRAM_ROWS] for x in a]
        scale = power_of_two(_largest(block[0], 0))
        slices, rests = _slices(block, scale, bits, depth, space)
        terms = []
        for level in range(depth + 1):
            partners, half = (slices if level < depth else rests), (level + 1) // 2
            cross = _level(slices.swapaxes(1, 2), partners, level, half)
            has_square = (level % 2 == 0 or level == depth) and half < len(partners)
            square = partners[half].T @ partners[half] if has_square else 0.0
            terms.append((cross + cross.T + square) * scale * scale.T)
        total = add(total, terms, count)
    return total
