"""A posterior over scales on a tensor grid that is widened until it holds all the mass and refined until it settles."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy

from analytic.arrays import Array
from analytic.quadrature.axes import Axis, Stretch, Unbounded
from analytic.quadrature.modes import REACH, LogDensity, Mode, lattice
from analytic.quadrature.profile import Profile, stencil, tame

#: By the number of scales: the error aimed at, and the first step in u.
TOLERANCE = {1: 1e-11, 2: 1e-7, 3: 3e-6}
_FIRST_STEP = {1: 0.25, 2: 0.5, 3: 0.6}
_REFINEMENT = 0.7
_BLOCK = 4096  # draws whose conditional densities are held at once


class Unsettled(ArithmeticError):
    """The density does not fall off along an axis within reach."""

    def __init__(self, axis: int, upwards: bool) -> None:
        super().__init__(axis, upwards)
        self.axis, self.upwards = axis, upwards


@dataclass(frozen=True, eq=False)
class Grid:
    """The log of the trapezoid rule's term at each node."""

    axes: tuple[Axis, ...]
    log_terms: Array

    @staticmethod
    def of(
        log_density: LogDensity, axes: Sequence[Axis], coarse: Grid | None = None, orders: Sequence[float] = ()
    ) -> Grid:
        """Evaluate every node; or, given a coarser grid, only interpolate those that it shows to be negligible."""
        lines = [axis.line_at(np.arange(axis.count, dtype=float)) for axis in axes]
        t, shape = lattice(lines), [axis.count for axis in axes]
        spacing = lattice([axis.log_spacing(line) for axis, line in zip(axes, lines, strict=True)]).sum(1)
        terms, needed = np.empty(len(t)), np.ones(len(t), bool)
        if coarse is not None and len(axes) > 1:
            ratios = [axis.step / old.step for axis, old in zip(axes, coarse.axes, strict=True)]
            at = lattice([np.arange(n, dtype=np.float64) * ratio for n, ratio in zip(shape, ratios, strict=True)]).T
            rough = np.maximum(coarse.log_terms, coarse.log_terms.max() - 1e4)
            terms = scipy.ndimage.map_coordinates(rough, at, order=1, mode="nearest") + np.log(ratios).sum()
            nearby = scipy.ndimage.map_coordinates(scipy.ndimage.maximum_filter(rough, 3), at, order=0, mode="nearest")
            matter = nearby + np.maximum(t - t[terms.argmax()], 0) @ orders
            needed = matter > rough.max() + math.log(TOLERANCE[len(axes)]) - 12
        terms[needed] = log_density(t[needed]) + spacing[needed]
        return Grid(tuple(axes), terms.reshape(shape))

    @cached_property
    def log_integral(self) -> float:
        return float(scipy.special.logsumexp(self.log_terms))

    @cached_property
    def scales(self) -> list[Array]:
        """The values of θ along each axis."""
        return [axis.scale_at(np.arange(axis.count, dtype=float)) for axis in self.axes]

    @cached_property
    def weights(self) -> Array:
        """The posterior probability of each node."""
        terms = np.exp(self.log_terms - self.log_terms.max())
        return terms / terms.sum()

    def marginal(self, keep: Sequence[int]) -> Grid:
        """The grid of some of the scales, with the others summed out."""
        others = tuple(i for i in range(len(self.axes)) if i not in keep)
        if not others:
            return self
        return Grid(tuple(self.axes[i] for i in keep), scipy.special.logsumexp(self.log_terms, axis=others))

    def moments(self, axis: int, power: float) -> tuple[float, float]:
        """The mean and the sd of a power of one scale."""
        weights, values = self.marginal([axis]).weights, self.scales[axis] ** power
        mean = float(weights @ values)
        return mean, mean * float(np.hypot.reduce(np.sqrt(weights) * (values / mean - 1)))

    def nodes(self, negligible: float, orders: Sequence[float]) -> tuple[Array, Array]:
        """The nodes and their weights, without those that add under `negligible` to the mass and the moments."""
        theta, weights = lattice(self.scales), self.weights.ravel()
        with np.errstate(over="ignore", invalid="ignore"):
            matter = np.nan_to_num(weights * (1 + ((theta / theta[weights.argmax()]) ** np.array(orders)).sum(1)))
        order = np.argsort(matter)
        kept = np.sort(order[np.cumsum(np.minimum(matter[order], 1)) > negligible])
        return theta[kept], weights[kept] / weights[kept].sum()

    @cached_property
    def _chain(self) -> list[Array]:
        return [
            tame(self.marginal(range(i + 1)).log_terms.ravel()).reshape(self.log_terms.shape[: i + 1])
            for i in range(len(self.axes))
        ]

    def _conditional(self, earlier: Sequence[Array]) -> Profile:
        """The density along the next axis, at each of these positions on the axes before it."""
        table = self._chain[len(earlier)]
        stencils = [stencil(np.clip(np.nan_to_num(p), 0, n - 1), n) for p, n in zip(earlier, table.shape, strict=False)]
        if len(stencils) == 1:
            table = np.einsum("si,sik->sk", stencils[0][1], table[stencils[0][0]])
        elif stencils:
            (rows, row_weights), (columns, column_weights) = stencils
            near = table[rows[:, :, None], columns[:, None, :]].reshape(len(rows), -1, table.shape[-1])
            table = ((row_weights[:, :, None] * column_weights[:, None, :]).reshape(len(rows), 1, -1) @ near)[:, 0]
        return Profile(table)

    def _along_chain(self, values: Array, step: Callable[[Axis, Profile, Array], tuple[Array, Array]]) -> Array:
        flat, result = values.reshape(-1, len(self.axes)), np.empty(values.shape).reshape(-1, len(self.axes))
        for start in range(0, len(flat), _BLOCK):
            positions: list[Array] = []
            for i, axis in enumerate(self.axes):
                position, found = step(axis, self._conditional(positions), flat[start : start + _BLOCK, i])
                positions.append(position)
                result[start : start + _BLOCK, i] = found
        return result.reshape(values.shape)

    def uniforms(self, theta: Array) -> Array:
        """Each scale's CDF given those before it (Rosenblatt's transform): independent uniforms for exact draws."""
        return self._along_chain(theta, lambda axis, profile, x: (at := axis.position_of(x), profile.cdf(at)))

    def from_uniforms(self, p: Array) -> Array:
        return self._along_chain(p, lambda axis, profile, x: (at := profile.quantile(x), axis.scale_at(at)))


@dataclass(frozen=True, eq=False)
class Integral:
    """Ever finer grids. The last is the answer, and its difference from the one before bounds its error."""

    grids: tuple[Grid, ...]
    error: float
    #: The highest power of each scale whose expectation is needed and exists.
    orders: tuple[float, ...]


def integrate(
    log_density: LogDensity, maps: Sequence[Unbounded], modes: list[Mode], orders: Sequence[float], most_nodes: int
) -> Integral:
    """Integrate a log density of t. Raises `Unsettled` if its mass does not fall off."""
    tolerance, step = TOLERANCE[len(maps)], _FIRST_STEP[len(maps)]
    best = modes[0]
    # A faint mode far out can still carry much of a variance.
    modes = [
        m
        for m in modes
        if m.log_mass + np.maximum(m.at - best.at, 0) @ orders > best.log_mass + math.log(tolerance) - 10
    ]
    axes = [_first_axis(unbounded, modes, i, 2 * step) for i, unbounded in enumerate(maps)]
    axes, left_out = _widen(log_density, axes, best.at, orders, tolerance / 100)
    # Rounding in a log density of this size limits how well two grids can agree.
    tolerance = max(tolerance, 1e-15 * abs(best.height))
    grids = [Grid.of(log_density, _refined(axes, step))]
    while True:
        step *= _REFINEMENT
        grids.append(Grid.of(log_density, _refined(axes, step), grids[-1], orders))
        error = _difference(grids[-1], grids[-2], orders)
        if error < tolerance or len(grids) > 9 or grids[-1].log_terms.size / _REFINEMENT ** len(axes) > most_nodes:
            return Integral(tuple(grids), error + left_out, tuple(orders))


def _first_axis(unbounded: Unbounded, modes: list[Mode], i: int, step: float) -> Axis:
    distinct: list[tuple[float, float]] = []
    for centre, width in sorted(((mode.at[i], mode.widths[i]) for mode in modes), key=lambda pair: pair[1]):
        if all(abs(centre - other) > 2.5 * width for other, _ in distinct):
            distinct.append((centre, width))
    stretch = Stretch(*map(np.array, zip(*distinct, strict=True)))
    low, high = (stretch.even(np.array([m.at[i] + side * 7 * m.widths[i] for m in modes])) for side in (-1, 1))
    return Axis(unbounded, stretch, float(low.min()), step, max(math.ceil((high.max() - low.min()) / step) + 1, 8))


def _refined(axes: Sequence[Axis], step: float) -> list[Axis]:
    return [replace(axis, step=step, count=math.ceil((axis.count - 1) * axis.step / step) + 1) for axis in axes]


def _widen(
    log_density: LogDensity, axes: list[Axis], centre: Array, orders: Sequence[float], negligible: float
) -> tuple[list[Axis], float]:
    """Add nodes until every edge is negligible. Also returns about how much is left beyond the edges."""
    while True:
        grid, wider, left_out = Grid.of(log_density, axes), list(axes), 0.0
        for i, axis in enumerate(axes):
            mass = grid.marginal([i]).log_terms
            moment = mass + orders[i] * np.log(grid.scales[i])
            for end, outwards in ((0, -1), (-1, 1)):
                shares = [math.exp(x[end] - scipy.special.logsumexp(x)) for x in (mass, moment)]
                more = math.ceil(1 / axis.step)
                next_edge = axis.line_at(np.array((axis.count - 1) * (end != 0) + outwards * more * 1.0))
                if max(shares) > negligible and -100 * REACH < next_edge - centre[i] < REACH:
                    start = wider[i].start - more * axis.step * (end == 0)
                    wider[i] = replace(wider[i], start=start, count=wider[i].count + more)
                elif shares[0] > 1e-3:
                    raise Unsettled(i, end != 0)
                else:
                    left_out += max(shares) * (1 if max(shares) <= negligible else 30)
        if all(a is b for a, b in zip(axes, wider, strict=True)):
            return axes, left_out
        axes = wider


def _difference(fine: Grid, coarse: Grid, orders: Sequence[float]) -> float:
    """How far two grids disagree: on the integral, and on each scale's moments and CDF."""
    differences = [abs(fine.log_integral - coarse.log_integral)]
    for i, order in enumerate(orders):
        for power in (0.5, 1.0, 2.0):
            exists = np.array([power, 2 * power]) <= order
            ratios = np.divide(fine.moments(i, power), coarse.moments(i, power)) if exists.any() else np.ones(2)
            differences += list(np.abs(ratios - 1)[exists])
        theta = fine.scales[i][fine.scales[i] > 1e-300, None]
        differences.append(np.abs(fine.marginal([i]).uniforms(theta) - coarse.marginal([i]).uniforms(theta)).max())
    return float(np.max(differences))
