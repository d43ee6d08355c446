"""A text file or a workbook as numbered rows of text.

Text is split by `csv` and Arrow, because pandas' parser pads a short row without a word and forgets line numbers.
"""

import csv
import datetime
import io
import re
import warnings
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain, islice
from typing import IO

from analytic.errors import InputError
from pp_bayeslin.files.tables.cells import looks_like_value
from pp_bayeslin.files.tables.lines import Lines
from pp_bayeslin.files.tables.separators import find_separator, split
from pp_bayeslin.files.tables.source import Dialect, encoding_of
from pp_bayeslin.files.wording import listing, option, quoted, suggestion

#: A row's number as an editor or a spreadsheet shows it, and its cells.
Row = tuple[int, list[str]]
#: How many rows are looked at to find the separator and the header.
HEAD = 400


@dataclass
class Grid:
    rows: Iterator[Row]
    #: None for a workbook.
    sep: str | None
    notes: list[str]
    #: The lines that `rows` has yet to read, in a text file.
    lines: Lines | None = None


def text_grid(file: IO[bytes], label: str, dialect: Dialect, stack: ExitStack) -> Grid:
    encoding = dialect.encoding or encoding_of(file)
    file.seek(0)
    text = stack.enter_context(io.TextIOWrapper(file, encoding, newline=None))
    advice = f"If it is a table, name its encoding, as with {option('encoding', 'utf-16-le')}"

    def decoded() -> Iterator[str]:
        try:
            yield text.readline().removeprefix("\ufeff")
            yield from text
        except UnicodeError:
            raise InputError(f"{label} is not {encoding} text. {advice}") from None

    rest = decoded()
    head = list(islice(rest, HEAD + (dialect.header_row or 0)))
    if "\0" in "".join(head[:2]):
        raise InputError(f"{label} is not {encoding} text, an .xlsx workbook or Parquet. {advice}")
    if declared := re.fullmatch(r'"?sep=([^"\n])"?[,;\t]*\n?', head[0], re.IGNORECASE):
        head[0] = "\n"
    sep, notes = dialect.sep or (declared[1] if declared else None), list[str]()
    if sep is None:
        sep = find_separator(head[max((dialect.header_row or 0) - 1, 0) :], label, notes)

    lines = Lines(chain(head, rest), sep)

    def rows() -> Iterator[Row]:
        last = 0
        try:
            for cells in split(lines, sep):
                # An unclosed quote swallows the rows below it, separators and all.
                if lines.count > last + 1 and any(_holds_rows(cell, sep, len(cells)) for cell in cells):
                    raise csv.Error("a quoted cell runs over the rows below")
                yield last + 1, cells
                last = lines.count
        except csv.Error as error:
            raise InputError(f"{label}, row {last + 1}: {error}; look for an unclosed quotation mark") from None

    if encoding == "cp1252" and not dialect.encoding:
        notes.append(
            f"{label} is not UTF-8, so it was read as Windows-1252. "
            f"If its letters come out wrong, name its encoding, as with {option('encoding', 'shift_jis')}."
        )
    return Grid(rows(), sep, notes, lines)


def _holds_rows(cell: str, sep: str, width: int) -> bool:
    later = [line.split(sep) for line in cell.split("\n")[1:]]
    return sep != " " and any(len(cells) >= width and any(map(looks_like_value, cells)) for cells in later)


def workbook_grid(file: IO[bytes], label: str, dialect: Dialect) -> Grid:
    import openpyxl

    def written(value: object) -> str:
        if isinstance(value, float):
            return repr(value).replace(".", dialect.decimal or ".")
        return "" if value is None else value.isoformat() if isinstance(value, datetime.date) else str(value)

    def unreadable(error: Exception) -> InputError:
        return InputError(f"{label} is not a readable .xlsx workbook ({error}); save one table as .xlsx or CSV")

    def rows(name: str) -> Iterator[Row]:
        try:
            book[name].reset_dimensions()  # some programs record a wrong size, which would cut the table short
            for number, values in enumerate(book[name].iter_rows(values_only=True), 1):
                yield number, [written(value) for value in values]
        except Exception as error:  # a damaged workbook raises whatever its XML leads to
            raise unreadable(error) from None

    def holds_table(name: str) -> bool:
        filled = ([cell for cell in cells if cell] for _, cells in islice(rows(name), HEAD))
        return sum(len(cells) > 1 and any(map(looks_like_value, cells)) for cells in filled) > 1

    try:
        with warnings.catch_warnings(action="ignore"):  # about styles, which are not read
            book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
        names = [sheet.title for sheet in book.worksheets]
        first = names[0]
    except Exception as error:
        raise unreadable(error) from None
    if dialect.sheet is not None and dialect.sheet not in names:
        hint = suggestion(dialect.sheet, names)
        raise InputError(f"{label} has no sheet {quoted(dialect.sheet)}.{hint} Its sheets are {listing(names)}")
    tables = [dialect.sheet] if dialect.sheet else [name for name in names if holds_table(name)] or [first]
    if len(tables) > 1:
        raise InputError(
            f"{label} has tables on the sheets {listing(tables)}; choose with {option('sheet', tables[0])}"
        )
    return Grid(rows(tables[0]), None, [f"Read the sheet {quoted(tables[0])} of {label}."] if len(names) > 1 else [])
