"""Ranking the explanations of a fail."""

import math
import warnings
from collections.abc import Iterator

import numpy as np

from analytic.errors import AccuracyWarning, InputError
from pp_bayeslin.validation.causes import signs
from pp_bayeslin.validation.causes.rivals import rivals
from pp_bayeslin.validation.statistics.chains import Mixing
from pp_bayeslin.validation.statistics.evidence import Evidence
from pp_bayeslin.validation.statistics.scores import SWAMPED, Scores

#: A rival is dropped if the whole battery of comparisons rejects it at this level.
_LEVEL = 1e-3
#: What a handicap of 1 costs, on the scale of a χ²: a named mistake that fits about as well comes first.
_PRICE = 12.0
_MOST_COORDINATES = 2000


def diagnose(scores: Scores, run: Mixing, resolution: float) -> dict[str, str]:
    """The codes that explain one part's draws, likeliest first, each with any detail."""
    causes: dict[str, str] = {}
    if signs.warm_up(scores):
        return {"warmup_left_in": ""}
    if len(scores.free) <= _MOST_COORDINATES:
        for _, code, detail in sorted(_surviving(scores, run, resolution), key=lambda entry: entry[0]):
            causes.setdefault(code, detail)
    if causes or run.stuck:
        return causes
    if mode := signs.missed_mode(scores):
        return {"missed_mode": mode}
    # New observations are nearly independent once the weights' uncertainty is left out, whatever the sampler.
    if "y_new" not in scores.part.distribution.variables and signs.nearly_mean_field(scores, run):
        z = scores.every[0].values
        mean, sd = np.abs(z.mean(axis=(1, 2))).max(), z.std(axis=(1, 2))
        causes["mean_field"] = f"Its sds are {sd.min():.2g} to {sd.max():.2g} times the exact ones."
        # At the optimum the means are right, and no sd is too wide.
        if mean > 1 or sd.max() > 1.5:
            causes["mean_field"] += f" It is also far from its optimum, with means up to {mean:.2g} sd off."
    if scale := signs.missing_jacobian(scores, run):
        causes["missing_jacobian"] = f"Weighting the draws by {scale} makes them match."
    if neck := signs.funnel_neck(scores, run):
        causes["funnel_neck"] = neck
    return causes


def _surviving(scores: Scores, run: Mixing, resolution: float) -> Iterator[tuple[float, str, str]]:
    baseline = _misfit(scores, run)
    for rival in rivals(scores):
        try:
            with warnings.catch_warnings(), np.errstate(all="ignore"):
                warnings.simplefilter("ignore", AccuracyWarning)
                under = Scores(rival.build(), resolution)
        except (InputError, np.linalg.LinAlgError):
            continue  # such as a flat prior on too few rows: no sampler could have drawn from it
        if under.stray.any() or any(under.unseen.values()):
            continue
        r, misfit = len(under.white), _misfit(under, run)
        terms = r * (r + 3) / 2
        # A rival that is nearly the exact answer may survive by luck, but it explains nothing.
        better = scores.stray.any() or r != len(scores.white) or misfit < baseline - _PRICE
        if better and misfit < 4 * terms + 100 and (not r or Evidence([under], run=run).p > _LEVEL):
            # Rivals that fit about equally well keep their order, and a lower rank is the bolder prediction.
            yield round((misfit - terms) / 2) * 2 + _PRICE * (rival.handicap + r), rival.code, rival.detail


def _misfit(scores: Scores, run: Mixing) -> float:
    """Roughly a χ² for the whitened mean and covariance: cheap, and enough to rank rivals and dismiss the hopeless."""
    u = scores.white.values.reshape(len(scores.white), run.size)
    excess = u @ u.T / run.size - np.eye(len(u))
    return float(np.square(u.mean(axis=1)).sum() + np.square(excess).sum() / 2) * run.size / run.slowest


def worst_direction(scores: Scores) -> str:
    """In words, the direction in which the draws' mean or spread is farthest from the exact one."""
    u = scores.white.values[:1500].reshape(min(len(scores.white), 1500), -1)
    mean = u.mean(axis=1)
    variances, vectors = np.linalg.eigh(np.atleast_2d(np.cov(u, ddof=0)))
    ratios = np.sqrt(np.maximum(variances, 1e-300))
    i = int(np.abs(np.log(ratios)).argmax())
    if np.linalg.norm(mean) > math.sqrt(2) * abs(math.log(ratios[i])):
        direction, error = mean, f"the mean is off by {np.linalg.norm(mean):.3g} sd"
    else:
        direction, error = vectors[:, i], f"the sd is {ratios[i]:.3g} times the exact one"
    # The direction is written as the combination of standardised coordinates that comes closest to it.
    exact = scores.part.distribution
    points = exact.sample(min(4 * len(scores.free), 4000) + 200, seed=0)
    target = exact.whiten(points)[:, scores.every[1].blur <= SWAMPED][:, : len(u)] @ direction
    weights = np.linalg.lstsq(exact.normal_scores(points), target, rcond=1e-9)[0]
    weights /= max(np.linalg.norm(weights), 1e-300)
    largest = np.argsort(-np.abs(weights))
    terms = [f"{weights[j]:+.2f} {exact.names[j]}" for j in largest[:4] if abs(weights[j]) > 0.2 * abs(weights).max()]
    return f"The worst direction is about {' '.join(terms)}, in units of their sds; there {error}."
