"""What a linear model and a Gaussian process share once they have data: θ is their unknown scales."""

from __future__ import annotations

import itertools
import math
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, Generic, Protocol, Self, TypeVar

import numpy as np
import scipy
from numpy.typing import ArrayLike

from analytic.arrays import Array, Table
from analytic.distributions.conditional import Conditional, Tail
from analytic.distributions.correlations import Correlation
from analytic.distributions.normal import Computed, Moments, Normal
from analytic.distributions.scales import ScalePrior
from analytic.integration.modes import Search
from analytic.integration.tails import LIGHT, improper
from analytic.latent import LatentGaussian, Unknown, values_at
from analytic.models.base import Model, read_inputs
from analytic.models.inputs import Inputs, Layout
from analytic.solvers.batched.base import VANISHED, Batched

M = TypeVar("M", bound=Model)
_ALIASES = {"noise_sd": {"noise_var": 2.0}, "noise_var": {"noise_sd": 0.5}}


class Solved(Protocol):
    """The Gaussian at one θ, in full accuracy."""

    @property
    def moments(self) -> Moments: ...

    @property
    def log_normaliser(self) -> float: ...

    @property
    def effective_parameters(self) -> float: ...


class Regression(LatentGaussian, Generic[M]):
    """A subclass supplies the solvers; this adds the priors of the scales.

    Attributes
    ----------
    variables, names
        Of the Gaussian vector: the weights, or a process's values at its inputs.
    flat
        How many weights have a flat prior.
    """

    rows: int
    y_sums: Array
    layout: Layout
    variables: Mapping[str, tuple[int, ...]]
    names: tuple[str, ...] | None = None
    flat: int = 0

    def __init__(self, model: M) -> None:
        self.model, self._priors = model, list(model.unknowns.values())
        self.unknowns = tuple(Unknown(name, *p.support, _ALIASES.get(name, {})) for name, p in model.unknowns.items())
        self._scales = [i for i, prior in enumerate(self._priors) if not isinstance(prior, Correlation)]

    @abstractmethod
    def solve(self, theta: Array) -> Solved: ...

    @abstractmethod
    def _batched(self) -> Batched[Any]: ...

    @abstractmethod
    def predict(self, theta: Array, inputs: Inputs) -> Moments:
        """f* at one θ."""

    @abstractmethod
    def predicted(self, inputs: Inputs, typical: Callable[[], Normal]) -> Conditional:
        """f* given any θ."""

    @abstractmethod
    def updated(self, X: Table, y: ArrayLike, noise_sd: ArrayLike | None) -> Self: ...

    def contrast(self, theta: Array) -> Callable[[Array], Moments] | None:
        """A way to combine the vector's entries that keeps more digits than its moments do, if there is one."""
        return None

    def moments(self, theta: Array) -> Moments:
        return self.solve(theta).moments

    def gaussian(self, theta: Array) -> Normal:
        return Computed(partial(self.moments, theta), self.names, self.variables, self.contrast(theta))

    def new_inputs(self, X_new: Table) -> Inputs:
        return read_inputs(self.model, X_new, "X_new", self.layout)

    def values(self, theta: Array) -> dict[ScalePrior, float]:
        return dict(zip(self._priors, map(float, theta), strict=True))

    @property
    def proper(self) -> bool:
        return not self.flat and all(prior.proper for prior in self._priors)

    @cached_property
    def solver(self) -> Batched[Any]:
        return self._batched()

    @property
    def operations(self) -> float:
        return self.solver.operations

    def log_evidence(self, theta: Array) -> Array:
        """log p(y | θ)."""
        return self.solver.checked_evidence(theta)[0]

    def log_joint(self, theta: Array) -> Array:
        columns = self._columns(theta)
        scales = sum(self._priors[i].logpdf(theta[:, i]) for i in self._scales)
        return self.log_evidence(theta) + scales + sum(matrix.logpdf(columns) for matrix in self.model.correlations)

    def _columns(self, points: Array) -> dict[ScalePrior, Array]:
        return dict(zip(self._priors, np.moveaxis(points, -1, 0), strict=True))

    def theta_at(self, t: Array) -> Array:
        """On the line, a correlation's place holds the logit of the partial correlation."""
        return self._from_partials(values_at(self.unknowns, t))

    def _from_partials(self, theta: Array) -> Array:
        columns = self._columns(theta)
        for matrix in self.model.correlations:
            columns |= matrix.from_partials(columns)
        return np.stack(list(columns.values()), axis=-1) if self.model.correlations else theta

    def log_density(self, t: Array) -> Array:
        """Below where a scale has vanished, this is the straight line of its prior's tail, even if θ underflows."""
        held, beyond = t.copy(), np.zeros(len(t))
        for i, prior in enumerate(self._priors):
            if np.isinf(prior.support[1]) and np.isfinite(prior.tail_indices[0]):
                held[:, i] = np.maximum(t[:, i], math.log(self.solver.guess[i]) - VANISHED)
                beyond += prior.tail_indices[0] * (t[:, i] - held[:, i])
        theta, columns = self.theta_at(held), self._columns(held)
        scales = sum(self._priors[i].logpdf(theta[:, i]) + self.unknowns[i].log_slope(held[:, i]) for i in self._scales)
        correlations = sum(matrix.logpdf_on_line(columns) for matrix in self.model.correlations)
        return self.log_evidence(theta) + scales + correlations + beyond

    def conditional(self, typical: Array) -> Conditional:
        return self.solver.fitted(self.gaussian(typical).joint)

    def rounding(self, theta: Array) -> Array:
        return self.solver.checked_evidence(theta)[1]

    def discrepancy(self, typical: Array) -> float:
        return abs(float(self.log_evidence(typical[None])[0]) - self.solve(typical).log_normaliser)

    def guesses(self) -> Sequence[Array]:
        """Where the data point, and where each prior does. If the two conflict there may be a mode near each."""
        pairs = zip(self.solver.suggested, self._priors, strict=True)
        return [np.append(own, prior.quantile([0.1, 0.5, 0.9]) if prior.proper else []) for own, prior in pairs]

    def tails(self) -> Sequence[Tail]:
        """Far out, prior and evidence are powers of the scales, which change only where one scale overtakes another.

        So it is enough to look along each direction in which some of the sds grow, or shrink, together.
        """
        solver, tails = self.solver, []
        from_priors = np.array([prior.tail_indices for prior in self._priors]) * solver.powers[:, None]
        choices = [[1.0, 0.0] if i in self._scales else [0.0] for i in range(len(self._priors))]
        sets = sorted(itertools.product(*choices), key=sum)[1:]
        for k, direction in enumerate([*map(np.array, sets), *solver.ridges()]):
            which, with_noise = direction > 0, bool(self.model.noise.prior and direction[0])
            down, up = direction[which] @ from_priors[which]
            # As any scale but the noise vanishes, the evidence levels off and only the prior is left.
            if with_noise and np.isfinite(down) and which.sum() in (1, 2, 3, len(self._scales)):
                down += solver.decay_downwards(direction)
            if up < LIGHT:
                up += self.rows - self.flat if with_noise else solver.decay_upwards(direction)
            if up <= 0 or (down <= 0 and k < len(sets)):
                raise improper(
                    [self.unknowns[i].name for i in np.flatnonzero(which)], upwards=down > 0 or k >= len(sets)
                )
            tails += [Tail(direction * solver.powers, float(up))] * bool(up < LIGHT)
        return tails

    def evidence_peak(self, typical: Array) -> dict[str, float]:
        """The scales that maximise the evidence; 0 or inf if it is highest in that limit."""
        free = [replace(unknown, low=0.0, high=math.inf) if unknown.low >= 0 else unknown for unknown in self.unknowns]

        def height(t: Array) -> Array:
            return self.log_evidence(self._from_partials(values_at(free, t)))

        guesses = [np.append(own, x) for own, x in zip(self.solver.suggested, typical, strict=True)]
        start = max(Search(height, free, guesses, self.operations).modes(), key=lambda mode: mode.height)
        moves = 1e-3 * np.vstack([np.zeros(len(free)), np.eye(len(free)), -np.eye(len(free))])

        def depth(z: Array) -> tuple[float, Array]:
            found = start.height - height(start.at + (z + moves) @ start.root.T)
            return found[0], np.subtract(*found[1:].reshape(2, -1)) / 2e-3

        with np.errstate(invalid="ignore"):
            best = scipy.optimize.minimize(depth, np.zeros(len(free)), jac=True, method="BFGS", options={"gtol": 1e-8})
        at, top, found = start.at + start.root @ best.x, start.height - best.fun, {}
        for unknown, t, usual, axis in zip(free, at, typical, np.eye(len(free)), strict=True):
            # Where the evidence is no lower a long way further on, its supremum is at the end of the axis.
            lower, higher = height(at + np.outer([-10, 10], axis)) - top > -1e-9 * max(1, abs(top))
            value = float(unknown.value(t))
            found[unknown.name] = (
                unknown.low if lower and (not higher or value < usual) else unknown.high if higher else value
            )
        return dict(zip(found, self._from_partials(np.array([*found.values()])).tolist(), strict=True))
