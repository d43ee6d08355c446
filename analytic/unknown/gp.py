"""A Gaussian process as a function of its scales."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from analytic.arrays import Array
from analytic.distributions.normal import LOG_2PI, Normal
from analytic.errors import InputError
from analytic.gp.posterior import GPPosterior, more_rows
from analytic.gp.process import GaussianProcess
from analytic.models.inputs import Inputs, target_sums
from analytic.models.kernels import Pairs
from analytic.models.noise import Noise
from analytic.precision.factor import pivoted_cholesky
from analytic.precision.wide import rounded, rounding_unit, widen
from analytic.unknown.family import Family, Together, batches, log_diagonal, solve_lower
from analytic.unknown.posterior import MixturePosterior
from analytic.unknown.problem import Problem


class GPProblem(Problem):
    """One Cholesky factorisation of K + σ²I, in doubles, for each θ."""

    def __init__(self, model: GaussianProcess, inputs: Inputs, y: Array) -> None:
        self.unknowns, self.noise, self.model, self.inputs, self.y = model.unknowns, model.noise, model, inputs, y
        if model.noise.prior and model.noise.prior.tail_indices[0] <= 0:
            raise InputError(
                f"under {model.noise.prior!r} the posterior is improper unless K is singular, since the evidence "
                f"levels off with {model.noise.name} going to 0. Give it a proper prior, such as HalfNormal."
            )
        self._residual = rounded(widen(y, 2) - model._mean_at(inputs, 2))
        self.cost, self.operations = 4 * len(y) ** 2, len(y) ** 3 / 3 + 200 * len(y) ** 2 + 1e5
        size = float(np.sqrt(np.mean(self._residual**2))) if self._residual.any() else 1.0
        lengths = {prior for place, prior in model.kernel._unknown_places() if place == "lengthscale"}
        extent = (float(np.ptp(inputs.matrix, axis=0).max()) or 1.0) if lengths and len(y) else 1.0
        self.guess = np.array(
            [
                extent if prior in lengths else size ** (1 + (name == "noise_var"))
                for name, prior in self.unknowns.items()
            ]
        )

    def kernel(self, theta: Array, a: Inputs, b: Inputs | None) -> Array:
        theta = self.floored(theta)
        values = {prior: theta[:, i, None, None] for i, prior in enumerate(self.unknowns.values())}
        k = self.model.kernel._evaluate(Pairs(a, b, 1, values))
        return np.broadcast_to(k, (len(theta), *k.shape[-2:]))

    def factor(self, theta: Array) -> tuple[Array, Array, Array]:
        """The Cholesky factors, the whitened residuals, and a bound on the error of the log evidence.

        Far out in the tails the noise falls below the rounding of K, and no factor exists in doubles. There the noise
        is held at that level, and the bound, weighted by the nodes' mass, goes into the posterior's `digits`. Where
        that changes the answer outright, the node is given no mass, and the bound at its neighbours tells the loss.
        """
        c, rows = self.kernel(theta, self.inputs, self.inputs).copy(), np.arange(len(self.y))
        c[~np.isfinite(c).all((1, 2))] = 1e300 * np.eye(len(rows))  # overflow: a node with no mass
        level = len(rows) * rounding_unit(1) * c[:, rows, rows]
        least = self.noise_sd(theta) ** 2 if self.noise.prior else self.noise.least_variance()
        raised = np.maximum(level - least, 0)
        if self.noise.cov is None:
            c[:, rows, rows] += least + raised
        else:
            c += self.noise.cov + raised[:, :, None] * np.eye(len(rows))
        lower = np.linalg.cholesky(c)
        z = solve_lower(lower, self._residual[:, None])[..., 0]
        doubt = ((rounding_unit(1) * c[:, rows, rows] + raised) / lower[:, rows, rows] ** 2).sum(1)
        bound = doubt * (1 + np.square(z).sum(1))
        return lower, z, np.where((doubt > 0.5) | (bound > 10), np.inf, bound)

    def _log_evidence(self, theta: Array) -> Array:
        lower, z, doubt = self.factor(theta)
        density = -0.5 * (np.square(z).sum(1) + len(self.y) * LOG_2PI) - log_diagonal(lower).sum(1)  # GPML 2.30
        return np.where(np.isinf(doubt), -np.inf, density)

    def far_out(self, which: Together) -> list[GPPosterior]:
        """Two fits, in wide arithmetic, with those sds enormous and tenfold apart.

        They are to the few rows that tell most about the kernel's rank: a tail is heavy only if that is low.
        """
        k = self.kernel(self.along(which, 1e4), self.inputs, self.inputs)[0]
        pivots = pivoted_cholesky(k / (k.diagonal().max() or 1.0), 1e-14)[1]
        rows = np.union1d(pivots[:6], np.linspace(0, len(k) - 1, min(len(k), 6)).astype(int))
        fits = []
        for theta in self.along(which, 1e15, 1e16):
            model = self.model.given(**dict(zip(self.unknowns, theta, strict=True)))
            noise = Noise.read(np.broadcast_to(np.sqrt(model.noise.least_variance()), len(k))[rows])
            fits.append(GPPosterior(model, self.inputs.take(rows), self.y[rows], noise))
        return fits

    def decay_upwards(self, which: Together) -> float:
        if self.noise.prior and 0 in which:
            return len(self.y)
        near, far = self.far_out(which)
        return round(2 * (near.log_evidence - far.log_evidence) / np.log(10)) / 2

    def rounding(self, theta: Array) -> Array:
        return np.concatenate([self.factor(theta[rows])[2] for rows in batches(len(theta), self.cost)])

    def known(self, theta: Array) -> GPPosterior:
        model = self.model.given(**dict(zip(self.unknowns, theta, strict=True)))
        return GPPosterior(model, self.inputs, self.y, model.noise)

    def fitted(self, typical: GPPosterior) -> Family:
        return _Values(self, self.inputs, typical.joint)

    def predicted(self, X_new: Any, typical: GPPosterior) -> Family:
        inputs = self.model._inputs(X_new, "X_new", self.inputs.layout).copy()
        return _Values(self, inputs, typical.predict_f(X_new).joint)


class _Values(Family):
    """Function values at some inputs (GPML 2.22 to 2.24). A variance that is below its own rounding counts as 0."""

    has_fixed_support = False

    def __init__(self, problem: GPProblem, at: Inputs, typical: Callable[[], Normal]) -> None:
        super().__init__(typical)
        self._problem, self._at, self.base = problem, at, rounded(problem.model._mean_at(at, 2))
        self.cost = problem.cost + 4 * len(at) * len(problem.y)

    def _explained(self, theta: Array) -> tuple[Array, Array]:
        lower, z, _ = self._problem.factor(theta)
        v = solve_lower(lower, self._problem.kernel(theta, self._problem.inputs, self._at))
        return (z[:, None, :] @ v)[:, 0], v

    def unbounded(self, which: Together) -> Array:
        near, far = (fit._observed.moments_of(self._at).spread for fit in self._problem.far_out(which))
        growing = far.sd > 2 * near.sd
        return far.root * growing[:, None] if growing.any() else np.zeros((len(growing), 0))

    def _prior_var(self, theta: Array) -> Array:
        return self._problem.kernel(theta, self._at, None)[..., 0]

    def marginals(self, theta: Array) -> tuple[Array, Array]:
        offset, v = self._explained(theta)
        prior_var = self._prior_var(theta)
        return offset, np.sqrt(np.maximum(prior_var - np.einsum("kij,kij->kj", v, v), 1e-32 * prior_var))

    def gaussians(self, theta: Array) -> tuple[Array, Array]:
        offset, v = self._explained(theta)
        values, vectors = np.linalg.eigh(self._problem.kernel(theta, self._at, self._at) - v.swapaxes(1, 2) @ v)
        return offset, vectors * np.sqrt(np.maximum(values, 1e-32 * self._prior_var(theta).max(1)[:, None]))[:, None, :]

    def resolution(self, theta: Array) -> Array:
        return np.sqrt(rounding_unit(1) * self._prior_var(theta)) / 4


class GPMixturePosterior(MixturePosterior):
    """A Gaussian process's `MixturePosterior`."""

    rows: int

    def __init__(self, model: GaussianProcess, inputs: Inputs, y: Array) -> None:
        super().__init__(model, GPProblem(model, inputs, y), "f", proper=True)
        self._inputs, self._y = inputs, y
        self._set(rows=len(y))
        self._y_sums = target_sums(y)

    def update(self, X: Any, y: ArrayLike) -> GPMixturePosterior:
        """The posterior after these rows too, by a fit on all of them."""
        inputs, targets = more_rows(self.model, self._inputs, self._y, X, y)
        self.model.noise.require_rows(len(targets), "the old and the new X together")
        return GPMixturePosterior(self.model, inputs, targets)
