"""Pairing each exact distribution with the draws of its variables."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from math import prod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from analytic.arrays import Indices, batches
from analytic.distributions.protocol import Array, Distribution, Exact
from analytic.errors import InputError
from pp_bayeslin.draws import Draws, read_draws
from pp_bayeslin.draws.export import spans
from pp_bayeslin.draws.naming import quantity
from pp_bayeslin.validation.statistics import weights as weighting

#: A draw with less than this share of the mean weight may lie anywhere: a proposal is allowed to be wide.
NEGLIGIBLE = 0.01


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
    """

    distribution: Distribution
    draws: Array
    exact: Exact
    log_weights: Array | None = None
    unequal: tuple[int, ...] | None = None
    drawn_as: tuple[str, ...] | None = None

    @cached_property
    def owners(self) -> list[str]:
        """The variable that each coordinate belongs to."""
        return [name for name, shape in self.distribution.variables.items() for _ in range(prod(shape))]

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
        return replace(self, draws=self.draws.reshape(1, self.size, -1)[:, rows], log_weights=None, unequal=None)

    @property
    def unweighted(self) -> "Part":
        """Itself, or a systematic resample that is small enough to be nearly as good as its size suggests."""
        return self._resampled or self


def sample_columns(exact: Distribution, size: int, which: Indices) -> Array:
    """Exact draws of some coordinates, always the same, without ever holding all the coordinates of all the draws."""
    rng, rows = np.random.default_rng(0), range(size)
    return np.vstack([exact.sample(len(rows[some]), seed=rng)[:, which] for some in batches(size, len(exact.names))])


def as_answers(exact: Exact | Sequence[Exact]) -> list[Exact]:
    answers: list[Any] = list(exact) if isinstance(exact, list | tuple) else [exact]
    if not answers or not all(hasattr(type(answer), "joint") for answer in answers):
        raise InputError(
            f"exact must be a posterior, a predictive or a Normal, or a list of them, but it is {_describe(exact)}. "
            "The call is validate(draws, exact), with exact = model.fit(X, y)."
        )
    return answers


def read_for(source: Any, answers: Sequence[Exact], **options: Any) -> Draws:
    """Read the variables of all these answers at once; `options` are those of `read_draws`."""
    wanted: dict[str, tuple[int, ...]] = {}
    for answer in answers:
        if twice := sorted(wanted.keys() & answer.drawable.keys()):
            raise InputError(f"exact holds two answers for {twice[0]!r}; validate them one at a time.")
        wanted |= answer.drawable
    labels = {name: entries for answer in answers for name, entries in _labels(answer.joint()).items()}
    return read_draws(source, wanted, names=labels, answers=answers, **options)


def gather(run: Draws, answers: Sequence[Exact]) -> tuple[list[Part], list[str]]:
    """Give each exact answer its share of the draws. The notes say what was left unjudged."""
    parts: list[Part] = []
    notes = list(run.notes)
    for answer in answers:
        found = [name for name in answer.drawable if name in run.values]
        if not found:
            raise InputError(
                f"draws has {list(run.values)} but not {list(answer.drawable)}; "
                "map the names with var=, or leave that answer out of exact."
            )
        judged: set[str] = set()
        # Where weights come with only some of the scales, each group has an exact distribution but not the whole.
        while left := [name for name in found if quantity(name) not in judged]:
            parts.append(_part(run, answer, answer.joint(left)))
            if judged:
                notes.append(f"Judged apart from the other variables, since a scale is missing: {', '.join(left)}.")
            judged |= {quantity(name) for name in parts[-1].distribution.variables}
        if missing := [name for name in answer.joint().variables if quantity(name) not in judged]:
            notes.append(f"Not judged, because the draws do not hold them: {', '.join(missing)}.")
    return parts, notes


def _part(run: Draws, answer: Exact, distribution: Distribution) -> Part:
    draws = np.concatenate([_flat(run.values[name]) for name in distribution.variables], axis=2)
    if run.log_weights is not None:  # a draw of no weight may be NaN, which would spoil every sum
        weights = weighting.normalised(run.log_weights)[..., None]
        draws = np.where((weights > 0) | np.isfinite(draws), draws, draws.reshape(weights.size, -1)[weights.argmax()])
    draws.flags.writeable = False
    ours = distribution.names
    theirs = tuple(label for name, span in spans(distribution).items() for label in run.names.get(name, ours[span]))
    unequal = run.lengths if run.lengths and draws.shape[:2] == (1, sum(run.lengths)) else None
    return Part(distribution, draws, answer, run.log_weights, unequal, theirs)


def _flat(values: Array) -> Array:
    return values.reshape(*values.shape[:2], -1)


def _labels(distribution: Distribution) -> dict[str, tuple[str, ...]]:
    """The names of each vector's entries, by which labelled draws are matched."""
    names = iter(distribution.names)
    labels = {name: tuple(islice(names, prod(shape))) for name, shape in distribution.variables.items()}
    return {name: entries for name, entries in labels.items() if len(distribution.variables[name]) == 1}


def _describe(value: object) -> str:
    if isinstance(value, list | tuple):
        return f"a list of [{', '.join(type(item).__name__ for item in value[:3])}]"
    return f"of type {type(value).__name__}"
