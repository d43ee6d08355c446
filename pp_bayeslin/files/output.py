"""Writing files so that a failure or an interruption never leaves half of one."""

import csv
import io
import math
import os
import re
import secrets
import shutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from analytic.errors import InputError

_NUMBER = re.compile(r"-[0-9]*[.,]?[0-9]+([eE][-+]?[0-9]+)?")


def _is_stream(path: Path) -> bool:
    """A pipe or a device, such as /dev/null, must be written to and never replaced."""
    return path.exists() and not path.is_file() and not path.is_dir()


def _draft(target: Path) -> Path:
    return target.with_name(f".{secrets.token_hex(8)}.part")


def check_writable(path: str | os.PathLike[str]) -> None:
    """Raise InputError now, before any long work, if `path` could not be written later."""
    try:
        if _is_stream(Path(path)):
            return
        target = Path(os.path.realpath(path))
        if target.is_dir() or os.fspath(path).endswith(("/", os.sep)):
            raise InputError(f"cannot write {path}: it is a folder; give the name of a file")
        if not target.parent.is_dir():
            raise InputError(f"cannot write {path}: the folder {target.parent} does not exist")
        if target.exists() and not os.access(target, os.W_OK):
            raise InputError(f"cannot write {path}: the file is read-only")
        probe = _draft(target)
        probe.touch(exist_ok=False)
        probe.unlink()
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


def write_atomically(path: str | os.PathLike[str], content: str | bytes) -> None:
    """Replace the file in one step, so that it holds either all of the old content or all of the new (UTF-8)."""
    check_writable(path)
    data = content.encode(errors="backslashreplace") if isinstance(content, str) else content
    target = Path(os.path.realpath(path))
    draft = _draft(target)
    try:
        if _is_stream(Path(path)):
            Path(path).write_bytes(data)
            return
        try:
            with draft.open("xb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


def write_csv(path: str | os.PathLike[str], header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write a table atomically, with numbers in full and text that a spreadsheet will not take for a formula."""

    def inert(cell: object) -> object:
        live = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) and not _NUMBER.fullmatch(cell)
        return f"'{cell}" if live else cell

    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(inert, header))
    writer.writerows(map(inert, row) for row in rows)
    content = text.getvalue()
    # Excel reads UTF-8 only after a byte-order mark, which other programs are spared when they can be.
    write_atomically(path, content if content.isascii() else "\ufeff" + content)


def for_json(value: object, number: Callable[[float], float] = float) -> Any:
    """The value in JSON's own types: null for what is not finite, and every other float through `number`."""
    if isinstance(value, np.ndarray | np.generic):
        return for_json(value.tolist(), number)
    if isinstance(value, Mapping):
        return {str(key): for_json(item, number) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [for_json(item, number) for item in value]
    if isinstance(value, float):
        return number(value) if math.isfinite(value) else None
    return value
