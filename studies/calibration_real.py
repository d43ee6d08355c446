"""Cells that run released samplers. Each imports its library when it is first run."""

from functools import cache, partial

import numpy as np
from scipy import special

import analytic as an
import pp_bayeslin as pb
from studies.calibration_cells import schools, schools_model

#: A correlated Gaussian that every sampler here can cross with its default settings.
GAUSSIAN = an.Normal([1.0, -2.0, 0.5], cov=[[1.0, 0.5, 0.0], [0.5, 2.0, -0.4], [0.0, -0.4, 0.5]])


def seed_of(rng):
    return int(rng.integers(1 << 31))


def logp(x):
    return -0.5 * (x - GAUSSIAN.mean) @ GAUSSIAN.precision @ (x - GAUSSIAN.mean)


@cache
def regression():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(50, 5)) + 0.7 * rng.normal(size=(50, 1))
    return an.LinearModel(prior=an.Normal(0, sd=2), noise_sd=0.5), X, rng.normal(X.sum(axis=1), 0.5)


@cache
def compiled(name):
    import nutpie

    if name == "regression":
        model, X, y = regression()
        return nutpie.compile_pymc_model(pb.to_pymc(model, X, y)), model.fit(X, y)
    return nutpie.compile_pymc_model(pb.to_pymc(*schools_model(), form=name)), schools()


def nuts(rng, name):
    import nutpie

    model, exact = compiled(name)
    return nutpie.sample(model, seed=seed_of(rng), chains=4, cores=1, progress_bar=False), exact


@cache
def numpyro_chains(name, chains, draws, **options):
    """Compiled once. It gives a bare array, so the verdict is told nothing about the sampler."""
    import jax
    import numpyro.infer

    kernel = getattr(numpyro.infer, name)(potential_fn=lambda x: -logp(x), **options)
    warm_up = draws // 4

    def chain(key, start):
        state = kernel.init(jax.random.split(key, chains) if name == "ESS" else key, warm_up, start, (), {})
        _, z = jax.lax.scan(
            lambda state, _: (new := kernel.sample(state, (), {}), new.z), state, length=warm_up + draws
        )
        return z[warm_up:]

    def run(key):
        first, second = jax.random.split(key)
        starts = jax.random.normal(first, (chains, 3))
        return (
            chain(second, starts).swapaxes(0, 1)
            if name == "ESS"
            else jax.vmap(chain)(jax.random.split(second, chains), starts)
        )

    return jax.jit(run)


def numpyro(rng, name, chains, draws, **options):
    import jax

    return np.asarray(numpyro_chains(name, chains, draws, **options)(jax.random.PRNGKey(seed_of(rng)))), GAUSSIAN


@cache
def chees_chains(chains, draws):
    import blackjax
    import jax
    import optax

    def run(key):
        start, adapt, sample = jax.random.split(key, 3)
        warm_up = blackjax.chees_adaptation(logp, chains)
        (states, tuned), _ = warm_up.run(adapt, jax.random.normal(start, (chains, 3)), 0.1, optax.adam(0.1), 200)
        step = jax.vmap(blackjax.dynamic_hmc(logp, **tuned).step)
        keys = jax.random.split(sample, (draws, chains))
        return jax.lax.scan(lambda states, key: (new := step(key, states)[0], new.position), states, keys)[1]

    return jax.jit(run)


def chees(rng, chains=1024, draws=8):
    import jax

    return np.asarray(chees_chains(chains, draws)(jax.random.key(seed_of(rng)))).swapaxes(0, 1), GAUSSIAN


def dynesty(rng, live=400):
    """A line through eight points. The prior and the likelihood are written out here."""
    import dynesty

    x, y = np.linspace(-1, 1, 8), np.array([-0.9, 0.3, 0.1, 1.2, 0.8, 1.9, 1.6, 2.8])
    exact = an.LinearModel(an.Normal(0, sd=2), noise_sd=0.5, features=an.Polynomial(1)).fit(x, y)

    def log_likelihood(w):
        return -2 * np.square(y - w[0] - w[1] * x).sum() - 4 * np.log(np.pi / 2)

    sampler = dynesty.NestedSampler(
        log_likelihood, lambda u: 2 * special.ndtri(u), 2, live, bound="single", bootstrap=0, enlarge=1.5, rstate=rng
    )
    sampler.run_nested(print_progress=False)
    return (results := sampler.results), exact, {"log_evidence": (results.logz[-1], results.logzerr[-1])}


def smc(rng):
    import pymc as pm

    model, X, y = regression()
    options = {"chains": 4, "cores": 1, "progressbar": False, "compute_convergence_checks": False}
    return pm.sample_smc(1000, model=pb.to_pymc(model, X, y), random_seed=seed_of(rng), **options), model.fit(X, y)


REAL = {
    "nutpie, 5 weights": partial(nuts, name="regression"),
    "nutpie, eight schools, non-centred": partial(nuts, name="non_centred"),
    "nutpie, eight schools, centred": partial(nuts, name="centred"),
    "NumPyro's ESS, 20 × 2000": partial(numpyro, name="ESS", chains=20, draws=2000),
    "NumPyro's ESS, 20 × 6000": partial(numpyro, name="ESS", chains=20, draws=6000),
    "NumPyro's SA, diagonal, 4 × 10,000": partial(numpyro, name="SA", chains=4, draws=10_000, dense_mass=False),
    "NumPyro's SA, dense, 4 × 10,000": partial(numpyro, name="SA", chains=4, draws=10_000, dense_mass=True),
    "NumPyro's SA, dense, 4 × 40,000": partial(numpyro, name="SA", chains=4, draws=40_000, dense_mass=True),
    "BlackJAX's ChEES, 1024 × 8": chees,
    "dynesty, with its evidence": dynesty,
    "PyMC's SMC": smc,
}
