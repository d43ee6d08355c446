"""PyMC models that equal ours, and exact answers for PyMC models that are not ours."""

from pp_bayeslin.twins.building import FORMS, to_pymc
from pp_bayeslin.twins.extraction import exact_from_pymc
from pp_bayeslin.twins.model_check import ModelCheck, check_model

__all__ = ["FORMS", "ModelCheck", "check_model", "exact_from_pymc", "to_pymc"]
