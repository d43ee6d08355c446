"""Draws on the scale where every exact answer looks alike, and how far rounding alone could move them there."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from scipy import special

from analytic import Normal
from analytic.distributions.protocol import Array
from pp_bayeslin.validation.parts import Part

#: A direction that rounding or the engine's error can move by more than this many sds is not tested.
SWAMPED = 0.1
#: A score beyond this is impossible already; the cap keeps its powers finite.
_FARTHEST = 1e4
#: The covariance of a smooth function's values is singular only to rounding, and whoever draws from it must decide
#: where to cut. Noise of this share of an sd is therefore allowed in such values.
_FUNCTION_NOISE = 1e-5
_FUNCTIONS = ("f", "f_new")
_PROBES = 32


@dataclass(frozen=True)
class Columns:
    """Series of shape (k, chain, draw), each N(0, 1) if the draws are right, up to its `blur` in sds."""

    values: Array
    blur: Array
    labels: list[str]

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, which: slice | np.ndarray) -> "Columns":
        return Columns(self.values[which], self.blur[which], np.array(self.labels, dtype=object)[which].tolist())

    def visible(self) -> "Columns":
        return self if (self.blur <= SWAMPED).all() else self[self.blur <= SWAMPED]


class Scores:
    """One part's draws as marginal normal scores, and as whitened coordinates.

    Attributes
    ----------
    marginal, white
        The columns that can be tested; `every` also has those that are swamped.
    stray
        For each coordinate, how far the worst draw lies outside the support, beyond what rounding explains.
    unseen
        How many directions are swamped by "rounding" of the draws, and by the "engine_accuracy".
    """

    def __init__(self, part: Part, resolution: float) -> None:
        self.part = part
        exact, x = part.distribution, part.draws
        self._probes = exact.sample(_PROBES, seed=0)
        self.free = free = np.ptp(self._probes, axis=0) > 0 if not isinstance(exact, Normal) else exact.sd > 0
        width = exact.sd if isinstance(exact, Normal) else self._probes.std(axis=0) * free

        # Each source of error is applied to exact draws, to measure what it does to the scores.
        signs = np.random.default_rng(0).choice([-1.0, 1.0], (3, *self._probes.shape))
        size, error = np.abs(self._probes), 10.0**-exact.digits
        rounding = signs[0] * size * max(resolution, np.finfo(float).eps)
        engine = signs[1] * np.maximum(size, width) * error
        # An error in a Gaussian's covariance acts like noise of its square root; an error of integration does not.
        floor = max(_FUNCTION_NOISE, error**0.5 if isinstance(exact, Normal) else 0)
        noise = signs[2] * width * np.isin(part.owners, _FUNCTIONS) * floor

        self.every: list[Columns] = []
        self.unseen = {"rounding": 0, "engine_accuracy": 0}
        names = [name for name, keep in zip(exact.names, free, strict=True) if keep]
        for transform, labels in ((lambda x: exact.normal_scores(x)[..., free], names), (exact.whiten, None)):
            rounded, inexact, noisy = self._movement(transform, np.stack([rounding, engine, noise]))
            flat = noisy > SWAMPED
            swamped = (rounded + inexact + noisy**2 > SWAMPED) & ~flat
            for source, count in (("rounding", rounded >= inexact), ("engine_accuracy", rounded < inexact)):
                self.unseen[source] = max(self.unseen[source], int((swamped & count).sum()))
            # Independent noise leaves a mean alone, and adds only its square to a variance.
            blur = rounded + inexact + np.where(flat, noisy, noisy**2)
            labels = labels or [f"whitened direction {i + 1} of {self.title}" for i in range(len(blur))]
            self.every.append(Columns(_series(transform, x), blur, labels))
        self.marginal, self.white = (columns.visible() for columns in self.every)
        self.stray = self._stray(rounding + engine + noise, resolution + error)

    @property
    def title(self) -> str:
        return ", ".join(self.part.distribution.variables)

    def _movement(self, transform: Callable[[Array], Array], steps: Array) -> Array:
        with np.errstate(all="ignore"):
            moves = transform(self._probes + steps) - transform(self._probes)
        # A step across a bound of the support says nothing about a typical draw.
        moves = np.where(np.isfinite(moves), np.clip(moves, -_FARTHEST, _FARTHEST), 0.0)
        return np.sqrt(np.square(moves).mean(axis=1))

    def _stray(self, step: Array, relative_error: float) -> Array:
        exact, x = self.part.distribution, self.part.draws
        explained = np.nan_to_num(exact.off_support(self._probes + 10 * step), posinf=0.0).max(axis=0)
        with np.errstate(all="ignore"):
            stray = exact.off_support(x).max(axis=(0, 1))
        allowed = 1e-6 + explained + 10 * relative_error
        return np.where(stray > allowed, stray, 0.0)

    @cached_property
    def squared_radius(self) -> Array:
        """|u|² of each draw, which is χ² with a degree of freedom for each whitened direction."""
        return np.einsum("kcn,kcn->cn", self.white.values, self.white.values)

    @cached_property
    def radius(self) -> Columns:
        """The normal score of each draw's distance from the centre: what the log density would show."""
        distance, (grid, scores) = np.sqrt(self.squared_radius), _chi_quantiles(max(len(self.white), 1))
        values = np.interp(distance, grid, scores) + np.maximum(distance - grid[-1], 0)
        blur = np.linalg.norm(self.white.blur, keepdims=True)
        return Columns(values[None], blur, [f"the distance of {self.title} from the centre"])

    def along(self, directions: Array, labels: list[str]) -> Columns:
        """Projections of the whitened draws, which are N(0, 1) for any fixed direction."""
        units = directions / np.maximum(np.linalg.norm(directions, axis=1, keepdims=True), 1e-300)
        return Columns(np.tensordot(units, self.white.values, 1), np.abs(units) @ self.white.blur, labels)

    def axes(self) -> Columns | None:
        """The thinnest and the widest direction of a Gaussian, where samplers go wrong first."""
        exact = self.part.distribution
        if not isinstance(exact, Normal) or not 1 < len(self.white) == len(self.every[1]) or len(exact.mean) > 500:
            return None
        loadings = _loadings(exact)[self.free]
        vectors = np.linalg.eigh(loadings.T @ loadings)[1]
        return self.along(
            vectors.T[[0, -1]], [f"the {end} direction of {self.title}" for end in ("thinnest", "widest")]
        )


@lru_cache(maxsize=32)
def _chi_quantiles(r: int) -> tuple[Array, Array]:
    """A table to interpolate in, which is far quicker than an incomplete gamma function for every draw."""
    scores = np.linspace(-8, 8, 2049)
    lower, upper = special.gammaincinv(r / 2, special.ndtr(scores)), special.gammainccinv(r / 2, special.ndtr(-scores))
    return np.sqrt(2 * np.where(scores < 0, lower, upper)), scores


def _loadings(exact: Normal) -> Array:
    """The correlation of each coordinate with each whitened direction."""
    steps = exact.mean + exact.root.T
    return exact.normal_scores(steps).T @ exact.whiten(steps)


def _series(transform: Callable[[Array], Array], x: Array) -> Array:
    with np.errstate(all="ignore"):
        scores = np.ascontiguousarray(np.moveaxis(transform(x), 2, 0))
    return np.clip(np.nan_to_num(scores, copy=False, nan=_FARTHEST), -_FARTHEST, _FARTHEST, out=scores)
