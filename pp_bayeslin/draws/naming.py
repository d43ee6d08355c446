"""Find a wanted variable among the names that a source uses, and put its entries in the exact answer's order."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from math import prod

from analytic.errors import InputError
from pp_bayeslin.draws.run import UNNAMED, Run, listing

# beta[1,2] and w[age]; Stan's beta.1.2, which R's read.csv ends with a dot; PyMC3's w__0_1.
_ENTRY = re.compile(r"(.+?)(?:\[(.+)\]|\.(\d+(?:\.\d+)*)\.?|__(\d+(?:_\d+)*))", re.ASCII | re.DOTALL)
_INDICES = re.compile(r"\s*\d{1,9}(?:\s*[,._]\s*\d{1,9})*\s*", re.ASCII)


@dataclass(frozen=True)
class Match:
    """The source's names that make up one variable, in order, with the labels that the source gives the entries."""

    keys: tuple[str, ...]
    labels: tuple[str, ...] | None = None
    grid: tuple[int, ...] | None = None  # the shape that numbered columns span


class Catalogue:
    """The variables of a run, with columns such as beta[1] and beta[2] gathered under their stem."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self._entries: dict[str, dict[str, str]] = defaultdict(dict)
        for key in run.variables:
            if found := _ENTRY.fullmatch(key):
                self._entries[found[1]][key] = found[2] or found[3] or found[4]

    def find(self, name: str) -> Match | None:
        """The variable of that name, whole or as numbered or labelled columns."""
        if name in self.run.variables:
            return Match((name,), self.run.variables[name].labels)
        if not (entries := self._entries.get(name)):
            return None
        if not all(_INDICES.fullmatch(index) for index in entries.values()):
            return Match(tuple(entries), tuple(entries.values()))
        # Sorting by index undoes Stan's column-major order, and any alphabetical one.
        keys = {tuple(map(int, re.findall(r"\d+", index))): key for key, index in entries.items()}
        indices = sorted(keys)
        first = min(indices[0])
        grid = tuple(last - first + 1 for last in indices[-1])
        complete = first in (0, 1) and prod(grid) == len(entries) and min(grid) > 0
        if not complete or indices != list(product(*(range(first, first + n) for n in grid))):
            raise InputError(
                f"{self.run.origin}: the columns of {name!r} are not numbered once each from 0 or from 1 without gaps: "
                f"found {listing(entries)}. If that is meant, list them in order with var."
            )
        return Match(tuple(keys[index] for index in indices), grid=grid)

    def mapped(self, ours: str, theirs: str | Sequence[str]) -> Match:
        """What `var` points to. A list states the order itself, so labels play no part in it."""
        keys: list[str] = []
        for name in [theirs] if isinstance(theirs, str) else theirs:
            if (match := self.find(name)) is None:
                raise InputError(
                    f"{self.run.origin}: var maps {ours!r} to {name!r}, which is not there. Found {self.describe()}."
                )
            if isinstance(theirs, str):
                return match
            keys += match.keys
        if len(set(keys)) < len(keys):
            raise InputError(f"var names a column twice for {ours!r}: {listing(theirs)}. Name each once.")
        return Match(tuple(keys))

    def sizes(self) -> dict[str, int | None]:
        """The numbers in one draw of each variable; None where the axes are not known."""
        gathered = {key: stem for stem, entries in self._entries.items() for key in entries}
        sizes: dict[str, int | None] = {}
        for key, stored in self.run.variables.items():
            if key in gathered:
                sizes[gathered[key]] = len(self._entries[gathered[key]])
            else:
                known = stored.ordered or len(stored.shape) != 2
                sizes[key] = prod(stored.shape[2:]) if known else None
        return sizes

    def describe(self) -> str:
        """What there is, for a message."""
        return listing(
            "an unnamed array" if name == UNNAMED else name if size in (1, None) else f"{name} ({size} numbers)"
            for name, size in self.sizes().items()
        )

    def suggest(self, wanted: Mapping[str, tuple[int, ...]], taken: Sequence[str] = ()) -> str | None:
        """A `var` that would fit by size, written for Python and for the command line."""
        spare = {name: size for name, size in self.sizes().items() if name not in taken and not name.endswith("__")}
        for ours, shape in wanted.items():
            size = prod(shape)
            fitting = [name for name, held in spare.items() if held == size]
            fitting = fitting or [name for name, held in spare.items() if held is None]
            if fitting:
                return f"var={{{ours!r}: {fitting[0]!r}}} (on the command line, --var {ours}={fitting[0]})"
            if 1 < len(spare) <= 12 and sum(held or 1 for held in spare.values()) == size:
                return f"var={{{ours!r}: {list(spare)}}} (on the command line, --var {ours}={','.join(spare)})"
        return None


def reordering(what: str, theirs: Sequence[str] | None, ours: Sequence[str] | None) -> list[int] | None:
    """The positions that put labelled entries in the exact answer's order; None if they are to stay as they are."""
    if theirs is None or ours is None or len(theirs) != len(ours) or tuple(theirs) == tuple(ours):
        return None
    position = {label: i for i, label in enumerate(theirs)}
    if len(position) == len(ours) and set(position) == set(ours):
        return [position[label] for label in ours]
    if any(label in position and theirs[i] != label for i, label in enumerate(ours)):
        raise InputError(
            f"{what} is labelled {listing(theirs)}, but the exact answer has {listing(ours)}: some names are shared "
            "and stand in other places. Give both the same names; or, to match by position, put the variable in a "
            "list, as in var={'w': ['w']}."
        )
    return None
