"""The exact posterior of anybody's PyMC model, if it is Gaussian."""

import math
from typing import Any

import numpy as np

from analytic import InputError, Normal
from analytic.book import LOG_2PI
from analytic.distributions.base import default_names
from analytic.distributions.normal import Computed, Moments
from analytic.distributions.spread import DenseFrame, RootSpread
from pp_bayeslin.compat.pymc import ancestors, pm
from pp_bayeslin.twins.density import Density
from pp_bayeslin.twins.probing import find_bend
from pp_bayeslin.twins.quadratic import NoPeak, Peak, find_peak

_MOST_COORDINATES = 5000


class NotGaussian(InputError):
    """The model's posterior is certainly not a proper Gaussian."""


class PyMCPosterior(Computed):
    """A `Normal` over a PyMC model's free variables, under their own names.

    Attributes
    ----------
    log_evidence : float or None
        The log of the integral of the model's density; None if a variable is `pm.Flat`.
    log_normaliser : float
        The same, with a flat prior counted as 1.
    """

    def __init__(self, density: Density, peak: Peak) -> None:
        size, model = density.size, density.model
        frame = DenseFrame(peak.root, np.linalg.inv(peak.root), size, log_det=peak.log_volume)
        moments = Moments(peak.mode, RootSpread(peak.root, lambda: frame), max(-math.log10(peak.error) - 1, 0.0))
        super().__init__(moments, _labels(density), density.shapes)
        self._total = density.log_density(peak.mode) + size * LOG_2PI / 2 + peak.log_volume
        self._proper = not has_flat_prior(model)

    @property
    def log_normaliser(self) -> float:
        return self._total

    @property
    def log_evidence(self) -> float | None:
        return self._total if self._proper else None


def exact_from_pymc(pm_model: Any) -> Normal:
    """The exact posterior of a PyMC model whose log density is quadratic in its free variables.

    That covers a regression, a random walk or a hierarchy, as long as every scale is fixed. The moments come from
    PyTensor's exact derivatives. Any other model is refused, with the name of the variable at fault.

    Returns
    -------
    Normal
        Over the free variables, flattened in the model's order, with a `log_evidence`.

    Examples
    --------
    >>> import pymc as pm
    >>> with pm.Model() as own:
    ...     level = pm.Normal("level", 0, 1)
    ...     _ = pm.Normal("y", level, 1, observed=[3.0])
    >>> exact = exact_from_pymc(own)
    >>> exact.names, exact.mean.round(12), exact.var.round(12)
    (('level',), array([1.5]), array([0.5]))
    """
    require_model(pm_model)
    if not pm_model.free_RVs:
        raise InputError("pm_model has no free variables, so it has no posterior")
    _require_unbounded(pm_model)
    return solve(Density(pm_model))


def solve(density: Density) -> PyMCPosterior:
    """The Gaussian that the density stands for, once it is seen to be one."""
    _require_unbounded(density.model)
    if density.size > _MOST_COORDINATES:
        raise InputError(f"pm_model has {density.size:,} free numbers; the limit is {_MOST_COORDINATES:,}")
    try:
        _require_quadratic(density, density.start)
        peak = find_peak(density, density.start)
    except NoPeak as ridge:
        name = next(name for name, at in density.where.items() if np.abs(ridge.direction).argmax() in at)
        raise NotGaussian(
            f"pm_model's posterior is improper, or too near it for doubles: nothing pins down {name!r}, alone or in "
            "some combination with other variables. Give it a proper prior."
        ) from None
    except NotImplementedError as error:
        raise InputError(f"pm_model's log density must have second derivatives, but PyTensor says: {error}") from None
    _require_quadratic(density, peak.mode)
    _require_agreement(density, peak)
    return PyMCPosterior(density, peak)


def require_model(pm_model: Any) -> None:
    if not isinstance(pm_model, pm.Model):
        raise InputError(f"pm_model must be a pymc.Model, but it is a {type(pm_model).__name__}")


def has_flat_prior(model: Any) -> bool:
    return any(
        x.owner and (isinstance(x.owner.op, pm.Flat | pm.HalfFlat) or getattr(x.tag, "improper", False))
        for x in ancestors(model.free_RVs)
    )


def _refuse(reason: object) -> NotGaussian:
    return NotGaussian(
        f"pm_model's posterior is not Gaussian: {reason}. Every scale must be fixed, every variable normal."
    )


def _require_unbounded(model: Any) -> None:
    for variable in model.free_RVs:
        if not variable.dtype.startswith("float"):
            raise _refuse(f"{variable.name!r} is discrete")
        if (transform := model.rvs_to_transforms[variable]) is not None:
            raise _refuse(f"{variable.name!r} is bounded or constrained (it has the transform {transform.name!r})")


def _require_quadratic(density: Density, centre: Any) -> None:
    if bend := find_bend(density, centre):
        raise _refuse(bend)


def _require_agreement(density: Density, peak: Peak) -> None:
    """The derivatives must tell the truth about the density: a step, for one, has none to show."""
    top, sd = density.factors(peak.mode), np.linalg.norm(peak.root, axis=1)
    rounding = 1e-6 + 1e-12 * np.abs(top).sum() + 100 * peak.error * np.maximum(np.abs(peak.mode) / sd, 1).max()
    for z in np.random.default_rng(0).standard_normal((20, density.size)) * np.repeat([1, 3], 10)[:, None]:
        fall = top.sum() - density.log_density(peak.mode + peak.root @ z)
        if not abs(fall - z @ z / 2) <= rounding * (1 + z @ z):
            names = ", ".join(map(repr, density.shapes))
            raise _refuse(f"its log density is not the quadratic in {names} that its derivatives imply")


def _labels(density: Density) -> tuple[str, ...]:
    """Entries are labelled as ArviZ labels them: by coordinate where the model has one, and otherwise by position."""
    model, labels = density.model, []
    for name, shape in density.shapes.items():
        coords = [model.coords.get(dim) for dim in model.named_vars_to_dims.get(name, ())]
        if coords and [len(values or ()) for values in coords] == list(shape):
            for index in np.ndindex(shape):
                labels.append(f"{name}[{','.join(str(values[i]) for values, i in zip(coords, index, strict=True))}]")
        else:
            labels += default_names({name: shape})
    return tuple(labels) if len(set(labels)) == len(labels) else default_names(density.shapes)
