"""What every solver for many θ at once offers, and what those for weights share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Generic, TypeVar

import numpy as np
import scipy

from analytic.arrays import Array, Mask, batches
from analytic.distributions.conditional import Conditional, Tail, any_direction
from analytic.distributions.correlations import Correlation
from analytic.distributions.normal import Normal
from analytic.distributions.scales import ScalePrior
from analytic.distributions.spread import nonzero
from analytic.models.features import Design
from analytic.models.noise import Noise
from analytic.solvers.prior import WeightPrior

#: A scale this far below its guess, in log θ, no longer changes anything, and is evaluated as if it were no smaller.
VANISHED = 100.0
NewRows = TypeVar("NewRows")


class Batched(ABC, Generic[NewRows]):
    """A model and its data, as a function of the unknown scales θ (K × h, in the order of `priors`).

    A *direction* gives the power of a huge λ by which each sd, or length scale, is multiplied.
    """

    #: A value of each scale at which it would explain about all that it can of y, and any others that the data suggest.
    guess: Array
    suggested: list[Array]
    #: Numbers held and operations done for one θ.
    cost: int
    operations: float

    def __init__(self, priors: Mapping[str, ScalePrior], noise: Noise) -> None:
        self.priors, self.noise = priors, noise
        #: The power of a sd that each unknown is.
        self.powers = np.array([2.0 if name == "noise_var" else 1.0 for name in priors])
        self._signed = np.array([isinstance(prior, Correlation) for prior in priors.values()], bool)

    @abstractmethod
    def evidence(self, theta: Array) -> tuple[Array, Array]:
        """log p(y | θ), and a bound on its rounding error where a check at one θ could miss it."""

    @abstractmethod
    def fitted(self, typical: Callable[[], Normal]) -> Conditional:
        """The weights, or a process's values at its inputs."""

    @abstractmethod
    def predicted(self, at: NewRows, typical: Callable[[], Normal], /) -> Conditional: ...

    @abstractmethod
    def decay_upwards(self, direction: Array) -> float:
        """The k for which the evidence falls as λ⁻ᵏ, while the noise stays put; exact below 6."""

    @abstractmethod
    def decay_downwards(self, direction: Array) -> float:
        """The same when they are divided by λ, the noise among them. It is negative if y can be fitted exactly."""

    def ridges(self) -> list[Array]:
        """Directions other than those in which some scales grow alike, along which a tail may be heavy."""
        return []

    def checked_evidence(self, theta: Array) -> tuple[Array, Array]:
        """A node where rounding leaves no digit gets no mass. The bound at its neighbours tells the loss."""
        values, bound = np.empty((2, len(theta)))
        with np.errstate(all="ignore"):
            for rows in batches(len(theta), self.cost) if len(theta) else ():
                values[rows], bound[rows] = self.evidence(theta[rows])
        sound = np.isfinite(values) & (bound < 10 + 1e-6 * np.abs(values))
        return np.where(sound, values, -np.inf), np.where(sound, bound, np.inf)

    def along(self, direction: Array, *factors: float) -> Array:
        return self.guess * np.array(factors)[:, None] ** (direction * self.powers)

    def floored(self, theta: Array) -> Array:
        return np.maximum(theta, np.where(self._signed, -1.0, self.guess * np.exp(-VANISHED)))

    def noise_sd(self, theta: Array) -> Array:
        """The unknown noise sd at each θ, as a column. The noise is always the first unknown."""
        return self.noise.sd_given(self.floored(theta)[:, :1])


class BatchedWeights(Batched[Design]):
    """`places` has a row for each unknown, which marks the weights whose prior sd it is."""

    fits_exactly: bool

    def __init__(self, priors: Mapping[str, ScalePrior], noise: Noise, prior: WeightPrior, rows: int) -> None:
        super().__init__(priors, noise)
        self.prior, self.rows, nowhere = prior, rows, np.zeros(len(prior.mean), bool)
        self.places = np.array([prior.unknown.get(scale, nowhere) for scale in priors.values()], bool).reshape(
            -1, len(nowhere)
        )

    @abstractmethod
    def columns(self, which: Mask) -> Array:
        """A small matrix whose columns have the same lengths and angles as those of Φ."""

    def _guess_from(self, total: float, spread: float, lengths: Array, singular: Array | None = None) -> float:
        """Suggest scales from the lengths of y and of each column, and the sd of the residuals, which is returned.

        A column, or an eigenvector, starts to matter when its weight's sd is the noise over its length, and it has
        explained all that it can when that sd is the signal over its length. A mode may lie anywhere between.
        """
        sd = (spread or 1.0) if self.noise.prior else 1.0
        signal, self.suggested = max(total, sd * self.rows**0.5, sd), []
        for place in self.places:
            own = lengths[place & (lengths > 0)] if (place & (lengths > 0)).any() else np.ones(1)
            shortest = own.min() if singular is None else min(own.min(), singular[len(self.suggested)])
            self.suggested.append(
                np.append(signal / np.median(own), np.geomspace(sd / own.max(), signal / shortest, 40))
            )
        for axis in np.flatnonzero(self._signed):
            self.suggested[axis] = np.array([0.0, -0.9, -0.5, 0.5, 0.9])
        if self.noise.prior:
            own = np.geomspace(sd, signal / max(self.rows, 1) ** 0.5, 20) ** self.powers[0]
            self.suggested[0] = np.append(own, self.suggested[0]) if self.places[0].any() else own
        self.guess = np.array([values[0] for values in self.suggested])
        return sd

    def decay_downwards(self, direction: Array) -> float:
        if not self.fits_exactly:
            return np.inf
        near, far = self.checked_evidence(self.along(direction, 1e-6, 1e-7))[0]
        return float(np.round((near - far) / np.log(10))) if np.isfinite(far) else np.inf

    def decay_upwards(self, direction: Array) -> float:
        """The rank of the covariance that those scales add to y, beside what flat weights already cover."""
        return int(self.places[direction > 0].sum()) - self._unseen(direction).shape[1]

    def unbounded_along(self, tail: Tail) -> Array:
        """The combinations of weights that neither the data nor a prior holds once those scales are huge."""
        if self.noise.prior and tail.direction[0]:
            return (
                any_direction(len(self.prior.sd)) * (self.places[tail.direction > 0].any(0) | self.prior.flat)[:, None]
            )
        return self._unseen(tail.direction)

    def _unseen(self, direction: Array) -> Array:
        free = self.places[direction > 0].any(0) | self.prior.flat
        lengths = nonzero(np.linalg.norm(columns := self.columns(free), axis=0))
        null = scipy.linalg.null_space(columns / lengths, rcond=1e-14)
        directions = np.zeros((len(free), null.shape[1]))
        directions[free] = null * (np.abs(null) > 1e-12) / lengths[:, None]
        return directions
