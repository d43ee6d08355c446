"""Users' names and values inside messages."""

import difflib
import shlex
from collections.abc import Iterable


def quoted(value: object) -> str:
    """A value in quotes, cut short, with its control characters spelled out."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listing(values: Iterable[object], most: int = 12) -> str:
    items = list(values)
    return ", ".join(map(quoted, items[:most])) + (f" and {len(items) - most:,} more" if len(items) > most else "")


def suggestion(wrong: object, known: Iterable[object]) -> str:
    """A sentence that offers the nearest known name, if one is near."""
    by_folded = {str(name).casefold(): name for name in known}
    near = difflib.get_close_matches(str(wrong).casefold(), by_folded, n=1)
    return f" Did you mean {quoted(by_folded[near[0]])}?" if near else ""


def option(name: str, value: object) -> str:
    """An option as both the command line and Python spell it."""
    typed = "" if value is True else f" {value!r}" if value in (",", ".") else f" {shlex.quote(str(value))}"
    return f"--{name.replace('_', '-')}{typed} (in Python, {name}={value!r})"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
