"""Leave-one-out with unknown scales, against refits."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import analytic as an

rng = np.random.default_rng(0)
g = np.append(np.arange(59) % 29, 29)
X = np.column_stack([np.ones(60), rng.normal(size=60), np.eye(30)[g]])
y = X @ rng.normal(size=32) + 0.5 * rng.normal(size=60)
y[3] += 8
tau = an.HalfNormal(1)
MODELS = {
    "reference": (an.LinearModel(an.ReferencePrior()), X[:, :2], 1e-10),
    "conjugate": (an.LinearModel(an.NormalInverseGamma(0, sd=2, shape=2, scale=1)), X, 1e-10),
    "noise": (an.LinearModel(an.Flat(), noise_sd=an.HalfCauchy(1)), X[:, :2], 1e-8),
    "few rows": (an.LinearModel(an.Flat(), noise_sd=an.Jeffreys()), X[:5, :2], 1e-8),
    "groups": (an.LinearModel(an.Normal(0, sd=[5, 5] + [tau] * 30), noise_sd=an.HalfNormal(1)), X, 1e-5),
    "process": (an.GaussianProcess(an.Matern32(1, tau), noise_var=an.InverseGamma(3, 2)), X[:12, 1], 1e-5),
}


@pytest.mark.parametrize("name", MODELS)
def test_it_equals_refits(name):
    model, X, tolerance = MODELS[name]
    target = y[: len(X)]
    loo = model.loo(X, target)
    assert 10**-loo.digits <= tolerance
    for row in (0, 3, len(X) - 1):
        new = model.fit(np.delete(X, row, 0), np.delete(target, row)).predict_y(X[[row]])
        assert_allclose([loo.mean[row], loo.sd[row]], [new.mean[0], new.sd[0]], rtol=tolerance, atol=tolerance)
        if row != 3:  # the outlier lies too far out for the refit's own density
            assert loo.log_density[row] == pytest.approx(new.logpdf(target[[row]]), abs=10 * tolerance)


def test_an_outliers_density_is_that_of_the_closed_form():
    target = np.append(y[4:20], 1e3)
    closed = an.LinearModel(an.ReferencePrior()).loo(X[:17, :2], target)
    grid = an.LinearModel(an.Flat(), noise_sd=an.Jeffreys()).loo(X[:17, :2], target)
    assert closed.log_density[-1] < -50
    assert_allclose(grid.log_density, closed.log_density, atol=1e-7)


def test_noise_by_row_and_correlated_noise():
    sd, prior = np.linspace(0.5, 2, 10), an.Normal(0, sd=tau)
    by_row, whole = (
        an.LinearModel(prior, **n).loo(X[4:14, :2], y[4:14]) for n in ({"noise_sd": sd}, {"noise_cov": np.diag(sd**2)})
    )
    rest = an.LinearModel(prior, noise_sd=sd[1:]).fit(X[5:14, :2], y[5:14])
    assert by_row.log_density[0] == pytest.approx(rest.predict_y(X[4:5, :2], sd[0]).logpdf(y[4:5]), abs=1e-8)
    assert_allclose(whole.log_density, by_row.log_density, atol=1e-6)


@pytest.mark.parametrize(
    "model", [an.LinearModel(an.ReferencePrior()), an.LinearModel(an.Flat(), noise_sd=an.Jeffreys())]
)
def test_a_row_without_which_the_posterior_is_improper_is_named(model):
    with pytest.raises(an.InputError, match="row 4"):
        model.loo(np.ones(5), [1, 1, 1, 1, 2])
