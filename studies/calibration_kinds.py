"""Cells for runs that are not a few long, independent chains, and for faults that have no code of their own.

Each makes one run from a random generator: (draws, exact), or (draws, exact, the options of `validate`).
"""

from functools import partial

import numpy as np
from scipy import special, stats

import analytic as an
from studies.calibration_cells import (
    SIZE,
    ar,
    ar_noise,
    autoregressive,
    by_name,
    coloured,
    gaussian,
    metropolis,
    regression,
    unknown_noise,
)

# Chains that interact, are short, revisit their points, or differ in length.


def swapping(rng, size=(20, 1000), scale=1.0):
    """Walkers that are permuted at every step, as NumPyro's ESS has them."""
    order = rng.permuted(np.tile(np.arange(size[0])[:, None], size[1]), axis=0)
    return coloured(scale * np.take_along_axis(ar_noise(rng, 0.8, (*size, 3)), order[..., None], 0), gaussian(rng, 3))


def driven(rng, size=(16, 3000)):
    """Chains that share a slow 5% of their variance."""
    shared = ar_noise(rng, 0.8, (1, size[1], 3))
    return coloured(0.95**0.5 * rng.normal(size=(*size, 3)) + 0.05**0.5 * shared, gaussian(rng, 3))


def from_start(rng, shift=0.0, spread=1.0, size=(1024, 16)):
    """Short chains that were not warmed up."""
    fade = 0.9 ** np.arange(1, size[1] + 1)[:, None]
    u = ar_noise(rng, 0.9, (size[0], size[1] + 1, 3))
    return coloured(u[:, 1:] + fade * (shift + (spread - 1) * u[:, :1]), gaussian(rng, 3))


def pool(rng, scale=1.0, size=(4, 6000), points=8):
    """Each draw is one of a few points, which are replaced one at a time, as in NumPyro's SA."""
    fresh, u = rng.normal(size=(size[0], size[1] + points, 3)), np.empty((*size, 3))
    for chain in range(size[0]):
        slots = np.concatenate([np.arange(points), rng.integers(2 * points, size=size[1])])
        held = np.maximum.accumulate((slots[:, None] == np.arange(points)) * np.arange(len(slots))[:, None])[points:]
        u[chain] = fresh[chain, held[np.arange(size[1]), rng.integers(points, size=size[1])]]
    return coloured(scale * u, gaussian(rng, 3))


def unequal(rng, shift=0.0):
    u, exact = ar_noise(rng, 0.5, (4, 1600, 3)), gaussian(rng, 3)
    u[..., 0] += shift
    return [
        chain[:n] for chain, n in zip(coloured(u, exact)[0], (700, 1600, *rng.integers(700, 1600, 2)), strict=True)
    ], exact


def thinned(rng):
    exact, X_new = regression(rng), rng.normal(size=(3, 4))
    w = coloured(ar_noise(rng, 0.7, (4, 2000, 4)), exact)[0]
    return {"w": w, "y_new": rng.normal(w[:, ::5] @ X_new.T, exact.model.noise.sd)}, (exact, exact.predict_y(X_new))


# Weighted draws.


def importance(rng, width, n=4000, d=3, truth=1.0, rho=0.0):
    """A Gaussian proposal. If it is too narrow, the weights' Pareto k tends to 1 − width²."""
    u = width * ar_noise(rng, rho, (1, n, d))
    logs = np.square(u).sum(axis=2) * (width**-2 - truth**-2) / 2
    return *coloured(u, gaussian(rng, d)), {"log_weights": logs}


def resampled(rng, n=4000):
    x, exact, options = importance(rng, 1.5, n)
    return x[:, rng.choice(n, n, p=special.softmax(options["log_weights"][0]))], exact


def nested(rng, live=500, d=3, truth=1.0):
    """Perfect nested sampling of a unit Gaussian inside a ball, with the usual estimates of the volumes."""
    n = live * (2 * d + 8)
    radius = 8 * np.exp(-rng.exponential(1 / live, n).cumsum() / d)
    u = rng.normal(size=(1, n, d))
    u *= radius[:, None] / np.linalg.norm(u, axis=2, keepdims=True)
    return *coloured(u, gaussian(rng, d)), {"log_weights": -((radius / truth) ** 2 / 2 + np.arange(n) / live)[None]}


def particles(rng, size=(4, 1000), d=3):
    """Populations of SMC: tempered from twice the sd, with systematic resampling and five Metropolis steps a stage."""
    u, precisions = 2 * rng.normal(size=(*size, d)), np.geomspace(0.25, 1, 4)
    for step, precision in zip(np.diff(precisions), precisions[1:], strict=True):
        for chain in u:
            weights = special.softmax(-step * np.square(chain).sum(axis=1) / 2)
            chain[:] = chain[
                np.searchsorted(weights.cumsum(), (np.arange(size[1]) + rng.random()) / size[1] * (1 - 1e-12))
            ]
        for _ in range(5):
            new = u + 1.4 * rng.normal(size=u.shape) / np.sqrt(precision)
            accept = precision * (new**2 - u**2).sum(axis=2) < 2 * rng.exponential(size=size)
            u = np.where(accept[..., None], new, u)
    return coloured(u, gaussian(rng, d))


# A stated bias, and an estimate of the evidence.


def biased(rng, by, size=(4, 10_000)):
    """Every mean is off by that many sds and every sd by that share, of which 0.02 is excused."""
    x, exact = autoregressive(rng, d=3, size=size)
    shift, stretch = rng.choice([-by, by], (2, 3))
    return x + shift * exact.sd + stretch * (x - exact.mean), exact, {"bias": 0.02}


def with_evidence(rng, off=0.0):
    exact = regression(rng)
    return exact.sample(SIZE, seed=rng), exact, {"log_evidence": (exact.log_evidence + off + rng.normal(0, 0.1), 0.1)}


CORRECT = {
    "20 walkers that swap places": swapping,
    "512 walkers that swap places, 20 steps": partial(swapping, size=(512, 20)),
    "16 chains with a shared part": driven,
    "AR(1), ρ = 0.9, 1024 × 16": ar(0.9, 3, (1024, 16)),
    "Metropolis, 1024 × 16": partial(metropolis, d=3, size=(1024, 16)),
    "2000 chains of one draw": ar(0, 3, (2000, 1)),
    "a pool of 8 points, 4 × 6000": pool,
    "chains of 700 to 1600 draws": unequal,
    "y* from every fifth draw": thinned,
    "importance, 1.5 times as wide": partial(importance, width=1.5),
    "importance, from a chain with ρ = 0.5": partial(importance, width=1.3, n=8000, rho=0.5),
    "importance, k = 0.2, 20,000 draws": partial(importance, width=0.8**0.5, n=20_000, d=1),
    "importance, k = 0.5": partial(importance, width=0.5**0.5, d=1),
    "importance, k = 0.7": partial(importance, width=0.3**0.5, d=1),
    "importance, k = 0.9": partial(importance, width=0.1**0.5, d=1),
    "importance, resampled": resampled,
    "nested sampling": nested,
    "SMC's particles": particles,
    "2% off with bias=0.02, 4 × 10,000": partial(biased, by=0.02),
    "with an estimate of the evidence": with_evidence,
}
WRONG = {
    "swapping walkers, sds 15% low": partial(swapping, scale=0.85),
    "1024 × 16, begun 0.5 sd off": partial(from_start, shift=0.5),
    "1024 × 16, begun at the mode": partial(from_start, spread=0.0),
    "a pool, sds 15% low": partial(pool, scale=0.85),
    "unequal chains, one mean 0.2 sd off": partial(unequal, shift=0.2),
    "importance, sds 10% high": partial(importance, width=1.5, truth=1.1),
    "nested sampling, sds 15% low": partial(nested, truth=0.85),
    "5% off with bias=0.02, 4 × 10,000": partial(biased, by=0.05),
    "evidence 6 standard errors off": partial(with_evidence, off=0.6),
}

# Faults outside the list of causes. Their sizes vary, so that none is tuned to lie far from a listed one.


def outside(rng, fault):
    exact = regression(rng)
    return fault(rng, exact.sample(SIZE, seed=rng), exact, 10 ** rng.uniform(-1.1, -0.3) * rng.choice([-1, 1])), exact


def other_model(rng, x, exact, by, prior_mean=0.0, prior=0.0, noise=0.0):
    wrong = an.Normal(
        exact.prior.mean + prior_mean * 3 * by * exact.prior.sd, sd=exact.prior.sd * np.exp(prior * 2 * by)
    )
    return exact.refit(wrong, noise_factor=np.exp(noise * by)).sample(SIZE, seed=rng)


def reshaped(change):
    return lambda rng, x, exact, by: coloured(change(rng, exact.whiten(x), by), exact)[0]


def rotated(rng, x, exact, by):
    """The Cholesky factor, transposed."""
    return exact.mean + rng.normal(size=x.shape) @ np.linalg.cholesky(exact.cov)


def scale_off(rng, power=0.0, factor=0.0):
    """The noise sd alone is multiplied; or its prior is, by some power of it other than the Jacobian's."""
    exact = unknown_noise(12)
    x = np.array(exact.joint().sample(8000, seed=rng))
    weights = x[:, -1] ** (power * rng.choice([-2.5, -2, 1, 2]))
    x = x[np.sort(rng.choice(len(x), 2000, replace=False, p=weights / weights.sum()))].reshape(4, 500, -1)
    x[..., -1] *= np.exp(factor * rng.uniform(0.05, 1) * rng.choice([-1, 1]))
    return by_name(x, exact), exact


def shuffled(rng):
    x, exact = autoregressive(rng, 0.9)
    return rng.permutation(x.reshape(-1, 5)).reshape(x.shape), exact


_FAULTS = {
    "one mean shifted": lambda rng, x, exact, by: x + by * exact.sd * (np.arange(4) == rng.integers(4)),
    "every mean shifted": lambda rng, x, exact, by: x + by * exact.sd * rng.normal(size=4),
    "one sd off": lambda rng, x, exact, by: x + by * (x - exact.mean) * (np.arange(4) == rng.integers(4)),
    "one sign flipped": lambda rng, x, exact, by: x * np.where(np.arange(4) == rng.integers(4), -1, 1),
    "jitter added": lambda rng, x, exact, by: x + abs(by) ** 0.5 * exact.sd.min() * rng.normal(size=x.shape),
    "Cholesky factor transposed": rotated,
    "another prior mean": partial(other_model, prior_mean=1),
    "another prior sd": partial(other_model, prior=1),
    "another noise sd": partial(other_model, noise=1),
    "skewed": reshaped(lambda rng, u, by: (u + by * (u**2 - 1)) / np.sqrt(1 + 2 * by**2)),
    "heavy tails": reshaped(lambda rng, u, by: stats.t.ppf(special.ndtr(u), 2 + 1 / abs(by))),
}
OUTSIDE = {
    **{name: partial(outside, fault=fault) for name, fault in _FAULTS.items()},
    "unknown noise, multiplied": partial(scale_off, factor=1),
    "unknown noise, another prior": partial(scale_off, power=1),
    "a chain with ρ = 0.9, shuffled": shuffled,
}
