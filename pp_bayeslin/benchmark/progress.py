"""A line for each finished run, on standard error, above a bar if that is a terminal."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from pp_bayeslin.benchmark.results import Record
from pp_bayeslin.files.wording import printable


@contextmanager
def showing(wanted: bool, done: int, total: int) -> Iterator[Callable[[Record], None]]:
    if not wanted:
        yield lambda record: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
    console.print(f"{total - done} of {total} runs to do" + f"; {done} already done" * bool(done))
    columns = BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    bar = Progress(*columns, console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal)
    task = bar.add_task("", total=total, completed=done)

    def show(record: Record) -> None:
        bar.advance(task)
        why = record.get("error") or ", ".join(record["causes"])
        run = f"{record['target']}, {record['sampler']}, seed {record['seed']}"
        line = f"[{bar.tasks[0].completed:.0f}/{total}] {run}: {record['verdict']}" + f" ({why})" * bool(why)
        console.print(printable(line))

    with bar:
        yield show
