"""Telling a PyMC or Bambi model from anything else without importing either, and Bambi's ways of reporting."""

import sys
from typing import Any

from analytic.arrays import Array
from analytic.errors import InputError

#: A pm.Model or a bambi.Model, neither of which may be imported here.
Model = Any


def _is_model_of(package: str, thing: object) -> bool:
    return isinstance(thing, getattr(sys.modules.get(package), "Model", ()))


def is_model(thing: object) -> bool:
    return _is_model_of("pymc", thing) or _is_model_of("bambi", thing)


def pymc_model(model: object) -> Model:
    """The model itself, or the PyMC model behind a Bambi one, which is built if it has not been."""
    if not is_model(model):
        raise InputError(f"pm_model must be a pymc.Model or a bambi.Model, but it is a {type(model).__name__}")
    own: Model = model
    if _is_model_of("pymc", own):
        return own
    if not own.built:
        own.build()
    return own.backend.model


def centrings(model: Model) -> dict[str, tuple[list[str], Array]]:
    """For each intercept that Bambi samples with centred predictors: the slopes' names and the predictors' means.

    Bambi reports that intercept less the slopes times the means, under the same name.
    """
    if not _is_model_of("bambi", model) or not model.center_predictors:
        return {}
    from bambi.utils import get_aliased_name

    return {
        get_aliased_name(part.component.intercept_term): (
            [get_aliased_name(term) for term in part.component.common_terms.values()],
            part.design_matrix_without_intercept.mean(0),
        )
        for part in model.backend.distributional_components.values()
        if part.component.intercept_term and part.component.common_terms
    }


def unreported(model: Model) -> list[str]:
    """The free variables that Bambi leaves out of a run."""
    names = [variable.name for variable in pymc_model(model).free_RVs]
    return [name for name in names if name.endswith("_offset") and _is_model_of("bambi", model)]
