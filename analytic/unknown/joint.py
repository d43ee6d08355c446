"""Weights and scales together: the distribution that a sampler of the whole model draws from."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from types import MappingProxyType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from analytic.arrays import Array, Seed, frozen, generator, points, sample_shape
from analytic.distributions.base import OwnJoint, variable_names
from analytic.unknown.scales import ScalePosterior, Scales, log_slope, normal_score

_OTHER_NAME = {"noise_sd": ("noise_var", 2.0), "noise_var": ("noise_sd", 0.5)}


class WithScales(ABC):
    """What a posterior gains from having unknown scales. As a distribution it is that of the weights alone.

    Attributes
    ----------
    log_evidence : float or None
        log p(y | X), with the scales integrated out; None under an improper prior.
    log_normaliser : float
        The log of ∫ likelihood × prior, with improper densities taken as written (1, or 1/θ).
    integration_error : float
        A cautious estimate of the relative error that integration adds; 0 for a closed form.
    """

    _scales: Scales
    _scale_digits: float
    _vector: str
    log_evidence: float | None
    log_normaliser: float
    integration_error: float

    @abstractmethod
    def _whiten_given(self, theta: Array, x: Array) -> Array: ...

    @abstractmethod
    def _logpdf_given(self, theta: Array, x: Array) -> Array: ...

    @abstractmethod
    def _draw_given(self, theta: Array, rng: np.random.Generator) -> Array: ...

    @abstractmethod
    def _offsets_given(self, theta: Array) -> Array:
        """The conditional means, up to a constant."""

    @abstractmethod
    def empirical_bayes(self) -> dict[str, float]:
        """The scales that maximise the evidence, whatever their priors; 0 or inf if it is highest in that limit.

        ``model.given(**scales).fit(X, y)`` then ignores how uncertain they are, so its intervals are too narrow.
        """

    @cached_property
    def _views(self) -> dict[str, tuple[int, float]]:
        """For each name of a scale: its axis, and the power of that unknown which it is."""
        views = {name: (axis, 1.0) for axis, name in enumerate(self._scales.names)}
        if other := _OTHER_NAME.get(self._scales.names[0]):
            views = dict.fromkeys(_OTHER_NAME, (0, 1.0)) | {other[0]: (0, other[1])} | views
        return views

    @cached_property
    def _hyper(self) -> dict[str, ScalePosterior]:
        return {name: ScalePosterior(self._scales, *view) for name, view in self._views.items()}

    @property
    def hyper(self) -> Mapping[str, ScalePosterior]:
        """Each scale's marginal posterior, by name. Unknown noise is there as both ``noise_sd`` and ``noise_var``."""
        return MappingProxyType(self._hyper)

    @property
    def notes(self) -> tuple[str, ...]:
        """Which moments do not exist, in words."""
        vector: Any = self
        moments = [(name, scale.mean, scale.sd) for name, scale in self.hyper.items()]
        moments += zip(vector.names, vector.mean, vector.sd, strict=True)
        return tuple(
            f"{name} has no {'variance' if np.isfinite(mean) else 'mean or variance'}: its tail is too heavy"
            if np.isinf(sd)
            else f"{name} has a variance, but its tail is too heavy to compute it"
            for name, mean, sd in moments
            if not np.isfinite(sd)
        )

    @property
    def drawable(self) -> Mapping[str, tuple[int, ...]]:
        """The name and shape of every variable that draws may hold."""
        vector: Any = self
        return {self._vector: (vector._length,)} | dict.fromkeys(self._views, ())

    def joint(self, variables: Collection[str] | None = None) -> Any:
        """The joint distribution of those variables; by default, of the weights and all the model's unknowns.

        The weights are joined to the scales only if every unknown is asked for. Otherwise they come alone.
        """
        wanted = {self._vector, *self._scales.names} if variables is None else variable_names(variables, self.drawable)
        chosen: dict[int, str] = {}
        for name in (*self._scales.names, *self._views):  # an unknown's own name goes before the one derived from it
            if name in wanted:
                chosen.setdefault(self._views[name][0], name)
        if self._vector in wanted and len(chosen) < len(self._scales.names):
            return self
        return Joint(self, [chosen[axis] for axis in sorted(chosen)], self._vector in wanted)

    def __repr__(self) -> str:
        vector: Any = self
        table = OwnJoint.__repr__(Joint(vector, self._scales.names, with_vector=True)).split("\n", 1)[1]
        return "\n".join([type(self).__name__, table, *self.notes[:6]])


class Joint(OwnJoint):
    """The weights (or function values), if they are included, followed by some scales."""

    def __init__(self, posterior: WithScales, names: Sequence[str], with_vector: bool) -> None:
        self._posterior, self._names = posterior, tuple(names)
        self._vectors: list[Any] = [posterior] * with_vector
        self._length = sum(vector._length for vector in self._vectors)
        self._marginals = [posterior.hyper[name] for name in names]
        self._scales = posterior._scales.marginal([posterior._views[name][0] for name in names])
        self._powers = np.array([posterior._views[name][1] for name in names])

    @property
    def variables(self) -> Mapping[str, tuple[int, ...]]:
        return {vector._vector: (self._length,) for vector in self._vectors} | dict.fromkeys(self._names, ())

    @property
    def names(self) -> tuple[str, ...]:
        return (*(name for vector in self._vectors for name in vector.names), *self._names)

    @property
    def digits(self) -> float:
        return min([self._posterior._scale_digits, *(vector.digits for vector in self._vectors)])

    @cached_property
    def mean(self) -> Array:
        return frozen(np.hstack([part.mean for part in (*self._vectors, *self._marginals)]))

    @cached_property
    def sd(self) -> Array:
        return frozen(np.hstack([part.sd for part in (*self._vectors, *self._marginals)]))

    @cached_property
    def cov(self) -> Array:
        theta, weights = self._scales.nodes()
        means = np.hstack([*(vector._offsets_given(theta) for vector in self._vectors), theta**self._powers])
        centred = (means - weights @ means) * np.sqrt(weights)[:, None]
        cov = centred.T @ centred
        for vector in self._vectors:
            cov[: self._length, : self._length] = vector.cov
        cov[~np.isfinite(self.sd)] = cov[:, ~np.isfinite(self.sd)] = np.nan
        cov[np.diag_indices(len(cov))] = self.sd**2
        return frozen(cov)

    def _split(self, x: ArrayLike) -> tuple[Array, Array]:
        x = points(x, self._length + len(self._names))
        return x[..., : self._length], x[..., self._length :]

    def _scale_cdfs(self, scales: Array) -> Array:
        return np.stack([marginal.cdf(scales[..., i]) for i, marginal in enumerate(self._marginals)], axis=-1)

    def cdf(self, x: ArrayLike) -> Array:
        w, scales = self._split(x)
        return np.concatenate([*(vector.cdf(w) for vector in self._vectors), self._scale_cdfs(scales)], axis=-1)

    def normal_scores(self, x: ArrayLike) -> Array:
        w, scales = self._split(x)
        parts = [vector.normal_scores(w) for vector in self._vectors]
        return np.concatenate([*parts, normal_score(self._scale_cdfs(scales))], axis=-1)

    def quantile(self, p: ArrayLike) -> Array:
        scales = np.stack([marginal.quantile(p) for marginal in self._marginals], axis=-1)
        return np.concatenate([*(vector.quantile(p) for vector in self._vectors), scales], axis=-1)

    def _unknowns(self, scales: Array) -> Array:
        return np.maximum(scales, 0) ** (1 / self._powers)

    def _given(self, method: Any, w: Array, theta: Array) -> Array:
        """Apply a conditional method row by row, with the median standing in for a θ that is out of bounds."""
        median = self._scales.from_uniforms(np.full(len(self._names), 0.5))
        safe = np.where(self._scales.inside(theta), theta, median).reshape(-1, len(self._names))
        result = method(safe, w.reshape(-1, self._length))
        return result.reshape(w.shape[:-1] + result.shape[1:])

    def whiten(self, x: ArrayLike) -> Array:
        """The scales one after another, and then the weights given the scales, which is where a funnel shows."""
        w, scales = self._split(x)
        theta = self._unknowns(scales)
        given = [self._given(vector._whiten_given, w, theta) for vector in self._vectors]
        return np.concatenate([normal_score(self._scales.uniforms(theta)), *given], axis=-1)

    def off_support(self, x: ArrayLike) -> Array:
        w, scales = self._split(x)
        outside = np.where(self._scales.inside(self._unknowns(scales)), 0.0, np.inf)
        return np.concatenate([*(vector.off_support(w) for vector in self._vectors), outside], axis=-1)

    def logpdf(self, x: ArrayLike) -> Array:
        w, scales = self._split(x)
        theta = self._unknowns(scales)
        density = self._scales.logpdf(theta) - sum(log_slope(theta[..., i], p) for i, p in enumerate(self._powers))
        density = density + sum(self._given(vector._logpdf_given, w, theta) for vector in self._vectors)
        return np.where(self.off_support(x).max(-1) > 1e-6, -np.inf, density)[()]

    def sample(self, size: int | tuple[int, ...], *, seed: Seed = None) -> Array:
        rng, shape = generator(seed), sample_shape(size)
        theta = self._scales.from_uniforms(rng.random((int(np.prod(shape)), len(self._names))))
        draws = np.hstack([*(vector._draw_given(theta, rng) for vector in self._vectors), theta**self._powers])
        return draws.reshape(*shape, draws.shape[1])

    def joint(self, variables: Collection[str] | None = None) -> Any:
        return self if variables is None else self._posterior.joint(self._coordinates(variables)[0])
