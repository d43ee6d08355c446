"""A verdict on draws: do they match an exact answer, and if not, why?

`statistics` works on arrays and finds the evidence, `causes` explains it, and `verdict` decides.
"""

from pp_bayeslin.validation.causes.codes import CAUSES
from pp_bayeslin.validation.parts import Part
from pp_bayeslin.validation.result import Result
from pp_bayeslin.validation.sequential import validate_sampler
from pp_bayeslin.validation.verdict import validate

__all__ = ["CAUSES", "Part", "Result", "validate", "validate_sampler"]
