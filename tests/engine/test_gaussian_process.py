import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.gaussian_process import GaussianProcessRegressor, kernels

import analytic as an
import pp_bayeslin as pb

rng = np.random.default_rng(0)
x, y = rng.uniform(0, 5, 12), rng.normal(size=12)


def test_mauna_loa_matches_scikit_learn():
    """The composite kernel and the fitted values of GPML 5.4.3."""
    data = pb.load_dataset("mauna_loa")
    t, co2, t_new = data[["t"]].to_numpy(), data["co2"].to_numpy(), np.array([[1980.3], [2003.0], [2020.0]])
    ours = (
        an.SquaredExponential(67, 66)
        + an.SquaredExponential(90, 2.4) * an.Periodic(1.3, period=1)
        + an.RationalQuadratic(1.2, 0.66, shape=0.78)
        + an.SquaredExponential(1.6 / 12, 0.18)
    )
    theirs = (
        66**2 * kernels.RBF(67)
        + 2.4**2 * kernels.RBF(90) * kernels.ExpSineSquared(1.3, 1)
        + 0.66**2 * kernels.RationalQuadratic(1.2, 0.78)
        + 0.18**2 * kernels.RBF(1.6 / 12)
    )
    exact = an.GaussianProcess(ours, noise_sd=0.19, mean=co2.mean()).fit(t, co2)
    peer = GaussianProcessRegressor(theirs, alpha=0.19**2, optimizer=None).fit(t, co2 - co2.mean())
    mean, sd = peer.predict(t_new, return_std=True)
    assert exact.log_evidence == pytest.approx(peer.log_marginal_likelihood_value_, rel=1e-8)
    assert_allclose(exact.predict_f(t_new).mean, mean + co2.mean(), rtol=1e-9)
    assert_allclose(exact.predict_f(t_new).sd, sd, rtol=1e-8)


def test_a_mean_function_shifts_the_answer():
    shifted = an.GaussianProcess(an.Matern52(), noise_sd=0.2, mean=np.cos).fit(x, y + np.cos(x))
    plain = an.GaussianProcess(an.Matern52(), noise_sd=0.2).fit(x, y)
    assert_allclose(shifted.predict_f([1, 9]).mean, plain.predict_f([1, 9]).mean + np.cos([1, 9]))
    assert shifted.log_evidence == pytest.approx(plain.log_evidence)


def test_function_draws_on_a_fine_grid_need_no_jitter():
    model, grid = an.GaussianProcess(an.SquaredExponential(), noise_sd=0.2), np.linspace(0, 5, 300)
    for functions in (model.prior_f(grid), model.fit(x[:5], y[:5]).predict_f(grid)):
        assert functions.rank < 40
        assert_allclose(functions.root @ functions.root.T, functions.cov, atol=1e-11)
        assert np.abs(np.diff(functions.sample(5, seed=0), 4)).max() < 1e-4
    assert model.simulate(grid, seed=0).y.shape == (300,)


@pytest.mark.parametrize("wrap", [np.asarray, lambda values: pd.DataFrame({"t": values})])
def test_updating_equals_one_fit(wrap):
    kernel = an.Matern32()
    updated = an.GaussianProcess(kernel, noise_sd=0.2).fit(wrap(x[:7]), y[:7]).update(wrap(x[7:]), y[7:], noise_sd=0.5)
    k, noise = kernel(x), np.diag([0.04] * 7 + [0.25] * 5)
    assert_allclose(updated.mean, k @ np.linalg.solve(k + noise, y))
    assert_allclose(updated.cov, k - k @ np.linalg.solve(k + noise, k), atol=1e-13)


def test_the_periodic_kernel_is_a_covariance_in_two_dimensions():
    assert np.linalg.eigvalsh(an.Periodic(period=1.3)(rng.uniform(0, 4, (60, 2)))).min() > -1e-12
