"""Turning a column of text into numbers, dates or labels. Arrow rounds each number correctly."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from analytic.errors import InputError
from pp_bayeslin.files.tables import dates as calendar
from pp_bayeslin.files.tables.source import Dialect
from pp_bayeslin.files.wording import option, quoted

_SPACES = " '’\u00a0\u202f\u2009"
_OTHER = {".": ",", ",": "."}
#: A number under each decimal mark. Thousands may be grouped by the other mark, a space or an apostrophe.
_NUMBER = {
    mark: rf"(?i)^[-+−]?((([0-9]+|[1-9][0-9]{{0,2}}([{other}{_SPACES}][0-9]{{3}})+)([{mark}][0-9]*)?|[{mark}][0-9]+)"
    r"(e[-+−]?[0-9]+)?|inf|infinity|nan)$"
    for mark, other in _OTHER.items()
}
LOOK_LIKE_DATES = "look like dates"
#: How many cells are tried before a whole block is.
_SAMPLE = 200
_TRUTH = "(?i)^(true|false)$"
_VALUE = re.compile("(?i)" + "|".join(f"(?:{p.removeprefix('(?i)')})" for p in (*_NUMBER.values(), calendar.DATE)))


def looks_like_value(cell: str) -> bool:
    return len(cell) < 400 and _VALUE.match(cell.strip()) is not None


def _matches(cells: pa.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(cells, pattern).fill_null(False).to_numpy(zero_copy_only=False)


def _digits(numbers: pd.Series) -> pa.Array:
    return pa.array([None if pd.isna(number) else f"{number:.15g}" for number in numbers], pa.string())


def _votes(cells: pa.Array) -> dict[str, int]:
    """How many cells are numbers under one decimal mark only: '1,5' is, and '1,500' is not."""
    point, comma = (_matches(cells, _NUMBER[mark]) for mark in ".,")
    return {".": int((point & ~comma).sum()), ",": int((comma & ~point).sum())}


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark that the cells agree on, if they show one."""
    marks = [mark for mark, votes in _votes(pa.array([cell.strip() for cell in cells], pa.string())).items() if votes]
    return marks[0] if len(marks) == 1 else None


@dataclass
class Column:
    """Reads one column, block by block. The first cells that show its kind or its decimal mark settle them."""

    name: str
    label: str
    dialect: Dialect
    #: "number", "truth", "date" or "text".
    kind: str | None = None
    #: The decimal mark of the rest of the table, and the separator, for cells such as 1,234 that read both ways.
    table_mark: str | None = "."
    sep: str | None = None
    #: Whether the source could have stored numbers as numbers, as a frame can.
    has_types: bool = False
    notes: list[str] = field(default_factory=list)
    _mark: str | None = None
    _order: str | None = None
    _format: str | None = None
    _shows_mark: bool = False

    def read_typed(self, column: pd.Series, rows: pd.Index) -> pd.Series:
        """A column that has its type already stands as it is, unless it holds dates as whole numbers, like 20240115."""
        if self.kind is None and column.dtype.kind in "fiu" and (first := pd.notna(column.array)).any():
            if 180_000 < float(column.array[first.argmax()]) < 10**14:
                self._consider_dates(_digits(column.dropna().iloc[:_SAMPLE]), rows[first])
            self.kind = self.kind or "number"
        return self.read(_digits(column), rows) if self._format else column

    def read(self, text: pa.Array, rows: pd.Index) -> pd.Series:
        cells = pc.utf8_trim_whitespace(text)
        absent = pc.is_in(cells, pa.array(["", *self.dialect.missing], cells.type))
        cells = pc.if_else(absent, pa.scalar(None, cells.type), cells)
        if cells.null_count == len(cells):
            return pd.Series(index=rows, dtype={"text": object, "date": "datetime64[us]"}.get(self.kind or "", float))
        if self.kind is None:
            self._consider_dates(cells.drop_null()[:_SAMPLE], rows[cells.is_valid().to_numpy(zero_copy_only=False)])
        if self.kind in (None, "number") and (plain := self._plain_numbers(cells)) is not None:
            self._settle_plain(plain)
            self._consider_thousands(cells, rows, ".")
            return pd.Series(plain, rows)
        self.kind = self.kind or _kind(cells.drop_null())
        convert = {"number": self._numbers, "truth": self._truths, "date": self._dates, "text": self._labels}
        return pd.Series(convert[self.kind](cells, rows), rows)

    def _consider_dates(self, cells: pa.Array, rows: pd.Index) -> None:
        """Take up a format that was asked for, or point out one that the cells seem to be in."""
        forms = [form for form, shape in calendar.LOOKALIKES.items() if re.fullmatch(shape, cells[0].as_py(), re.I)]
        if not forms and not self.dialect.date_formats:
            return
        text = pd.Series(cells.to_pylist(), dtype=object)
        if form := calendar.format_of(text, self.dialect.date_formats, 0.5):
            self.kind, self._format = "date", form
        elif form := calendar.format_of(text, forms, 0.9):
            convert = "convert the column with pandas.to_datetime, or when the table is first read " * self.has_types
            self.notes.append(
                f"{self._where(cells, rows, 0)} and the cells below it {LOOK_LIKE_DATES}, but were read as "
                f"{'numbers' if looks_like_value(text[0]) else 'text'}. "
                f"For dates, {convert}pass {option('dates', form)}."
            )

    def _consider_thousands(self, cells: pa.Array, rows: pd.Index, mark: str) -> None:
        """1.200 beside 981 is more likely twelve hundred than 1.2. The first block with a mark in it decides."""
        if self._shows_mark or self.dialect.decimal or not pc.any(pc.match_substring(cells, mark)).as_py():
            return
        self._shows_mark = True
        grouped = rf"^[-+−]?(0|[1-9][0-9]{{0,2}}([{mark}][0-9]{{3}})?)$"
        if not all(_matches(some.drop_null(), grouped).all() for some in (cells[:_SAMPLE], cells)):
            return
        # A workbook's own numbers are beyond doubt, and their text never ends in a spare zero.
        marked = _matches(cells, f"[{mark}]" if self.sep or self.has_types else f"[{mark}]..0$")
        whole = _matches(cells, "^[-+−]?[1-9][0-9]*$")
        if marked.any() and whole.any():
            # The option holds for the whole table, so it is no help where another column has decimals so marked.
            or_pass = "" if self.sep and self.table_mark == mark else f", or pass {option('decimal', _OTHER[mark])}"
            self.notes.append(
                f"{self._where(cells, rows, int(marked.argmax()))} was read with {mark!r} marking decimals, though it "
                f"stands beside {quoted(cells[int(whole.argmax())].as_py())}. If {mark!r} marks thousands, take it "
                f"out{or_pass}."
            )

    def _plain_numbers(self, cells: pa.Array) -> np.ndarray | None:
        """The quick way, for the usual column in which every cell is a number with a decimal point."""
        if (self.dialect.decimal or self._mark or self.table_mark or ("." if self.sep != ";" else None)) != ".":
            return None
        try:
            cells[:_SAMPLE].cast(pa.float64())  # Arrow is slow to refuse a long column of text
            return cells.cast(pa.float64()).to_numpy(zero_copy_only=False)
        except pa.ArrowInvalid:
            return None

    def _settle_plain(self, numbers: np.ndarray) -> None:
        if (np.modf(numbers)[0][np.isfinite(numbers)] != 0).any():
            self._mark = "."
        elif self.kind is None and self.has_types:
            raise InputError(
                f"{self.label}, column {quoted(self.name)} holds whole numbers stored as text, which may be quantities "
                "or codes. Convert it to numbers, or for categories put it in C() in the formula"
            )
        self.kind = "number"

    def _require(self, good: np.ndarray, cells: pa.Array, rows: pd.Index, what: str, advice: str = "") -> None:
        bad = np.flatnonzero(~good & cells.is_valid().to_numpy(zero_copy_only=False))
        if len(bad):
            others = f", nor are {len(bad) - 1:,} more of its cells" if len(bad) > 1 else ""
            advice = advice or (
                f"Correct it, or if it marks a missing value pass {option('missing', cells[bad[0]].as_py()[:60])}. "
                "If the column holds categories, put it in C() in the formula (for read_table, in text=)"
            )
            raise InputError(f"{self._where(cells, rows, bad[0])} is not {what}{others}. {advice}")

    def _where(self, cells: pa.Array, rows: pd.Index, at: int) -> str:
        return f"{self.label}, row {rows[at]}, column {quoted(self.name)}: {quoted(cells[at].as_py())}"

    def _numbers(self, cells: pa.Array, rows: pd.Index) -> np.ndarray:
        self._mark = self._mark or self.dialect.decimal or self._choose_mark(cells, rows)
        mark = self._mark or "."
        good = _matches(cells, _NUMBER[mark])
        self._require(good | _matches(cells, _NUMBER[_OTHER[mark]]), cells, rows, "a number")
        advice = f"Use one mark throughout the column, or name it with {option('decimal', _OTHER[mark])}"
        self._require(good, cells, rows, f"a number with the decimal mark {mark!r}", advice)
        self._consider_thousands(cells, rows, mark)
        grouped = np.flatnonzero(_matches(cells, f"[{_OTHER[mark]}]"))
        if len(grouped) and not self.notes:
            self.notes.append(
                f"{self._where(cells, rows, grouped[0])} was read with {_OTHER[mark]!r} marking thousands."
            )
        bare = pc.replace_substring_regex(cells, f"[{_OTHER[mark]}{_SPACES}]", "")
        bare = pc.replace_substring(pc.replace_substring(bare, ",", "."), "−", "-")
        return bare.cast(pa.float64()).to_numpy(zero_copy_only=False)

    def _choose_mark(self, cells: pa.Array, rows: pd.Index) -> str | None:
        votes = _votes(cells)
        if any(votes.values()):
            return max(votes, key=votes.__getitem__)
        marked = np.flatnonzero(_matches(cells, "[.,]") & _matches(cells, _NUMBER["."]))
        if not len(marked):
            return None
        seen = "," if "," in cells[marked[0]].as_py() else "."
        usual = "." if self.sep == "," else seen if (seen == ",") == (self.sep == ";") else None
        # Another column's 1,2 may be a list or a version, so it cannot overrule a comma's or a semicolon's custom.
        contested = self.sep in (",", ";") and usual == seen and self.table_mark == _OTHER[seen]
        if not contested and (mark := self.table_mark or usual):
            return mark
        raise InputError(
            f"{self._where(cells, rows, marked[0])} is ambiguous: {seen!r} may mark decimals or thousands. "
            f"Name the decimal mark with {option('decimal', seen)} or --decimal {_OTHER[seen]!r}"
        )

    def _truths(self, cells: pa.Array, rows: pd.Index) -> np.ndarray:
        self._require(_matches(cells, _TRUTH), cells, rows, "true or false")
        return pc.equal(pc.utf8_lower(cells), "true").cast(pa.float64()).to_numpy(zero_copy_only=False)

    def _dates(self, cells: pa.Array, rows: pd.Index) -> np.ndarray:
        text = pd.Series(cells.to_pylist(), dtype=object)
        self._order = self._order or self._format or self.dialect.date_order or calendar.date_order(text)
        if self._order == "ambiguous":
            raise InputError(
                f"{self._where(cells, rows, int(text.notna().argmax()))} is ambiguous: the day or the month may come "
                f"first. Say which with {option('dates', 'day-first')} or --dates month-first. A year that comes "
                "first needs four digits"
            )
        dates = calendar.in_format(text, self._format) if self._format else calendar.to_dates(text, self._order)
        self._require(~np.isnat(dates), cells, rows, "a date like the others")
        has_short_year = (
            ~np.isnat(dates) & ("%y" in self._format) if self._format else _matches(cells, calendar.SHORT_YEAR)
        )
        if len(short := np.flatnonzero(has_short_year)):
            if len(doubtful := short[dates[short] >= calendar.DOUBTFUL_FROM]):
                where = self._where(cells, rows, doubtful[0])
                raise InputError(f"{where} may be in this century or the last. Write the years with four digits")
            if not self.notes:
                day = dates[short[0]].astype("datetime64[D]")
                self.notes.append(f"{self._where(cells, rows, short[0])} has a short year, and was read as {day}.")
        return dates

    def _labels(self, cells: pa.Array, rows: pd.Index) -> np.ndarray:
        coded = cells.dictionary_encode()
        labels = [unicodedata.normalize("NFC", label) for label in coded.dictionary.to_pylist()]
        return np.array([*labels, None], dtype=object)[coded.indices.fill_null(-1).to_numpy()]


def _kind(cells: pa.Array) -> str:
    """A column that is half numbers is a column of numbers with typos, never a category."""
    distinct, tally = cells.value_counts().flatten()
    counts, numbers = tally.to_numpy(), _matches(distinct, _NUMBER["."]) | _matches(distinct, _NUMBER[","])
    if 2 * counts[numbers].sum() >= len(cells) or 2 * numbers.sum() >= len(distinct):
        return "number"
    if 2 * counts[_matches(distinct, calendar.DATE)].sum() >= len(cells):
        return "date"
    return "truth" if 2 * counts[_matches(distinct, _TRUTH)].sum() > len(cells) else "text"
