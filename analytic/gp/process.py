"""Gaussian process regression (GPML section 2.2)."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from analytic.arrays import Array, Seed, finite, frozen, generator, require_memory
from analytic.comparison import LeaveOneOut
from analytic.distributions.base import Immutable
from analytic.distributions.normal import Normal
from analytic.distributions.scales import ScalePrior
from analytic.errors import InputError
from analytic.models.inputs import Inputs, Layout, read_targets
from analytic.models.kernels import Kernel
from analytic.models.noise import Noise
from analytic.models.unknowns import Simulation, draw_scales, name_unknowns, noise_arguments, read_scales
from analytic.precision.wide import Number, rounded

if TYPE_CHECKING:
    from analytic.gp.posterior import GPPosterior


class MeanFunction(ABC):
    """A mean function that can be evaluated in extra precision."""

    @abstractmethod
    def __call__(self, X: Any) -> Array: ...

    @abstractmethod
    def _at(self, inputs: Inputs, words: int) -> Number: ...


class GaussianProcess(Immutable):
    """f ~ GP(mean, kernel) and y = f(x) + ε.

    Parameters
    ----------
    kernel
        A kernel, or a sum or product of kernels. Amplitudes and length scales may be priors.
    noise_sd, noise_var, noise_cov
        As for `LinearModel`.
    mean
        A number, or a function of X.

    Examples
    --------
    >>> import analytic as an
    >>> gp = an.GaussianProcess(kernel=an.SquaredExponential(lengthscale=1, amplitude=1), noise_sd=0.1)
    >>> gp.fit([0.0, 1.0], [1.0, 2.0]).predict_f([0.5, 10.0]).sd.round(3)
    array([0.191, 1.   ])
    """

    kernel: Kernel
    noise: Noise
    mean: float | Callable[[Any], ArrayLike]

    def __init__(
        self,
        kernel: Kernel,
        *,
        noise_sd: ArrayLike | ScalePrior | None = None,
        noise_var: ArrayLike | ScalePrior | None = None,
        noise_cov: ArrayLike | None = None,
        mean: float | Callable[[Any], ArrayLike] = 0.0,
    ) -> None:
        if not isinstance(kernel, Kernel):
            raise InputError(f"kernel must be a kernel such as SquaredExponential(lengthscale=1), not {kernel!r}")
        self._set(kernel=kernel, noise=Noise.read(noise_sd, noise_var, noise_cov))
        self._set(mean=mean if callable(mean) else float(finite(mean, "mean", 0)))
        self._unknowns = name_unknowns(self.noise, kernel._unknown_places())

    @property
    def unknowns(self) -> Mapping[str, ScalePrior]:
        """The prior of each unknown scale, by name."""
        return dict(self._unknowns)

    def fit(self, X: Any, y: ArrayLike) -> Any:
        """The exact posterior: a `GPPosterior`, or a `MixturePosterior` if any scale is unknown."""
        from analytic.gp.posterior import GPPosterior

        if hasattr(X, "__dask_graph__"):
            raise InputError("a Gaussian process needs all its rows in memory; only LinearModel fits Dask collections")
        inputs = self._inputs(X)
        targets = read_targets(y, inputs).copy()
        self.noise.require_fits(inputs)
        require_memory(
            (len(inputs),) * 2,
            2.5,
            f"A Gaussian process on {len(inputs):,} rows",
            "Fit a LinearModel on basis functions such as GaussianBumps or Fourier, whose memory does not grow "
            "with the rows, or fit a subset.",
        )
        if not self._unknowns:
            return GPPosterior(self, inputs.copy(), targets, self.noise)
        from analytic.unknown.gp import GPMixturePosterior

        return GPMixturePosterior(self, inputs.copy(), targets)

    def loo(self, X: Any, y: ArrayLike) -> LeaveOneOut:
        """The exact leave-one-out predictive of each row, without refitting (GPML 5.12)."""
        self._require_known("loo")
        posterior: GPPosterior = self.fit(X, y)
        return posterior._observed.leave_one_out()

    def prior_f(self, X: Any) -> Normal:
        """The prior of the function values at X. Its ``sample`` draws functions."""
        self._require_known("prior_f")
        inputs = self._inputs(X)
        return Normal(rounded(self._mean_at(inputs, 2)), cov=self.kernel(X), variables={"f": (len(inputs),)})

    def simulate(self, X: Any, *, seed: Seed = None) -> Simulation:
        """Draw any unknown scales and a function from their priors, and then y at these inputs."""
        rng = generator(seed)
        scales = draw_scales(self._unknowns, rng)
        known = self.given(**scales)
        f = known.prior_f(X).sample((), seed=rng)
        known.noise.require_rows(len(f))
        return Simulation(None, frozen(f), frozen(f + known.noise.draw(len(f), rng)), scales)

    def given(self, **scales: float) -> GaussianProcess:
        """The model with every unknown scale fixed at a value, such as ``given(lengthscale=2.0)``."""
        values = read_scales(self._unknowns, scales)
        return GaussianProcess(self.kernel._given(values), mean=self.mean, **noise_arguments(self.noise, values))

    def _inputs(self, X: Any, name: str = "X", like: Layout | None = None) -> Inputs:
        return Inputs(X, name, like, table=self.kernel._reads_tables)

    def _mean_at(self, inputs: Inputs, words: int) -> Number:
        if isinstance(self.mean, MeanFunction):
            return self.mean._at(inputs, max(words, 2))
        values = finite(self.mean(inputs.as_given) if callable(self.mean) else self.mean, "the output of mean")
        if values.shape not in ((), (len(inputs),), (len(inputs), 1)):
            raise InputError(f"mean must return a value for each of the {len(inputs)} rows, not shape {values.shape}")
        return np.broadcast_to(values.ravel(), len(inputs))

    def _require_known(self, what: str) -> None:
        if self._unknowns:
            raise InputError(f"{what} needs known scales; fix {', '.join(self._unknowns)} with model.given(...)")

    def __repr__(self) -> str:
        return f"GaussianProcess(kernel={self.kernel!r}, {self.noise!r}, mean={self.mean!r})"
