"""The one rule for labels, such as those of pandas: where both sides have them, they are never ignored.

Names (of weights, or of input columns) in another order are matched. Rows in another order are refused, since a sorted
copy with a fresh index looks just the same, and is meant to pair by position. Labels that merely differ, as those of a
lagged series do, pair by position with a warning. If either side has no labels, position is all there is.
"""

import warnings
from collections import Counter
from collections.abc import Hashable, Sequence

import numpy as np

from analytic.arrays import Array, Indices, numeric
from analytic.errors import InputError

Labels = Sequence[Hashable]


def labels_of(value: object, axis: int = 0) -> Labels | None:
    """The labels along an axis of a pandas or xarray object."""
    if hasattr(value, "iloc") and hasattr(value, "axes"):
        return value.axes[axis]
    if hasattr(value, "indexes") and (dims := getattr(value, "dims", ())):
        return value.indexes.get(dims[axis])
    return None


def are_positions(labels: Labels) -> bool:
    """Whether these are 0, 1, 2, …, which pandas supplies when nobody gave any."""
    return (given := np.asarray(labels)).dtype.kind in "iu" and np.array_equal(given, np.arange(len(labels)))


def _pairing(found: Labels, wanted: Labels, name: str, other: str) -> Indices | None:
    """The order that makes `found` into `wanted`, or None if they pair by position."""
    ours, theirs = list(found), list(wanted)
    if ours == theirs:
        return None
    place, known = {label: i for i, label in enumerate(ours)}, set(theirs)
    if len(place) == len(ours) == len(theirs) and place.keys() == known:
        return np.array([place[label] for label in theirs])
    shared = [label for label in ours if label in known], [label for label in theirs if label in place]
    if shared[0] != shared[1] and (place.keys() == known or [*dict.fromkeys(shared[0])] != [*dict.fromkeys(shared[1])]):
        raise InputError(
            f"{other} and {name} share labels, but in different orders, and they cannot be matched one to one. "
            f"Give both the same labels in the same order, or pass {name}.to_numpy() to pair them by position."
        )
    if shared[0] or not (are_positions(found) or are_positions(wanted)):
        at = next((i for i, (a, b) in enumerate(zip(ours, theirs, strict=False)) if a != b), 0)
        warnings.warn(
            f"{other} and {name} have different labels, and are paired by position: {theirs[at]!r} with {ours[at]!r}, "
            f"and so on. If that is meant, as for a lag, pass {name}.to_numpy().",
            stacklevel=5,
        )
    return None


def require_same_rows(found: Labels | None, wanted: Labels | None, name: str, other: str) -> None:
    if found is None or wanted is None or len(found) != len(wanted):  # another check speaks of the lengths
        return
    if hasattr(found, "equals") and found.equals(wanted):  # quick for millions of rows, and right for NaN
        return
    if _pairing(found, wanted, name, other) is not None:
        raise InputError(
            f"{other} and {name} have the same row labels in different orders. Align them with "
            f"{name}.loc[{other}.index], or pass {name}.to_numpy() to pair the rows by position."
        )


def require_rows_kept(output: Labels | None, given: Labels | None, function: str, name: str) -> None:
    """A function of some rows must return them in their order.

    Grouping puts their labels last in a MultiIndex. The 0, 1, 2, … of a new frame say nothing of the order.
    """
    if output is None or given is None or len(output) != len(given):
        return
    if (extra := getattr(output, "nlevels", 1) - getattr(given, "nlevels", 1)) > 0 and hasattr(output, "droplevel"):
        output = output.droplevel(list(range(extra)))
    if list(output) != list(given) and Counter(output) == Counter(given) and not are_positions(output):
        raise InputError(
            f"{function} returned the rows of {name} in another order than their labels have there. "
            "Have it keep their order, for example by ending with .loc[X.index], where X is its argument."
        )


def order_of_names(found: Labels | None, wanted: Labels | None, name: str, other: str) -> Indices | slice:
    """The index that puts entries named `found` into the order of `wanted`."""
    if found is None or wanted is None or len(found) != len(wanted):
        return slice(None)
    ours, theirs = list(map(str, found)), list(map(str, wanted))
    if set(ours) != set(theirs):
        if are_positions(found) or are_positions(wanted) or theirs == [f"w[{i}]" for i in range(len(theirs))]:
            return slice(None)
        if moved := [a for a, b in zip(ours, theirs, strict=True) if a != b and a in theirs]:
            raise InputError(
                f"{name} is labelled {ours[:12]} but {other} are {theirs[:12]}, so {moved[0]!r} would go to another "
                f"place. Use the same labels, or pass {name}.to_numpy() to pair them by position."
            )
    order = _pairing(ours, theirs, name, other)
    return slice(None) if order is None else order


def points(value: object, names: Labels, name: str = "x") -> Array:
    """Points with those coordinates along the last axis. They may be NaN or infinite: draws sometimes are."""
    x = np.atleast_1d(numeric(value, name)).astype(float, copy=False)
    if x.shape[-1] != len(names):
        raise InputError(f"{name} must have {len(names)} coordinates along its last axis, but its shape is {x.shape}")
    return x[..., order_of_names(labels_of(value, -1), names, name, "the coordinates")]
