"""From rows to a solution, by the cheapest route that is accurate enough."""

from collections.abc import Callable
from typing import Any

import numpy as np

from analytic.arrays import Array, require_memory
from analytic.distributions.normal import Moments
from analytic.distributions.spread import RootSpread, Spread, row_norms
from analytic.errors import InputError
from analytic.linear.dual import DualSolution, Rows, suits_dual
from analytic.linear.solve import Solution, require_identified
from analytic.linear.summary import Summary, summarise, summarise_block
from analytic.models.features import Design
from analytic.models.noise import Noise
from analytic.models.priors import WeightPrior
from analytic.precision.digits import LADDER, climb, require_digits
from analytic.precision.factor import Singular
from analytic.precision.wide import concatenate

Reduced = Summary | Rows
#: The precision of rows that are seen only once, which cannot be read again if it proves too short.
STREAM_WORDS = 3
ADVICE = "Centre and scale the inputs, drop columns that repeat others, or narrow the prior."
_KEPT_ROOT = 2**25  # entries of a predictive's root, beyond which only its means and sds are kept


def precision_plan(rows: int, size: int) -> tuple[tuple[int, ...], float]:
    """The arithmetics to try and the digits to ask for: more where they are cheap.

    A mean near zero is counted against its sd, which shrinks as the rows grow; so the largest fits ask for fewest.
    """
    work = (rows + 20 * size) * max(size, 10) ** 2
    return (LADDER[2:], 12.5) if work <= 2e6 else (LADDER, 10.0 if work <= 2e8 else 9.0)


def solve_summary(summary: Summary, prior: WeightPrior, names: tuple[str, ...]) -> Solution:
    """Solve, and raise `Singular` if the summary's precision is too short."""
    try:
        solution = Solution(summary, prior)
        inflation = np.square(solution.sd * summary.lengths[:-1])
        if solution.digits > 0 and (inflation[prior.flat] < 1e26).all():
            return solution
    except Singular:
        solution = None
    if not prior.proper and summary.words >= STREAM_WORDS:
        require_identified(summary, prior, names)
    if solution is None or (not prior.proper and summary.words < STREAM_WORDS):
        raise Singular(0)
    return solution


def _checked(compute: Callable[[], Solution]) -> Solution:
    try:
        solution = compute()
    except Singular:
        solution = None
    require_digits(solution.digits if solution else 0.0, "The posterior", ADVICE)
    assert solution is not None
    return solution


def solve_rows(design: Design, y: Array, noise: Noise, prior: WeightPrior) -> Solution | DualSolution:
    """Fit rows that can be read again, in more words each time, until the digits suffice."""
    if suits_dual(len(y), prior):
        return DualSolution(Rows.of(design, y, noise), prior)
    ladder, wanted = precision_plan(len(y), design.size)

    def attempt(words: int) -> Solution:
        if words == 2 and _surely_too_short(design, y, prior, noise, wanted):
            raise Singular(0)
        return solve_summary(summarise(design, y, noise, words), prior, design.names)

    return _checked(lambda: climb(attempt, ladder, wanted))


def _surely_too_short(design: Design, y: Array, prior: WeightPrior, noise: Noise, wanted: float) -> bool:
    """Whether a sample of tall rows shows that two words will not do, which saves a pass. It affects only the time."""
    step = len(y) // max(20 * design.size, 2000)
    if step < 10 or noise.constant_sd is None:
        return False
    z = concatenate([design.block(slice(None, None, step), 2), y[::step, None]], axis=1)
    try:
        return Solution(summarise_block(z, 2).noisier(noise.constant_sd / step**0.5), prior).digits < wanted + 1
    except Singular:
        return True


def solve_reduced(data: Reduced, prior: WeightPrior, names: tuple[str, ...]) -> Solution | DualSolution:
    """Fit rows that have been reduced already."""
    if isinstance(data, Rows) and suits_dual(data.rows, prior):
        return DualSolution(data, prior)
    return solve_summary_or_refuse(as_summary(data), prior, names)


def solve_summary_or_refuse(summary: Summary, prior: WeightPrior, names: tuple[str, ...]) -> Solution:
    return _checked(lambda: solve_summary(summary, prior, names))


def reduce_rows(design: Design, y: Array, noise: Noise, prior: WeightPrior) -> Reduced:
    """Reduce rows before it is known what they will be merged with."""
    return Rows.of(design, y, noise) if suits_dual(len(y), prior) else summarise(design, y, noise, STREAM_WORDS)


def as_summary(data: Reduced) -> Summary:
    return data.summary() if isinstance(data, Rows) else data


def merge(a: Reduced, b: Reduced) -> Reduced:
    if isinstance(a, Rows) and isinstance(b, Rows) and a.rows + b.rows < a.z.shape[1]:
        return a.merge(b)
    if 0 in (a.rows, b.rows):
        return a if a.rows else b
    return as_summary(a).merge(as_summary(b))


def project(solution: Solution | DualSolution, design: Design) -> Moments:
    """The moments of Φ*w (GPML 2.9 and 2.11), a block of rows at a time."""
    if design.size != len(solution.mean):
        raise InputError(
            f"{design.inputs.name} gives {design.size} features, but the model was fitted to {len(solution.mean)}"
        )
    if isinstance(solution, DualSolution):
        require_memory((len(design), design.size), 3, "This prediction", "Predict fewer rows at a time.")
        return solution.moments_of(design.block(words=3) * 1.0)  # a copy, as it is kept
    mean, sd, roots, digits = np.empty(len(design)), np.empty(len(design)), [], solution.digits
    keep, step = len(design) * solution.prior.rank <= _KEPT_ROOT, max(2**18 // design.size, 256)
    for start in range(0, max(len(design), 1), step):
        rows = slice(start, start + step)
        mean[rows], root, found = solution.project(design.block(rows), lambda words, at=rows: design.block(at, words))
        sd[rows], digits = row_norms(root), min(digits, found)
        roots += [root] * keep
    require_digits(digits, "The predictive", ADVICE)
    return Moments(mean, RootSpread(np.concatenate(roots)) if keep else Spread(sd, _not_kept, _not_kept), digits)


def _not_kept() -> Any:
    raise InputError("X_new has so many rows that only .mean and .sd were kept; predict fewer rows for their joint")
