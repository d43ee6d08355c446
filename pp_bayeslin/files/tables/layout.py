"""Finding the table among titles, comments and empty rows: its header, and which cell belongs to which name."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from analytic.errors import InputError
from pp_bayeslin.files.tables.cells import looks_like_value
from pp_bayeslin.files.tables.grid import Row
from pp_bayeslin.files.tables.source import Dialect
from pp_bayeslin.files.wording import counted, listing, option, quoted


@dataclass(frozen=True)
class Layout:
    #: The position of each named column within a row.
    positions: dict[str, int]
    width: int
    #: The number of the first row that may hold data.
    start: int
    notes: list[str]


def tidy(name: object) -> str:
    """One spelling for names that look the same."""
    return " ".join(unicodedata.normalize("NFC", str(name)).replace("\u200b", "").replace("\ufeff", "").split())


def require_distinct(names: Sequence[str], label: str) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(
                f"{label} has a repeated header: {count} columns are named {quoted(name)}. "
                f"Rename one, say to {quoted(name + '_2')}"
            )


def is_comment(cells: list[str], width: int) -> bool:
    """A row of data may start with '#1' or '#N/A', so a full row is a comment only if a space follows the '#'."""
    return bool(cells) and cells[0].startswith("#") and (cells[0][1:2] in ("", " ", "#") or len(cells) < width)


def _trimmed(cells: list[str]) -> list[str]:
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


class _Body:
    """What the later rows of the head look like, which titles and headers do not."""

    def __init__(self, rows: list[list[str]], missing: Sequence[str]) -> None:
        self.missing = {"", *missing}
        filled = Counter(j for row in rows for j, cell in enumerate(row) if cell)
        known = Counter(j for row in rows for j, cell in enumerate(row) if cell not in self.missing)
        values = Counter(j for row in rows[-40:] for j, cell in enumerate(row) if looks_like_value(cell))
        recent = Counter(j for row in rows[-40:] for j, cell in enumerate(row) if cell not in self.missing)
        self.used = sorted(j for j in filled if 2 * filled[j] >= len(rows)) or sorted(filled)
        self.numeric = [j for j in self.used if known[j] and values[j] and 2 * values[j] >= recent[j]]
        self.width = self.used[-1] + 1

    def holds_data(self, row: list[str]) -> bool:
        cells = [row[j] for j in self.numeric if j < len(row)]
        if cells and all(cell in self.missing for cell in cells):
            return len(cells) == len(self.numeric) and any(cells)
        return 2 * sum(looks_like_value(c) or c in self.missing - {""} for c in cells) > len(self.numeric)

    def is_named_by(self, row: list[str]) -> bool:
        """The first column may go without a name: it then holds row names."""
        return all(j < len(row) and row[j] for j in self.used[1:] or self.used)

    def holds_units(self, row: list[str], later: Sequence[Row]) -> bool:
        """Not so a first row of '?', '<5' or typos, or one that shares a label with the rows below: that is data."""
        cells = [row[j] for j in self.numeric if j < len(row) and row[j] not in self.missing]
        if any(re.search(r"^[<>≤≥~$€£]? ?[-+.]?\d(?!/)|[.,]\d", c) or looks_like_value(c) for c in cells):
            return False
        recurs = any(a == b and a not in self.missing for _, other in later for a, b in zip(row, other, strict=False))
        return len(cells) > 1 and not recurs and not all(re.fullmatch(r"[-–—?.*]{1,2}", cell) for cell in cells)


def _are_row_names(cells: list[str]) -> bool:
    if all(cell.isdecimal() and len(cell) < 12 for cell in cells):
        return len(set(cells)) == len(cells)
    return len(set(cells)) == len(cells) and not any(map(looks_like_value, cells))


def _header(rows: list[Row], body: _Body) -> int | None:
    """The header's place among the rows, or None if the table starts with its data."""
    found = None
    for i, (number, cells) in enumerate(rows):
        after_gap = i > 0 and number > rows[i - 1][0] + 1
        if body.is_named_by(cells):
            counting = [cell for cell in cells if cell] == [str(j) for j in range(sum(map(bool, cells)))]
            if not body.holds_data(cells) or (i == 0 and counting and len(cells) > 1):
                found = i if found is None or (after_gap and body.numeric) else found
                continue
        if not body.holds_data(cells):
            continue
        if found is not None:
            return found
        if i > 0 and not body.holds_data(rows[i - 1][1]) and 2 * len(rows[i - 1][1]) >= body.width:
            return i - 1  # R's header, one name short, or a header with names left out
        # Numbers as names (years, say) are told by the label or the gap above a column of numbers.
        if body.is_named_by(cells) or i > 0:
            first = cells[body.numeric[0]] if len(cells) > body.numeric[0] else "0"
            named = not looks_like_value(first) and (first == "" or first not in body.missing)
            if named and body.is_named_by(cells):
                return i
            if len(cells) >= body.width:
                return None
    return found if found is not None or body.numeric else 0


def _best_named(rows: list[Row], at: int, body: _Body, expected: str) -> int:
    """A title as wide as the table looks like a header above units; the names that the reader is after tell which."""

    def hits(i: int) -> int:
        return sum(bool(re.search(rf"(?<!\w){re.escape(tidy(c))}(?!\w)", expected)) for c in rows[i][1] if c)

    last = next((i for i in range(at + 1, len(rows)) if body.holds_data(rows[i][1])), at + 1)
    return max(range(at, last), key=hits) if last > at + 1 and not hits(at) else at


def find_layout(head: list[Row], sep: str | None, label: str, dialect: Dialect, expected: str) -> Layout:
    filled = [(number, cells) for number, raw in head if (cells := _trimmed(raw))]
    usual = Counter(len(cells) for _, cells in filled[len(filled) // 2 :]).most_common(1)
    rows = [row for row in filled if row[0] == dialect.header_row or not is_comment(row[1], usual[0][0])]
    rows = [row for row in rows if row[0] >= (dialect.header_row or 0)]
    if not rows:
        raise InputError(f"{label} is empty" + (f" from row {dialect.header_row} on" if filled else ""))
    body = _Body([cells for _, cells in rows[len(rows) // 2 :]], dialect.missing)
    at = _header(rows, body) if dialect.header_row is None else 0 if dialect.header_row else None
    if at is not None and dialect.header_row is None:
        at = _best_named(rows, at, body, expected)
    notes = []
    if at is None:
        below = rows if dialect.header_row == 0 else [row for row in rows if body.holds_data(row[1])] or rows
        start = min(below[0][0], next((n for n, cells in rows if body.is_named_by(cells)), below[0][0]))
        above = next((cells for number, cells in filled if number == start - 1), [""])
        # NumPy puts '# ' before a header, but a column may also be called '# of cars'.
        names = _trimmed([above[0] if f"`{tidy(above[0])}`" in expected else above[0].lstrip("#"), *above[1:]])
        names = names[1:] if sep == " " and names[:1] == [""] else names
        if not (above[0].startswith("#") and len(names) == body.width) or dialect.header_row == 0:
            names = [f"V{j + 1}" for j in range(max(len(cells) for _, cells in below))]
            notes.append(
                f"{label} has no header, so its columns are {listing(names, 3)}. "
                f"If row {start} is one, pass {option('header_row', start)}."
            )
    else:
        (number, names), below, start = rows[at], rows[at + 1 :], rows[at][0] + 1
        if at:
            notes.append(f"The header of {label} is row {number}; {counted(at, 'row')} of text above it went unread.")
        if len(below) > 1 and body.holds_units(below[0][1], below[1:]):
            notes.append(f"Row {below[0][0]} of {label} ({listing(below[0][1], 3)}) was taken for units, not data.")
            start, below = below[0][0] + 1, below[1:]
        raw = next(cells for n, cells in head if n == number)
        one_short = sep is not None and len(raw) + 1 == body.width and names[0]
        if one_short and _are_row_names([cells[0] for _, cells in below]):
            names = ["", *names]
            notes.append(f"The header of {label} is one name short, as R writes it: the first column holds row names.")
        elif sep is None or len(raw) >= body.width:
            names = names + [""] * (body.width - len(names))
    names = [tidy(name) or (f"V{j + 1}" if j in body.used[1:] else "") for j, name in enumerate(names)]
    require_distinct([name for name in names if name], label)
    return Layout({name: j for j, name in enumerate(names) if name}, len(names), start, notes)
