"""Pass, fail or inconclusive."""

import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, Literal

import numpy as np

from analytic.arrays import level
from analytic.distributions.protocol import Exact
from analytic.errors import InputError
from pp_bayeslin.validation.causes.codes import CAUSES
from pp_bayeslin.validation.causes.diagnosis import diagnose, worst_direction
from pp_bayeslin.validation.causes.signs import funnel_neck, warm_up
from pp_bayeslin.validation.parts import Part, gather
from pp_bayeslin.validation.result import Result
from pp_bayeslin.validation.statistics.chains import MIXED, Mixing
from pp_bayeslin.validation.statistics.evidence import Evidence
from pp_bayeslin.validation.statistics.scores import Scores

_LEAST_ESS = 100


def validate(
    draws: Any,
    exact: Exact | Sequence[Exact],
    alpha: float = 0.01,
    *,
    var: Mapping[str, str | Sequence[str]] | None = None,
    layout: Any = None,
    tolerance: float = 0.3,
) -> Result:
    """Judge whether draws match an exact answer.

    Parameters
    ----------
    draws
        An InferenceData or DataTree, a (chain, draw, weight) array, a dict of arrays by name, a table, or file paths.
    exact
        A posterior, a predictive or a `Normal`; or a list of them, such as those of w, f* and y*, for one verdict.
    alpha
        The most that the chance of failing correct draws may be, for the whole verdict.
    var
        The names that the draws use, such as ``{"w": "beta"}`` or ``{"w": ["a", "b"]}``.
    layout
        The order of an array's axes, where it is ambiguous.
    tolerance
        To pass, the run must be long enough to catch, nine times in ten, a mean that is off by this many sds and an
        sd that is off by this share. It excuses nothing: a smaller error that the draws do show is a fail.

    Returns
    -------
    Result
        "fail" if the draws differ from the exact answer by more than Monte Carlo error explains; "pass" if they do
        not, the chains mixed, and errors above `tolerance` would have been seen; otherwise "inconclusive".

    Examples
    --------
    >>> import analytic as an
    >>> exact = an.Normal([1.0, -2.0], cov=[[1.0, 0.8], [0.8, 1.0]])
    >>> draws = exact.sample((4, 1000), seed=1)
    >>> validate(draws, exact).verdict
    'pass'
    >>> result = validate(exact.mean + 0.9 * (draws - exact.mean), exact)
    >>> result.verdict, result.causes
    ('fail', ('too_narrow',))
    """
    alpha = level(alpha)
    if not (isinstance(tolerance, Real) and 0 < tolerance < math.inf):
        raise InputError(f"tolerance must be a positive number of sds, such as 0.3, but it is {tolerance!r}.")
    parts, source, notes = gather(draws, exact, var, layout)
    if source.divergences:
        notes.append(f"The sampler recorded {source.divergences} divergent transitions.")
    common: dict[str, Any] = {"alpha": alpha, "tolerance": float(tolerance), "parts": tuple(parts)}
    common["divergences"] = source.divergences
    if where := _non_finite(parts):
        return Result("fail", ("non_finite",), f"{CAUSES['non_finite']} {where}", tuple(notes), p_value=0.0, **common)

    scores = [Scores(part, source.resolution) for part in parts]
    evidence = Evidence(scores, source.ensemble)
    run, detectable = evidence.run, evidence.detectable(alpha)
    doubts = _doubts(scores, run)
    notes += [f"{CAUSES[code]} {doubts[code]}" for code in ("rounding", "engine_accuracy") if code in doubts]
    if any(part.free.any() and not len(part.marginal) for part in scores):
        detectable = math.inf, math.inf

    verdict: Literal["pass", "fail", "inconclusive"]
    needed = None
    if evidence.p <= alpha:
        verdict = "fail"
        causes, explanation = _explain_fail(scores, evidence, doubts, alpha, source.resolution)
    else:
        if max(detectable) > tolerance or "not_mixed" in doubts or _shortfall(scores, run) > 1:
            hopeless = doubts.keys() & {"rounding", "engine_accuracy"}
            if not hopeless and (needed := _draws_needed(evidence, _shortfall(scores, run), alpha, tolerance)):
                doubts["too_few_draws"] = f"About {needed:,} draws in all are needed; there are {run.size:,}."
            elif not doubts:
                doubts["rounding"] = "The tolerance is finer than the precision of the numbers."
        verdict = "inconclusive" if doubts else "pass"
        causes, explanation = _explain_doubt(scores, run, doubts)
    return Result(
        verdict,
        causes,
        explanation,
        tuple(notes),
        p_value=evidence.p,
        detectable_mean_error=detectable[0],
        detectable_sd_error=detectable[1],
        draws_needed=needed,
        **common,
    )


def _non_finite(parts: Sequence[Part]) -> str | None:
    for part in parts:
        if (bad := ~np.isfinite(part.draws)).any():
            chain, draw, i = np.unravel_index(bad.argmax(), bad.shape)
            name, count = part.distribution.names[i], bad.any(axis=2).sum()
            return f"There are {count:,}; the first is of {name}, in chain {chain} at draw {draw}, counting from 0."
    return None


def _doubts(scores: Sequence[Scores], run: Mixing) -> dict[str, str]:
    """What stands in the way of a pass, other than the number of draws."""
    doubts = {}
    for code in ("rounding", "engine_accuracy"):
        if unseen := [f"{part.unseen[code]} of {part.title}" for part in scores if part.unseen[code]]:
            doubts[code] = f"Directions too thin to be tested at that precision: {'; '.join(unseen)}."
    if run.stuck:
        doubts["stuck_chain"] = f"See chain {', '.join(map(str, run.stuck[:8]))}, counting from 0."
    if run.copied:
        doubts["copied_chains"] = ""
    # In a run that has hardly moved, any drift looks like warm-up.
    if run.dof > 2 and not run.stuck and any(warm_up(part) for part in scores):
        doubts["warmup_left_in"] = ""
    if not run.mixed and not run.stuck:
        doubts["not_mixed"] = f"The largest R-hat is {run.rhat:.3g}."
    return doubts


def _shortfall(scores: Sequence[Scores], run: Mixing) -> float:
    """How many times longer the run must be for its slowest direction to have an ESS that can be believed."""
    return _LEAST_ESS * run.slowest / run.size if any(part.free.any() for part in scores) else 0.0


def _draws_needed(evidence: Evidence, shortfall: float, alpha: float, tolerance: float) -> int | None:
    longer = max(shortfall, 1.0)
    if not evidence.run.mixed:  # R-hat² − 1 falls in proportion to the length of the chains
        longer = max(longer, (min(evidence.run.rhat, 10) ** 2 - 1) / (MIXED**2 - 1))
    while max(evidence.detectable(alpha, longer)) > tolerance:
        longer *= 1.2
        if longer > 1e12:
            return None
    # The margin is for the noise in the next run's standard errors; a short run also flatters its own mixing.
    needed = longer * evidence.run.size * (1.5 if evidence.run.dof > 5 else 3)
    return int(float(f"{needed:.2g}"))


def _explain_fail(
    scores: Sequence[Scores], evidence: Evidence, doubts: Mapping[str, str], alpha: float, resolution: float
) -> tuple[tuple[str, ...], str]:
    # Predictions inherit the weights' errors, so the first part that fails is the one to explain.
    first = min(finding.part for finding in evidence.findings if finding.p <= alpha)
    findings = [finding for finding in evidence.findings if finding.part == first and finding.p <= alpha]
    sign = next((finding for finding in findings if finding.plain), findings[0])
    causes = diagnose(scores[first], evidence.run, resolution)
    causes |= {code: doubts[code] for code in ("stuck_chain", "copied_chains", "not_mixed") if code in doubts}
    causes = causes or {"unexplained": ""}
    code, *others = causes
    sentences = [CAUSES[code], causes[code], f"One sign of the error: {sign.sentence}."]
    if code == "unexplained" and len(scores[first].white) > 1 and not scores[first].stray.any():
        sentences.append(worst_direction(scores[first]))
    sentences += [f"Also possible: {CAUSES[other][0].lower()}{CAUSES[other][1:]}" for other in others[:2]]
    return tuple(causes), " ".join(filter(None, sentences))


def _explain_doubt(scores: Sequence[Scores], run: Mixing, doubts: dict[str, str]) -> tuple[tuple[str, ...], str]:
    if not doubts:
        return (), "The draws match the exact answer to within Monte Carlo error."
    if neck := funnel_neck(scores[0], run):
        doubts = doubts | {"funnel_neck": neck}
    sentences = ["No error is proven, but none is ruled out."]
    sentences += [sentence for code, detail in doubts.items() for sentence in (CAUSES[code], detail) if sentence]
    return tuple(doubts), " ".join(sentences)
