"""What a user says about a table's form, and the encoding that its bytes show."""

import codecs
import io
import re
from dataclasses import dataclass
from typing import IO

from analytic.arrays import whole_number
from analytic.errors import InputError
from pp_bayeslin.files.opening import peek

MISSING = ("NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>")


@dataclass(frozen=True)
class Dialect:
    """The options that settle an ambiguous file; `read_table` describes them. None leaves one to the file."""

    sep: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    header_row: int | None = None
    skip_footer: int | None = None
    dates: str | None = None
    missing: tuple[str, ...] = MISSING

    def __post_init__(self) -> None:
        object.__setattr__(self, "sep", {"tab": "\t", "\\t": "\t", "space": " "}.get(self.sep or "", self.sep))
        marks = [self.missing] if isinstance(self.missing, str) else self.missing
        object.__setattr__(self, "missing", tuple(map(str, marks)))
        if self.sep is not None and (len(self.sep) != 1 or self.sep in '"\r\n'):
            raise InputError(f"sep must be one character, 'tab' or 'space', but it is {self.sep!r}")
        if self.decimal not in (None, ".", ","):
            raise InputError(f"decimal must be '.' or ',', but it is {self.decimal!r}")
        if self.dates not in (None, "day-first", "month-first"):
            raise InputError(f"dates must be 'day-first' or 'month-first', but it is {self.dates!r}")
        for name in ("header_row", "skip_footer"):
            if getattr(self, name) is not None:
                whole_number(getattr(self, name), name, 0, 100_000)
        try:
            io.TextIOWrapper(io.BytesIO(), self.encoding or "utf-8")
        except (LookupError, ValueError):
            raise InputError(f"encoding {self.encoding!r} is not known; try utf-8, utf-16 or cp1252") from None

    @property
    def missing_numbers(self) -> list[float]:
        """The marks that are numbers. One such as 9,999 reads two ways, so it is matched as text alone."""
        plain = r"[-+]?[0-9]+([.,](?![0-9]{3}$)[0-9]+)?([eE][-+]?[0-9]+)?"
        return [float(mark.replace(",", ".")) for mark in self.missing if re.fullmatch(plain, mark)]


def encoding_of(file: IO[bytes]) -> str:
    """The encoding that a byte-order mark names; else UTF-8 if all of the file is, and else Windows-1252."""
    if peek(file).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    try:
        for _ in codecs.iterdecode(iter(lambda: file.read(1 << 20), b""), "utf-8"):
            pass
    except UnicodeDecodeError:
        return "utf-8" if peek(file).startswith(codecs.BOM_UTF8) else "cp1252"
    return "utf-8"
