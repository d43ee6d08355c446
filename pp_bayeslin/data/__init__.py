"""From users' tables, formulas and prior strings to a model."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pp_bayeslin.data.datasets import load_dataset
    from pp_bayeslin.data.regression import from_formula
    from pp_bayeslin.data.tables import read_table

__all__ = ["from_formula", "load_dataset", "read_table"]

# These load pandas, which those who only word a message or open a file can do without.
_HOMES = {"from_formula": "regression", "load_dataset": "datasets", "read_table": "tables"}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
