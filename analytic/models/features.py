"""Feature maps φ, which turn the n × D inputs into the n × N design Φ (GPML 2.1.2)."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from analytic.arrays import Array, finite, numeric, positive, require_finite, whole_number
from analytic.errors import InputError
from analytic.models.inputs import Inputs
from analytic.precision.functions import sin_pi
from analytic.precision.wide import Number, concatenate, rounded, widen

MOST_DEGREE = 100
MOST_TERMS = 100_000


class FeatureMap(ABC):
    """A function from inputs to features that can name them. Maps add up: ``Polynomial(1) + Fourier(3, period=12)``."""

    #: Whether the map takes a frame as it is, text and all, and finds its own columns in it.
    reads_tables: ClassVar[bool] = False

    @abstractmethod
    def __call__(self, X: Any) -> Array:
        """The n × N design."""

    def names(self, columns: Sequence[str]) -> tuple[str, ...] | None:
        """A name for each feature, given the names of the input columns; None if the map has none."""
        return None

    def __add__(self, other: FeatureMap | Callable[[Any], ArrayLike]) -> Concatenate:
        return Concatenate(self, other)

    def __radd__(self, other: Callable[[Any], ArrayLike]) -> Concatenate:
        return Concatenate(other, self)

    def _rows(self, inputs: Inputs) -> Callable[[slice, int], Number]:
        """A function that gives any block of Φ's rows. A user's map may look across rows, so it sees them all."""
        if not self.reads_tables and not hasattr(inputs.values, "columns"):
            inputs.matrix  # noqa: B018  (blame a NaN on X rather than on the map)
        phi = numeric(self(inputs.as_given), "the output of features")
        if phi.ndim not in (1, 2) or len(phi) != len(inputs):
            raise InputError(
                f"features must return a row for each of the {len(inputs)} rows of {inputs.name}, "
                f"but it returned shape {phi.shape}"
            )
        phi = (phi[:, None] if phi.ndim == 1 else phi).astype(float, copy=False)
        require_finite(phi, f"features({inputs.name})", inputs.first_row)
        return lambda rows, words: phi[rows]


class _RowByRow(FeatureMap):
    """A map that the engine may apply to one block of rows at a time."""

    def __call__(self, X: Any) -> Array:
        return rounded(self._expand(Inputs(X).matrix, 2))

    def _rows(self, inputs: Inputs) -> Callable[[slice, int], Number]:
        return lambda rows, words: self._expand(inputs[rows].matrix, words)

    @abstractmethod
    def _expand(self, x: Array, words: int) -> Number: ...


@dataclass(frozen=True)
class Identity(_RowByRow):
    """φ(x) = x: the columns as they are, with no bias. It is what a model uses when given no features."""

    def names(self, columns: Sequence[str]) -> tuple[str, ...]:
        return tuple(columns)

    def _rows(self, inputs: Inputs) -> Callable[[slice, int], Number]:
        return lambda rows, words: inputs[rows].unchecked

    def _expand(self, x: Array, words: int) -> Number:
        return x


@dataclass(frozen=True)
class Polynomial(_RowByRow):
    """φ(x) = (1, x, …, xᵖ); for several inputs, every monomial up to that degree. Degree 0 is a bias.

    A fit forms the powers in extra precision, so it is more accurate than a fit to their rounded values.

    Examples
    --------
    >>> Polynomial(3)([2.0])
    array([[1., 2., 4., 8.]])
    """

    degree: int

    def __post_init__(self) -> None:
        whole_number(self.degree, "degree", 0, MOST_DEGREE)

    def _monomials(self, width: int) -> list[tuple[int, ...]]:
        if (count := math.comb(width + self.degree, width)) > MOST_TERMS:
            raise InputError(f"degree {self.degree} in {width} inputs has {count:,} terms; the limit is {MOST_TERMS:,}")
        return [m for d in range(self.degree + 1) for m in combinations_with_replacement(range(width), d)]

    def names(self, columns: Sequence[str]) -> tuple[str, ...]:
        return tuple(
            "*".join(columns[i] + f"^{power}" * (power > 1) for i, power in Counter(monomial).items()) or "Intercept"
            for monomial in self._monomials(len(columns))
        )

    def _expand(self, x: Array, words: int) -> Number:
        terms: dict[tuple[int, ...], Number] = {(): np.ones((len(x), 1))}
        with np.errstate(over="ignore", invalid="ignore"):
            for monomial in self._monomials(x.shape[1])[1:]:
                column = x[:, monomial[-1], None]
                terms[monomial] = widen(terms[monomial[:-1]], words) * column if len(monomial) > 1 else column
        return concatenate(list(terms.values()), axis=1)


@dataclass(frozen=True, eq=False)
class GaussianBumps(_RowByRow):
    """φⱼ(x) = exp(−|x − cⱼ|² / (2·lengthscale²)), with a centre cⱼ for each entry or row of `centres`."""

    centres: ArrayLike
    lengthscale: float

    def __post_init__(self) -> None:
        centres = np.atleast_1d(finite(self.centres, "centres", 2))
        object.__setattr__(self, "centres", centres[:, None] if centres.ndim == 1 else centres)
        positive(self.lengthscale, "lengthscale")

    def names(self, columns: Sequence[str]) -> tuple[str, ...]:
        return tuple(f"bump[{j}]" for j in range(len(np.asarray(self.centres))))

    def _expand(self, x: Array, words: int) -> Number:
        centres = np.asarray(self.centres)
        if centres.shape[1] != x.shape[1]:
            raise InputError(f"centres has {centres.shape[1]} column(s) but the inputs have {x.shape[1]}")
        x = widen(x, _affordable(words, len(x) * len(centres)))
        squares = sum(np.square((x[:, i, None] - centres[:, i]) / self.lengthscale) for i in range(x.shape[1]))
        return np.exp(-0.5 * squares)


@dataclass(frozen=True)
class Fourier(_RowByRow):
    """sin(2πkx/period) and cos(2πkx/period) for k = 1, …, harmonics, for each input. There is no bias."""

    harmonics: int
    period: float

    def __post_init__(self) -> None:
        whole_number(self.harmonics, "harmonics", 1, MOST_TERMS // 2)
        positive(self.period, "period")

    def names(self, columns: Sequence[str]) -> tuple[str, ...]:
        return tuple(f"{f}{k}({c})" for c in columns for k in range(1, self.harmonics + 1) for f in ("sin", "cos"))

    def _expand(self, x: Array, words: int) -> Number:
        remainder = np.repeat(np.fmod(x, self.period), 2 * self.harmonics, axis=1)  # exact: timestamps lose nothing
        order = np.tile(np.arange(2 * self.harmonics), x.shape[1])
        half_turns = widen(remainder, _affordable(words, remainder.size)) / self.period * (2.0 * (order // 2 + 1))
        return sin_pi(half_turns + order % 2 / 2)


def _affordable(words: int, entries: int) -> int:
    """A wide exp or sin takes microseconds, so a block of millions of features is taken as the doubles it rounds to."""
    return words if entries <= 2**21 else 1


@dataclass(frozen=True)
class _Function(FeatureMap):
    function: Callable[[Any], ArrayLike]

    def __call__(self, X: Any) -> Array:
        return numeric(self.function(X), "the output of features")


@dataclass(frozen=True, init=False)
class Concatenate(FeatureMap):
    """The features of several maps or callables, side by side."""

    parts: tuple[FeatureMap, ...]

    def __init__(self, *parts: FeatureMap | Callable[[Any], ArrayLike]) -> None:
        if not parts:
            raise InputError("Concatenate needs at least one feature map")
        object.__setattr__(self, "parts", tuple(feature_map(part) for part in parts))
        object.__setattr__(self, "reads_tables", any(part.reads_tables for part in self.parts))

    def __call__(self, X: Any) -> Array:
        return Design(self, X).matrix()

    def names(self, columns: Sequence[str]) -> tuple[str, ...] | None:
        names = [part.names(columns) for part in self.parts]
        return None if None in names else tuple(name for part in names for name in part or ())

    def _rows(self, inputs: Inputs) -> Callable[[slice, int], Number]:
        parts = [part._rows(inputs) for part in self.parts]
        return lambda rows, words: concatenate([part(rows, words) for part in parts], axis=1)


def feature_map(features: FeatureMap | Callable[[Any], ArrayLike] | None) -> FeatureMap:
    if features is None:
        return Identity()
    if isinstance(features, type) or not callable(features):
        raise InputError(f"features must be a feature map such as Polynomial(2), or a function of X, not {features!r}")
    return features if isinstance(features, FeatureMap) else _Function(features)


class Design:
    """Φ for given inputs, served a block of rows at a time in any precision."""

    def __init__(self, features: FeatureMap, X: Any) -> None:
        self.features = features
        self.inputs = X if isinstance(X, Inputs) else self.inputs_for(features, X)
        self.unchecked = features._rows(self.inputs)
        self.size: int = self.unchecked(slice(0, 1), 1).shape[1]
        if self.size == 0:
            raise InputError(f"{self.inputs.name} has no columns, so the model has no weights")

    @staticmethod
    def inputs_for(features: FeatureMap, X: Any) -> Inputs:
        return Inputs(X, table=features.reads_tables)

    @staticmethod
    def of_matrix(rows: Array) -> Design:
        return Design(Identity(), rows)

    def __len__(self) -> int:
        return len(self.inputs)

    @property
    def names(self) -> tuple[str, ...]:
        """The weights' names; w[0], w[1], … where the features have none, or none that tell them apart."""
        layout = self.inputs.layout
        unnamed = isinstance(self.features, Identity) and layout.columns is None
        names = None if unnamed else self.features.names(layout.labels)
        if names is None or len(set(names)) != self.size:
            return tuple(f"w[{i}]" for i in range(self.size))
        return tuple(names)

    def block(self, rows: slice = slice(None), words: int = 1) -> Number:
        """Rows of Φ, all finite."""
        phi = self.unchecked(rows, words)
        if not np.isfinite(rounded(phi)).all():
            self.inputs[rows].matrix  # noqa: B018  (raises if the inputs themselves are at fault)
            raise InputError(f"the features of {self.inputs.name} overflow; rescale it or lower the degree")
        return phi

    def matrix(self) -> Array:
        return np.array(rounded(self.block(words=2)))
