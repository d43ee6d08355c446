"""Results go to standard output; progress and messages go to standard error. Users' text stays text."""

from __future__ import annotations

import io
import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout, suppress
from typing import TYPE_CHECKING, Any, TextIO

from pp_bayeslin.files.output import for_json
from pp_bayeslin.files.wording import printable

if TYPE_CHECKING:
    from rich.console import Console
    from rich.table import Table

#: Of the objects that --json prints. Keys may be added without changing it.
FORMAT_VERSION = 1
_pending: dict[str, Any] = {}


def tell(message: str) -> None:
    print(printable(message, lines=True), file=sys.stderr, flush=True)


class Unfailing:
    """A standard stream that falls silent at its first error, and keeps it. Whoever was writing carries on."""

    def __init__(self, stream: TextIO | None, descriptor: int) -> None:
        self.error: OSError | None = None
        if stream is None:  # closed from the start, as by `>&-`
            _discard(descriptor)
            stream = open(descriptor, "w", closefd=False)  # noqa: SIM115
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # a name in any script, on any terminal
        self._stream = stream

    def __getattr__(self, name: str) -> object:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        self._attempt(lambda: self._stream.write(text))
        return len(text)

    def flush(self) -> None:
        self._attempt(self._stream.flush)

    def _attempt(self, action: Callable[[], object]) -> None:
        try:
            action()
        except OSError as error:
            self.error = self.error or error
            _discard(self._stream.fileno())  # or Python's own last flush would fail, and change the exit status


def _discard(descriptor: int) -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)


def console(stderr: bool = False) -> Console:
    """A console that reads no markup. Output that is piped gets room for whole tables."""
    from rich.console import Console

    piped = not (sys.stderr if stderr else sys.stdout).isatty() and "COLUMNS" not in os.environ
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, width=120 if piped else None)


def table(heading: Sequence[str], rows: Iterable[Sequence[object]], text: Sequence[int] = (0,)) -> Table:
    """The `text` columns are set left and may wrap; the rest are numbers, which are never cut."""
    from rich.table import Table

    grid = Table(box=None, pad_edge=False, header_style="bold")
    for i, name in enumerate(heading):
        grid.add_column(printable(name), justify="left" if i in text else "right", overflow="fold")
    for row in rows:
        grid.add_row(*map(printable, row))
    return grid


@contextmanager
def progress_bar() -> Iterator[Callable[[str, float], None]]:
    """Gives a function of (task, share done). A job that ends within its first step shows nothing."""
    from rich.progress import Progress

    bars = Progress(console=console(stderr=True), redirect_stdout=False, redirect_stderr=False)
    tasks: dict[str, Any] = {}

    def advance(task: str, share: float) -> None:
        if not tasks and (share >= 1 or task != "Reading"):
            return
        if task not in tasks:
            for earlier in tasks.values():
                bars.update(earlier, completed=1)
            bars.start()
            tasks[task] = bars.add_task(task, total=1)
        bars.update(tasks[task], completed=share)

    try:
        yield advance
    finally:
        if tasks:
            bars.stop()


def emit_json(content: Mapping[str, Any]) -> None:
    """Name the one object that --json prints when the command ends. A number that is not finite becomes null."""
    _pending.clear()
    _pending.update({"version": FORMAT_VERSION, **for_json(content)})


@contextmanager
def json_only() -> Iterator[None]:
    """Send all that is printed to standard error, compiled code's and child processes' too, then print the object."""
    _pending.clear()
    sys.stdout.flush()
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        sys.stdout.flush()
        with suppress(OSError, TypeError):  # C's own buffer, where the platform lets us reach it
            import ctypes

            ctypes.CDLL(None).fflush(None)
        os.dup2(saved, 1)
        os.close(saved)
    if _pending:
        print(json.dumps(_pending, allow_nan=False))
