"""From users' tables, formulas and prior strings to a model."""

from pp_bayeslin.data.tables import read_table

__all__ = ["read_table"]
