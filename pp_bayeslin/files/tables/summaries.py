"""Noticing, by its numbers alone, a row that is the sum or the mean of other rows.

Each column in which a row agrees with such a statistic is evidence, the more so the less likely the agreement is by
chance. So 3 below 1 and 2 is none, and a mean that is right to eight digits is plenty.
"""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

#: How many rows at either end of a table are a likely place for a summary.
EDGE = 6
#: Every one of the first rows is tried. Later, only the largest and the last of each block are, to bound the memory.
_FIRST_ROWS = 2_000
_MOST_COLUMNS = 50
#: How much likelier a summary must be than a coincidence, at an end of the table. Elsewhere, this times the rows.
_ODDS = 2_000


class Summary(NamedTuple):
    row: Hashable
    #: 1 for the last row.
    from_end: int
    statistic: str
    of: str


class Summaries:
    """Is shown a table block by block, and keeps the rows that may be summaries, with the totals down to each."""

    def __init__(self) -> None:
        self.count = 0
        self._rows: list[Hashable] = []
        self._places: list[np.ndarray] = []
        #: By a column's position: for each block, the kept rows' values, running sums and running counts.
        self._kept: dict[int, list[np.ndarray]] = {}

    def add(self, rows: pd.Index, columns: Sequence[pd.Series]) -> None:
        numeric = [j for j, column in enumerate(columns) if column.dtype.kind in "fiu"]
        chosen = [j for j in self._kept if j in numeric] if self.count else numeric[:_MOST_COLUMNS]
        values = {j: columns[j].to_numpy(float, na_value=np.nan) for j in chosen}
        largest = [np.where(np.isfinite(column), abs(column), 0).argmax() for column in values.values()]
        ends = np.r_[: min(max(_FIRST_ROWS - self.count, 0), len(rows)), max(len(rows) - EDGE, 0) : len(rows)]
        keep = np.union1d(ends, np.array(largest, int))
        self._kept = {j: self._kept.get(j, []) for j in chosen}
        for j, column in values.items():
            known, blocks = np.isfinite(column), self._kept[j]
            _, total, count = blocks[-1][:, -1] if blocks else (0, 0, 0)
            with np.errstate(all="ignore"):
                sums, counts = total + np.where(known, column, 0).cumsum()[keep], count + known.cumsum()[keep]
            blocks.append(np.array([np.where(known[keep], column[keep], np.nan), sums, counts]))
        self._rows += list(rows[keep])
        self._places.append(self.count + keep)
        self.count += len(rows)

    @np.errstate(all="ignore")
    def find(self) -> Summary | None:
        """The first row that is a summary beyond reasonable doubt."""
        if not self._kept or self.count < 4:
            return None
        x, sums, counts = np.stack([np.hstack(blocks) for blocks in self._kept.values()], axis=-1)
        place, reach = np.concatenate(self._places), min(EDGE, self.count // 3)
        top, bottom = place < reach, place >= self.count - reach
        cells = _Cells(x)
        above, below = (sums - x, counts - 1), (sums[-1] - sums, counts[-1] - counts)
        others = (sums[-1] - x, np.broadcast_to(counts[-1] - 1, x.shape))
        needed = np.log(_ODDS * np.where(top | bottom, 1, self.count))
        found = []
        for of, (total, count), likely in [
            ("the other rows", others, np.ones_like(top)),
            ("the rows above it", above, bottom),
            ("the rows below it", below, top),
        ]:
            # However heavy the tail, only one row in `count` can be as large as the rest together.
            width = np.where(abs(total) > cells.spread, abs(total) * count, cells.spread)
            as_sum = cells.evidence(total, np.sqrt(count), width, count >= 3)
            # A subtotal may be anywhere, but a series often crosses its running mean, and a grid has a centre.
            telling = (count >= 3) & ((top | bottom)[:, None] | ~cells.symmetric)
            as_mean = cells.evidence(total / count, 1 / np.sqrt(count), cells.spread, telling)
            for statistic, hits in [("sum", as_sum > needed), ("mean", (as_mean > needed) & likely)]:
                found += [Summary(self._rows[i], self.count - int(place[i]), statistic, of) for i in hits.nonzero()[0]]
        return max(found, key=lambda summary: summary.from_end, default=None)


class _Cells:
    """Rows by columns of numbers, NaN where there is none, and how finely they are written."""

    def __init__(self, x: np.ndarray) -> None:
        self.x, known = x, ~np.isnan(x)
        #: The unit of each number's last digit that is not 0, and the usual one of each column.
        self.unit = np.where(x != 0, 1e-13 * abs(x), np.nan)
        for decimals in range(12, -7, -1):
            np.maximum(self.unit, 10.0**-decimals, out=self.unit, where=x.round(decimals) == x)
        self.usual = np.sort(self.unit, axis=0)[np.isfinite(self.unit).sum(0) // 3, np.arange(x.shape[1])]
        count = known.sum(0)
        centred = np.where(known, x - np.nansum(x, 0) / count, 0)
        sd = np.sqrt((centred**2).sum(0) / count)
        #: One over the density at the mean, were the column normal.
        self.spread = np.sqrt(2 * np.pi) * sd
        self.symmetric = abs((centred**2 * centred).sum(0)) < 1e-6 * count * sd**3
        # Zeros, repeats and even steps (0 + 1 + 2 = 3) agree with sums and means for no reason.
        steps = np.diff(np.pad(x, [(2, 2), (0, 0)], constant_values=np.nan), axis=0)
        even = np.isclose(steps[1:], steps[:-1], rtol=1e-3, atol=0)
        self.telling = known & (x != 0) & (steps[1:-2] != 0) & (steps[2:-1] != 0) & ~even[:-2] & ~even[2:]

    def evidence(self, target: np.ndarray, rounding: np.ndarray, width: np.ndarray, telling: np.ndarray) -> np.ndarray:
        """For each row, the log odds that about half of its cells were computed as `target`, against chance.

        By chance, a cell would lie anywhere in a range of this `width`. The target was perhaps computed before the
        cells were rounded, which moves it by up to `rounding` of their units.
        """
        gap = abs(self.x - target)
        chance = np.maximum(2 * gap, np.minimum(self.unit, self.usual)) / width
        odds = np.where(gap <= 0.51 * self.unit + rounding * self.usual, 1 / chance, 0)
        return np.log((1 + odds) / 2, where=self.telling & telling, out=np.zeros_like(gap)).sum(axis=1)
