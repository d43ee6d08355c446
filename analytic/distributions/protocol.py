"""All that a validator may know about an exact answer."""

from collections.abc import Collection, Mapping
from typing import Protocol, runtime_checkable

from numpy.typing import ArrayLike

from analytic.arrays import Array, Seed

__all__ = ["Array", "Dependent", "Distribution", "Exact", "Seed"]


@runtime_checkable
class Distribution(Protocol):
    """A distribution over d coordinates. Points lie along the last axis; leading axes are free."""

    @property
    def variables(self) -> Mapping[str, tuple[int, ...]]:
        """The name and shape that each variable has in draws, in the order of the coordinates (C order within)."""

    @property
    def names(self) -> tuple[str, ...]:
        """A label for each coordinate."""

    @property
    def mean(self) -> Array:
        """The means; not finite where the tails are too heavy to have one."""

    @property
    def sd(self) -> Array:
        """The standard deviations: 0 for a fixed coordinate, not finite where the tails are too heavy."""

    @property
    def cov(self) -> Array:
        """The d × d covariance."""

    @property
    def digits(self) -> float:
        """A cautious estimate of the correct digits in each sd, and in each mean relative to max(|mean|, sd).

        Where unknowns were integrated out, it holds for each mean relative to its sd too, as far as doubles allow.
        """

    def cdf(self, x: ArrayLike) -> Array:
        """Each coordinate's marginal CDF."""

    def quantile(self, p: ArrayLike) -> Array:
        """Each coordinate's marginal quantiles, with shape ``p.shape + (d,)``."""

    def normal_scores(self, x: ArrayLike) -> Array:
        """Φ⁻¹(CDF): each coordinate is exactly N(0, 1) for exact draws, and 0 if it is fixed."""

    def whiten(self, x: ArrayLike) -> Array:
        """Map to r ≤ d coordinates that are independent N(0, 1) for exact draws.

        Unknown scales come first, unless the distribution is `Dependent`.
        """

    def off_support(self, x: ArrayLike) -> Array:
        """How far each coordinate lies from where draws can be, in sds: 0 for exact draws, inf out of bounds."""

    def logpdf(self, x: ArrayLike) -> Array:
        """The joint log density."""

    def sample(self, size: int | tuple[int, ...], *, seed: Seed = None) -> Array:
        """Independent draws, with shape ``size + (d,)``."""


@runtime_checkable
class Dependent(Protocol):
    """A distribution whose `whiten` leaves some unknowns out, and which shows how they vary together in another way."""

    def dependence_scores(self, x: ArrayLike) -> Mapping[str, Array]:
        """Functions of a draw, by label. Each is N(0, 1) for exact draws, but they are not independent."""


@runtime_checkable
class Exact(Protocol):
    """An exact answer, which draws may cover in whole or in part."""

    @property
    def drawable(self) -> Mapping[str, tuple[int, ...]]:
        """The name and shape of every variable that draws may hold: ``w``, ``noise_sd``, ``noise_var``, ..."""

    def joint(self, variables: Collection[str] | None = None) -> Distribution:
        """The joint distribution of those variables (by default, of everything unknown), as far as it is available.

        The result's own ``variables`` says which were taken, and in what order.
        """
