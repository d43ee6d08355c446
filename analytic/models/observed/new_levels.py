"""What levels that the fit never saw add to a prediction. Their weights come from the prior, whatever the data."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
import scipy

from analytic.arrays import Array, Sparse, require_memory
from analytic.distributions.conditional import Conditional, Tail, any_direction
from analytic.distributions.normal import Moments, Normal
from analytic.distributions.scales import ScalePrior
from analytic.distributions.spread import Frame, RootSpread, Spread, SumSpread
from analytic.models.groups import Group, Membership
from analytic.solvers.sparse.gaussian import Varying


class NewLevels:
    """R(θ)z, where z has a standard normal entry for each term of each new level. Rows of one level share theirs."""

    def __init__(self, groups: Sequence[Group], members: Sequence[Membership], priors: Sequence[ScalePrior]) -> None:
        pairs = [(group, own) for group, own in zip(groups, members, strict=True) if own.new]
        self._groups, self._priors = [group for group, _ in pairs], priors
        self.width, start = sum(len(group.terms) * len(own.new) for group, own in pairs), 0
        parts, self._sds = [], []
        for group, own in pairs:
            for i, z in enumerate(own.indicators(len(group.levels), len(group.levels) + len(own.new))):
                for j in range(i + 1):
                    parts.append(z @ scipy.sparse.eye_array(z.shape[1], self.width, k=start + j * z.shape[1]).tocsr())
                    self._sds.append(group.sd[i])
            start += len(group.terms) * len(own.new)
        self._matrix = Varying(parts, self._coefficients)

    def _coefficients(self, theta: Array) -> Array:
        values, ones = dict(zip(self._priors, theta.T, strict=True)), np.ones(len(theta))
        return np.array([ones * entry for group in self._groups for row in group.root(values) for entry in row])

    def sd(self, theta: Array) -> Array:
        """K × rows."""
        (row, _, values), var = self._matrix.entries, np.zeros((self._matrix.shape[0], len(theta)))
        np.add.at(var, row, np.square(values @ self._coefficients(theta)))
        return np.sqrt(var).T

    def roots(self, theta: Array) -> Array:
        """K × rows × width."""
        require_memory((len(theta), *self._matrix.shape), 3, "The joint covariance", "Use .mean and .sd.")
        (row, column, values), roots = self._matrix.entries, np.zeros((len(theta), *self._matrix.shape))
        roots[:, row, column] = (values @ self._coefficients(theta)).T
        return roots

    def draw(self, theta: Array, count: int, rng: np.random.Generator) -> Array:
        """K × count × rows."""
        return self._matrix.times(theta, rng.standard_normal((self.width, len(theta), count))).transpose(1, 2, 0)

    def unbounded(self, tail: Tail) -> Array:
        growing = [prior for prior, power in zip(self._priors, tail.direction, strict=True) if power > 0]
        parts: list[Sparse] = [part for part, sd in zip(self._matrix.parts, self._sds, strict=True) if sd in growing]
        reached = sum((abs(part).sum(1) for part in parts), np.zeros(self._matrix.shape[0])) > 0
        return any_direction(len(reached)) * reached[:, None]

    def added_to(self, f: Moments, theta: Array) -> Moments:
        """At one θ."""
        return Moments(f.mean, SumSpread(f.spread, _NewSpread(self, theta[None])), f.digits)


class _NewSpread(Spread):
    def __init__(self, levels: NewLevels, theta: Array) -> None:
        self._levels, self._theta = levels, theta
        super().__init__(levels.sd(theta)[0], self._square, self._decompose)

    def _square(self) -> Array:
        return RootSpread(self.root).cov

    def _decompose(self) -> Frame:
        return RootSpread(self.root).frame

    @property
    def root(self) -> Array:
        return self._levels.roots(self._theta)[0]

    def draw(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        return self._levels.draw(self._theta, int(np.prod(shape)), rng).reshape(*shape, len(self.sd))


class WithNewLevels(Conditional):
    """f* given θ: what the fitted weights give, and what the new levels add."""

    def __init__(self, f: Conditional, levels: NewLevels, typical: Callable[[], Normal]) -> None:
        super().__init__(f.base, f.cost + levels.width + 2 * len(f.base), typical)
        self._f, self._levels = f, levels

    @property
    def joint_cost(self) -> int:
        return self._f.joint_cost + 3 * len(self.base) * self._levels.width

    def gaussians(self, theta: Array) -> tuple[Array, Array]:
        offset, root = self._f.gaussians(theta)
        return offset, np.concatenate([root, self._levels.roots(theta)], axis=2)

    def marginals(self, theta: Array) -> tuple[Array, Array]:
        offset, sd = self._f.marginals(theta)
        return offset, np.hypot(sd, self._levels.sd(theta))

    def draw(self, theta: Array, rng: np.random.Generator) -> Array:
        return self._f.draw(theta, rng) + self._levels.draw(theta, 1, rng)[:, 0]

    def unbounded(self, tail: Tail) -> Array:
        return np.hstack([self._f.unbounded(tail), self._levels.unbounded(tail)])
