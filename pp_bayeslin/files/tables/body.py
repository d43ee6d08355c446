"""The rows below the header, checked for shape and gathered into blocks."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice, tee

from analytic.errors import InputError
from pp_bayeslin.files.tables.cells import looks_like_value
from pp_bayeslin.files.tables.grid import Grid, Row
from pp_bayeslin.files.tables.layout import Layout, is_comment
from pp_bayeslin.files.wording import counted, listing, option

_TOTAL = re.compile(
    r"((grand|sub) ?)?(totals?|totale|totaal|sum|summe|somme|suma|gesamt|average|mean|(?-i:All)|合計|合计|итого)"
    r"( ?\(.*\))?:?",
    re.IGNORECASE,
)
#: These mark a summary only beside one of the labels above.
_STATISTIC = re.compile(r"(s\.?[de]|std|st(d|andard)?\.? ?dev\w*|median|min(imum)?|max(imum)?|count|n)\.?:?", re.I)
_FOOTNOTE = re.compile(r"(sources?|notes?|quelle|fuente|fonte) ?:", re.IGNORECASE)


def _without_last(rows: Iterable[Row], count: int) -> Iterator[Row]:
    ahead, behind = tee(rows)
    return (next(behind) for _ in islice(ahead, count, None))


def data_rows(
    grid: Grid, layout: Layout, label: str, skip_footer: int | None, notes: list[str], remarks: list[Row]
) -> Iterator[Row]:
    """Each row of data, with exactly the header's width. The rows of text below the table are left in `remarks`."""
    width, start = layout.width, layout.start
    rows = _filled(grid.rows, layout, label, notes)
    recent: deque[Row] = deque(maxlen=12)
    last: Row = (start - 1, [])
    for number, cells in _without_last(rows, skip_footer) if skip_footer else rows:
        # Lone text is a remark if no data follows it. In a narrow table, a gap must set it apart from a last row.
        if skip_footer is None and last[1] and (len(cells) < 2 or not cells[1] or ":" in cells[0]):
            lone = [cell for cell in cells if cell.strip()]
            apart = width > 1 and (remarks or number > last[0] + 1 or len(cells) < width - 1)
            if _FOOTNOTE.match(cells[0]) or (apart and len(lone) == 1 and not looks_like_value(lone[0])):
                remarks.append((number, cells))
                continue
        if remarks:
            yield from (_fitted(row, grid, width, label) for row in remarks)
            remarks.clear()
        recent.append(last := (number, cells))
        yield last if len(cells) == width else _fitted(last, grid, width, label)
    if remarks:
        notes.append(f"{counted(len(remarks), 'row')} of text below the table in {label} went unread.")
    if skip_footer is None:
        _refuse_summaries(list(recent), label, len(remarks))


def _refuse_summaries(rows: list[Row], label: str, remarks: int) -> None:
    """Rows at the end that are labelled Total, Mean, SD and the like would pass for observations.

    Their numbers need not show it: an average may be weighted, and a table may be too short to tell.
    """
    titles = [next((cell.strip() for cell in cells if cell.strip()), "") for _, cells in rows]
    start = len(rows)
    while start > 0 and (_TOTAL.fullmatch(titles[start - 1]) or _STATISTIC.fullmatch(titles[start - 1])):
        start -= 1
    block = titles[start:]
    # A label that repeats there is a category.
    if start and len(set(block)) == len(block) and any(map(_TOTAL.fullmatch, block)):
        which = "the last row is" if len(block) == 1 else f"the last {len(block)} rows are"
        raise InputError(
            f"{label}, row {rows[start][0]}: {which} labelled {listing(block)}, which may be a summary and not data. "
            f"Leave it out with {option('skip_footer', len(block) + remarks)}, or keep it with 0"
        )


def _filled(rows: Iterable[Row], layout: Layout, label: str, notes: list[str]) -> Iterator[Row]:
    comments: list[int] = []
    gaps: list[Row] = []
    started = False
    for number, cells in rows:
        if number < layout.start:
            continue
        if layout.width == 1:  # an empty row between two values is then a missing value
            if not any(map(str.strip, cells)):
                gaps += [(number, [""])] * started
                continue
            yield from gaps if looks_like_value(cells[0]) else ()
            gaps, started = [], True
        if not cells:
            continue
        if cells[0][:1] not in " \t\u00a0#":  # the usual row
            yield number, cells
        elif is_comment(cells, layout.width):
            comments += [number] * (len(cells) == layout.width)
        elif any(map(str.strip, cells)):
            yield number, cells
    if comments:
        notes.append(f"Skipped {counted(len(comments), 'comment')} (#) in {label}, the first at row {comments[0]}.")


def _fitted(row: Row, grid: Grid, width: int, label: str) -> Row:
    number, cells = row
    # A workbook leaves out empty cells at the end of a row. In text, a lost separator would shift the cells.
    if (grid.sep is not None and len(cells) < width) or any(map(str.strip, cells[width:])):
        advice = (
            "Give every column a name"
            if grid.sep is None
            else f"Look for a stray or missing {grid.sep!r}; --sep names the separator, --skip-footer cuts a footer"
        )
        if grid.sep == "\t":
            advice += f". If any run of tabs and spaces separates cells, pass {option('sep', 'space')}"
        raise InputError(
            f"{label}, row {number} has {counted(len(cells), 'cell')}, but the header has {width}. {advice}"
        )
    return number, (cells + [""] * width)[:width]


def blocks(rows: Iterable[Row], size: int) -> Iterator[tuple[list[int], list[str]]]:
    """The numbers of `size` rows at a time, and their cells in one flat list."""
    numbers: list[int] = []
    flat: list[str] = []
    for number, cells in rows:
        numbers.append(number)
        flat += cells
        if len(numbers) == size:
            yield numbers, flat
            numbers, flat = [], []
    if numbers:
        yield numbers, flat
