"""PyMC models that equal ours."""

from pp_bayeslin.twins.building import FORMS, to_pymc

__all__ = ["FORMS", "to_pymc"]
