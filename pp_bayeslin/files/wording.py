"""Users' names and values inside messages."""

import difflib
import shlex
from collections.abc import Callable, Iterable


def printable(text: object, *, lines: bool = False) -> str:
    """A terminal would obey the control characters in a name, so spell them out; line ends too, unless `lines`."""
    return "".join(c if c.isprintable() or (lines and c == "\n") else repr(c)[1:-1] for c in str(text))


def _short(value: object) -> str:
    text = str(value)
    return text if len(text) <= 60 else text[:57] + "..."


def quoted(value: object) -> str:
    """A value in quotes, cut short, with its control characters spelled out."""
    return repr(_short(value))


def bare(value: object) -> str:
    """The same, with quotes only where it has control characters."""
    return text if (text := _short(value)).isprintable() else repr(text)


def listing(values: Iterable[object], most: int = 12, show: Callable[[object], str] = quoted) -> str:
    """The first few values, and how many more there are."""
    items = list(values)
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return (", ".join(map(show, items[:most])) or "nothing") + more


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
