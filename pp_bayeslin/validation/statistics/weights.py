"""What importance weights are worth. They have the draws' shape, (chain, draw), and a mean of 1."""

import math

import numpy as np
from scipy import special

from analytic.distributions.protocol import Array


def normalised(log_weights: Array) -> Array:
    weights = np.exp(log_weights - log_weights.max())
    return weights / weights.mean()


def average(series: Array, weights: Array | None) -> Array:
    """The mean of each series of shape (k, chain, draw)."""
    return series.mean(axis=(1, 2)) if weights is None else np.tensordot(series, weights, 2) / weights.sum()


def pareto_k(weights: Array) -> float:
    """The shape of the weights' upper tail; moments of order 1/k and above do not exist. −inf if there is no tail.

    This is Zhang and Stephens's (2009) fit, with the tail and the weak prior of Vehtari et al. (2024).
    """
    count = math.ceil(min(weights.size / 5, 3 * math.sqrt(weights.size)))
    largest = np.sort(weights, axis=None)[-count - 1 :]
    tail = largest[largest > largest[0]] - largest[0]
    if (n := len(tail)) < 5:
        return -math.inf
    m, quartile = 30 + math.isqrt(n), max(tail[int(n / 4 + 0.5) - 1], 1e-200)
    slopes = 1 / tail[-1] + (1 - np.sqrt(m / (np.arange(m) + 0.5))) / (3 * quartile)
    slopes = slopes[slopes != 0]
    shapes = np.log1p(-slopes[:, None] * tail).mean(axis=1)
    slope = special.softmax(n * (np.log(-slopes / shapes) - shapes - 1)) @ slopes
    return float((np.log1p(-slope * tail).sum() + 5) / (n + 10))


def largest_k(size: int) -> float:
    """The Pareto k above which averages over this many weighted draws cannot be relied on (Vehtari et al., 2024)."""
    return min(1 - 1 / math.log10(max(size, 11)), 0.7)


def shrinkage(log_weights: Array) -> float | None:
    """For draws in nested sampling's order, the step in log volume, 1 / live points; None for any other order.

    Such weights rise and fall once, where those of a Markov chain wander, so their ranks travel a far shorter path.
    The likelihood never falls, so the steepest falls of the log weight are those of the volume alone.
    """
    logs = log_weights[np.isfinite(log_weights)]
    steps, ranks = np.diff(logs), np.argsort(np.argsort(logs, kind="stable"))
    if len(logs) < 100 or np.mean(steps == 0) > 0.5 or np.abs(np.diff(ranks)).mean() > math.sqrt(len(logs)) / 2:
        return None
    return max(float(np.quantile(-steps, 0.99, weights=normalised(logs[1:]), method="inverted_cdf")), 0.0)
