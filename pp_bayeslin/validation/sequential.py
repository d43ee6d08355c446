"""Running a sampler for longer and longer, until there is a verdict."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from time import perf_counter
from typing import Any

import numpy as np

from analytic.arrays import Seed, generator, level, positive, whole_number
from analytic.distributions.protocol import Exact
from analytic.errors import InputError
from pp_bayeslin.draws.choosing import Var
from pp_bayeslin.draws.run import MAX_NUMBERS
from pp_bayeslin.extraction import is_model
from pp_bayeslin.validation.pairing import as_answers
from pp_bayeslin.validation.result import Result, Spent
from pp_bayeslin.validation.verdict import UNSETTLED, checked_sizes, validate

#: Each run is at least this many times as long as the last, and at most that many.
_LEAST_GROWTH, _MOST_GROWTH = 3, 20


def validate_sampler(
    sample: Callable[[int, int], Any],
    exact: Exact | Sequence[Exact] | object,
    alpha: float = 0.01,
    *,
    seed: Seed = None,
    bias: float = 0.0,
    tolerance: float = 0.3,
    draws: int = 1000,
    max_draws: int = 200_000,
    max_seconds: float | None = None,
    var: Var | None = None,
    layout: str | Sequence[str] | None = None,
) -> Result:
    """Run a sampler for longer and longer, until its draws pass or fail or the budget ends.

    Parameters
    ----------
    sample
        ``sample(draws, seed)`` gives a fresh run, with `draws` to a chain, in any form that `validate` reads.
    exact, bias, tolerance, var, layout
        As for `validate`.
    alpha
        The most that the chance of failing a correct sampler may be, over all the runs together.
    seed
        The same seed gives the sampler the same seeds.
    draws
        The draws to a chain in the first run.
    max_draws
        The budget: draws to a chain, summed over the runs.
    max_seconds
        No run is begun that is expected to end after this long.

    Returns
    -------
    Result
        That of the last run, with `spent` saying what all of them cost. It is inconclusive only if the budget ended,
        or if no longer run could settle it.

    Examples
    --------
    >>> import analytic as an
    >>> exact = an.Normal([0.0, 1.0], sd=[1.0, 2.0])
    >>> result = validate_sampler(lambda draws, seed: exact.sample((4, draws), seed=seed), exact, seed=1, draws=20)
    >>> result.verdict, result.spent.runs
    ('pass', 2)
    """
    if not callable(sample):
        raise InputError(f"sample must be a function of (draws, seed), but it is of type {type(sample).__name__}.")
    alpha, rng = level(alpha), generator(seed)
    checked_sizes(tolerance, bias)
    left = whole_number(max_draws, "max_draws", 1, 10**9)
    draws = min(whole_number(draws, "draws", 1, 10**9), left)
    seconds = math.inf if max_seconds is None else float(positive(max_seconds, "max_seconds"))
    answers = as_answers(exact)
    # Every run is fresh, and the most that the budget can hold share alpha equally.
    most = 1 + int(math.log(2 * left / draws + 1, _LEAST_GROWTH))
    lengths: list[int] = []
    before, total, began = 0, 0, perf_counter()
    while True:
        started = perf_counter()
        run = sample(draws, int(rng.integers(2**31)))
        result = validate(
            run, answers, alpha / most, var=var, layout=layout or _layout(run, draws), tolerance=tolerance, bias=bias
        )
        size, now = result.parts[0].size, perf_counter()
        ignored = bool(lengths) and size <= before
        before, lengths, total, left = size, [*lengths, draws], total + size, left - draws
        wanted = draws * min(max((result.draws_needed or 0) / size, _LEAST_GROWTH), _MOST_GROWTH)
        in_time = draws * (seconds - (now - began)) / max(now - started, 1e-9)
        in_memory = draws * MAX_NUMBERS / sum(part.draws.size for part in result.parts)
        longer = int(min(wanted, left, in_time, in_memory))
        settled = result.verdict != "inconclusive" or not set(UNSETTLED).isdisjoint(result.causes)
        if settled or ignored or longer <= draws or len(lengths) == most:
            break
        draws = longer
    spent = Spent(len(lengths), total, now - began, tuple(lengths))
    notes = (f"{spent}", *result.notes)
    if ignored and not settled:
        notes = ("The sampler gave no more draws when it was asked for more; it must use its argument draws.", *notes)
    elif not settled:
        notes = ("The budget ended before a verdict; raise max_draws or max_seconds.", *notes)
    result = replace(result, _model=exact if is_model(exact) else None)
    return replace(result, alpha=alpha, p_value=min(result.p_value * most, 1.0), notes=notes, spent=spent)


def _layout(run: Any, draws: int) -> str | None:
    """The length that was asked for tells many short chains from a few long ones."""
    arrays = run.values() if isinstance(run, Mapping) and not hasattr(run, "data_vars") else [run]
    shapes = [np.shape(array) if hasattr(array, "__array_namespace__") else () for array in arrays]
    plain = any(len(shape) > 2 for shape in shapes) and all(shape[1:2] == (draws,) for shape in shapes)
    return "chain,draw" if plain else None
