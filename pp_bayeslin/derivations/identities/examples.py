"""The regressions that the identities are checked on. Every number in them is a ratio of small integers."""

from __future__ import annotations

from dataclasses import dataclass, fields
from fractions import Fraction
from typing import Any

import numpy as np

from analytic import LinearModel, Normal
from pp_bayeslin.derivations.identities.arithmetic import Density, Matrix, eye, inv

#: Rows n and weights N: more, as many and fewer.
SHAPES = ((6, 3), (3, 3), (2, 4))
#: A side of an identity is a tuple of numbers and arrays.
Sides = tuple[tuple[Any, ...], tuple[Any, ...]]


@dataclass(frozen=True)
class Example:
    """Features Φ (n × N) and targets, new ones, weights at which to compare densities, σ², and Σₚ = UDUᵀ."""

    phi: Matrix
    y: Matrix
    phi_new: Matrix
    y_new: Matrix
    w: Matrix
    noise_var: Any
    U: Matrix
    root_D: Matrix

    @staticmethod
    def draw(rows: int, size: int, rng: np.random.Generator) -> Example:
        def ratios(shape: Any, denominator: int, low: int = 1, signs: tuple[int, ...] = (-1, 1)) -> Matrix:
            numerators = rng.integers(low, 10, shape) * rng.choice(signs, shape)
            return numerators.astype(object) * Fraction(1, denominator)

        upper = np.triu(ratios((size, size), 5), 1) * Fraction(1)
        skew = upper - upper.T
        U = (eye(size) - skew) @ inv(eye(size) + skew)  # Cayley's transform: orthogonal, and rational
        noise_var = Fraction(int(rng.choice([3, 4, 6, 7])), 5) ** 2
        old, new = ((ratios((count, size), 7), ratios(count, 3)) for count in (rows, 2))
        return Example(*old, *new, ratios(size, 4), noise_var, U, ratios(size, 6, low=4, signs=(1,)))

    def rounded(self) -> Example:
        return Example(*(np.array(getattr(self, field.name), float)[()] for field in fields(self)))

    @property
    def prior_cov(self) -> Matrix:
        return self.U * self.root_D**2 @ self.U.T

    def likelihood(self, w: Matrix) -> Density:
        """GPML 2.3."""
        return Density.normal(self.y, self.phi @ w, self.noise_var * eye(len(self.y)))

    def prior(self, w: Matrix) -> Density:
        """GPML 2.4."""
        return Density.normal(w, 0, self.prior_cov)

    def evidence(self) -> Density:
        """GPML 2.6."""
        return Density.normal(self.y, 0, self.phi @ self.prior_cov @ self.phi.T + self.noise_var * eye(len(self.y)))

    @property
    def A(self) -> Matrix:
        return self.phi.T @ self.phi / self.noise_var + inv(self.prior_cov)

    def posterior(self) -> tuple[Matrix, Matrix]:
        """GPML 2.8."""
        cov = inv(self.A)
        return cov @ self.phi.T @ self.y / self.noise_var, cov

    def predictive(self) -> tuple[Matrix, Matrix]:
        """GPML 2.11."""
        mean, cov = self.posterior()
        return self.phi_new @ mean, self.phi_new @ cov @ self.phi_new.T

    def model(self) -> LinearModel:
        """The same model, for the library to solve."""
        return LinearModel(Normal(np.zeros(len(self.w)), cov=self.prior_cov), noise_var=self.noise_var)
