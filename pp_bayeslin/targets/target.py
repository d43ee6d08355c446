"""A posterior for a sampler to explore, with its exact answer kept on the side."""

from __future__ import annotations

import copy
import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from analytic import GaussianProcess, InputError, LinearModel
from analytic.arrays import Array, Seed, frozen, generator, whole_number
from analytic.models.base import read_inputs, read_rows
from analytic.models.inputs import Inputs
from analytic.models.means import mean_at
from analytic.precision.wide import rounded
from pp_bayeslin.extraction import is_model
from pp_bayeslin.targets.density import LatentDensity
from pp_bayeslin.targets.latent import Latent, latent_of
from pp_bayeslin.targets.marginal import MarginalDensity
from pp_bayeslin.targets.scales import Scales

if TYPE_CHECKING:
    from pp_bayeslin.targets.pymc_density import PyMCDensity


@dataclass
class Calls:
    """At how many points the density has been evaluated, and at how many of those its gradient too."""

    evaluations: int = 0
    gradients: int = 0


@dataclass(frozen=True, eq=False, repr=False)
class Target:
    """Any model and its data, as a density on unconstrained space and as a PyMC model.

    Parameters
    ----------
    model, X, y
        As for ``model.fit(X, y)``. Or a `pm.Model` alone, which holds its own data; a `bambi.Model` stands for the
        PyMC model that it builds.
    name
        What results call it.
    form
        As for `to_pymc`. In "marginalised" form, only the scales are sampled and judged.
    difficulty
        A line on what makes it hard.

    Examples
    --------
    >>> import analytic as an
    >>> model = an.LinearModel(prior=an.Normal(0, sd=10), noise_sd=an.HalfNormal(1), features=an.Polynomial(1))
    >>> target = Target(model, [0, 1, 2, 3], [0.9, 3.1, 5.0, 7.1], name="line", form="centred")
    >>> logp, gradient = target.logp_and_grad([1.0, 2.0, 0.0])
    >>> gradient.round(2), target.calls
    (array([ 0.09,  0.38, -3.97]), Calls(evaluations=1, gradients=1))
    >>> target.constrain([1.0, 2.0, 0.0])
    {'w': array([1., 2.]), 'noise_sd': array(1.)}
    """

    model: LinearModel | GaussianProcess | Any
    X: Any = None
    y: Any = None
    name: str = "custom"
    form: str | None = None
    difficulty: str = ""

    def __post_init__(self) -> None:
        if not (isinstance(self.name, str) and self.name):
            raise InputError(f"name must be some text, but it is {self.name!r}")
        if is_model(self.model):
            from pp_bayeslin.extraction import pymc_model

            if any(given is not None for given in (self.X, self.y, self.form)):
                raise InputError("a PyMC or Bambi model holds its own data and form; leave out X, y and form")
            object.__setattr__(self, "model", pymc_model(self.model))
            return
        if not isinstance(self.model, LinearModel | GaussianProcess):
            raise InputError(
                "model must be a LinearModel or a GaussianProcess, or a PyMC or Bambi model, "
                f"not a {type(self.model).__name__}"
            )
        if self.X is None or self.y is None or hasattr(self.X, "__dask_graph__"):
            raise InputError("a target needs X and y in memory, not chunks or Dask collections")
        object.__setattr__(self, "X", copy.deepcopy(self.X))
        object.__setattr__(self, "y", frozen(read_rows(self.model, self.X, self.y)[1].copy()))
        if self.form not in ("centred", "non_centred"):  # the usual two are known without importing PyMC
            from pp_bayeslin.twins.building import choose_form

            object.__setattr__(self, "form", choose_form(self.model, self.form))
        if self.form == "marginalised" and not self.model.unknowns:
            raise InputError("form='marginalised' leaves nothing to sample when every scale is known; use another form")

    @property
    def dim(self) -> int:
        """The length of an unconstrained point: the weights or function values, then the unknown scales."""
        return self._density.dim

    @cached_property
    def calls(self) -> Calls:
        """The running count of calls to `logp` and `logp_and_grad`, one for each point."""
        return Calls()

    def logp(self, u: ArrayLike) -> Any:
        """log p(y, u), with every constant and Jacobian, for points along the last axis; −inf where it overflows."""
        return self._evaluate(u, with_gradient=False)[0]

    def logp_and_grad(self, u: ArrayLike) -> tuple[Any, Array]:
        """`logp`, and its gradient in the shape of `u`."""
        return self._evaluate(u, with_gradient=True)

    def constrain(self, u: ArrayLike) -> dict[str, Array]:
        """The named variables that unconstrained points stand for. Leading axes, such as (chain, draw), are kept."""
        rows, leading = self._rows(u)
        with np.errstate(all="ignore"):
            return {name: x.reshape(leading + x.shape[1:]) for name, x in self._density.constrain(rows).items()}

    def starts(self, count: int, *, seed: Seed = None) -> Array:
        """Starting points, a row each, uniform between −2 and 2 as Stan's are. They know nothing of the answer."""
        return generator(seed).uniform(-2, 2, (whole_number(count, "count", 1, 10**7), self.dim))

    @cached_property
    def twin(self) -> Any:
        """The same model as a `pm.Model`. Its calls are not counted."""
        from pp_bayeslin.twins import to_pymc

        return self.model if is_model(self.model) else to_pymc(self.model, self.X, self.y, form=self.form)

    @cached_property
    def exact(self) -> Any:
        """The exact posterior."""
        if is_model(self.model):
            from pp_bayeslin.extraction import exact_from_pymc

            return exact_from_pymc(self.model)
        return self.model.fit(self.X, self.y)

    @cached_property
    def variables(self) -> dict[str, tuple[int, ...]]:
        """The name and shape of each variable that is sampled and judged."""
        if is_model(self.model):
            return self._own.variables
        scales: dict[str, tuple[int, ...]] = dict.fromkeys(self.model.unknowns, ())
        if self.form == "marginalised":
            return scales
        if isinstance(self.model, GaussianProcess):
            return {"f": (len(self.y),), **scales}
        return {"w": (len(self.model.weight_prior(self.X).mean),), **scales}

    @cached_property
    def _inputs(self) -> Inputs:
        return read_inputs(self.model, self.X)

    @cached_property
    def _own(self) -> PyMCDensity:
        from pp_bayeslin.targets.pymc_density import PyMCDensity

        return PyMCDensity(self.model)

    @cached_property
    def _latent(self) -> Latent:
        if is_model(self.model):
            raise InputError("a PyMC model cannot be written as a Stan program; use another sampler")
        return latent_of(self.model, self.X, self._inputs, self.y, str(self.form))

    @cached_property
    def _density(self) -> LatentDensity | MarginalDensity | PyMCDensity:
        if is_model(self.model):
            return self._own
        scales = Scales(self.model.unknowns)
        if self.form == "marginalised":
            return MarginalDensity(self.model, self._inputs, self.y, scales)
        return LatentDensity(self._latent, scales)

    @cached_property
    def _fingerprint(self) -> str:
        """Changes with the model, the data or the form. Numbers are hashed, since a repr rounds them."""
        if is_model(self.model):
            return self._own.fingerprint
        model, noise = self.model, self.model.noise
        parts: list[Any] = [self.y, noise.sd, noise.cov]
        if isinstance(model, LinearModel):
            prior = model.weight_prior(self.X)
            dense = None if prior.dense is None else rounded(prior.dense)
            parts += [model.design(self.X), prior.mean, prior.sd, dense, prior.times_noise, *prior.unknown.values()]
            parts += [[x for x in block.matrix.entries.values() if isinstance(x, float)] for block in prior.correlated]
        else:
            probe = model.given(**{name: 1.1 + i / 7 for i, name in enumerate(model.unknowns)})
            parts += [probe.kernel(self.X), rounded(mean_at(probe.mean, self._inputs, 2))]
        scales = [(name, type(prior).__name__, prior.parameters) for name, prior in model.unknowns.items()]
        digest = hashlib.sha256(repr((self.form, scales)).encode())
        for part in parts:
            digest.update(b"none" if part is None else np.asarray(part, dtype=float).tobytes())
        return digest.hexdigest()[:16]

    def _rows(self, u: ArrayLike) -> tuple[Array, tuple[int, ...]]:
        points = np.asarray(u, dtype=float)
        if points.shape[-1:] != (self.dim,):
            raise InputError(f"u must have target.dim = {self.dim} entries along its last axis, not {points.shape}")
        return points.reshape(-1, self.dim), points.shape[:-1]

    def _evaluate(self, u: ArrayLike, with_gradient: bool) -> Any:
        rows, leading = self._rows(u)
        self.calls.evaluations += len(rows)
        self.calls.gradients += len(rows) * with_gradient
        with np.errstate(all="ignore"):
            value, gradient = self._density.evaluate(rows, with_gradient)
        value = np.where(np.isfinite(value), value, -np.inf).reshape(leading)[()]
        return value, None if gradient is None else gradient.reshape(*leading, self.dim)

    def __reduce__(self) -> tuple[Any, ...]:
        return Target, (self.model, self.X, self.y, self.name, self.form, self.difficulty)

    def __repr__(self) -> str:
        return f"Target({self.name!r}, form={self.form!r}, variables={self.variables})"
