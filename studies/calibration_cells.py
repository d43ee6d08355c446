"""The cells of the calibration study. Each makes one run, (draws, exact), from a random generator."""

from functools import cache, partial

import numpy as np
from scipy import linalg, signal, special, stats

import analytic as an
from pp_bayeslin.testing import wrong_draws

SIZE = (4, 1000)


def gaussian(rng, d=5):
    """A random correlated Gaussian whose sds run from about 1e-9 to 1e9."""
    factor = rng.normal(size=(d, 2 * d + 5)) / np.sqrt(2 * d + 5) * 10 ** rng.uniform(-9, 9, (d, 1))
    return an.Normal(3 * factor @ rng.normal(size=2 * d + 5), cov=factor @ factor.T)


def regression(rng):
    """Few, correlated rows and an informative prior, so that each mistake in the model has its own posterior."""
    X = rng.normal(size=(12, 4)) + rng.normal(size=(12, 1))
    noise_sd = rng.uniform(0.25, 0.6) if rng.random() < 0.5 else rng.uniform(2.5, 4)
    prior_sd = noise_sd * rng.uniform(0.4, 0.8)
    y = X @ rng.normal(0, prior_sd, 4) + rng.normal(0, noise_sd, 12)
    return an.LinearModel(prior=an.Normal(0, sd=prior_sd), noise_sd=noise_sd).fit(X, y)


@cache
def unknown_noise(rows):
    """With 6 rows the weights have about 5 degrees of freedom; with 4, about 3 and no fourth moment."""
    rng = np.random.default_rng(rows)
    X = np.column_stack([np.ones(rows), rng.normal(size=rows)])
    return an.LinearModel(prior=an.Flat(), noise_sd=an.HalfCauchy(1)).fit(X, X @ [1, 2] + rng.normal(size=rows))


def schools_model():
    """Rubin's (1981) eight schools: the model, X and y."""
    prior = an.Normal(0, sd=[5] + [an.HalfCauchy(5)] * 8)
    model = an.LinearModel(prior=prior, noise_sd=[15, 10, 16, 11, 9, 11, 10, 18])
    return model, np.column_stack([np.ones(8), np.eye(8)]), np.array([28.0, 8, -3, 7, -1, 1, 18, 12])


@cache
def schools():
    model, X, y = schools_model()
    return model.fit(X, y)


@cache
def many_unknowns(count):
    """A scale for each orthogonal column, and unknown noise; with tables from which to draw them without the engine."""
    Q = linalg.hadamard(16)[:, 1:count] / 4
    y = Q @ np.geomspace(0.3, 6, count - 1) + np.random.default_rng(count).normal(size=16)
    model = an.LinearModel(an.Normal(0, sd=[an.HalfNormal(3) for _ in Q.T]), noise_sd=an.HalfNormal(2))
    z, s, t = Q.T @ y, (np.arange(1200) + 0.5) / 200, (np.arange(1800) + 0.5) / 100
    given = stats.halfnorm(scale=3).pdf(t) * stats.norm(0, np.hypot(s[:, None], t)).pdf(z[:, None, None])
    given = np.cumsum(given + 1e-300, axis=2)
    log_p = np.log(given[..., -1]).sum(0) - s**2 / 8 - (17 - count) * np.log(s) - (y @ y - z @ z) / 2 / s**2
    return model.fit(Q, y), z, special.softmax(log_p), given / given[..., -1:] + np.arange(len(s))[:, None]


def many_scales(rng, count, shift=0.0):
    exact, z, p, cdfs = many_unknowns(count)
    cell = rng.choice(len(p), (*SIZE, 1), p=p)
    s = (cell + rng.random(cell.shape)) / 200
    t = np.concatenate([np.searchsorted(cdf.ravel(), cell + rng.random(cell.shape)) % 1800 for cdf in cdfs], axis=2)
    t = (t + rng.random(t.shape)) / 100
    t[..., -1] += shift * t[..., -1].std()
    kept = t**2 / (s**2 + t**2)
    return by_name(np.concatenate([rng.normal(kept * z, np.sqrt(kept) * s), s, t], axis=2), exact), exact


@cache
def trade_off():
    """With X = I only the sum of the two variances is seen, so the scales lie along a curve."""
    return an.LinearModel(an.Normal(0, sd=an.HalfNormal(5)), noise_sd=an.HalfNormal(5)).fit(np.eye(3), [3, -4, 2.5])


def by_name(x, exact):
    shapes = exact.joint().variables
    blocks = np.split(x, np.cumsum([int(np.prod(shape)) for shape in shapes.values()])[:-1], axis=2)
    return {name: b.reshape(*x.shape[:2], *shape) for (name, shape), b in zip(shapes.items(), blocks, strict=True)}


def coloured(u, exact):
    return exact.mean + u @ exact.root.T, exact


def ar_noise(rng, rho, shape):
    """Stationary AR(1) chains with unit variance."""
    noise = rng.normal(size=shape)
    noise[:, 1:] *= np.sqrt(1 - rho**2)
    return signal.lfilter([1], [1, -rho], noise, axis=1)


# Correct samplers.


def autoregressive(rng, rho=0.0, d=5, size=SIZE):
    return coloured(ar_noise(rng, rho, (*size, d)), gaussian(rng, d))


def hidden_slow_direction(rng, d=20):
    """One slow direction that is only a faint part of every coordinate."""
    u = rng.normal(size=(*SIZE, d))
    u[..., 0] = ar_noise(rng, 0.98, SIZE)
    return coloured(u @ stats.ortho_group.rvs(d, random_state=rng), gaussian(rng, d))


def metropolis(rng, d=5, size=SIZE, step=2.38):
    x, u = rng.normal(size=(size[0], d)), rng.normal(size=(*size, d)) * step / np.sqrt(d)
    for t, threshold in enumerate(2 * rng.exponential(size=size[::-1])):
        accept = (u[:, t] * (2 * x + u[:, t])).sum(axis=1) < threshold
        u[:, t] = x = x + accept[:, None] * u[:, t]
    return coloured(u, gaussian(rng, d))


def hamiltonian(rng, d=5):
    """Exact trajectories of one length: each direction has its own ρ, some nearly −1 and some nearly +1."""
    u = np.stack([ar_noise(rng, 0.99 * np.cos(angle), SIZE) for angle in rng.uniform(0, np.pi, d)], axis=2)
    return coloured(u, gaussian(rng, d))


def walkers(rng, d=3, size=(16, 1000)):
    """Goodman and Weare's (2010) stretch move, as in emcee, given as if the walkers were independent chains."""
    count, half = size[0], size[0] // 2
    x, u = rng.normal(size=(count, d)), np.empty((*size, d))
    stretches, partners = (1 + rng.random((size[1], 2, half, 1))) ** 2 / 2, rng.integers(half, size=(size[1], 2, half))
    thresholds = 2 * ((d - 1) * np.log(stretches[..., 0]) + rng.exponential(size=(size[1], 2, half)))
    for t in range(size[1]):
        for side, (mine, others) in enumerate([(x[:half], x[half:]), (x[half:], x[:half])]):
            anchor = others[partners[t, side]]
            proposal = anchor + stretches[t, side] * (mine - anchor)
            accept = (proposal**2 - mine**2).sum(axis=1) < thresholds[t, side]
            mine[accept] = proposal[accept]
        u[:, t] = x
    return coloured(u, gaussian(rng, d))


def with_predictions(rng, rho):
    """w, f* and y* from one run: f* is singular, and y* inherits a little of the weights' autocorrelation."""
    exact, X_new = regression(rng), rng.normal(size=(6, 4)) / 3
    w = coloured(ar_noise(rng, rho, (*SIZE, 4)), exact)[0]
    f = w @ X_new.T
    draws = {"w": w, "f_new": f, "y_new": rng.normal(f, exact.model.noise.sd)}
    return draws, (exact, exact.predict_f(X_new), exact.predict_y(X_new))


def lazy(rng, answer, stay=0.0):
    """A chain that keeps its state with probability `stay`, and otherwise draws afresh."""
    exact = answer()
    x = exact.joint().sample(SIZE, seed=rng)
    source = np.maximum.accumulate(np.arange(SIZE[1]) * (rng.random(SIZE) >= stay), axis=1)
    return by_name(np.take_along_axis(x, source[..., None], axis=1), exact), exact


# Small errors in 4 × 1000 independent draws of 5 weights.


def one_mean_off(rng):
    x, exact = autoregressive(rng)
    x[..., 2] += 0.1 * exact.sd[2]
    return x, exact


def sds_off(rng, by, which=slice(None)):
    x, exact = autoregressive(rng)
    x[..., which] += rng.choice([-by, by]) * (x - exact.mean)[..., which]
    return x, exact


def one_correlation_off(rng):
    while True:
        exact = gaussian(rng)
        correlation = exact.cov / np.outer(exact.sd, exact.sd)
        correlation[[1, 3], [3, 1]] -= 0.12 * np.sign(correlation[1, 3])
        if np.linalg.eigvalsh(correlation)[0] > 0:
            return exact.mean + exact.sd * rng.multivariate_normal(np.zeros(5), correlation, SIZE), exact


def thinnest_direction_wide(rng):
    exact = gaussian(rng)
    variances, axes = np.linalg.eigh(exact.cov / np.outer(exact.sd, exact.sd))
    u = rng.normal(size=(*SIZE, 5)) * np.sqrt(variances) * [1.15, 1, 1, 1, 1]
    return exact.mean + exact.sd * (u @ axes.T), exact


def student_tails(rng):
    return coloured(rng.standard_t(6, (*SIZE, 5)) / np.sqrt(1.5), gaussian(rng))


def cut_tails(rng):
    edge = special.ndtr(-2.5)
    return coloured(special.ndtri(rng.uniform(edge, 1 - edge, (*SIZE, 5))), gaussian(rng))


def wrong_joint(rng):
    """Right marginals, right covariance, and every pair independent; but three signs always multiply to +1."""
    u = rng.normal(size=(*SIZE, 5))
    u[..., 2] = np.abs(u[..., 2]) * np.sign(u[..., 0] * u[..., 1])
    return coloured(u, an.Normal(np.zeros(5), sd=1))


def scale_shuffled(rng):
    """The scale and the weights are each right, and independent of one another."""
    exact = unknown_noise(6)
    x = np.array(exact.joint().sample(SIZE, seed=rng))
    x[..., -1] = rng.permuted(x[..., -1], axis=1)
    return by_name(x, exact), exact


def not_finite(rng):
    x, exact = autoregressive(rng)
    x[tuple(rng.integers(x.shape))] = rng.choice([np.nan, np.inf])
    return x, exact


def planted(rng, fault, answer=regression):
    exact = answer(rng)
    if fault in ("f_for_y", "plug_in_predictive"):
        exact = exact.predict_y(rng.normal(size=(6, 4)))
    return wrong_draws(fault, exact, seed=rng), exact


def ar(rho, d=5, size=SIZE):
    return partial(autoregressive, rho=rho, d=d, size=size)


CORRECT = {
    "independent": ar(0),
    "independent, 1 weight": ar(0, 1),
    "independent, 30 weights": ar(0, 30),
    "independent, 200 weights": ar(0, 200),
    "independent, one chain": ar(0, size=(1, 1000)),
    "independent, 1 × 50": ar(0, size=(1, 50)),
    "independent, 4 × 50": ar(0, size=(4, 50)),
    **{f"AR(1), ρ = {rho}": ar(rho) for rho in (-0.5, 0.5, 0.9, 0.98)},
    "AR(1), ρ = 0.98, 1 weight": ar(0.98, 1),
    "AR(1), ρ = 0.98, one chain": ar(0.98, size=(1, 1000)),
    "AR(1), ρ = 0.9, 1 × 50": ar(0.9, size=(1, 50)),
    "AR(1), ρ = 0.98, 100 × 20": ar(0.98, size=(100, 20)),
    "random-walk Metropolis": metropolis,
    "Metropolis, 3% accepted, 1 weight": partial(metropolis, d=1, step=40),
    "fixed-length HMC": hamiltonian,
    "one slow direction in 20": hidden_slow_direction,
    "16 ensemble walkers": walkers,
    "w, f* and y*, ρ = 0.5": partial(with_predictions, rho=0.5),
    "unknown noise, 4 rows": partial(lazy, answer=partial(unknown_noise, 4)),
    "unknown noise, 6 rows, sticky": partial(lazy, answer=partial(unknown_noise, 6), stay=0.8),
    "eight schools": partial(lazy, answer=schools),
    "two scales that trade off": partial(lazy, answer=trade_off),
    "4 unknown scales": partial(many_scales, count=4),
    "8 unknown scales": partial(many_scales, count=8),
}
WRONG = {
    "one mean 0.1 sd off": one_mean_off,
    "one sd 8% off": partial(sds_off, by=0.08, which=2),
    "all sds 3% off": partial(sds_off, by=0.03),
    "one correlation 0.12 off": one_correlation_off,
    "thinnest direction 15% wide": thinnest_direction_wide,
    "t₆ tails, right variance": student_tails,
    "tails cut at 2.5 sd": cut_tails,
    "right marginals, wrong joint": wrong_joint,
    "scale independent of the weights": scale_shuffled,
    "one of 4 scales 0.15 sd off": partial(many_scales, count=4, shift=0.15),
    "one of 8 scales 0.15 sd off": partial(many_scales, count=8, shift=0.15),
    "ESS near 10": ar(0.995),
    "one NaN or infinity": not_finite,
}
PLANTED = {
    **{
        fault: partial(planted, fault=fault)
        for fault in (
            *("sd_for_variance", "prior_ignored", "precision_for_covariance", "data_counted_twice", "mean_field"),
            *("independent_marginals", "f_for_y", "plug_in_predictive", "weights_permuted", "too_narrow", "too_wide"),
            *("warmup_left_in", "stuck_chain", "copied_chains", "scrambled"),
        )
    },
    "missing_jacobian": partial(planted, fault="missing_jacobian", answer=lambda rng: unknown_noise(6)),
    "log_for_scale": partial(planted, fault="log_for_scale", answer=lambda rng: unknown_noise(6)),
    "funnel_neck": partial(planted, fault="funnel_neck", answer=lambda rng: schools()),
}
