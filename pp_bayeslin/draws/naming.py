"""Find a wanted variable among the names that a source uses, and put its entries in the exact answer's order."""

import re
from collections import defaultdict
from collections.abc import Sequence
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

    def stems(self) -> dict[str, list[str]]:
        """Each variable, with the run's names that make it up."""
        gathered = {key: stem for stem, entries in self._entries.items() for key in entries}
        stems = defaultdict(list)
        for key in self.run.variables:
            stems[gathered.get(key, key)].append(key)
        return stems

    def describe(self) -> str:
        """What there is, for a message."""
        found = []
        # Stan's own columns, such as lp__, come first in its files, and are what the user wants least.
        for name, keys in sorted(self.stems().items(), key=lambda item: item[0].endswith("__")):
            size = sum(prod(self.run.variables[key].shape[2:]) for key in keys)
            found.append("an unnamed array" if name == UNNAMED else name if size == 1 else f"{name} ({size} numbers)")
        return listing(found)


def quantity(name: str) -> str:
    """The noise's sd and its variance are one unknown."""
    return "noise_sd" if name == "noise_var" else name


def entry_names(key: str, shape: tuple[int, ...], labels: Sequence[str] | None) -> list[str]:
    """What a source's user calls each number in one draw of it. Stan writes beta[1,2] as beta.1.2 in its files."""
    if shape:
        return [f"{key}[{label}]" for label in labels or (",".join(map(str, i)) for i in product(*map(range, shape)))]
    found = _ENTRY.fullmatch(key)
    return [f"{found[1]}[{found[3].replace('.', ',')}]" if found and found[3] else key]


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
