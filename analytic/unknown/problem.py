"""What integration needs to know of a model and its data."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np

from analytic.arrays import Array
from analytic.distributions.scales import ScalePrior
from analytic.models.noise import Noise
from analytic.unknown.family import Family, Together, batches

#: A scale this far below its guess, in log θ, no longer changes anything, and is evaluated as if it were no smaller.
VANISHED = 100.0


class Problem(ABC):
    """A model and its data, as a function of the unknown scales θ (K × h, in the order of `unknowns`)."""

    unknowns: Mapping[str, ScalePrior]
    noise: Noise
    #: A value of each scale at which it would explain about all that it can of y.
    guess: Array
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

    @abstractmethod
    def decay_upwards(self, which: Together) -> float:
        """The k for which the evidence falls as λ⁻ᵏ when those sds are all multiplied by a huge λ; exact below 6."""

    def decay_downwards(self, which: Together) -> float:
        """The same when they are divided by λ, the noise among them. It is negative if y can be fitted exactly."""
        return np.inf

    def rounding(self, theta: Array) -> Array:
        """A bound on the error of the log evidence at each θ, where the check against `known` could miss it."""
        return np.zeros(len(theta))

    @property
    def powers(self) -> Array:
        """The power of a sd that each unknown is."""
        return np.array([2.0 if name == "noise_var" else 1.0 for name in self.unknowns])

    def along(self, which: Together, *factors: float) -> Array:
        """The guess with those sds multiplied by each factor."""
        return self.guess * np.array(factors)[:, None] ** (np.isin(np.arange(len(self.guess)), which) * self.powers)

    def floored(self, theta: Array) -> Array:
        return np.maximum(theta, self.guess * np.exp(-VANISHED))

    def log_evidence(self, theta: Array) -> Array:
        with np.errstate(all="ignore"):
            values = np.concatenate([self._log_evidence(theta[rows]) for rows in batches(len(theta), self.cost)])
        return np.where(np.isfinite(values), values, -np.inf)  # overflow, far beyond any mass

    def noise_sd(self, theta: Array) -> Array:
        """The unknown noise sd at each θ, as a column. The noise is always the first unknown."""
        return self.noise.sd_given(self.floored(theta)[:, :1])
