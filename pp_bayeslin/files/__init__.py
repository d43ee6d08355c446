"""Users' files: tables in, and results out."""

from typing import TYPE_CHECKING

from pp_bayeslin.lazy import on_first_use

__all__ = ["load_dataset", "read_table"]

if TYPE_CHECKING:
    from pp_bayeslin.files.datasets import load_dataset
    from pp_bayeslin.files.tables import read_table
else:  # these load pandas, which those who only word a message or open a file can do without
    __getattr__ = on_first_use(__name__, {"load_dataset": "datasets", "read_table": "tables"})
