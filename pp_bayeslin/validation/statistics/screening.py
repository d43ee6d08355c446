"""Which of thousands of series deserve a close look. Series have shape (k, chain, draw).

A standard error costs an FFT, and a few sums cost next to nothing. Skipping a comparison can only make a fail rarer,
provided that it is still counted in the correction for their number.
"""

import numpy as np

from analytic.arrays import Array, Indices, batches
from pp_bayeslin.validation.statistics.weights import average

#: Up to this many series, every one is looked at closely.
WIDE = 600
#: Beyond that, this many are taken for each sign of trouble.
_EACH = 50


def notable(series: Array, weights: Array | None) -> Indices:
    """Those farthest off in mean, spread or shape, those that mix worst, and some that are evenly spaced."""
    if len(series) <= WIDE:
        return np.arange(len(series))
    signs = np.hstack([_signs(series[rows], weights) for rows in batches(len(series), 8 * series[0].size)])
    worst = np.argpartition(-signs, _EACH, axis=1)[:, :_EACH]
    return np.union1d(worst, evenly_spaced(len(series)))


def evenly_spaced(count: int) -> Indices:
    return np.linspace(0, count - 1, _EACH).astype(int)


def _signs(z: Array, weights: Array | None) -> Array:
    squares = np.square(z)
    mean, second = average(z, weights), average(squares, weights)
    skew, kurtosis = average(squares * z, weights) - 3 * mean, average(np.square(squares), weights) - 3 * second**2
    # The means of a few long stretches show a slow series, chains that disagree, and a chain that is stuck.
    length = max(z.shape[2] // 8, 1)
    stretches = (x[..., : z.shape[2] // length * length].reshape(len(z), -1, length).mean(axis=2) for x in (z, squares))
    return np.abs([mean, second - 1, skew, kurtosis, *(each.var(axis=1) for each in stretches)])
