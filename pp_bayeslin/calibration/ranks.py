"""The rank of the true value among dependent draws, and whether many such ranks are uniform."""

import numpy as np

from analytic.arrays import Array
from pp_bayeslin.plots.bands import Band, ecdf_band
from pp_bayeslin.validation.statistics.autocorrelation import autocorrelation_time

#: More draws than this sharpen a rank no further, at the steps at which the ECDF is looked at.
_MOST_KEPT = 200
_STEPS = 50
#: A chain that has hardly moved is credited with an ESS of up to about this, so that much is not believed.
LEAST_ESS = 20


def effective_draws(draws: Array) -> float:
    """The ESS of the slowest of the quantities in (chain, draw, k), at its median and in either tail."""
    series = np.moveaxis(draws, 2, 0)
    cuts = np.quantile(series, [0.1, 0.5, 0.9], axis=(1, 2))[..., None, None]
    variance, tau = autocorrelation_time((series <= cuts).reshape(-1, *series.shape[1:]).astype(float))
    if not variance.reshape(3, -1).any(axis=0).all():  # some quantity never moved
        return 1.0
    return float(max(series[0].size / max(tau.max(), 1.0), 1.0))


def fractional_ranks(truth: Array, draws: Array, ess: float, rng: np.random.Generator) -> Array:
    """Where each true value falls among thinned draws: uniform on (0, 1) if the sampler is right.

    Dependent draws bunch together, which would pile the ranks up at both ends (Talts et al. 2018), so one draw is
    kept for every two effective ones beyond `LEAST_ESS`. A rank r among L is then spread at random over
    (r, r + 1) / (L + 1). That is uniform for every L, even 1, so each replicate is thinned by its own ESS.
    """
    rows = draws.reshape(-1, draws.shape[2])
    count = int(np.clip((ess - LEAST_ESS) / 2, 1, _MOST_KEPT))
    kept = rows[((np.arange(count) + 0.5) * len(rows) / count).astype(int)]
    below, tied = (kept < truth).sum(0), (kept == truth).sum(0)
    return (below + rng.uniform(size=len(truth)) * (tied + 1)) / (count + 1)


def shared_band(ranks: Array, alpha: float) -> Band:
    """The band that all columns' ECDFs stay inside, at every point at once, with probability at least 1 − alpha."""
    return ecdf_band(len(ranks), 1 - alpha / ranks.shape[1], _STEPS)


def largest_gap(band: Band, ranks: Array) -> float:
    """The furthest that the ECDF lies from the uniform one."""
    return float(np.abs(band.ecdf(ranks) - band.at).max())
