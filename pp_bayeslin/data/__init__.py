"""From users' tables, formulas and prior strings to a model."""

from pp_bayeslin.data.datasets import load_dataset
from pp_bayeslin.data.regression import from_formula
from pp_bayeslin.data.tables import read_table

__all__ = ["from_formula", "load_dataset", "read_table"]
