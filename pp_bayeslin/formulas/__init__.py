"""From a formula, a table and priors in words to a model."""

from typing import TYPE_CHECKING

from pp_bayeslin.lazy import on_first_use

__all__ = ["from_formula"]

if TYPE_CHECKING:
    from pp_bayeslin.formulas.regression import from_formula
else:
    __getattr__ = on_first_use(__name__, {"from_formula": "regression"})
