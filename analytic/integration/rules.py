"""Rules for expectations, and small rules that stand in for large ones."""

import itertools
from typing import NamedTuple

import numpy as np
import scipy

from analytic.arrays import Array, batches


class Rule(NamedTuple):
    """Nodes, a row each, and weights that add up to 1."""

    theta: Array
    weights: Array

    def moments(self, axis: int, power: float = 1.0) -> tuple[float, float]:
        """The mean and the sd of a power of one unknown."""
        with np.errstate(over="ignore", invalid="ignore"):
            values = self.theta[:, axis] ** power
            mean = float(self.weights @ values)
            terms = np.sqrt(self.weights) * (values - mean)
            size = np.abs(terms).max() or 1.0  # the squares may not fit in a double
            return mean, float(size * np.linalg.norm(terms / size))

    def without(self, negligible: float) -> "Rule":
        """The rule less its lightest nodes, up to that much mass."""
        order = np.argsort(self.weights)
        kept = np.sort(order[np.cumsum(self.weights[order]) > negligible])
        return Rule(self.theta[kept], self.weights[kept] / self.weights[kept].sum())


def weighted_quantiles(values: Array, weights: Array, p: Array) -> Array:
    order = np.argsort(values)
    mass = np.cumsum(weights[order]) - weights[order] / 2
    return np.interp(np.multiply(p, weights.sum()), mass, values[order])


def thinned(rule: Rule, degree: int, orders: Array) -> Rule:
    """A few of the nodes, reweighted so that polynomials up to that degree keep their expectations.

    By Tchakaloff's theorem no more nodes are needed than there are polynomials, and non-negative least squares finds
    them (Sommariva and Vianello, 2015). The polynomials are in coordinates that are linear in the bulk and logarithmic
    in a tail. Each unknown's highest moment is kept too, since a heavy tail escapes them.
    """
    theta, weights = rule
    picks = np.searchsorted(tempered := np.cumsum(weights**0.4), np.random.default_rng(0).random(4000) * tempered[-1])
    picks = np.unique(picks)
    share = weights[picks] ** 0.6 / (weights[picks] ** 0.6).sum()
    low, middle, high = np.transpose([weighted_quantiles(x, share, np.array([0.1, 0.5, 0.9])) for x in theta[picks].T])
    width = np.maximum(high - low, 1e-300)
    bulk = np.arcsinh((theta[picks] - middle) / width)
    whitener = np.linalg.pinv(np.linalg.qr(np.sqrt(share)[:, None] * (bulk - share @ bulk), mode="r"))
    terms = [m for d in range(1, degree + 1) for m in itertools.combinations_with_replacement(range(len(orders)), d)]

    def polynomials(points: Array) -> Array:
        scaled = (points - middle) / width
        x = (np.arcsinh(scaled) @ whitener).T.copy()
        found: dict[tuple[int, ...], Array] = {(): np.ones(len(points))}
        for term in terms:
            found[term] = found[term[:-1]] * x[term[-1]]
        return np.array([*found.values(), *(np.hypot(1, scaled) ** np.minimum(orders, 2)).T[orders > 0]])

    wanted = np.sum([polynomials(theta[rows]) @ weights[rows] for rows in batches(len(theta), len(terms))], axis=0)
    table = polynomials(theta[picks]) * np.sqrt(share)
    sizes = np.linalg.norm(table, axis=1)
    u, s, basis = np.linalg.svd(table / sizes[:, None], full_matrices=False)
    kept = s > 1e-11 * s[0]
    found = scipy.optimize.nnls(basis[kept], (wanted / sizes @ u)[kept] / s[kept], maxiter=50 * len(picks))[0]
    found *= np.sqrt(share)
    return Rule(theta[picks][found > 0], found[found > 0] / found.sum())
