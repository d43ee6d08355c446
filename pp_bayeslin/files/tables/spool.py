"""Rows that were parsed once and can be read again, by block or by column, without all being in memory."""

import pickle
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress

import pandas as pd

from analytic.errors import InputError

#: Beyond this many bytes the rows move to a temporary file.
IN_MEMORY = 32 << 20


class Spool:
    """The file has no name on disk: nothing else can write the pickles in it, and it never outlives the process."""

    def __init__(self, label: str) -> None:
        self.label, self.rows = label, 0
        self._file = tempfile.SpooledTemporaryFile(IN_MEMORY)  # noqa: SIM115
        self._blocks: list[tuple[int, dict[str, int]]] = []

    def close(self) -> None:
        with suppress(OSError):  # what a full disk did not take is no longer wanted
            self._file.close()

    def append(self, block: pd.DataFrame) -> None:
        self._blocks.append((self._put(block.index), {name: self._put(block[name].array) for name in block}))
        self.rows += len(block)

    def _put(self, value: object) -> int:
        at = self._file.seek(0, 2)
        try:
            pickle.dump(value, self._file)
            self._file.flush()
        except OSError as error:
            raise InputError(
                f"cannot keep the rows of {self.label} in a temporary file: {error.strerror}. "
                "Set TMPDIR to a folder with more room"
            ) from None
        return at

    def _get(self, at: int) -> object:
        self._file.seek(at)
        return pickle.load(self._file)

    def blocks(self, names: Sequence[str]) -> Iterator[pd.DataFrame]:
        for index, columns in self._blocks:
            yield pd.DataFrame({name: self._get(columns[name]) for name in names}, index=self._get(index))

    def read(self, names: Sequence[str]) -> pd.DataFrame:
        return pd.concat(self.blocks(names))
