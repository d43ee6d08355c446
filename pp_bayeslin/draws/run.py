"""What every reader gives: a list of what a source holds, with the numbers left unread until they are chosen."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

from numpy.typing import ArrayLike

from analytic.arrays import Indices
from analytic.errors import InputError
from pp_bayeslin.files import wording

MAX_NUMBERS = 250_000_000
"""The most numbers read at once: 2 GB as float64, or a million draws of 250 weights."""

UNNAMED = ""
"""The name of a bare array, which stands for the first variable wanted."""

# Messages about draws list shapes and phrases, which read better without quotes.
listing = partial(wording.listing, show=wording.bare)


@dataclass(frozen=True)
class Stored:
    """One variable, or one column of a table, as its source holds it."""

    shape: tuple[int, ...]
    load: Callable[[], ArrayLike]
    ordered: bool = False  # the source itself says that the first two axes are chain and draw
    labels: tuple[str, ...] | None = None  # of a vector's entries
    note: str | None = None  # for the user, if this variable is chosen
    names: tuple[str, ...] | None = None  # what an earlier source called the entries
    group: str | None = None  # of an ArviZ container


@dataclass(frozen=True)
class Run:
    """The contents of one container or file. `origin` names it in messages."""

    origin: str
    variables: Mapping[str, Stored]
    divergences: int | None = None
    ensemble: bool = False
    resolution: float = 0.0  # where the source states its own precision
    notes: tuple[str, ...] = ()
    lengths: tuple[int, ...] | None = None  # of chains that differ in length, and are held end to end as one
    rows: Indices | None = None  # where each (chain, draw) stands in a table


def check_size(numbers: int, origin: str) -> None:
    """Refuse draws past the limit, from their shape alone."""
    if numbers > MAX_NUMBERS:
        raise InputError(
            f"{origin}: {numbers:,} numbers are to be read, and the limit is {MAX_NUMBERS:,}. "
            "Thin the chains, or check fewer variables at a time."
        )
