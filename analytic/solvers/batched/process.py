"""A Gaussian process as a function of its scales."""

from __future__ import annotations

import itertools
import warnings
from collections.abc import Callable, Mapping

import numpy as np

from analytic import book
from analytic.arrays import Array, Indices
from analytic.distributions.conditional import Conditional, Tail
from analytic.distributions.normal import Normal
from analytic.distributions.scales import ScalePrior
from analytic.errors import AccuracyWarning, InputError
from analytic.latent import affordable_nodes
from analytic.models.inputs import Inputs
from analytic.models.kernels import Kernel, Pairs
from analytic.models.means import Mean, mean_at
from analytic.models.noise import Noise
from analytic.precision.factor import log_diagonal, pivoted_cholesky, solve_lower
from analytic.precision.wide import rounded, rounding_unit, widen
from analytic.solvers.batched.base import Batched
from analytic.solvers.process import ProcessSolution


class BatchedProcess(Batched[Inputs]):
    """One Cholesky factorisation of K + σ²I, in doubles, for each θ."""

    def __init__(
        self, priors: Mapping[str, ScalePrior], kernel: Kernel, mean: Mean, noise: Noise, inputs: Inputs, y: Array
    ) -> None:
        super().__init__(priors, noise)
        self._kernel, self.mean, self.inputs, self.y = kernel, mean, inputs, y
        self.cost, self.operations = 8 * len(y) ** 2, len(y) ** 3 / 3 + 200 * len(y) ** 2 + 1e5
        affordable_nodes(list(priors), self.operations)
        if noise.prior and noise.prior.tail_indices[0] <= 0:
            raise InputError(
                f"under {noise.prior!r} the posterior is improper unless K is singular, since the evidence "
                f"levels off with {noise.name} going to 0. Give it a proper prior, such as HalfNormal."
            )
        self._residual = rounded(widen(y, 2) - mean_at(mean, inputs, 2))
        lengths = {prior for place, prior in kernel.unknown_places() if place == "lengthscale"}
        self._is_length = np.array([prior in lengths for prior in priors.values()])
        self._is_amplitude = np.array([prior not in lengths and prior is not noise.prior for prior in priors.values()])
        self._suggest()

    def _suggest(self) -> None:
        """Length scales from the smallest gap to the whole extent, and amplitudes at which each feature explains y."""
        size = float(np.sqrt(np.mean(self._residual**2))) if self._residual.any() else 1.0
        gaps = [np.diff(np.unique(x)) for x in self.inputs.matrix.T] if self._is_length.any() else []
        spans = [np.geomspace(gap.sum(), np.median(gap), 12) for gap in gaps if len(gap)] or [np.ones(1)]
        own = [size * self._kernel._amplitudes(prior, self.inputs) for prior in self.priors.values()]
        self.suggested = [
            -np.sort(-np.concatenate(spans)) if is_length else np.append(amplitudes, size**power)
            for is_length, amplitudes, power in zip(self._is_length, own, self.powers, strict=True)
        ]
        self.guess = np.array([values[0] for values in self.suggested])
        for axis, (name, prior) in enumerate(self.priors.items()):
            if not len(own[axis]) or prior.logpdf(largest := own[axis].max()) < prior.logpdf(own[axis].min()) - 200:
                continue
            if np.isinf(self.checked_evidence(np.where(np.arange(len(own)) == axis, largest, self.guess)[None])[0][0]):
                message = (
                    f"A mode may have been missed: the data suggest {name} = {largest:.3g}, where rounding leaves "
                    "nothing of the kernel form. Rescale the inputs, or fit the model in weight space."
                )
                warnings.warn(message, AccuracyWarning, stacklevel=2)

    def kernel(self, theta: Array, a: Inputs, b: Inputs | None) -> Array:
        theta = self.floored(theta)
        values = {prior: theta[:, i, None, None] for i, prior in enumerate(self.priors.values())}
        k = self._kernel.evaluate(Pairs(a, b, 1, values))
        return k if k.ndim == 3 else np.repeat(k[None], len(theta), axis=0)

    def factor(self, theta: Array) -> tuple[Array, Array, Array]:
        """The Cholesky factors, the whitened residuals, and a bound on the error of the log evidence.

        Far out in the tails the noise falls below the rounding of K, and no factor exists in doubles. There the noise
        is held at that level, and the bound, weighted by the nodes' mass, goes into the posterior's `digits`.
        """
        c, rows = self.kernel(theta, self.inputs, self.inputs), np.arange(len(self.y))
        c[~np.isfinite(c.sum((1, 2)))] = 1e300 * np.eye(len(rows))  # overflow: a node with no mass
        level = len(rows) * rounding_unit(1) * c[:, rows, rows]
        least = self.noise_sd(theta) ** 2 if self.noise.prior else self.noise.least_variance()
        raised = np.maximum(level - least, 0)
        c[:, rows, rows] += raised + (least if self.noise.cov is None else 0.0)
        lower = np.linalg.cholesky(c if self.noise.cov is None else book.observed_covariance(c, self.noise.cov))
        z = solve_lower(lower, self._residual[:, None])[..., 0]
        doubt = ((rounding_unit(1) * c[:, rows, rows] + raised) / lower[:, rows, rows] ** 2).sum(1)
        bound = doubt * (1 + np.square(z).sum(1))
        return lower, z, np.where((doubt > 0.5) | (bound > 10), np.inf, bound)

    def evidence(self, theta: Array) -> tuple[Array, Array]:
        lower, z, bound = self.factor(theta)
        return book.log_normal(np.square(z).sum(1), 2 * log_diagonal(lower).sum(1), len(self.y)), bound

    def _telling_rows(self, direction: Array) -> Indices:
        """The few rows that tell most about the kernel's rank: a tail is heavy only if that is low."""
        k = self.kernel(self.along(direction, 1e4), self.inputs, self.inputs)[0]
        pivots = pivoted_cholesky(k / (k.diagonal().max() or 1.0), 1e-14)[1]
        return np.union1d(pivots[:6], np.linspace(0, len(k) - 1, min(len(k), 6)).astype(int))

    def far_out(self, direction: Array) -> list[ProcessSolution]:
        """Two fits to a few rows, in wide arithmetic, with those scales enormous and tenfold apart."""
        rows, fits = self._telling_rows(direction), []
        for theta in self.along(direction, 1e15, 1e16):
            values = dict(zip(self.priors.values(), theta, strict=True))
            sd = np.broadcast_to(np.sqrt(self.noise.given(values).least_variance()), len(self.y))[rows]
            fits.append(
                ProcessSolution(
                    self._kernel.given(values), self.mean, Noise.read(sd), self.inputs.take(rows), self.y[rows]
                )
            )
        return fits

    def decay_upwards(self, direction: Array) -> float:
        if not direction[self._is_amplitude].any():
            return 0.0
        some = self.inputs.take(self._telling_rows(direction))
        before, after = np.linalg.eigvalsh(self.kernel(self.along(direction, 1e5, 1e6), some, some))
        if ((after > 50 * before) & (before > 1e-12 * before[-1])).sum() >= 6:  # doubles show that much already
            return 6.0
        near, far = self.far_out(direction)
        return round(20 * (near.log_normaliser - far.log_normaliser) / np.log(10)) / 20

    def ridges(self) -> list[Array]:
        """Over a long length scale, a kernel is a sum of powers of distance. An amplitude can keep any one steady."""
        axes = np.eye(len(self.guess))
        pairs = itertools.product(axes[self._is_amplitude], [*axes[self._is_length], 1.0 * self._is_length])
        found = {(*(a + b / power),) for a, b in pairs for power in (0.5, 1.5, 2, 2.5) if b.any()}
        return [np.array(direction) for direction in sorted(found)]

    def decay_downwards(self, direction: Array) -> float:
        """Rows that repeat others, y and all, each make the evidence grow as 1/σ, unless other repeats disagree."""
        if direction[self._is_amplitude].any() and self._residual.any():
            return np.inf
        k = self.kernel(self.guess[None] * np.where(self._is_length, 0.1, 1), self.inputs, self.inputs)[0]
        first = ((k == k.diagonal()[:, None]) & (k == k.diagonal())).argmax(1)
        return float(len(np.unique(first)) - len(k)) if (self._residual == self._residual[first]).all() else np.inf

    def fitted(self, typical: Callable[[], Normal]) -> Conditional:
        return self.predicted(self.inputs, typical)

    def predicted(self, inputs: Inputs, typical: Callable[[], Normal]) -> Conditional:
        return Values(self, inputs, typical)


class Values(Conditional):
    """Function values at some inputs (GPML 2.22 to 2.24). A variance that is below its own rounding counts as 0."""

    has_fixed_support = False

    def __init__(self, solver: BatchedProcess, at: Inputs, typical: Callable[[], Normal]) -> None:
        super().__init__(rounded(mean_at(solver.mean, at, 2)), solver.cost + 4 * len(at) * len(solver.y), typical)
        self._solver, self._at = solver, at

    def _explained(self, theta: Array) -> tuple[Array, Array]:
        lower, z, _ = self._solver.factor(theta)
        v = solve_lower(lower, self._solver.kernel(theta, self._solver.inputs, self._at))
        return (z[:, None, :] @ v)[:, 0], v

    def unbounded(self, tail: Tail) -> Array:
        near, far = (fit.moments_of(self._at).spread for fit in self._solver.far_out(tail.direction))
        growing = far.sd > 2 * near.sd
        return far.root * growing[:, None] if growing.any() else np.zeros((len(growing), 0))

    def _prior_var(self, theta: Array) -> Array:
        return self._solver.kernel(theta, self._at, None)[..., 0]

    def marginals(self, theta: Array) -> tuple[Array, Array]:
        offset, v = self._explained(theta)
        prior_var = self._prior_var(theta)
        return offset, np.sqrt(np.maximum(prior_var - np.einsum("kij,kij->kj", v, v), 1e-32 * prior_var))

    def gaussians(self, theta: Array) -> tuple[Array, Array]:
        offset, v = self._explained(theta)
        values, vectors = np.linalg.eigh(self._solver.kernel(theta, self._at, self._at) - v.swapaxes(1, 2) @ v)
        return offset, vectors * np.sqrt(np.maximum(values, 1e-32 * self._prior_var(theta).max(1)[:, None]))[:, None, :]

    def resolution(self, theta: Array) -> Array:
        return np.sqrt(rounding_unit(1) * self._prior_var(theta)) / 4
