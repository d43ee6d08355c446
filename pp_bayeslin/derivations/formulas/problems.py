"""The problems that a formula is tried on, and the engine's answers to them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import product
from typing import Any

import numpy as np

from analytic import LinearModel, Normal
from analytic.arrays import Array

QUANTITIES = ("posterior", "predictive_f", "predictive_y", "log_evidence")
#: Rows n, weights N and new rows m. Equal sizes let a transposed matrix run; unequal ones stop it.
#: None is so large that a determinant or a density, taken before its log, would underflow.
_SHAPES = (
    (1, 1, 1), (4, 1, 3), (1, 3, 2), (2, 2, 2), (3, 3, 3), (4, 4, 1), (5, 5, 2), (3, 2, 4),
    (7, 3, 1), (6, 4, 6), (2, 3, 1), (2, 5, 4), (4, 7, 7), (9, 14, 3), (30, 6, 11),
)  # fmt: skip
#: By name: "mean" and "cov", or "log_evidence".
Outputs = dict[str, Array]


@dataclass(frozen=True, eq=False)
class Problem:
    """y = Xw + ε with w ~ N(0, prior_cov). `X` and `X_new` have a row per observation."""

    X: Array
    y: Array
    prior_cov: Array
    noise_sd: float
    X_new: Array

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self.X), len(self.prior_cov), len(self.X_new)

    def arguments(self, quantity: str, layout: str) -> dict[str, Any]:
        """Fresh copies, since a formula may work in place."""
        X, X_new = ((a.T if layout == "book" else a).copy() for a in (self.X, self.X_new))
        given = {"X": X, "y": self.y.copy(), "prior_cov": self.prior_cov.copy(), "noise_sd": float(self.noise_sd)}
        return given | ({"X_new": X_new} if quantity.startswith("predictive") else {})

    @cached_property
    def _posterior(self) -> Any:
        prior = Normal(np.zeros(len(self.prior_cov)), cov=self.prior_cov)
        return LinearModel(prior, noise_sd=self.noise_sd).fit(self.X, self.y)

    @cached_property
    def _answers(self) -> dict[str, Outputs]:
        return {}

    def expected(self, quantity: str) -> Outputs:
        if quantity not in self._answers:
            exact = self._posterior
            if quantity.startswith("predictive"):
                exact = (exact.predict_f if quantity == "predictive_f" else exact.predict_y)(self.X_new)
            names = ("log_evidence",) if quantity == "log_evidence" else ("mean", "cov")
            self._answers[quantity] = {name: np.asarray(getattr(exact, name)) for name in names}
        return self._answers[quantity]


@lru_cache(maxsize=4)
def suite(seed: int) -> tuple[Problem, ...]:
    """Every shape with every kind of prior and of noise, so that the condition for a slip to show can be read off."""
    rng, problems = np.random.default_rng(seed), []
    noises = ((0.4, 0.7), (1.0, 1.0), (1.6, 2.8))
    for (n, size, m), kind, noise in product(_SHAPES, ("full", "diagonal", "isotropic", "identity"), noises):
        X, X_new = rng.normal(0.3, 1, (n, size)), rng.normal(-0.2, 1.3, (m, size))
        prior_cov, noise_sd = _prior(kind, size, rng), rng.uniform(*noise)
        w = np.linalg.cholesky(prior_cov) @ rng.standard_normal(size)
        problems.append(Problem(X, X @ w + noise_sd * rng.normal(0.5, 1, n), prior_cov, noise_sd, X_new))
    return tuple(problems)


def _prior(kind: str, size: int, rng: np.random.Generator) -> Array:
    variances = rng.uniform(1.5, 3, size) ** rng.choice([-1, 1], size)
    if kind == "full":
        axes = np.linalg.qr(rng.standard_normal((size, size)))[0]
        cov = axes * (np.geomspace(0.3, 3, size) * rng.uniform(0.8, 1.2, size)) @ axes.T
        return (cov + cov.T) / 2
    return np.eye(size) * {"diagonal": variances, "isotropic": variances[0], "identity": 1.0}[kind]
