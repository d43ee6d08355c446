"""Is this formula right? If not, where does it go wrong, and why?"""

from __future__ import annotations

import inspect
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from analytic import InputError
from pp_bayeslin.derivations.formulas.attempt import TOLERANCE, Attempt, attempt
from pp_bayeslin.derivations.formulas.conditions import holds_when
from pp_bayeslin.derivations.formulas.problems import QUANTITIES, suite
from pp_bayeslin.derivations.formulas.result import CAUSES, Counterexample, DerivationResult
from pp_bayeslin.derivations.formulas.shrinking import smallest
from pp_bayeslin.derivations.formulas.slips import recognise

#: A code, and a sentence for the reader.
Finding = tuple[str, str]
_OTHER_LAYOUT = {
    "rows": "X is transposed. The function reads it as D × n, as the book does, but was given n × D, a row per "
    'observation. Transpose it, or pass layout="book".',
    "book": 'X is transposed. The function reads it as n × D, a row per observation, but layout="book" gives D × n.',
}


def check_derivation(fn: Callable[..., Any], quantity: str, *, layout: str = "rows", seed: int = 0) -> DerivationResult:
    """Judge a formula for the linear model y = Xw + ε, with w ~ N(0, prior_cov) and ε ~ N(0, noise_sd²I).

    Parameters
    ----------
    fn
        The formula. It gets NumPy arrays and a float, by position, and may overwrite them.
    quantity
        ``"posterior"``: ``fn(X, y, prior_cov, noise_sd)`` returns ``(mean, cov)``. ``"predictive_f"`` and
        ``"predictive_y"``: the same, with ``X_new`` last. ``"log_evidence"``: as for the posterior, but one number.
    layout
        ``"rows"``: X and X_new have a row per observation. ``"book"``: a column per observation, as in GPML.
    seed
        Chooses the numbers in the problems.

    Returns
    -------
    DerivationResult
        Also when `fn` raises, or returns something of the wrong shape.

    Examples
    --------
    >>> from numpy.linalg import inv
    >>> def posterior(X, y, prior_cov, noise_sd):
    ...     cov = inv(X.T @ X / noise_sd + inv(prior_cov))
    ...     return cov @ X.T @ y / noise_sd, cov
    >>> result = check_derivation(posterior, "posterior")
    >>> result.verdict, result.causes, result.holds_when
    ('fail', ('sd_for_variance',), 'right only when σ = 1')
    """
    if not callable(fn):
        raise InputError(f"fn must be the function itself, not a {type(fn).__name__}; pass it without calling it")
    if not isinstance(quantity, str) or quantity not in QUANTITIES:
        raise InputError(f"quantity must be one of {', '.join(map(repr, QUANTITIES))}, but it is {quantity!r}")
    if not isinstance(layout, str) or layout not in _OTHER_LAYOUT:
        raise InputError(f"layout must be 'rows' (X is n × D) or 'book' (X is D × n), but it is {layout!r}")
    if isinstance(seed, bool) or not isinstance(seed, int | np.integer) or seed < 0:
        raise InputError(f"seed must be a whole number that is not negative, but it is {seed!r}")

    problems = suite(int(seed))
    attempts = [attempt(fn, quantity, layout, problem) for problem in problems]
    failures = [a for a in attempts if a.fault]
    if not failures:
        worst = max(max(a.errors.values()) for a in attempts)
        text = (
            "They have full and diagonal priors, noise sds on both sides of 1, and fewer, as many and more "
            f"observations than weights. The largest relative error was {worst:.0e}."
        )
        return DerivationResult("pass", (), text, quantity, len(attempts), 0)

    findings = _diagnose(fn, quantity, layout, attempts)
    fault = Counter(a.fault for a in failures).most_common(1)[0][0]
    shown = min((a for a in failures if a.fault == fault), key=lambda a: sum(a.problem.shape))
    again = attempt(
        fn, quantity, layout, smallest(lambda p: attempt(fn, quantity, layout, p).fault == fault, shown.problem)
    )
    if again.fault == fault:  # otherwise the function is random, or keeps state
        shown = again
    expected = {name: value.copy() for name, value in shown.problem.expected(quantity).items()}
    wrong = tuple(name for name, size in shown.errors.items() if size > TOLERANCE)
    arguments = shown.problem.arguments(quantity, layout)
    return DerivationResult(
        "fail",
        tuple(dict.fromkeys(code for code, _ in findings)),
        " ".join(dict.fromkeys(says for _, says in findings)),
        quantity,
        len(attempts),
        len(failures),
        holds_when(attempts, "X_new" in arguments),
        Counterexample(arguments, expected, shown.got, wrong, shown.message, shown.printed),
    )


def _diagnose(fn: Callable[..., Any], quantity: str, layout: str, attempts: Sequence[Attempt]) -> list[Finding]:
    names = list(attempts[0].problem.arguments(quantity, layout))
    if all(a.fault == "raised" for a in attempts) and not _accepts(fn, names):
        return [("wrong_signature", f"For {quantity!r} the function must take ({', '.join(names)}), in that order.")]
    if _broken(attempts):
        other = [attempt(fn, quantity, "book" if layout == "rows" else "rows", a.problem) for a in attempts]
        if not _broken(other):
            return [("transposed_x", _OTHER_LAYOUT[layout]), *_findings(quantity, other)]
    return _findings(quantity, attempts)


def _broken(attempts: Sequence[Attempt]) -> bool:
    return any(a.fault in ("raised", "wrong_shape") for a in attempts)


def _accepts(fn: Callable[..., Any], names: Sequence[str]) -> bool:
    try:
        inspect.signature(fn).bind(*names)
    except TypeError:
        return False
    except ValueError:  # compiled functions may have no signature
        pass
    return True


def _findings(quantity: str, attempts: Sequence[Attempt]) -> list[Finding]:
    counts = Counter(a.fault for a in attempts if a.fault)
    findings: list[Finding] = []
    for fault, _ in counts.most_common():
        findings += _wrong_values(quantity, attempts) if fault == "wrong_value" else [(fault, CAUSES[fault])]
    return findings


def _wrong_values(quantity: str, attempts: Sequence[Attempt]) -> list[Finding]:
    answered = [a for a in attempts if a.fault in (None, "wrong_value")]
    outputs = list(answered[0].errors)
    wrong = [name for name in outputs if any(a.errors[name] > TOLERANCE for a in answered)]
    findings = [(slip.code, slip.says) for slip in recognise(quantity, outputs, attempts)]
    for name in () if findings else wrong:
        slips = recognise(quantity, [name], attempts) if len(outputs) > 1 else ()
        findings += [(slip.code, slip.says) for slip in slips] or _describe(quantity, name, answered)
    if len(wrong) < len(outputs) and len(answered) == len(attempts):
        code, says = findings[-1]
        findings[-1] = code, f"{says} The {'covariance' if wrong == ['mean'] else 'mean'} is right."
    return findings


def _describe(quantity: str, name: str, answered: Sequence[Attempt]) -> list[Finding]:
    """What can be said of an error that is no slip that we know."""
    wrong = [a for a in answered if a.errors[name] > TOLERANCE]
    pairs = [(a.got[name], a.problem.expected(quantity)[name]) for a in wrong]
    code, worst = f"wrong_{name}", max(a.errors[name] for a in wrong)
    says = CAUSES[code]
    factor = float(np.median([np.sum(got * right) / np.sum(right * right) for got, right in pairs]))
    if len(pairs) > 2 and all(np.allclose(got, factor * right, rtol=1e-8, atol=1e-12) for got, right in pairs):
        return [(code, f"{says} It is {factor:.7g} times the right value.")]
    if name == "log_evidence" and len(wrong) > len(answered) / 2:
        gaps: dict[tuple[int, ...], list[float]] = {}
        for a, (got, right) in zip(wrong, pairs, strict=True):
            gaps.setdefault(a.problem.shape, []).append(float(got - right))
        if all(np.ptp(gap) < 1e-9 for gap in gaps.values()):
            return [("lost_constant", "The error depends on the sizes alone: check the constant, −(n/2) log 2π.")]
    if name == "cov" and all(np.allclose(got.diagonal(), right.diagonal(), 1e-9, 0) for got, right in pairs):
        says += " Its diagonal is right."
    if any(a.single_precision for a in wrong) and worst < 1e-2:
        return [("single_precision", CAUSES["single_precision"]), (code, says)]
    if worst < 1e-3:
        says += f" The relative error is at most {worst:.0e}: look for a jitter or a rounded constant."
    return [(code, says)]
