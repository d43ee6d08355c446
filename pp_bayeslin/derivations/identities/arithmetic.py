"""Linear algebra and Gaussian densities that work alike on floats and on object arrays of fractions."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

#: An array of floats, or of `Fraction`s.
Matrix = Any


def eye(size: int) -> Matrix:
    """Of integers, which leave floats as floats and fractions as fractions."""
    return np.eye(size, dtype=int)


def inv(a: Matrix) -> Matrix:
    return _eliminate(a)[0] if a.dtype == object else np.linalg.inv(a)


def det(a: Matrix) -> Any:
    return _eliminate(a)[1] if a.dtype == object else np.linalg.det(a)


def _eliminate(a: Matrix) -> tuple[Matrix, Fraction]:
    """The inverse and the determinant, by Gauss–Jordan elimination."""
    size, determinant = len(a), Fraction(1)
    rows = np.hstack([a, eye(size)]) * Fraction(1)
    for i in range(size):
        pivot = i + np.flatnonzero(rows[i:, i])[0]
        rows[[i, pivot]] = rows[[pivot, i]]
        determinant *= rows[i, i] if pivot == i else -rows[i, i]
        scaled = rows[i] / rows[i, i]
        rows = rows - np.outer(rows[:, i], scaled)
        rows[i] = scaled
    return rows[:, size:], determinant


def minimise(quadratic: Callable[[Matrix], Any], start: Matrix) -> Matrix:
    """One Newton step from the function's values alone. Differences are exact for a quadratic, and so is the step."""
    f, x, steps = quadratic, start, eye(len(start))
    gradient = np.array([(f(x + e) - f(x - e)) / 2 for e in steps])
    hessian = np.array([[f(x + e + d) - f(x + e) - f(x + d) + f(x) for d in steps] for e in steps])
    return x - inv(hessian) @ gradient


@dataclass(frozen=True)
class Density:
    """The number exp(−square/2) / √((2π)^dimension × determinant), kept in three parts that are all rational."""

    square: Any
    determinant: Any
    dimension: int

    @staticmethod
    def normal(x: Matrix, mean: Matrix, cov: Matrix) -> Density:
        return Density((x - mean) @ inv(cov) @ (x - mean), det(cov), len(x))

    def __mul__(self, other: Density) -> Density:
        return Density(
            self.square + other.square, self.determinant * other.determinant, self.dimension + other.dimension
        )

    def __truediv__(self, other: Density) -> Density:
        return self * Density(-other.square, 1 / other.determinant, -other.dimension)

    def parts(self) -> tuple[Any, ...]:
        return self.square, self.determinant, self.dimension
