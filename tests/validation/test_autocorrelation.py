import numpy as np
import pytest

from pp_bayeslin.compat import arviz
from pp_bayeslin.validation.statistics.autocorrelation import autocorrelation_time, memory, split_rhat
from studies.calibration_cells import ar_noise


def series(x):
    return np.moveaxis(x, 2, 0)


@pytest.mark.parametrize("rho", [-0.5, 0, 0.5, 0.9])
@pytest.mark.parametrize("size", [(4, 2001), (1, 8000)])
def test_ess_and_rhat_agree_with_arviz(rng, rho, size):
    x = ar_noise(rng, rho, (*size, 20))
    ratio = x[..., 0].size / autocorrelation_time(series(x))[1] / arviz.ess(x, "mean")
    assert np.median(ratio) == pytest.approx(1, abs=0.05)
    # ArviZ also forces the autocorrelations to fall, which can only raise its ESS.
    assert 0.6 < ratio.min() <= ratio.max() < 1.1
    if size[0] > 1:
        np.testing.assert_allclose(np.maximum(*(split_rhat(series(y)) for y in (x, abs(x)))), arviz.rhat(x), atol=0.005)


@pytest.mark.parametrize(("size", "rho"), [((4, 100_000), 0.9), ((3000, 10), 0.9), ((2, 70_001), -0.5)])
def test_the_time_is_that_of_theory_for_long_chains_and_for_many_short_ones(rng, size, rho):
    lags = np.arange(1, size[1])
    expected = 1 + 2 * np.sum((1 - lags / size[1]) * rho**lags)
    tau = autocorrelation_time(series(ar_noise(rng, rho, (*size, 3))))[1]
    assert tau.mean() == pytest.approx(expected, rel=0.08)


def test_memory_sees_a_faint_slow_component(rng):
    fast = rng.normal(size=(4, 1000, 1))
    assert memory(series(fast), 1) == 0
    assert memory(series(fast + 0.3 * ar_noise(rng, 0.99, fast.shape)), 1) >= 16
