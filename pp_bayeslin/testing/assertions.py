"""The verdict as an assertion."""

from collections.abc import Callable, Sequence
from typing import Any

from analytic.distributions.protocol import Exact
from pp_bayeslin.validation import Result, validate, validate_sampler


def assert_matches(draws: Any, exact: Exact | Sequence[Exact] | object, alpha: float = 1e-4, **options: Any) -> Result:
    """Raise AssertionError, with the cause and the table, unless the draws pass.

    An inconclusive run raises too, saying how many draws it needs: a test that could not have failed shows nothing.

    Parameters
    ----------
    draws, exact
        As for `validate`.
    alpha
        The most that the chance of failing correct draws may be. The default suits a suite that runs on every commit.
    **options
        `bias`, `tolerance`, `var` and the rest, as for `validate`.

    Examples
    --------
    >>> import analytic as an
    >>> exact = an.Normal([0.0, 1.0], sd=[1.0, 2.0])
    >>> assert_matches(exact.sample((4, 1000), seed=1), exact).verdict
    'pass'
    """
    __tracebackhide__ = True  # pytest then points at the caller's line
    return _passed(validate(draws, exact, alpha, **options))


def assert_sampler(
    sample: Callable[[int, int], Any], exact: Exact | Sequence[Exact] | object, alpha: float = 1e-4, **options: Any
) -> Result:
    """Raise AssertionError unless the sampler passes, however long it has to be run for that within its budget.

    Parameters
    ----------
    sample, exact
        As for `validate_sampler`.
    alpha
        The most that the chance of failing a correct sampler may be, over all its runs.
    **options
        `seed`, `bias`, `tolerance`, `max_draws` and the rest, as for `validate_sampler`.

    Examples
    --------
    >>> import analytic as an
    >>> exact = an.Normal([0.0, 1.0], sd=[1.0, 2.0])
    >>> assert_sampler(lambda draws, seed: exact.sample((4, draws), seed=seed), exact, seed=1).verdict
    'pass'
    """
    __tracebackhide__ = True
    return _passed(validate_sampler(sample, exact, alpha, **options))


def _passed(result: Result) -> Result:
    __tracebackhide__ = True
    if result.verdict != "pass":
        raise AssertionError(str(result))
    return result
