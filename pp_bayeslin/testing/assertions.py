"""The verdict as an assertion."""

from collections.abc import Sequence
from typing import Any

from analytic.distributions.protocol import Exact
from pp_bayeslin.validation import Result, validate


def assert_matches(draws: Any, exact: Exact | Sequence[Exact], alpha: float = 1e-4, **options: Any) -> Result:
    """Raise AssertionError, with the cause and the table, unless the draws pass.

    An inconclusive run raises too, saying how many draws it needs: a test that could not have failed shows nothing.

    Parameters
    ----------
    draws, exact
        As for `validate`.
    alpha
        The most that the chance of failing correct draws may be. The default suits a suite that runs on every commit.
    **options
        `var`, `layout` and `tolerance`, as for `validate`.

    Examples
    --------
    >>> import analytic as an
    >>> exact = an.Normal([0.0, 1.0], sd=[1.0, 2.0])
    >>> assert_matches(exact.sample((4, 1000), seed=1), exact).verdict
    'pass'
    """
    __tracebackhide__ = True  # pytest then points at the caller's line
    result = validate(draws, exact, alpha, **options)
    if result.verdict != "pass":
        raise AssertionError(str(result))
    return result
