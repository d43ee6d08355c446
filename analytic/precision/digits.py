"""Choosing the precision: compute, count the correct digits, and compute again with more words if they are too few."""

import math
import warnings
from collections.abc import Callable, Sequence
from typing import Protocol, TypeVar

import numpy as np

from analytic.arrays import Array
from analytic.errors import AccuracyWarning, InputError
from analytic.precision.factor import Singular

#: Words of each arithmetic that is tried, in order. Six hold about 87 digits.
LADDER = (1, 2, 3, 4, 6)
#: Results are handed over as doubles, after a few last roundings.
MOST_DIGITS = 14.0
WARN_BELOW = 6.0
REFUSE_BELOW = 2.0


class Counted(Protocol):
    @property
    def digits(self) -> float: ...


Result = TypeVar("Result", bound=Counted)


def count_digits(*relative_errors: Array | float) -> float:
    """The digits that the worst of these errors leaves, rounded down to a tenth."""
    worst = np.max([np.max(error, initial=0.0) for error in relative_errors])
    if not worst < 1:
        return 0.0
    return math.floor(10 * -math.log10(max(worst, 10**-MOST_DIGITS)) + 1e-9) / 10


def relative(error: Array | float, size: Array | float) -> Array:
    """error / size, where no error in a quantity that is exactly zero counts as none."""
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        return np.where(np.equal(error, 0), 0.0, np.divide(error, size))


def climb(compute: Callable[[int], Result], ladder: Sequence[int], wanted: float) -> Result:
    """The first result up the ladder that has the wanted digits, or else the last one."""
    for words in ladder[:-1]:
        try:
            result = compute(words)
        except Singular:
            continue
        if result.digits >= wanted:
            return result
    return compute(ladder[-1])


def most_precise(compute: Callable[[int], Result], plan: tuple[Sequence[int], float], what: str, advice: str) -> Result:
    """Climb a ladder to the wanted digits, and say so if there are never enough."""
    try:
        result = climb(compute, *plan)
    except Singular:
        require_digits(0.0, what, advice)
        raise
    require_digits(result.digits, what, advice)
    return result


def require_digits(digits: float, what: str, advice: str, enough: float | None = None) -> None:
    """Refuse a result that has almost no correct digits, and warn about one that has few."""
    if digits < REFUSE_BELOW:
        raise InputError(f"{what} cannot be computed: rounding would leave under {REFUSE_BELOW:g} digits. {advice}")
    if digits < (enough or WARN_BELOW):
        warnings.warn(f"{what} may have only {digits:g} correct digits. {advice}", AccuracyWarning, stacklevel=4)
