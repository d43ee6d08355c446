"""A line on standard error that counts the work done, if that is a terminal or a notebook and the work is long."""

import time
from typing import Self

from rich.console import Console
from rich.markup import escape
from rich.status import Status

_PATIENCE = 2.0  # seconds


class Progress:
    """Outside its `with` block it shows nothing."""

    def __init__(self, task: str) -> None:
        self._task, self._count, self._due = escape(task), 0, float("inf")
        self._status: Status | None = None

    def __enter__(self) -> Self:
        self._due = time.monotonic() + _PATIENCE
        return self

    def __call__(self, count: int) -> None:
        self._count += count
        if time.monotonic() > self._due:
            self._due, line = time.monotonic() + 0.2, f"{self._task}: {self._count:,} points so far"
            if self._status is None:
                self._status = Console(stderr=True).status(line)
                self._status.start()
            self._status.update(line)

    def __exit__(self, *_: object) -> None:
        if self._status:
            self._status.stop()
        self._due, self._status = float("inf"), None
