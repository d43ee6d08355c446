"""Where a table comes from, and what its user says about its form."""

import bz2
import codecs
import gzip
import io
import lzma
import os
import shutil
import sys
import tempfile
import zlib
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from analytic.arrays import whole_number
from analytic.errors import InputError
from pp_bayeslin.data.wording import suggestion

#: A path, "-" for standard input, or an open file.
Source = str | os.PathLike[str] | IO[Any]

MISSING = ("NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>")
_UNPACKERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh9": bz2.open, b"\xfd7zXZ": lzma.open}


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


def label_of(source: Source) -> str:
    if isinstance(source, str | os.PathLike):
        return "standard input" if source == "-" else os.fspath(source)
    if not hasattr(source, "read"):
        raise InputError(f"a table must be a DataFrame, a path or an open file, but it is a {type(source).__name__}")
    return str(getattr(source, "name", "the table"))


def open_bytes(source: Source, stack: ExitStack) -> IO[bytes]:
    """The unpacked bytes, in a file that can be rewound. Copies have no name on disk, so none outlives the process."""

    def copied(stream: IO[bytes]) -> IO[bytes]:
        copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        shutil.copyfileobj(stream, copy)
        copy.seek(0)
        return copy

    try:
        if source == "-":
            if sys.stdin is None or sys.stdin.isatty():
                raise InputError("'-' reads the table from standard input, but nothing is piped in")
            file = copied(sys.stdin.buffer)
        elif isinstance(source, str | os.PathLike):
            file = stack.enter_context(Path(source).expanduser().open("rb"))
            file = file if file.seekable() else copied(file)
        else:
            file = io.BytesIO(source.read().encode()) if isinstance(source.read(0), str) else copied(source)
        start = peek(file)
        return next((copied(unpack(file)) for magic, unpack in _UNPACKERS.items() if start.startswith(magic)), file)
    except FileNotFoundError:
        path = Path(label_of(source))
        raise InputError(f"{path} does not exist.{suggestion(path, path.parent.glob('*'))}") from None
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"cannot read {label_of(source)}: {getattr(error, 'strerror', None) or error}") from None


def peek(file: IO[bytes]) -> bytes:
    file.seek(0)
    start = file.read(8)
    file.seek(0)
    return start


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
