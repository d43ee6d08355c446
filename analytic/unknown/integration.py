"""Integrating a model's scales out, on a grid."""

from __future__ import annotations

import math
from functools import cached_property

import numpy as np
import scipy

from analytic.arrays import Array
from analytic.errors import InputError
from analytic.precision.digits import count_digits, require_digits
from analytic.quadrature.axes import Unbounded
from analytic.quadrature.grid import Unsettled, integrate
from analytic.quadrature.modes import find_modes
from analytic.unknown.problem import VANISHED, Problem
from analytic.unknown.scales import GridScales, integrable
from analytic.unknown.tails import heavy_tails, improper, moment_limits

_MOST_OPERATIONS = 2e12
_FEWEST_NODES, _MOST_NODES = {1: 300, 2: 2500, 3: 20_000}, 1_000_000


class Integration:
    """The scales' posterior on a grid."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.names = problem, tuple(problem.unknowns)
        self._priors = list(problem.unknowns.values())
        self._maps = [Unbounded(*prior.support) for prior in self._priors]
        most_nodes = min(int(_MOST_OPERATIONS / problem.operations), _MOST_NODES)
        if most_nodes < _FEWEST_NODES[len(self.names)]:
            raise InputError(
                f"integrating out {', '.join(self.names)} needs {_FEWEST_NODES[len(self.names)]:,} fits or more, and "
                f"at this size only {most_nodes:,} are affordable. Fix a scale, or use fewer weights (a GP: rows)."
            )
        self.tails = heavy_tails(problem)
        limits = moment_limits(problem, self.tails)
        orders = [self._highest_moment(i, limit) for i, limit in enumerate(limits)]
        self.modes = find_modes(self._log_density_on_line, self._guesses())
        try:
            if not self.modes:
                raise Unsettled(0, False)
            self.integral = integrate(self._log_density_on_line, self._maps, self.modes, orders, most_nodes)
        except Unsettled as edge:
            doubt = "or spreads over more powers of ten than can be followed"
            raise improper([self.names[edge.axis]], edge.upwards, doubt) from None
        grid, supports = self.integral.grids[-1], [prior.support for prior in self._priors]
        self.scales = GridScales(self.names, supports, limits, self.integral, grid, self._log_density)
        self.typical_scales = self._scales(self.modes[0].at[None])[0]
        self.typical = problem.known(self.typical_scales)
        self.rounding = self._rounding()
        self.digits = count_digits(self.integral.error + self.rounding)
        advice = "Fix a scale, or give it a narrower prior."
        require_digits(self.digits, "The integral over the scales", advice, enough=5.0)

    def _highest_moment(self, axis: int, limit: float) -> float:
        """The grid must reach far enough for each sd that exists, and the sd of noise_var is a fourth moment."""
        needed = 4 if self.names[axis] == "noise_sd" else 2
        return max(order for order in (0, 0.5, 1, 2, 4) if integrable(order, limit) and order <= needed)

    def _scales(self, t: Array) -> Array:
        return np.stack([unbounded.scale(t[:, i]) for i, unbounded in enumerate(self._maps)], axis=1)

    def _log_density(self, theta: Array) -> Array:
        return self.problem.log_evidence(theta) + sum(prior.logpdf(theta[:, i]) for i, prior in enumerate(self._priors))

    def _log_density_on_line(self, t: Array) -> Array:
        """Below where a scale has vanished, this is the straight line of its prior's tail, even if θ underflows."""
        held, beyond = t.copy(), np.zeros(len(t))
        for i, prior in enumerate(self._priors):
            if np.isinf(prior.support[1]) and np.isfinite(prior.tail_indices[0]):
                held[:, i] = np.maximum(t[:, i], math.log(self.problem.guess[i]) - VANISHED)
                beyond += prior.tail_indices[0] * (t[:, i] - held[:, i])
        slopes = sum(unbounded.log_slope(held[:, i]) for i, unbounded in enumerate(self._maps))
        return self._log_density(self._scales(held)) + slopes + beyond

    def _guesses(self) -> Array:
        """Where the data point, and where each prior does. If the two conflict there may be a mode near each."""
        rows = []
        for guess, prior, unbounded in zip(self.problem.guess, self._priors, self._maps, strict=True):
            values = np.append(guess, prior.quantile([0.1, 0.5, 0.9]) if prior.proper else [guess] * 3)
            t = unbounded.line(values)
            rows.append(np.clip(t, t[0] - 100, t[0] + 100) if np.isfinite(t[0]) else np.append(0.0, t[1:]))
        return np.transpose(rows)

    def _rounding(self) -> float:
        """The batched arithmetic's error, from the problem's own bound and from a comparison with the full engine."""
        theta, weights = self.integral.grids[0].nodes(1e-13, self.integral.orders)
        some = slice(None, None, max(len(theta) // 2000, 1))
        theta, weights = theta[some], weights[some]
        shares = weights[:, None] * np.column_stack(
            [np.ones(len(theta)), (theta / self.typical_scales) ** self.integral.orders]
        )
        bound = (np.minimum(self.problem.rounding(theta), 1) @ shares / shares.sum(0)).max()
        exact = self.typical.log_normaliser
        gap = abs(self.problem.log_evidence(self.typical_scales[None])[0] - exact)
        return float(bound + 10 * gap + 1e-15 * abs(exact) + 1e-13)

    @cached_property
    def empirical_bayes(self) -> dict[str, float]:
        def height(t: Array) -> Array:
            return self.problem.log_evidence(np.exp(t))

        start = max(find_modes(height, np.log([self.problem.guess, self.typical_scales])), key=lambda mode: mode.height)
        simplex = start.at + np.vstack([0 * start.at, np.diag(start.widths)])
        options = {"xatol": 1e-9, "fatol": 1e-12 * max(1, abs(start.height)), "initial_simplex": simplex}
        best = scipy.optimize.minimize(lambda t: -height(t[None])[0], start.at, method="Nelder-Mead", options=options)
        found = {}
        for name, t, axis in zip(self.names, best.x, np.eye(len(self.names)), strict=True):
            # Where the evidence is no lower a long way further on, its supremum is at the end of the axis.
            lower, higher = height(best.x + np.outer([-10, 10], axis)) + best.fun > -1e-9 * max(1, abs(best.fun))
            downwards = lower and (not higher or t < math.log(self.typical_scales[axis.argmax()]))
            found[name] = 0.0 if downwards else math.inf if higher else math.exp(t)
        return found
