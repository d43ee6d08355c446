"""The elementary functions that kernels need, for `Wide` arrays."""

import math
from collections.abc import Callable
from fractions import Fraction
from functools import cache

import numpy as np

from analytic.precision.wide import UFUNCS, Number, Wide, rescaled, rounded, widen, words_of


def _constant(value: Fraction, words: int) -> Wide:
    parts = []
    for _ in range(words):
        parts.append(np.float64(value))
        value -= Fraction(float(value))
    return Wide([np.asarray(part) for part in parts], words)


def _arctangent(inverse: int, sign: int) -> Fraction:
    """arctan(1/inverse) for sign −1 and artanh(1/inverse) for +1, to 400 bits or more."""
    return sum((Fraction(sign**k, (2 * k + 1) * inverse ** (2 * k + 1)) for k in range(130)), Fraction())


@cache
def _pi(words: int) -> Wide:
    return _constant(16 * _arctangent(5, -1) - 4 * _arctangent(239, -1), words)  # Machin's formula


@cache
def _log_two(words: int) -> Wide:
    return _constant(2 * _arctangent(3, 1), words)


def _series(x: Wide, bound: float, coefficient: Callable[[int], Fraction]) -> Wide:
    """Σ coefficient(k)·xᵏ for |x| ≤ bound, with each term in only as many words as its size calls for."""
    bits, terms = 53 * x.words, 0
    while abs(coefficient(terms)) * bound**terms > 2.0**-bits:
        terms += 1
    total: Number = 0.0
    for k in reversed(range(terms)):
        words = min(x.words, max(1, math.ceil((bits + math.log2(abs(coefficient(k)) * bound**k)) / 53)))
        total = widen(_constant(coefficient(k), words), words) + widen(x, words) * total
    return total


def _exp(x: Wide) -> Wide:
    alive = (rounded(x) > -740).astype(np.float64)  # exp underflows below that
    x = rescaled(x, alive)
    twos = np.round(rounded(x) / math.log(2))
    small = rescaled(x - _log_two(x.words) * twos, 1 / 8)
    value = _series(small, 0.045, lambda k: Fraction(1, math.factorial(k)))
    for _ in range(3):
        value = value * value
    return rescaled(value, np.ldexp(1.0, twos.astype(int)) * alive)


def _log(x: Wide) -> Wide:
    value = widen(np.log(rounded(x)), x.words)
    for _ in range(math.ceil(math.log2(x.words))):
        value = value + (x * _exp(-value) - 1)
    return value


def _sqrt(x: Wide) -> Wide:
    first = np.sqrt(rounded(x))
    slope = np.divide(0.5, first, out=np.zeros_like(first), where=first > 0)
    value = widen(first, x.words)
    for _ in range(x.words - 1):
        value = value + rounded(x - value * value) * slope
    return value


def sin_pi(x: Number) -> Number:
    """sin(πx). Whole half periods are removed first, which is exact, so that a large x loses nothing more."""
    halves = np.round(rounded(x))
    x = rescaled(x - halves, 1 - 2 * (halves % 2))
    if words_of(x) == 1:
        return np.sin(np.pi * x)
    angle = _pi(x.words) * x
    return angle * _series(angle * angle, 2.5, lambda k: Fraction((-1) ** k, math.factorial(2 * k + 1)))


UFUNCS.update({np.exp: _exp, np.log1p: lambda x: _log(1 + x), np.sqrt: _sqrt})
