"""A vector with the scales integrated out: a mixture of Gaussians, one for each node of the grid."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cached_property, partial

import numpy as np
import scipy
from numpy.typing import ArrayLike

from analytic.arrays import Array, Seed, frozen, generator, points, probabilities, require_memory, sample_shape
from analytic.distributions.base import OwnJoint
from analytic.distributions.normal import LOG_2PI, contrast_rows
from analytic.distributions.spread import nonzero
from analytic.precision.digits import count_digits, relative
from analytic.quadrature.grid import TOLERANCE, Grid
from analytic.unknown.family import Family, Together, batches, log_diagonal, solve_lower, without_cancelled
from analytic.unknown.integration import Integration
from analytic.unknown.scales import integrable, moment_or_why_not, normal_score

_MOST_JOINT_NODES = 4000
_KNOTS = 200


class Mixture(OwnJoint):
    """∫ N(x; μ(θ), Σ(θ)) p(θ | y) dθ. Where the tails are too heavy, a mean is NaN and a sd is inf."""

    def __init__(self, family: Family, integration: Integration) -> None:
        self._family, self._integration = family, integration

    @property
    def variables(self) -> Mapping[str, tuple[int, ...]]:
        return self._family.typical.variables

    @property
    def names(self) -> tuple[str, ...]:
        return self._family.typical.names

    def _nodes(self, grid: Grid | None = None) -> tuple[Array, Array]:
        integral = self._integration.integral
        return (grid or integral.grids[-1]).nodes(TOLERANCE[len(integral.orders)] / 1000, integral.orders)

    def _marginals(self, theta: Array) -> Iterator[tuple[slice, Array, Array]]:
        return ((rows, *self._family.marginals(theta[rows])) for rows in batches(len(theta), self._family.cost))

    @cached_property
    def _limits(self) -> Array:
        """The power below which each coordinate has moments: that of the heaviest tail along which its sd grows."""
        limits = np.full(len(self._family.base), np.inf)
        for which, decay in self._integration.tails.items():
            if not integrable(2, decay):
                limits = np.where(self._family.unbounded(which).any(1), np.minimum(limits, decay), limits)
        return limits

    def _moments_on(self, grid: Grid) -> tuple[Array, Array]:
        """The mean offset and the sd, by the law of total variance, summed about the typical mean."""
        theta, weights = self._nodes(grid)
        (centre,), (unit,) = self._family.marginals(self._integration.typical_scales[None])
        first, second = np.zeros((2, len(centre)))
        for rows, offset, sd in self._marginals(theta):
            step = (offset - centre) / nonzero(unit)
            first += weights[rows] @ step
            second += weights[rows] @ (step**2 + (sd / nonzero(unit)) ** 2)
        return centre + first * unit, np.sqrt(second - first**2) * unit

    @cached_property
    def _offset_and_sd(self) -> tuple[Array, Array]:
        return self._moments_on(self._integration.integral.grids[-1])

    @property
    def mean(self) -> Array:
        return frozen(np.where(integrable(1, self._limits), self._family.base + self._offset_and_sd[0], np.nan))

    @property
    def sd(self) -> Array:
        return frozen(moment_or_why_not(self._offset_and_sd[1], 2, self._limits))

    @cached_property
    def cov(self) -> Array:
        size, (theta, weights) = len(self._family.base), self._nodes()
        require_memory((size, size), 8, "The joint covariance", "Use .mean and .sd, or fewer coordinates.")
        cov = np.zeros((size, size))
        for rows in batches(len(theta), self._family.joint_cost):
            offset, root = self._family.gaussians(theta[rows])
            both = np.concatenate([root, (offset - self._offset_and_sd[0])[..., None]], axis=2)
            both = (both * np.sqrt(weights[rows])[:, None, None]).swapaxes(0, 1)
            both = both.reshape(size, both.shape[1] * both.shape[2])
            cov += both @ both.T
        heavy = ~integrable(2, self._limits)
        cov[heavy] = cov[:, heavy] = np.nan
        cov[np.diag_indices(size)] = self.sd**2
        return frozen(cov)

    @cached_property
    def digits(self) -> float:
        """From the change since the grid before, and from the batched arithmetic against the engine at a typical θ."""
        family, integration, (offset, sd) = self._family, self._integration, self._offset_and_sd
        coarse, typical = self._moments_on(integration.integral.grids[-2]), family.typical
        (batch_offset,), (batch_sd,) = family.marginals(integration.typical_scales[None])
        size = np.maximum(np.abs(typical.mean), np.where(integrable(2, self._limits), sd, typical.sd))
        errors = (
            relative(np.abs(offset - coarse[0]), size)[integrable(1, self._limits)],
            relative(np.abs(sd - coarse[1]), sd)[integrable(2, self._limits)],
            10 * relative(np.abs(family.base + batch_offset - typical.mean), size),
            10 * relative(np.abs(batch_sd - typical.sd), typical.sd),
        )
        return min(count_digits(*errors), integration.digits, typical.digits)

    @cached_property
    def _components(self) -> tuple[Array, Array, Array]:
        integral = self._integration.integral
        count = len(integral.orders)  # a CDF needs only the nodes with mass, not those that matter to a variance
        theta, weights = integral.grids[-1].nodes(TOLERANCE[count] / 30, [0.0] * count)
        require_memory((len(theta), len(self._family.base)), 6, "This mixture's CDF", "Use fewer new inputs at a time.")
        _, offsets, sds = zip(*self._marginals(theta), strict=True)
        return weights, np.concatenate(offsets), np.concatenate(sds)

    def _cdf(self, offsets: Array, side: Array | float = 1.0) -> Array:
        """The mass below each entry of an S × d matrix of offsets, or above it where `side` is −1."""
        weights, centres, sds = self._components
        mass, side = np.empty(offsets.shape), np.broadcast_to(side, offsets.shape)
        for rows in batches(len(offsets), centres.size):
            mass[rows] = weights @ scipy.special.ndtr(side[rows, None] * (offsets[rows, None] - centres) / nonzero(sds))
        return mass

    def _offsets(self, x: ArrayLike) -> tuple[Array, tuple[int, ...]]:
        x = points(x, len(self._family.base))
        return (x - self._family.base).reshape(-1, x.shape[-1]), x.shape

    def cdf(self, x: ArrayLike) -> Array:
        offsets, shape = self._offsets(x)
        return np.where(self._family.typical.sd > 0, np.minimum(self._cdf(offsets), 1), offsets >= 0).reshape(shape)

    def quantile(self, p: ArrayLike) -> Array:
        p, (weights, centres, sds) = probabilities(p, "p"), self._components
        flat, centre, unit = p.reshape(-1, 1), centres[weights.argmax()], sds[weights.argmax()]
        wanted = scipy.special.ndtri(flat) * np.ones(len(centre))
        open_ = np.isfinite(wanted) & (unit > 0)
        # Secant steps on the normal score, against an asinh scale that reaches into any tail, inside a bracket.
        at, slope = np.arcsinh(np.where(open_, wanted, 0.0)), np.hypot(1, np.where(open_, wanted, 0.0))
        low, high, before = np.full(at.shape, -150.0), np.full(at.shape, 150.0), None
        for _ in range(200):
            miss = np.where(open_, self._scores(centre + unit * np.sinh(at)) - wanted, 0.0)
            low, high = np.where(miss < 0, at, low), np.where(miss > 0, at, high)
            open_ &= (np.abs(miss) > 1e-13) & (high - low > 1e-14 * np.abs(at))
            if not open_.any():
                break
            with np.errstate(all="ignore"):
                slope = slope if before is None else (miss - before[1]) / (at - before[0])
                before, step = (at, miss), at - miss / slope
            at = np.where(open_, np.where((step > low) & (step < high), step, (low + high) / 2), at)
        steps = np.where(np.isinf(wanted) & (unit > 0), wanted, np.sinh(at))
        return (self._family.base + centre + unit * steps).reshape(*p.shape, -1)

    def _scores(self, offsets: Array) -> Array:
        weights, centres, _ = self._components
        side = np.where(offsets > centres[weights.argmax()], -1.0, 1.0)  # work from the nearer tail
        return side * scipy.special.ndtri(np.clip(self._cdf(offsets, side), 1e-300, 1 - 1e-16))

    def normal_scores(self, x: ArrayLike) -> Array:
        """For many points and many nodes, the scores are exact at 200 of the points and interpolated between."""
        offsets, shape = self._offsets(x)
        if len(offsets) < 2 * _KNOTS or len(self._components[0]) < 200 or not np.isfinite(offsets).all():
            return (self._scores(offsets) * (self._family.typical.sd > 0)).reshape(shape)
        reach = -scipy.special.ndtri(0.5 / len(offsets))
        ranks = (scipy.special.ndtr(np.linspace(-reach, reach, _KNOTS)) * len(offsets)).astype(int)
        knots = np.sort(offsets, axis=0)[np.unique([0, *ranks, len(offsets) - 1])]
        exact, scores = self._scores(knots), np.empty(offsets.shape)
        for j in range(offsets.shape[1]):
            at, first = np.unique(knots[:, j], return_index=True)
            curve = scipy.interpolate.PchipInterpolator(at, exact[first, j]) if len(at) > 1 else None
            scores[:, j] = curve(offsets[:, j]) if curve else exact[0, j]
        return (scores * (self._family.typical.sd > 0)).reshape(shape)

    @cached_property
    def _joint_nodes(self) -> tuple[Array, Array]:
        """The finest of the grids that is small enough to set every draw against every node."""
        orders = [0.0] * len(self._integration.names)
        for grid in reversed(self._integration.integral.grids):
            theta, weights = grid.nodes(1e-7, orders)
            if len(theta) <= _MOST_JOINT_NODES:
                break
        return theta, weights

    @cached_property
    def _trusted(self) -> int:
        """How many leading directions stand clear of rounding at nearly every θ."""
        family, (theta, weights), frame = self._family, self._joint_nodes, self._family.frame
        if not family.resolution(theta[:1]).any():
            return frame.trusted
        reach, lost = np.abs(frame.whiten(np.eye(len(family.base)))[:, : frame.trusted]), np.zeros(frame.trusted)
        for rows in batches(len(theta), family.joint_cost):
            sds = np.diagonal(family.triangles(theta[rows], frame.trusted)[1], axis1=1, axis2=2)
            lost += weights[rows] @ np.logical_or.accumulate(sds < 100 * family.resolution(theta[rows]) @ reach, axis=1)
        return int((lost < 1e-5).sum())

    def _by_node(self, x: ArrayLike, nodes: tuple[Array, Array], count: int) -> Iterator[tuple[Array, Array]]:
        """For batches of nodes: the points whitened by each (K × count × S), and the log of weight × density after
        0, 1, …, count of their coordinates."""
        family, (theta, weights) = self._family, nodes
        framed = family.frame.whiten(self._offsets(x)[0])[:, :count].T
        for rows in batches(len(theta), family.joint_cost + 2 * framed.size):
            offset, lower = family.triangles(theta[rows], count)
            z = solve_lower(lower, np.eye(count)) @ (framed - offset[..., None])
            steps = np.pad(-0.5 * (z**2 + LOG_2PI) - log_diagonal(lower)[..., None], ((0, 0), (1, 0), (0, 0)))
            yield z, np.log(weights[rows])[:, None, None] + np.cumsum(steps, axis=1)

    def whiten(self, x: ArrayLike) -> Array:
        """Each direction's CDF given those before it, in which the nodes are reweighted by what those say of θ."""
        peak, mass, below = np.array(-np.inf), np.zeros(()), np.zeros(())
        for z, log_mass in self._by_node(x, self._joint_nodes, self._trusted):
            higher = np.maximum(peak, log_mass[:, :-1].max(0))
            terms, fade, peak = np.exp(log_mass[:, :-1] - higher), np.exp(peak - higher), higher
            mass, below = mass * fade + terms.sum(0), below * fade + (terms * scipy.special.ndtr(z)).sum(0)
        return normal_score(np.divide(below, mass)).T.reshape(*self._offsets(x)[1][:-1], self._trusted)

    def logpdf(self, x: ArrayLike) -> Array:
        frame = self._family.frame
        parts = [scipy.special.logsumexp(mass[:, -1], 0) for _, mass in self._by_node(x, self._nodes(), frame.rank)]
        density = (scipy.special.logsumexp(parts, 0) - frame.log_volume).reshape(self._offsets(x)[1][:-1])
        return np.where(self.off_support(x).max(-1) > 1e-6, -np.inf, density)[()]

    def off_support(self, x: ArrayLike) -> Array:
        if not self._family.has_fixed_support:
            return np.zeros(self._offsets(x)[1])
        return self._family.typical.off_support(x)

    def sample(self, size: int | tuple[int, ...], *, seed: Seed = None) -> Array:
        """Independent draws: the scales from their continuous posterior, and then the vector given them."""
        rng, shape, scales = generator(seed), sample_shape(size), self._integration.scales
        theta = scales.from_uniforms(rng.random((int(np.prod(shape)), len(scales.names))))
        return self._family.draw(theta, rng).reshape(*shape, len(self._family.base))

    def contrast(self, matrix: ArrayLike) -> Mixture:
        """The distribution of Cx, for a matrix C with a row per linear combination."""
        return Mixture(_Combined(self._family, contrast_rows(matrix, len(self._family.base))), self._integration)


class _Combined(Family):
    def __init__(self, whole: Family, rows: Array) -> None:
        super().__init__(partial(whole.typical.contrast, rows))
        self._whole, self._rows, self.base, self.cost = whole, rows, rows @ whole.base, whole.joint_cost
        self.has_fixed_support = whole.has_fixed_support

    def gaussians(self, theta: Array) -> tuple[Array, Array]:
        offset, root = self._whole.gaussians(theta)
        return offset @ self._rows.T, self._rows @ root

    def unbounded(self, which: Together) -> Array:
        return without_cancelled(self._rows, self._whole.unbounded(which))

    def resolution(self, theta: Array) -> Array:
        return self._whole.resolution(theta) @ np.abs(self._rows.T)
