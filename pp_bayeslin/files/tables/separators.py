"""Finding what separates the cells of a text file."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator

from analytic.errors import InputError
from pp_bayeslin.files.tables.cells import looks_like_value
from pp_bayeslin.files.wording import option


def split(lines: Iterable[str], sep: str) -> Iterator[list[str]]:
    """Rows of cells. A space stands for any run of spaces and tabs."""
    if sep == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    # A quotation mark in a comment must not open a cell.
    lines = (line.replace('"', "") if line.startswith("# ") and line.count('"') % 2 else line for line in lines)
    return csv.reader(lines, delimiter=sep, skipinitialspace=True)


def find_separator(lines: list[str], label: str, notes: list[str]) -> str:
    """The separator that gives most rows one width. Commas and spaces lose ties, since cells hold them too."""
    lines = [line for line in lines if line.strip() and not line.startswith("#")]
    if len(lines) > 1 and not re.search("[,;\t|]", lines[0]):
        cells = [line.strip() for line in lines[1:]]
        if all(re.fullmatch(r"[-+]?\d+([.,]\d+)*|NA", cell) for cell in cells) and not looks_like_value(lines[0]):
            return "\t"  # one column, whose commas are decimal marks
    sep = max("\t;,| ", key=lambda sep: _agreement(lines, sep))
    return _tabs_or_blanks(lines, sep, label, notes) if sep != " " and "\t" in "".join(lines) else sep


def _rows(lines: list[str], sep: str) -> list[list[str]]:
    try:
        return list(split(lines, sep))
    except csv.Error:
        return []


def _usual_width(rows: list[list[str]]) -> int:
    later = Counter(len(row) for row in reversed(rows[len(rows) // 2 :]))
    return max(later, key=lambda width: (later[width], width == len(rows[0])), default=0)


def _agreement(lines: list[str], sep: str) -> float:
    # Tabs do not count for spaces here, or a title of the right number of words would outvote them.
    rows = _rows([line.strip().replace("\t", "_") for line in lines] if sep == " " else lines, sep)
    widths, width = [len(row) for row in rows], _usual_width(rows)
    if sep == " " and not any(looks_like_value(cell) for row in rows[-3:] for cell in row):
        return 0
    if sep == " " and width not in widths[:1] and '"' not in lines[0] and widths[0] == 1:
        return 0  # one column of dates with times, or of labels
    return widths.count(width) + 0.5 * (widths[0] == width - 1) if width > 1 else 0


def _tabs_or_blanks(lines: list[str], sep: str, label: str, notes: list[str]) -> str:
    """A space in place of `sep`, if the header and the rows line up only when split as R's read.table splits them."""
    rows, tabbed = _rows(lines, " "), _rows(lines, "\t")
    width, has_values = _usual_width(rows), [any(map(looks_like_value, row)) for row in rows]
    full = [i for i, row in enumerate(rows) if len(row) == width]
    top = next((i for i in full if has_values[i : i + 2] == [False, True]), None)
    if top is None or not len(rows) == len(tabbed) == len(lines) or (sep != "\t" and sep in lines[top]):
        return sep
    end = 1 + max(i for i, row in enumerate(tabbed) if i == full[-1] or len(row) > 1)
    if width < 2 or end < top + 2 or any(len(row) != width for row in rows[top:end]):
        return sep
    header, *body = tabbed[top:end]
    if any(len(row) != len(header) for row in body):  # perhaps only by tabs at the ends of lines
        header, *body = _rows([line.rstrip() for line in lines[top:end]], "\t")
    either = f"Pass {option('sep', 'space')} if spaces separate cells too, or --sep tab if only tabs do"
    widths, first = {len(row) for row in body}, [row[0].strip() for row in body]
    if widths == {len(header)}:
        runs = [cell for row in body for cell in row if _are_numbers(cell)]
        if not runs:
            return sep
        tabs_fit = all(map(looks_like_value, runs))  # as 1 234 does
    else:  # R leaves the column of row names without a name
        named_rows = len(set(first)) == len(first) and all(c.isdecimal() or not looks_like_value(c) for c in first)
        tabs_fit = named_rows and widths == {len(header) + 1} and len(header) < width
        if tabs_fit and all(map(str.isdecimal, first)) and not _are_row_numbers([float(cell) for cell in first]):
            raise InputError(f"{label} is ambiguous: its header is one name short unless a space splits it. {either}")
    if tabs_fit and sep != "\t":
        return sep
    notes.append(f"{label} mixes tabs and spaces, and was split at {'tabs alone' if tabs_fit else 'both'}. {either}.")
    return sep if tabs_fit else " "


def _are_row_numbers(numbers: list[float]) -> bool:
    """A whole frame's, in any order, or a subset's. A subset that starts late could as well be a column of years."""
    return max(numbers) <= len(numbers) or (numbers == sorted(numbers) and numbers[0] < 1_000)


def _are_numbers(cell: str) -> bool:
    return len(words := cell.split()) > 1 and all(map(looks_like_value, words))
