"""The columns that a formula uses: their kinds, their gaps, and the values that its code sees."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from analytic.errors import InputError
from pp_bayeslin.files.tables import Table
from pp_bayeslin.files.wording import counted, listing, option, quoted

#: A number with a unit, a currency, brackets or a trailing sign; or a time of day.
_MEASUREMENT = re.compile(r"(?:[^\w\s]|\s|[A-Z]{3} )*\d[\d.,:' ]*[^\d]{0,12}\d?")


@dataclass(frozen=True)
class Kind:
    #: "numbers", "dates" or "text".
    holds: str
    #: For dates, the day that counts as 0.
    origin: Any = None


def kind_of(column: pd.Series) -> str:
    dates = column.dtype.kind == "M" or isinstance(column.dtype, pd.PeriodDtype)
    return "dates" if dates else "numbers" if column.dtype.kind in "fiubm" else "text"


def as_times(column: pd.Series) -> pd.Series:
    if isinstance(column.dtype, pd.PeriodDtype):
        return column.dt.to_timestamp()
    return column.dt.tz_convert(None) if column.dt.tz else column


def as_operand(column: pd.Series, kind: Kind, raw: bool) -> pd.Series:
    """Numbers as floats, since integers overflow silently in x**10, and dates as days."""
    column = column.reset_index(drop=True)
    if kind.holds == "text" or raw:
        return column
    if kind.holds == "dates":
        column = as_times(column) - kind.origin
    return column / pd.Timedelta(days=1) if column.dtype.kind == "m" else column.astype(float)


def complete_rows(
    table: Table, names: Sequence[str], text: Sequence[str], drop: bool, carried: Sequence[str] = ()
) -> Iterator[pd.DataFrame]:
    """The table's blocks with no gap and no infinity in these columns. Rows that are dropped are counted in a note.

    The `carried` columns come along unchecked.
    """
    gaps: Counter[str] = Counter()
    dropped = total = 0
    for block in table.chunks([*carried, *names], [*carried, *text]):
        absent = block[list(names)].isna()
        lacking = absent.any(axis=1).to_numpy()
        if lacking.any() and not drop:
            at = int(lacking.argmax())
            others = f", and {counted(int(lacking.sum()) - 1, 'more row')} nearby" if lacking.sum() > 1 else ""
            raise InputError(
                f"{table.label}, row {block.index[at]}, column {quoted(absent.iloc[at].idxmax())} is missing (empty, "
                f"NA or NaN){others}. Fill it in, or leave such rows out with {option('drop_missing', True)}"
                + (
                    ". If NA is a category, pass --missing ''"
                    if kind_of(block[absent.iloc[at].idxmax()]) == "text"
                    else ""
                )
            )
        total += len(block)
        if lacking.any():
            gaps.update({name: int(count) for name, count in absent.sum().items() if count})
            dropped, block = dropped + int(lacking.sum()), block[~lacking]
        for name, column in block[list(names)].items():
            if column.dtype.kind == "c":
                raise InputError(f"{table.label}, column {quoted(name)} holds complex numbers")
            if column.dtype.kind == "f" and (infinite := np.isinf(column.to_numpy(float))).any():
                where = f"{table.label}, row {block.index[infinite.argmax()]}, column {quoted(name)}"
                raise InputError(f"{where} is infinity; every value must be finite")
        if len(block):
            yield block
    tally = ", ".join(f"{count:,} in {quoted(name)}" for name, count in gaps.most_common(8))
    if dropped == total:
        raise InputError(f"every row of {table.label} has a missing value ({tally})")
    if dropped:
        table.notes.append(f"Dropped {dropped:,} of {total:,} rows of {table.label} for missing values ({tally}).")


def require_labels(name: str, levels: Sequence[Any], rows: int, label: str) -> None:
    """Refuse text that was surely meant as numbers, such as '12 kg', or that names the rows, as a category."""
    measured = [level for level in levels if _MEASUREMENT.fullmatch(str(level))]
    if 2 * len(measured) > len(levels) and (len(levels) > 10 or 2 * len(levels) > rows):
        raise InputError(
            f"{label}, column {quoted(name)} holds text that looks like numbers ({listing(measured, 3)}). Remove the "
            "units and signs from its cells, or if they are categories, put the column in C() in the formula"
        )
    if len(levels) > max(20, 0.9 * rows):
        raise InputError(
            f"{label}, column {quoted(name)} has {len(levels):,} different texts in {rows:,} rows "
            f"({listing(levels, 3)}), so nearly every row would get a weight of its own. Leave it out of the formula "
            "(after '.', subtract it), or if that is meant, put it in C()"
        )


def lookalikes(levels: Iterable[Any]) -> list[Any]:
    """Levels that differ only in case, spaces or a final stop."""
    groups = defaultdict(list)
    for level in levels:
        groups["".join(str(level).casefold().split()).rstrip(".")].append(level)
    return [level for group in groups.values() if len(group) > 1 for level in group]
