"""A file's bytes, whether it is named, piped or compressed. Tables and draws are both opened here."""

import io
import os
import re
import shutil
import sys
import tempfile
import zipfile
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

from analytic.errors import InputError
from pp_bayeslin.files.wording import suggestion

#: A path, "-" for standard input, or an open file.
Source = str | os.PathLike[str] | IO[Any]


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
            file = copied(io.BytesIO(source.read().encode()) if isinstance(source.read(0), str) else source)
        packed = _contents(file, stack)
        file = file if packed is None else copied(packed)
        file.seek(0)
        return file
    except FileNotFoundError:
        path = Path(label_of(source))
        raise InputError(f"{path} does not exist.{suggestion(path, path.parent.glob('*'))}") from None
    except (ImportError, MemoryError):
        raise
    except Exception as error:  # each decompressor has errors of its own
        cause = getattr(error, "strerror", None) or f"it may be truncated or damaged ({error})"
        raise InputError(f"cannot read {label_of(source)}: {cause}") from None


def _contents(file: IO[bytes], stack: ExitStack) -> IO[bytes] | None:
    """What a compressed file holds. A workbook and an .npz are archives too, but they have readers of their own."""
    from xopen import xopen

    # Without its name, by which xopen would go: a browser may unpack a download and leave it called .gz.
    nameless = stack.enter_context(open(file.fileno(), "rb", closefd=False))  # noqa: SIM115
    if re.match(rb"BZh(?![1-9]1AY&SY)", nameless.peek()):  # xopen would take this text for bzip2
        return None
    if (unpacked := xopen(nameless, "rb", threads=0)) is not nameless:
        return stack.enter_context(unpacked)
    if not peek(file).startswith(b"PK\x03\x04") or not zipfile.is_zipfile(file):
        return None
    archive = stack.enter_context(zipfile.ZipFile(file))
    names = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX/")]
    return archive.open(names[0]) if len(names) == 1 and not names[0].endswith(".npy") else None


def peek(file: IO[bytes], size: int = 8) -> bytes:
    file.seek(0)
    start = file.read(size)
    file.seek(0)
    return start
