"""Mistakes that have no one distribution to test, but leave a sign of their own."""

import math
from itertools import combinations

import numpy as np
from scipy import special

import analytic as an
from analytic.distributions.protocol import Array
from pp_bayeslin.validation.statistics.autocorrelation import autocorrelation_time
from pp_bayeslin.validation.statistics.chains import Mixing
from pp_bayeslin.validation.statistics.scores import Scores

#: How many exact draws stand in for the exact correlations of normal scores.
_REFERENCE = 2000


def warm_up(scores: Scores) -> bool:
    """Whether the first draws lie much farther out than the last third, whatever the last third follow."""
    length = scores.part.draws.shape[1]
    if length < 12 or not len(scores.white):
        return False
    radius = scores.radius.values[0]
    late = radius[:, -length // 3 :]
    late_centres = late.mean(axis=1, keepdims=True)
    variance, tau = (value[0] for value in autocorrelation_time((late - late_centres)[None]))
    sd, early = math.sqrt(max(variance, 1.0)), radius - late_centres
    if (early[:, 0] > 6 * sd).any() and radius[:, 0].max() > late.max():
        return True
    counts = 2 ** np.arange(int(math.log2(length / 2)) + 1)
    errors = sd * np.sqrt((np.minimum(2 * max(tau, 1) / counts, 1) + 6 * max(tau, 1) / length) / len(radius))
    return bool((early.mean(axis=0).cumsum()[counts - 1] / counts > 4.5 * errors).any())


def nearly_mean_field(scores: Scores, run: Mixing) -> bool:
    """Uncorrelated draws of a correlated answer. An optimiser stops short, so means and sds may be anything."""
    exact, z = scores.part.distribution, scores.every[0].values[:500]
    if len(z) < 2 or (z.std(axis=(1, 2)) == 0).any():
        return False
    reference = exact.normal_scores(exact.sample(_REFERENCE, seed=0))[:, scores.free][:, : len(z)]
    seen, due = _correlations(z.reshape(len(z), -1)), _correlations(reference.T)
    noise = run.slowest / run.size
    uncorrelated = np.mean(seen**2) < noise * (1 + 12 / math.sqrt(len(seen)))
    should_be_correlated = due @ due > 25 * noise + (25 + 2 * len(due)) / _REFERENCE
    return bool(uncorrelated and should_be_correlated and abs(seen @ due) < 0.2 * (due @ due))


def _correlations(rows: Array) -> Array:
    return np.asarray(np.corrcoef(rows))[np.triu_indices(len(rows), 1)]


def missing_jacobian(scores: Scores, run: Mixing) -> str | None:
    """The scales, if any, by which the draws must be weighted to match: the Jacobian of log σ is σ."""
    scales, u = _scales(scores), scores.white.values.reshape(len(scores.white), run.size)
    if not scales or not len(u):
        return None
    u, x = u[: len(scales)], scores.part.draws.reshape(u.shape[1], -1)
    functions = np.concatenate([u, (u**2 - 1) / math.sqrt(2)])

    def misfit(which: tuple[int, ...]) -> float:
        weights = np.abs(x[:, which]).prod(axis=1)
        weights /= max(weights.sum(), 1e-300)
        return float(np.square(functions @ weights).sum() / max(weights @ weights, 1e-300) / run.slowest)

    subsets = [subset for size in range(len(scales), 0, -1) for subset in combinations(scales, size)]
    best = min(subsets, key=misfit)
    if misfit(best) < min(special.chdtri(len(functions), 1e-4), misfit(()) / 2):
        return ", ".join(scores.part.distribution.names[i] for i in best)
    return None


def funnel_neck(scores: Scores, run: Mixing) -> str | None:
    """A scale whose lower tail is missing while its upper half has the right shape, in words."""
    for i in _scales(scores):
        name = scores.part.distribution.names[i]
        z = scores.every[0].values[scores.every[0].labels.index(name)]
        upper, low = z[z > 0], float(np.mean(z < special.ndtri(0.02)))
        if len(upper) and low < 0.005 and 0.02 * run.size > 2 * run.slowest:
            error = 0.6 * math.sqrt(run.slowest / len(upper))
            if abs(upper.mean() - math.sqrt(2 / math.pi)) < 4 * error:
                return f"{low:.2%} of the draws of {name} lie in its lowest 2%."
    return None


def missed_mode(scores: Scores) -> str | None:
    """A scale whose exact density has a valley, with almost no draws on one side of it, in words."""
    levels = np.linspace(0.005, 0.995, 199)
    for i in _scales(scores):
        name = scores.part.owners[i]
        if name not in (hyper := getattr(scores.part.exact, "hyper", {})):
            continue
        quantiles = hyper[name].quantile(levels)
        spacing = np.diff(np.log(quantiles))  # wide where the density is low
        depth = spacing / np.maximum(np.minimum.accumulate(spacing), np.minimum.accumulate(spacing[::-1])[::-1])
        if depth[valley := int(depth.argmax())] > 3:
            edge = math.sqrt(quantiles[valley] * quantiles[valley + 1])
            due, seen = levels[valley : valley + 2].mean(), np.mean(scores.part.draws[..., i] < edge)
            if seen < due / 5 or 1 - seen < (1 - due) / 5:
                return f"{seen:.1%} of the draws of {name} lie below {edge:.3g}, against {due:.0%} of its mass."
    return None


def _scales(scores: Scores) -> list[int]:
    if isinstance(scores.part.distribution, an.Normal):
        return []
    unknown = {*getattr(scores.part.exact, "hyper", ()), "noise_sd", "noise_var"}
    return [i for i, owner in enumerate(scores.part.owners) if owner in unknown and scores.free[i]]
