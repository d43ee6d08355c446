"""Maps that carry a standard normal to nearly the posterior of θ, fitted to weighted points.

Sobol points do well only on a smooth and nearly constant integrand, so the map decides the error. It is built from
the posterior's side, a layer at a time, each of which brings the points nearer to a standard normal.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol

import numpy as np
import scipy

from analytic import book
from analytic.arrays import Array, Indices
from analytic.integration.modes import Mode
from analytic.integration.rules import weighted_quantiles

_Z = np.linspace(-12, 12, 2401)


class Layer(Protocol):
    def forward(self, z: Array) -> tuple[Array, Array]:
        """Points one step nearer to the posterior, and the log of how much the step stretches volume at each."""

    def backward(self, x: Array) -> tuple[Array, Array]:
        """The inverse, and the same log."""


@dataclass(frozen=True)
class Affine:
    centre: Array
    root: Array

    def forward(self, z: Array) -> tuple[Array, Array]:
        return self.centre + z @ self.root.T, np.linalg.slogdet(self.root)[1]

    def backward(self, x: Array) -> tuple[Array, Array]:
        return (x - self.centre) @ np.linalg.inv(self.root).T, np.linalg.slogdet(self.root)[1]


@dataclass(frozen=True)
class Warp:
    """An increasing curve for each coordinate, as a row of its values along `_Z`."""

    curves: Array

    @staticmethod
    def fit(x: Array, weights: Array) -> Warp:
        """A smooth curve through each coordinate's quantiles, with tails no lighter than exponential beyond them."""
        end = min(-scipy.special.ndtri(10 * float(weights @ weights)), 3.2)
        z, curves = np.linspace(-end, end, 25), []
        middle, inside = (z[1:] + z[:-1]) / 2, np.clip(_Z, -end, end)
        for column in x.T:
            quantiles = weighted_quantiles(column, weights, scipy.special.ndtr(z))
            slopes = np.log(np.maximum(np.diff(quantiles) / np.diff(z), 1e-6))
            fitted = np.polynomial.Polynomial.fit(middle, slopes, 5 if end > 2.8 else 2, w=np.exp(-(middle**2) / 5))
            curve = np.cumsum(np.exp(fitted(inside)) * np.maximum(np.abs(_Z) / end, 1)) * (_Z[1] - _Z[0])
            curves.append(curve + np.average(quantiles - np.interp(z, _Z, curve), weights=np.exp(-(z**2) / 2)))
        return Warp(np.array(curves))

    @staticmethod
    def heavy(size: int, width: float, knee: float) -> Warp:
        """`width` times wider in the middle, and with exponential tails beyond about `knee`."""
        return Warp(np.tile(width * _Z * np.hypot(1, _Z / knee), (size, 1)))

    def _along(self, points: Array, *, forward: bool) -> tuple[Array, Array]:
        moved, log_slope = np.empty(points.shape), np.zeros(len(points))
        for i, curve in enumerate(self.curves):
            start, goal = (_Z, curve) if forward else (curve, _Z)
            cell = np.clip(np.searchsorted(start, points[:, i]) - 1, 0, len(_Z) - 2)
            slopes = np.diff(goal) / np.diff(start)
            moved[:, i] = goal[cell] + slopes[cell] * (points[:, i] - start[cell])
            log_slope += np.log(slopes)[cell]
        return moved, log_slope if forward else -log_slope

    def forward(self, z: Array) -> tuple[Array, Array]:
        return self._along(z, forward=True)

    def backward(self, x: Array) -> tuple[Array, Array]:
        return self._along(x, forward=False)


@dataclass(frozen=True)
class Chain:
    """Each coordinate in turn gets a mean and a log sd that are quadratic in those before it."""

    order: Indices
    means: list[Array]
    log_sds: list[Array]

    @staticmethod
    def _terms(before: Array) -> tuple[Array, Array]:
        """What the mean and the log sd are linear in. Bounded terms keep the map tame far from the fitted points."""
        soft, ones = 3 * np.tanh(before / 3), np.ones((len(before), 1))
        i, j = np.triu_indices(before.shape[1])
        return np.hstack([ones, before, soft[:, i] * soft[:, j]]), np.hstack([ones, soft, soft**2])

    @staticmethod
    def fit(x: Array, weights: Array, order: Indices) -> Chain:
        means, log_sds = [], []
        for k, column in enumerate(x[:, order].T):
            (a, b), log_sd = Chain._terms(x[:, order[:k]]), np.zeros(2 * k + 1)
            log_sd[0] = np.log(weights @ (column - a @ _regress(a, column, weights)) ** 2) / 2
            for _ in range(3):  # Fisher scoring
                mean = _regress(a, column, weights * np.exp(-2 * (b @ log_sd - log_sd[0])))
                squares = np.square((column - a @ mean) * np.exp(-b @ log_sd))
                log_sd = log_sd + _regress(b, np.minimum(squares, 25) - 1, weights) / 2
            means.append(mean)
            log_sds.append(log_sd)
        return Chain(order, means, log_sds)

    def _along(self, points: Array, *, forward: bool) -> tuple[Array, Array]:
        moved, log_slope = np.empty(points.shape), np.zeros(len(points))
        for k, i in enumerate(self.order):
            a, b = self._terms((moved if forward else points)[:, self.order[:k]])
            mean, log_sd = a @ self.means[k], b @ self.log_sds[k]
            moved[:, i] = mean + np.exp(log_sd) * points[:, i] if forward else (points[:, i] - mean) / np.exp(log_sd)
            log_slope += log_sd
        return moved, log_slope

    def forward(self, z: Array) -> tuple[Array, Array]:
        return self._along(z, forward=True)

    def backward(self, x: Array) -> tuple[Array, Array]:
        return self._along(x, forward=False)


def _regress(terms: Array, values: Array, weights: Array) -> Array:
    """Weighted least squares, shrunk by as much as a few points would, so that few points give a tame fit."""
    weighted = terms.T * weights
    ridge = 5 * (weights @ weights) / weights.sum() * np.eye(len(weighted))
    return np.linalg.solve(weighted @ terms + ridge, weighted @ values)


@dataclass(frozen=True)
class Transport:
    """Layers from the posterior's side to the normal's."""

    layers: tuple[Layer, ...]

    @staticmethod
    def around(mode: Mode, width: float) -> Transport:
        """A map with heavy tails, which needs nothing but a centre and a shape."""
        lower = np.linalg.qr(mode.root.T, mode="r").T
        return Transport((Affine(mode.at, lower), Warp.heavy(len(lower), width, 3.0)))

    @staticmethod
    def fit(t: Array, weights: Array) -> tuple[Transport, Mode]:
        """The map for points whose weights add up to 1, and their mean and covariance."""
        centre, size = weights @ t, t.shape[1]
        shape = Mode(centre, 0.0, np.linalg.qr(np.sqrt(weights)[:, None] * (t - centre), mode="r").T)
        if 1 / (weights @ weights) < 60 * size:
            return Transport.around(shape, 1.0), shape
        # Along a ridge, a slight error in a coordinate's own curve would be large beside the ridge's width.
        layers: list[Layer] = [Affine(centre, shape.root if shape.is_ridge else np.diag(shape.sds))]
        x = layers[0].backward(t)[0]
        for order in (np.arange(size), np.arange(size)[::-1])[: 1 + (1 / (weights @ weights) > 600 * size)]:
            layers.append(Warp.fit(x, weights))
            layers.append(Chain.fit(x := layers[-1].backward(x)[0], weights, order))
            x = layers[-1].backward(x)[0]
        # An sd is decided in the tails, so the map is made too wide; but each dimension's excess costs in the weights.
        return Transport((*layers, Warp.heavy(size, 0.94 + 1.2 / size, 8.0))), shape

    def forward(self, z: Array) -> tuple[Array, Array]:
        """Points on the line from standard normal ones, and their log density."""
        density = book.log_normal(np.square(z).sum(1), 0.0, z.shape[1])
        for layer in reversed(self.layers):
            z, log_slope = layer.forward(z)
            density = density - log_slope
        return z, density

    def logpdf(self, t: Array) -> Array:
        total = np.zeros(len(t))
        with np.errstate(all="ignore"):
            for layer in self.layers:
                t, log_slope = layer.backward(t)
                total -= log_slope
            return np.nan_to_num(
                total + book.log_normal(np.square(t).sum(1), 0.0, t.shape[1]), nan=-np.inf, neginf=-np.inf
            )
