"""The marginal posteriors of some entries, each worked out in the way that suits it, and one variable's share."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
import scipy
from numpy.typing import ArrayLike

from analytic.arrays import Array, Indices, frozen, numeric, probabilities
from analytic.distributions.base import Summaries
from analytic.distributions.spread import nonzero
from analytic.errors import InputError
from analytic.posteriors.marginal import Marginal, normal_score
from analytic.precision.digits import count_digits, relative


class Marginals(Protocol):
    """Coordinates lie along the last axis."""

    @property
    def mean(self) -> Array: ...

    @property
    def sd(self) -> Array: ...

    @property
    def digits(self) -> float: ...

    def cdf(self, x: Array) -> Array: ...

    def quantile(self, p: Array) -> Array: ...

    def normal_scores(self, x: Array) -> Array: ...


@dataclass(frozen=True)
class OneUnknown:
    marginal: Marginal
    digits: float

    @property
    def mean(self) -> Array:
        return np.array([self.marginal.mean])

    @property
    def sd(self) -> Array:
        return np.array([self.marginal.sd])

    def cdf(self, x: Array) -> Array:
        return self.marginal.cdf(x)

    def quantile(self, p: Array) -> Array:
        return np.asarray(self.marginal.quantile(p))[..., None]

    def normal_scores(self, x: Array) -> Array:
        return normal_score(self.cdf(x))


class Sampled:
    """Known through independent exact draws (S × d) alone. The digits allow for three standard errors."""

    def __init__(self, draws: Array) -> None:
        self._sorted, self.mean, self.sd = np.sort(draws, axis=0), draws.mean(0), draws.std(0, ddof=1)
        of_sd = np.square((draws - self.mean) / nonzero(self.sd)).std(0) / 2
        of_mean = relative(self.sd, np.maximum(np.abs(self.mean), self.sd))
        self.digits = count_digits(3 * np.maximum(of_mean, of_sd) / len(draws) ** 0.5)

    def cdf(self, x: Array) -> Array:
        ranks = [np.searchsorted(column, x[..., i], side="right") for i, column in enumerate(self._sorted.T)]
        return np.stack(ranks, axis=-1) / len(self._sorted)

    def quantile(self, p: Array) -> Array:
        return np.quantile(self._sorted, p, axis=0)

    def normal_scores(self, x: Array) -> Array:
        return scipy.special.ndtri(self.cdf(x))


@dataclass(frozen=True, eq=False)
class Gathered:
    """`count` coordinates. Each part gives those at its first indices, from its own at the second."""

    count: int
    parts: Sequence[tuple[Marginals, Indices, Indices]]

    def _put(self, shape: tuple[int, ...], found: Sequence[Array]) -> Array:
        whole = np.empty((*shape, self.count))
        for (_, ours, theirs), values in zip(self.parts, found, strict=True):
            whole[..., ours] = values[..., theirs]
        return whole

    def _points(self, x: Array) -> list[tuple[Marginals, Array]]:
        """Each part's own points, with a harmless value for any coordinate of it that is not gathered."""
        found = []
        for part, ours, theirs in self.parts:
            own = np.tile(np.nan_to_num(part.mean, posinf=0.0), (*x.shape[:-1], 1))
            own[..., theirs] = x[..., ours]
            found.append((part, own))
        return found

    @cached_property
    def mean(self) -> Array:
        return frozen(self._put((), [part.mean for part, _, _ in self.parts]))

    @cached_property
    def sd(self) -> Array:
        return frozen(self._put((), [part.sd for part, _, _ in self.parts]))

    @property
    def digits(self) -> float:
        return min((part.digits for part, _, _ in self.parts), default=14.0)

    def cdf(self, x: Array) -> Array:
        return self._put(x.shape[:-1], [part.cdf(own) for part, own in self._points(x)])

    def normal_scores(self, x: Array) -> Array:
        return self._put(x.shape[:-1], [part.normal_scores(own) for part, own in self._points(x)])

    def quantile(self, p: Array) -> Array:
        return self._put(p.shape, [part.quantile(p) for part, _, _ in self.parts])


class Variable(Summaries):
    """The posterior of one variable, entry by entry, in its own shape and units.

    Attributes
    ----------
    dims, coords
        The model's names for its axes, and the labels along those that have them.
    """

    shape: tuple[int, ...]
    dims: tuple[str, ...]
    coords: Mapping[str, tuple[object, ...]]

    def __init__(
        self,
        marginals: Marginals,
        names: Sequence[str],
        shape: tuple[int, ...] = (),
        dims: tuple[str, ...] = (),
        coords: Mapping[str, tuple[object, ...]] | None = None,
    ) -> None:
        self._marginals, self._names = marginals, tuple(names)
        vars(self).update(shape=shape, dims=dims, coords={dim: x for dim, x in (coords or {}).items() if dim in dims})

    @property
    def names(self) -> tuple[str, ...]:
        return self._names

    @property
    def mean(self) -> Array:
        return self._marginals.mean.reshape(self.shape)[()]

    @property
    def sd(self) -> Array:
        return self._marginals.sd.reshape(self.shape)[()]

    @property
    def digits(self) -> float:
        """A cautious estimate of the correct digits in each sd, and in each mean relative to max(|mean|, sd)."""
        return self._marginals.digits

    def quantile(self, p: ArrayLike) -> Array:
        """With shape ``p.shape + shape``."""
        p = probabilities(p, "p")
        return self._marginals.quantile(p).reshape(p.shape + self.shape)[()]

    def cdf(self, x: ArrayLike) -> Array:
        """Each entry's CDF. `x` is broadcast against the variable's shape."""
        x = numeric(x, "x").astype(float)
        try:
            x = np.broadcast_to(x, np.broadcast_shapes(x.shape, self.shape))
        except ValueError:
            raise InputError(f"x has shape {x.shape}, which does not end in the variable's, {self.shape}") from None
        return self._marginals.cdf(x.reshape(-1, len(self._names))).reshape(x.shape)[()]

    def _rows(self) -> list[tuple[str, float, float]]:
        return list(zip(self.names[:21], self._marginals.mean, self._marginals.sd, strict=False))
