"""Formulas: formulaic's syntax and transforms, with all that was learned from the training rows kept for new ones."""

from pp_bayeslin.data.formulas.features import FormulaFeatures
from pp_bayeslin.data.formulas.training import Training, train

__all__ = ["FormulaFeatures", "Training", "train"]
