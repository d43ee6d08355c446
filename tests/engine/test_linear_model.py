import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import DotProduct
from sklearn.linear_model import Ridge
from sklearn.preprocessing import PolynomialFeatures

import analytic as an

seeds, shapes = st.integers(0, 2**32), st.sampled_from([(12, 3), (4, 6), (1, 3), (5, 230)])


def problem(seed=0, shape=(12, 3)):
    rng = np.random.default_rng(seed)
    prior = an.Normal(rng.normal(size=shape[1]), sd=rng.uniform(0.5, 3, shape[1]))
    return prior, rng.normal(size=shape), rng.normal(size=shape[0]), rng


def assert_same(a, b):
    assert_allclose(a.mean, b.mean, rtol=1e-10, atol=1e-11 * b.sd.min())
    assert_allclose(a.sd, b.sd, rtol=1e-10)
    assert a.log_evidence == pytest.approx(b.log_evidence, rel=1e-10, abs=1e-10)


@pytest.mark.parametrize("shape", [(12, 3), (4, 6), (1, 3), (5, 230)])
def test_scikit_learn_agrees(shape):
    _, X, y, rng = problem(shape=shape)
    X_new = rng.normal(size=(4, shape[1]))
    exact = an.LinearModel(an.Normal(0, sd=2), noise_var=0.25).fit(X, y)
    assert exact.ridge_penalty == 0.0625
    assert_allclose(exact.map, Ridge(exact.ridge_penalty, fit_intercept=False).fit(X, y).coef_, rtol=1e-10)
    peer = GaussianProcessRegressor(4 * DotProduct(0, "fixed"), alpha=0.25, optimizer=None).fit(X, y)
    mean, cov = peer.predict(X_new, return_cov=True)
    assert_allclose(exact.predict_f(X_new).mean, mean, rtol=1e-10)
    assert_allclose(exact.predict_f(X_new).cov, cov, rtol=1e-10)
    assert_allclose(exact.predict_y(X_new).cov, cov + 0.25 * np.eye(4), rtol=1e-10)
    assert exact.log_evidence == pytest.approx(peer.log_marginal_likelihood_value_, rel=1e-10)


@given(seeds, shapes)
def test_bayes_rule_holds_at_any_weights(seed, shape):
    prior, X, y, rng = problem(seed, shape)
    sd = rng.uniform(0.2, 2, len(y))
    model = an.LinearModel(prior, noise_sd=sd)
    exact, w = model.fit(X, y), rng.normal(size=shape[1])
    likelihood = stats.norm(X @ w, sd).logpdf(y).sum()
    assert model.log_likelihood(w, X, y) == pytest.approx(likelihood)
    joint = likelihood + stats.norm(prior.mean, prior.sd).logpdf(w).sum()
    assert joint - exact.logpdf(w) == pytest.approx(exact.log_evidence, abs=1e-8)
    a = X.T @ (X / sd[:, None] ** 2) + np.diag(prior.sd**-2)
    assert_allclose(exact.precision, a, atol=1e-9)
    assert exact.effective_parameters == pytest.approx(np.trace(X @ np.linalg.solve(a, X.T) / sd**2))
    assert exact.effective_parameters == pytest.approx(model.as_gp().fit(X, y).effective_parameters)


@given(seeds, shapes)
def test_row_order_and_batching_do_not_matter(seed, shape):
    prior, X, y, rng = problem(seed, shape)
    model = an.LinearModel(prior, noise_sd=0.4)
    whole, pieces = model.fit(X, y), np.array_split(rng.permutation(len(y)), 3)
    a, b, c = (model.fit(X[rows], y[rows]) for rows in pieces)
    assert_same(a.update(X[pieces[2]], y[pieces[2]]).update(X[pieces[1]], y[pieces[1]]), whole)
    assert_same(c.merge(a.merge(b)), whole)
    assert_same(model.fit((X[rows], y[rows]) for rows in pieces), whole)


@given(seeds, shapes, st.integers(-60, 60))
def test_units_do_not_matter(seed, shape, exponent):
    prior, X, y, rng = problem(seed, shape)
    unit, per_column = 10.0**exponent, 10.0 ** rng.integers(-60, 60, shape[1])
    factor = unit / per_column
    exact = an.LinearModel(prior, noise_sd=0.4).fit(X, y)
    scaled_prior = an.Normal(prior.mean * factor, sd=prior.sd * factor)
    scaled = an.LinearModel(scaled_prior, noise_sd=0.4 * unit).fit(X * per_column, y * unit)
    assert_allclose(scaled.mean / factor, exact.mean, atol=1e-11)
    assert_allclose(scaled.sd / factor, exact.sd, rtol=1e-11)
    assert scaled.log_evidence + len(y) * np.log(unit) == pytest.approx(exact.log_evidence, abs=1e-9)


def test_large_fits_in_doubles_merge_and_update():
    prior, X, _, rng = problem(shape=(9000, 30))
    y = X @ rng.normal(size=30) + rng.normal(size=9000)
    model = an.LinearModel(prior, noise_sd=1.1)
    first = model.fit(X[:5000], y[:5000])
    assert first._latent.solve(np.zeros(0)).words == 1
    assert_same(first.merge(model.fit(X[5000:], y[5000:])), model.fit([(X, y)]))
    assert_same(first.update(X[5000:], y[5000:]), model.fit([(X, y)]))


def test_a_posterior_serves_as_a_prior():
    prior, X, y, _ = problem()
    model = an.LinearModel(prior, noise_sd=0.4)
    first = model.fit(X[:5], y[:5])
    second = an.LinearModel(first, noise_sd=0.4).fit(X[5:], y[5:])
    assert_allclose(second.cov, model.fit(X, y).cov)
    assert first.log_evidence + second.log_evidence == pytest.approx(model.fit(X, y).log_evidence)


def test_noise_by_row_must_be_given_for_new_rows():
    prior, X, y, rng = problem()
    sd = rng.uniform(0.1, 1, 12)
    whole, first = an.LinearModel(prior, noise_sd=sd), an.LinearModel(prior, noise_sd=sd[:5]).fit(X[:5], y[:5])
    assert_same(first.update(X[5:], y[5:], noise_sd=sd[5:]), whole.fit(X, y))
    assert_same(whole.fit([(X[:5], y[:5]), (X[5:], y[5:])]), whole.fit(X, y))
    assert_allclose(first.predict_y(X[:2], [1, 2]).var - first.predict_f(X[:2]).var, [1, 4])
    for call in (lambda: first.predict_y(X), lambda: first.update(X, y)):
        with pytest.raises(ValueError, match="pass noise_sd="):
            call()


@pytest.mark.parametrize("shape", [(12, 3), (5, 230)])
def test_refit_equals_a_fresh_fit(shape):
    prior, X, y, _ = problem(shape=shape)
    refitted = an.LinearModel(prior, noise_sd=0.4).fit(X, y).refit(an.Normal(1, sd=9), noise_factor=3)
    assert_same(refitted, an.LinearModel(an.Normal(1, sd=9), noise_sd=1.2).fit(X, y))
    assert refitted.model.noise.sd == pytest.approx(1.2)


def test_flat_priors_are_the_limit_of_wide_ones():
    _, X, y, _ = problem()
    flat = an.LinearModel(an.Normal(0, sd=[np.inf, 1, np.inf]), noise_sd=0.4).fit(X, y)
    wide = an.LinearModel(an.Normal(0, sd=[1e9, 1, 1e9]), noise_sd=0.4).fit(X, y)
    assert flat.log_evidence is None
    assert flat.prior is None
    assert_allclose(flat.cov, wide.cov)
    assert flat.log_normaliser == pytest.approx(wide.log_evidence + np.log(2 * np.pi * 1e18))
    assert_allclose(an.LinearModel(an.Flat(), noise_sd=0.4).fit(X, y).mean, np.linalg.lstsq(X, y)[0])


@pytest.mark.parametrize("shape", [(12, 3), (4, 6), (5, 230)])
@pytest.mark.parametrize("noise", ["constant", "tiny", "by row", "correlated"])
def test_leave_one_out_equals_conditioning_on_the_other_rows(shape, noise):
    prior, X, y, rng = problem(shape=shape)
    sd = {"constant": 0.4, "tiny": 1e-7}.get(noise, rng.uniform(0.2, 1, len(y)))
    if noise == "correlated":
        cov = np.outer(sd, sd) * (0.5 + 0.5 * np.eye(len(y)))
        model, joint = an.LinearModel(prior, noise_cov=cov), X @ prior.cov @ X.T + cov
        precision = np.linalg.inv(joint)
        expected = stats.norm(y - precision @ (y - X @ prior.mean) / precision.diagonal(), precision.diagonal() ** -0.5)
    else:
        model, sds = an.LinearModel(prior, noise_sd=sd), np.broadcast_to(sd, len(y))
        fits = [
            an.LinearModel(prior, noise_sd=np.delete(sds, i)).fit(np.delete(X, i, 0), np.delete(y, i))
            for i in range(len(y))
        ]
        predictives = [fit.predict_y(X[[i]], sds[i]) for i, fit in enumerate(fits)]
        expected = stats.norm([p.mean[0] for p in predictives], [p.sd[0] for p in predictives])
    for loo in (model.loo(X, y), model.as_gp().loo(X, y)):
        assert_allclose(loo.sd, expected.std(), rtol=1e-10)
        assert_allclose(loo.log_density, expected.logpdf(y), rtol=1e-9)


def test_arviz_estimates_the_same_leave_one_out():
    az = pytest.importorskip("arviz")
    prior, X, _, rng = problem(shape=(60, 3))
    y = X @ prior.mean + rng.normal(size=60)
    model = an.LinearModel(prior, noise_sd=1)
    w = model.fit(X, y).sample((4, 2500), seed=1)
    groups = {"posterior": {"w": w}, "log_likelihood": {"y": stats.norm(w @ X.T, 1).logpdf(y)}}
    old = az.__version__.startswith("0.")
    estimate = az.loo(az.from_dict(**groups) if old else az.from_dict(groups), pointwise=True)
    assert_allclose(estimate.loo_i if old else estimate.elpd_i, model.loo(X, y).log_density, atol=0.03)


def test_leave_one_out_refuses_a_row_that_alone_pins_a_flat_weight():
    with pytest.raises(ValueError, match="row 2 of X alone"):
        an.LinearModel(an.Flat(), noise_sd=1).loo([[1, 0], [1, 0], [1, 1]], [1, 2, 3])


def test_bayes_factors():
    _, X, y, _ = problem()
    ranking = an.compare({sd: an.LinearModel(an.Normal(0, sd=sd), noise_sd=1).fit(X, y) for sd in (10, 0.1)})
    narrow, wide = (stats.multivariate_normal(cov=sd**2 * X @ X.T + np.eye(12)).pdf(y) for sd in (0.1, 10))
    assert ranking.names == (0.1, 10)
    assert ranking.bayes_factor(0.1, 10) == pytest.approx(narrow / wide)
    assert_allclose(ranking.probability, np.array([narrow, wide]) / (narrow + wide))
    with pytest.raises(ValueError, match="improper"):
        an.compare({"flat": an.LinearModel(an.Flat(), noise_sd=1).fit(X, y)})


@pytest.mark.parametrize("noise", [{"noise_sd": 0.5}, {"noise_cov": [[1, 0.8], [0.8, 2]]}])
def test_simulations_follow_the_prior_predictive(noise):
    X, rng = np.array([[1.0, 0], [1, 2]]), np.random.default_rng(0)
    model = an.LinearModel(an.Normal([1, -1], cov=[[1, 0.5], [0.5, 2]]), **noise)
    cov = X @ model.prior.cov @ X.T + noise.get("noise_cov", 0.25 * np.eye(2))
    z = np.linalg.solve(
        np.linalg.cholesky(cov), np.array([model.simulate(X, seed=rng).y - [1, -1] for _ in range(2000)]).T
    )
    assert_allclose(z @ z.T / 2000, np.eye(2), atol=4 * (2 / 2000) ** 0.5)
    assert_allclose(model.simulate(X, seed=1).f, X @ model.simulate(X, seed=1).w)


def test_psi_is_the_symmetric_root_and_reproduces_the_kernel():
    cov, x = np.array([[2.0, 1], [1, 3]]), np.array([0.0, 1, 2.5])
    kernel = an.LinearModel(an.Normal(0, cov=cov), noise_sd=1, features=an.Polynomial(1)).as_gp().kernel
    phi, (d, u) = np.vander(x, 2, increasing=True), np.linalg.eigh(cov)
    assert_allclose(kernel.psi(x), phi @ u * np.sqrt(d) @ u.T)
    assert_allclose(kernel(x), phi @ cov @ phi.T)


def test_feature_maps():
    x, X = np.array([0.25, 1.5]), np.array([[2.0, 3], [1, -1]])
    assert_allclose(an.Polynomial(3)(X), PolynomialFeatures(3).fit_transform(X))
    assert_allclose(an.GaussianBumps([0, 1], 2)(x), stats.norm([0, 1], 2).pdf(x[:, None]) * 2 * np.sqrt(2 * np.pi))
    waves = [f(2 * np.pi * k * x / 3) for k in (1, 2) for f in (np.sin, np.cos)]
    assert_allclose(an.Fourier(2, period=3)(x + 3e9), np.transpose(waves), atol=1e-15)
    assert_allclose((an.Polynomial(0) + np.exp + an.Identity())(x), np.column_stack([[1, 1], np.exp(x), x]))
    exact = an.LinearModel(an.Normal(0, sd=1), noise_sd=1, features=an.Polynomial(2) + an.Fourier(1, 3)).fit(x, x)
    assert exact.names == ("Intercept", "x", "x^2", "sin1(x)", "cos1(x)")


def test_frames_keep_their_names_and_match_by_them():
    prior, X, y, _ = problem()
    frame = pd.DataFrame(X, columns=["a", "b", "c"])
    exact = an.LinearModel(prior, noise_sd=1).fit(frame, pd.Series(y))
    assert exact.names == ("a", "b", "c")
    assert_allclose(exact.predict_f(frame[["c", "a", "b"]].assign(note="text")).mean, X @ exact.mean)
    with pytest.raises(ValueError, match=r"lacks the column\(s\) \['b'\]"):
        exact.predict_f(frame[["c", "a"]])
    with pytest.raises(ValueError, match="different orders"):
        exact.model.fit(frame, pd.Series(y)[::-1])


@pytest.mark.parametrize("shape", [(12, 3), (5, 230)])
def test_results_are_immutable_and_do_not_follow_their_inputs(shape):
    prior, X, y, _ = problem(shape=shape)
    model, X_new = an.LinearModel(prior, noise_sd=1), X.copy()
    expected = model.fit(X, y).predict_f(X_new).cov
    fits = model.fit(X, y), model.as_gp().fit(X, y)
    predictives = [fit.predict_f(X_new) for fit in fits]
    X[:], y[:], X_new[:] = 0, 0, 0
    for predictive in predictives:
        assert_allclose(pickle.loads(pickle.dumps(predictive)).cov, expected, atol=1e-12)
    with pytest.raises(ValueError, match="read-only"):
        fits[0].mean[0] = 1
    with pytest.raises(AttributeError, match="immutable"):
        model.prior = an.Flat()


def test_a_predictive_too_large_to_be_joint_still_has_its_sds(monkeypatch):
    monkeypatch.setattr("analytic.solvers.weight_space._KEPT_ROOT", 10)
    prior, X, y, _ = problem()
    exact = an.LinearModel(prior, noise_sd=1).fit(X, y)
    assert_allclose(exact.predict_y(X).var, np.diag(X @ exact.cov @ X.T) + 1)
    with pytest.raises(ValueError, match="fewer rows"):
        exact.predict_y(X).sample(1)
