"""Integrating a model's scales out: is the posterior proper, which moments exist, and where is its mass."""

from __future__ import annotations

import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy

from analytic.arrays import Array
from analytic.data.noise import Noise
from analytic.distributions.scales import ScalePrior
from analytic.errors import InputError
from analytic.linalg.precision import count_digits, require_digits
from analytic.quadrature.axes import Unbounded
from analytic.quadrature.grid import Unsettled, integrate
from analytic.quadrature.modes import find_modes
from analytic.unknown.family import Family, batches
from analytic.unknown.scales import GridScales, integrable

_MOST_OPERATIONS = 2e12
_FEWEST_NODES, _MOST_NODES = {1: 300, 2: 2500, 3: 20_000}, 1_000_000


class Ray(NamedTuple):
    """Two points far out as some sds grow together, tenfold apart, and the power at which the posterior mass falls."""

    points: Array
    decay: float


class Problem(ABC):
    """A model and its data, as a function of the unknown scales θ (K × h, in the order of `unknowns`)."""

    unknowns: Mapping[str, ScalePrior]
    noise: Noise
    #: A value of each scale at which it would explain about all that it can of y.
    guess: Array
    #: The factor beyond the guess at which tails are probed: far enough to be straight, near enough to be computable.
    far: float
    #: Numbers held and operations done for one θ.
    cost: int
    operations: float

    @abstractmethod
    def _log_evidence(self, theta: Array) -> Array: ...

    @abstractmethod
    def known(self, theta: Array) -> Any:
        """The Gaussian posterior at one θ, from the engine for known scales."""

    @abstractmethod
    def fitted(self, typical: Any) -> Family:
        """The weights, or a GP's function values at its inputs."""

    @abstractmethod
    def predicted(self, X_new: Any, typical: Any) -> Family: ...

    def rounding(self, theta: Array) -> Array:
        """A bound on the error of the log evidence at each θ, where the check against `known` could miss it."""
        return np.zeros(len(theta))

    def has_exact_fit(self) -> bool:
        """Whether y lies in the span of the features, so that the evidence may grow as the noise vanishes."""
        return False

    def log_evidence(self, theta: Array) -> Array:
        with np.errstate(all="ignore"):
            values = np.concatenate([self._log_evidence(theta[rows]) for rows in batches(len(theta), self.cost)])
        return np.where(np.isfinite(values), values, -np.inf)  # overflow, far beyond any mass

    def noise_sd(self, theta: Array) -> Array:
        """The unknown noise sd at each θ, as a column. The noise is always the first unknown."""
        return self.noise.sd_given(theta[:, :1])


class Integration:
    """The scales' posterior on a grid."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.names = problem, tuple(problem.unknowns)
        self._priors = list(problem.unknowns.values())
        self._maps = [Unbounded(*prior.support) for prior in self._priors]
        self._powers = np.array([2.0 if name == "noise_var" else 1.0 for name in self.names])  # of a sd, to give θ
        most_nodes = min(int(_MOST_OPERATIONS / problem.operations), _MOST_NODES)
        if most_nodes < _FEWEST_NODES[len(self.names)]:
            raise InputError(
                f"integrating out {', '.join(self.names)} needs {_FEWEST_NODES[len(self.names)]:,} fits or more, and "
                f"at this size only {most_nodes:,} are affordable. Fix a scale, or use fewer weights (a GP: rows)."
            )
        self._require_proper_at_zero()
        self.rays, limits = self._tails()
        orders = [self._highest_moment(i, limit) for i, limit in enumerate(limits)]
        self.modes = find_modes(self._log_density_on_line, self._guesses())
        try:
            if not self.modes:
                raise Unsettled(0, False)
            self.integral = integrate(self._log_density_on_line, self._maps, self.modes, orders, most_nodes)
        except Unsettled as edge:
            raise self._improper(
                [edge.axis], edge.upwards, "or spreads over more powers of ten than can be followed"
            ) from None
        grid, supports = self.integral.grids[-1], [prior.support for prior in self._priors]
        self.scales = GridScales(self.names, supports, limits, self.integral, grid, self._log_density)
        self.typical_scales = self._scales(self.modes[0].at[None])[0]
        self.typical = problem.known(self.typical_scales)
        self.rounding = self._rounding()
        self.digits = count_digits(self.integral.error + self.rounding)
        # Three unknowns aim at five or six digits, so the warning comes a digit later than elsewhere.
        require_digits(self.digits + 1, "The integral over the scales", "Fix a scale, or give it a narrower prior.")

    def _highest_moment(self, axis: int, limit: float) -> float:
        """The grid must reach far enough for each sd that exists, and the sd of noise_var is a fourth moment."""
        needed = 4 if self.names[axis] == "noise_sd" else 2
        return max(order for order in (0, 0.5, 1, 2, 4) if integrable(order, limit) and order <= needed)

    def _scales(self, t: Array) -> Array:
        return np.stack([unbounded.scale(t[:, i]) for i, unbounded in enumerate(self._maps)], axis=1)

    def _log_density(self, theta: Array) -> Array:
        return self.problem.log_evidence(theta) + sum(prior.logpdf(theta[:, i]) for i, prior in enumerate(self._priors))

    def _log_density_on_line(self, t: Array) -> Array:
        return self._log_density(self._scales(t)) + sum(m.log_slope(t[:, i]) for i, m in enumerate(self._maps))

    def _guesses(self) -> Array:
        """Where the data point, and where each prior does. If the two conflict there may be a mode near each."""
        rows = []
        for guess, prior, unbounded in zip(self.problem.guess, self._priors, self._maps, strict=True):
            values = np.append(guess, prior.quantile([0.1, 0.5, 0.9]) if prior.proper else [guess] * 3)
            t = unbounded.line(values)
            rows.append(np.clip(t, t[0] - 100, t[0] + 100) if np.isfinite(t[0]) else np.append(0.0, t[1:]))
        return np.transpose(rows)

    def _improper(self, which: list[int], upwards: bool, doubt: str = "") -> InputError:
        names = " and ".join(self.names[i] for i in which)
        advice = (
            "a prior with a lighter tail, such as HalfNormal"
            if upwards
            else "a prior that vanishes at 0, such as InverseGamma"
        )
        return InputError(
            f"the posterior is improper{f', {doubt}' * bool(doubt)}: its mass does not fall off with {names} going to "
            f"{'infinity' if upwards else '0'}. Give {names} {advice}, or add rows."
        )

    def _ray(self, which: list[int], upwards: bool) -> Ray:
        """Far out the evidence is a whole power of the sds, so two points measure it; the priors' powers are known."""
        direction = np.isin(np.arange(len(self.names)), which) * self._powers * (1 if upwards else -1)
        points = self.problem.guess * (self.problem.far * np.array([[1.0], [10.0]])) ** direction
        near, far = self.problem.log_evidence(points)
        from_evidence = np.round((near - far) / math.log(10)) if np.isfinite(far) else math.inf
        return Ray(points, float(from_evidence + self._prior_decay(which, upwards)))

    def _prior_decay(self, which: list[int], upwards: bool) -> float:
        return sum(self._priors[i].tail_indices[upwards] * self._powers[i] for i in which)

    def _subsets(self) -> list[list[int]]:
        indices = range(len(self.names))
        return [list(which) for size in indices for which in itertools.combinations(indices, size + 1)]

    def _require_proper_at_zero(self) -> None:
        noise_unknown = self.problem.noise.prior is not None
        for which in self._subsets():
            decay = self._prior_decay(which, upwards=False)
            if noise_unknown and 0 in which:
                decay = self._ray(which, upwards=False).decay if self.problem.has_exact_fit() else math.inf
            if decay <= 0:  # as any other scale vanishes the evidence levels off, and only the prior is left
                raise self._improper(which, upwards=False)

    def _tails(self) -> tuple[list[Ray], list[float]]:
        """The heavy directions, and the power below which each scale has moments."""
        rays, limits = [], np.full(len(self.names), np.inf)
        for which in self._subsets():
            if self._prior_decay(which, upwards=True) < 5:
                ray = self._ray(which, upwards=True)
                if ray.decay <= 0:
                    raise self._improper(which, upwards=True)
                limits[which] = np.minimum(limits[which], ray.decay / self._powers[which])
                rays += [ray] * (ray.decay < 5)
        return rays, list(limits)

    def _rounding(self) -> float:
        """The batched arithmetic's error, from the problem's own bound and from a comparison with the full engine."""
        theta, weights = self.integral.grids[0].nodes(1e-13, self.integral.orders)
        some = slice(None, None, max(len(theta) // 500, 1))
        bound = np.minimum(self.problem.rounding(theta[some]), 1) @ weights[some] / weights[some].sum()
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
