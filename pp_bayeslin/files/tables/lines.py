"""A text file's lines, and a quick way through long runs of them that hold nothing but data."""

import re
from collections import deque
from collections.abc import Iterator
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

#: The lines at the end of a file that are always read one by one, since a footer may be among them.
_TAIL = 50


class Lines(Iterator[str]):
    def __init__(self, source: Iterator[str], sep: str) -> None:
        self._source, self._sep, self._ahead = source, sep, deque[str]()
        #: How many lines have been consumed.
        self.count = 0

    def __next__(self) -> str:
        line = self._ahead.popleft() if self._ahead else next(self._source)
        self.count += 1
        return line

    def take_plain(self, rows: int, width: int) -> pa.Table | None:
        """Up to `rows` lines split into columns of text by Arrow, if each is an ordinary row; else none is consumed."""
        self._ahead.extend(islice(self._source, max(rows + _TAIL - len(self._ahead), 0)))
        lines = list(islice(self._ahead, max(min(rows, len(self._ahead) - _TAIL), 0)))
        cells = _split_plain(lines, self._sep, width) if lines else None
        if cells is not None:
            self._ahead = deque(islice(self._ahead, len(lines), None))
            self.count += len(lines)
        return cells


def _split_plain(lines: list[str], sep: str, width: int) -> pa.Table | None:
    text = "".join(lines)
    spaced_quote = ' "' in text and re.search(f'(?m)(^|{re.escape(sep)}) +"', text)
    if width < 2 or sep == " " or not sep.isascii() or spaced_quote or lines[-1].count('"') % 2:
        return None
    names = [str(j) for j in range(width)]
    try:
        cells = pyarrow.csv.read_csv(
            pa.py_buffer(data := text.encode()),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
            pyarrow.csv.ParseOptions(delimiter=sep, newlines_in_values=True),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except ValueError:
        return None
    if len(cells) != len(lines) or pc.any(pc.starts_with(pc.utf8_ltrim_whitespace(cells[0]), "#")).as_py():
        return None
    filled = np.zeros(len(cells), int)
    for column in cells.columns:
        filled += pc.binary_length(pc.utf8_trim_whitespace(column)).to_numpy() > 0
        if filled.min() > 1:  # so no row is empty, or a remark
            return cells
    return None
