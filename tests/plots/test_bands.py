from itertools import product

import numpy as np
import pytest
from scipy import signal, special

from analytic import InputError
from pp_bayeslin.plots.bands import ecdf_band, effective_size


def chains(rng, rho, shape=(4, 1000)):
    noise = rng.normal(size=shape)
    noise[:, 1:] *= np.sqrt(1 - rho**2)
    return special.ndtr(signal.lfilter([1], [1, -rho], noise))


@pytest.mark.parametrize("prob", [0.5, 0.9, 0.99])
def test_coverage_by_counting_every_outcome(prob):
    band = ecdf_band(6, prob, steps=4)
    inside = np.mean([band.contains((np.array(ranks) + 0.5) / 4) for ranks in product(range(4), repeat=6)])
    assert prob <= inside < 1


@pytest.mark.parametrize(("n", "steps", "prob"), [(100, 20, 0.9), (4000, 100, 0.99), (10**6, 20, 0.95)])
def test_coverage_is_what_was_asked_and_little_more(n, steps, prob):
    band, runs = ecdf_band(n, prob, steps), 40_000
    ecdf = np.random.default_rng(0).multinomial(n, np.full(steps, 1 / steps), runs).cumsum(axis=1) / n
    misses = ((ecdf < band.low[1:]) | (ecdf > band.high[1:])).any(axis=1).mean()
    error = 3 * np.sqrt((1 - prob) / runs)
    assert 0.9 * (1 - prob) - error < misses < 1 - prob + error


def test_effective_size_follows_the_indicator_of_the_median():
    # For a Gaussian AR(1) chain, the indicator of z < 0 has autocorrelation (2/π) arcsin(ρᵏ).
    time = 1 + 4 / np.pi * np.arcsin(0.9 ** np.arange(1, 500)).sum()
    rng = np.random.default_rng(0)
    sizes = [effective_size(chains(rng, 0.9, (4, 20_000))) for _ in range(10)]  # one estimate has an sd of 5%
    assert np.mean(sizes) == pytest.approx(80_000 / time, rel=0.1)
    assert effective_size(np.full((4, 100), 0.3)) == 1


@pytest.mark.slow
@pytest.mark.parametrize("rho", [-0.5, 0, 0.9, 0.98])
def test_autocorrelated_chains_stay_in_the_widened_band(rho):
    rng, runs = np.random.default_rng(1), 300
    samples = [chains(rng, rho) for _ in range(runs)]
    widened = sum(not ecdf_band(effective_size(u), 0.95, 50).contains(u) for u in samples)
    naive = sum(not ecdf_band(u.size, 0.95, 50).contains(u) for u in samples)
    print(f"rho {rho}: {widened} of {runs} leave the 95% band, and {naive} the band for independent draws")
    assert widened < runs * 0.05 + 2 * np.sqrt(runs * 0.05)
    assert rho < 0.9 or naive > runs / 2


@pytest.mark.parametrize("arguments", [(0,), (10.5,), (10, 1.0), (10, 0.9, 1)])
def test_refusals(arguments):
    with pytest.raises(InputError, match="must"):
        ecdf_band(*arguments)
