"""One exact distribution with the draws of its variables."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from analytic.arrays import Indices, batches
from analytic.distributions.protocol import Array, Distribution, Exact
from pp_bayeslin.validation.statistics import weights as weighting

#: A draw with less than this share of the mean weight may lie anywhere: a proposal is allowed to be wide.
NEGLIGIBLE = 0.01
#: A vector of at most this many entries is always shown whole.
SHORT = 12


class Focus(NamedTuple):
    """Of thousands of coordinates, those worth showing, with their normal scores as (chain, draw, k).

    Most were picked for looking wrong; those marked `typical` were picked blind.
    """

    indices: Indices
    scores: Array | None
    typical: np.ndarray


@dataclass(frozen=True, eq=False)
class Part:
    """One exact distribution, and the draws that were compared with it, of shape (chain, draw, d).

    Attributes
    ----------
    log_weights
        One for each draw, if they are weighted.
    unequal
        The lengths of the chains, if they differ. `draws` then holds the chains end to end, as one.
    drawn_as
        What the draws call each coordinate.
    focus
        The coordinates that tables and plots choose from, if there are too many to go through all.
    """

    distribution: Distribution
    draws: Array
    exact: Exact
    log_weights: Array | None = None
    unequal: tuple[int, ...] | None = None
    drawn_as: tuple[str, ...] | None = None
    focus: Focus | None = None

    @property
    def shown(self) -> Indices:
        return np.arange(self.draws.shape[2]) if self.focus is None else self.focus.indices

    @cached_property
    def owners(self) -> list[str]:
        """The variable that each coordinate belongs to."""
        return [name for name, shape in self.distribution.variables.items() for _ in range(prod(shape))]

    @cached_property
    def long(self) -> dict[str, str]:
        """For each entry of a long vector, by its exact name, that vector. Group terms in w count as vectors."""
        named = zip(self.distribution.names, self.owners, strict=True)
        vectors = {name: name.split("[")[0] if "[" in name else owner for name, owner in named}
        sizes = Counter(vectors.values())
        return {name: vector for name, vector in vectors.items() if sizes[vector] > SHORT}

    @cached_property
    def names(self) -> list[str]:
        """Each coordinate under the draws' own name, with the exact answer's beside it where that says more."""
        ours, names = self.distribution.names, []
        for our, their, owner in zip(ours, self.drawn_as or ours, self.owners, strict=True):
            plain = our == owner or our.startswith(f"{owner}[") or their.endswith(f"[{our}]")
            names.append(our if their in (our, f"{owner}[{our}]") else their if plain else f"{their} ({our})")
        return names

    @cached_property
    def title(self) -> str:
        """The variables, under the draws' own names."""
        named = zip(self.drawn_as or self.distribution.names, self.distribution.names, self.owners, strict=True)
        titles = list(dict.fromkeys(owner if their == our else their.split("[")[0] for their, our, owner in named))
        return ", ".join(titles if len(titles) <= 6 else [*titles[:5], "and the rest"])

    @property
    def size(self) -> int:
        return prod(self.draws.shape[:2])

    @property
    def lengths(self) -> Indices:
        return np.array(self.unequal or [self.draws.shape[1]] * len(self.draws))

    @property
    def rectangular(self) -> bool:
        return self.unequal is None

    @property
    def extent(self) -> str:
        """Chains × draws, in words."""
        low, high = self.lengths.min(), self.lengths.max()
        return f"{len(self.lengths):,} × " + (f"{low:,}" if low == high else f"{low:,} to {high:,}")

    def by_chain(self, series: Array) -> Array:
        """Series of shape (..., chain, draw) with chains side by side: all but the very short, cut to one length."""
        if self.rectangular:
            return series
        lengths = self.lengths
        kept = lengths >= np.median(lengths) / 2
        return series[..., 0, (np.cumsum(lengths) - lengths)[kept, None] + np.arange(lengths[kept].min())]

    @cached_property
    def weights(self) -> Array | None:
        """With a mean of 1."""
        return None if self.log_weights is None else weighting.normalised(self.log_weights)

    @cached_property
    def shrinkage(self) -> float | None:
        return None if self.log_weights is None else weighting.shrinkage(self.log_weights)

    @cached_property
    def counted(self) -> np.ndarray:
        """Which draws have weight enough to be held to account one by one."""
        return np.ones(self.draws.shape[:2], bool) if self.weights is None else self.weights >= NEGLIGIBLE

    def quantile(self, x: Array, p: ArrayLike) -> Array:
        """The quantiles of values of shape (chain, draw, k), under the draws' weights."""
        rows, levels = x.reshape(self.size, -1), np.asarray(p, dtype=float)
        if self.weights is None:
            return np.quantile(rows, levels, axis=0)
        weights = self.weights.ravel()
        return np.quantile(rows[weights > 0], levels, axis=0, weights=weights[weights > 0], method="inverted_cdf")

    @cached_property
    def _resampled(self) -> "Part | None":
        if self.weights is None:
            return None
        count = max(int(self.size / np.square(self.weights).mean() / 2), 4)
        rows = np.searchsorted(self.weights.cumsum(), (np.arange(count) + 0.5) * self.size / count)
        if self.shrinkage is not None:
            rows = np.random.default_rng(0).permutation(rows)
        draws, focus = self.draws.reshape(1, self.size, -1)[:, rows], self.focus and self.focus._replace(scores=None)
        return replace(self, draws=draws, log_weights=None, unequal=None, focus=focus)

    @property
    def unweighted(self) -> "Part":
        """Itself, or a systematic resample that is small enough to be nearly as good as its size suggests."""
        return self._resampled or self


def sample_columns(exact: Distribution, size: int, which: Indices) -> Array:
    """Exact draws of some coordinates, always the same, without ever holding all the coordinates of all the draws."""
    rng, rows = np.random.default_rng(0), range(size)
    return np.vstack([exact.sample(len(rows[some]), seed=rng)[:, which] for some in batches(size, len(exact.names))])
