"""A file's bytes, whether it is named, piped or compressed. Tables and draws are both opened here."""

import bz2
import gzip
import io
import lzma
import os
import re
import shutil
import sys
import tempfile
import zipfile
import zlib
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

from analytic.errors import InputError
from pp_bayeslin.files.wording import suggestion

#: A path, "-" for standard input, or an open file.
Source = str | os.PathLike[str] | IO[Any]

_UNPACKERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh[1-9]1AY&": bz2.open, b"\xfd7zXZ": lzma.open}
# zipfile raises RuntimeError for a password, or for a method of compression that it lacks.
_UNREADABLE = (OSError, ValueError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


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

    if source == "":
        raise InputError("the name of a file is empty")
    if source == "-" and (sys.stdin is None or sys.stdin.isatty()):
        raise InputError("'-' reads from standard input, but nothing is piped in")
    try:
        if source == "-":
            file = copied(sys.stdin.buffer)
        elif isinstance(source, str | os.PathLike):
            file = stack.enter_context(Path(source).expanduser().open("rb"))
            file = file if file.seekable() else copied(file)
        else:
            file = io.BytesIO(source.read().encode()) if isinstance(source.read(0), str) else copied(source)
        packed = _contents(file, stack)
        file.seek(0)
        return file if packed is None else copied(packed)
    except FileNotFoundError:
        path = Path(label_of(source))
        raise InputError(f"{path} does not exist.{suggestion(path, path.parent.glob('*'))}") from None
    except _UNREADABLE as error:
        cause = getattr(error, "strerror", None) or f"it may be truncated or damaged ({error})"
        raise InputError(f"cannot read {label_of(source)}: {cause}") from None


def _contents(file: IO[bytes], stack: ExitStack) -> IO[bytes] | None:
    """What a compressed file holds. A workbook and an .npz are archives too, but they have readers of their own."""
    start = peek(file)
    if start.startswith(b"PK\x03\x04") and zipfile.is_zipfile(file):
        archive = stack.enter_context(zipfile.ZipFile(file))
        names = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX/")]
        return archive.open(names[0]) if len(names) == 1 and not names[0].endswith(".npy") else None
    return next((unpack(file) for magic, unpack in _UNPACKERS.items() if re.match(magic, start)), None)


def peek(file: IO[bytes], size: int = 8) -> bytes:
    file.seek(0)
    start = file.read(size)
    file.seek(0)
    return start
