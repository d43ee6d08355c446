"""The one reader of tables: bytes → rows (`grid`) → a table (`layout`, `body`) → values (`cells`)."""

from pp_bayeslin.data.tables.reader import Table, open_table, read_table
from pp_bayeslin.data.tables.source import Dialect

__all__ = ["Dialect", "Table", "open_table", "read_table"]
