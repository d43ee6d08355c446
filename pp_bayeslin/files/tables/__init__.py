"""The one reader of tables: bytes → rows (`grid`) → a table (`layout`, `body`) → values (`cells`)."""

from pp_bayeslin.files.tables.reader import Table, open_table, read_table
from pp_bayeslin.files.tables.source import Dialect

__all__ = ["Dialect", "Table", "open_table", "read_table"]
