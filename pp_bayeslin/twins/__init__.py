"""PyMC models that equal ours, and exact answers for PyMC models that are not ours."""

from pp_bayeslin.twins.building import FORMS, to_pymc

__all__ = ["FORMS", "to_pymc"]
