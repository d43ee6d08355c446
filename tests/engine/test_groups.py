"""Group terms against the naive formulas, in which every covariance is written out."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy
from hypothesis import given, settings
from hypothesis import strategies as st

import analytic as an

TERMS = ["1", "x", "z"]
RNG = np.random.default_rng(0)
X = pd.DataFrame({"x": RNG.normal(size=48), "z": RNG.normal(size=48), "g": np.repeat(list("abcdef"), 8)})
Y = 1 + X.x + np.repeat(RNG.normal(size=6), 8) * (1 + X.x / 2) + RNG.normal(size=48) / 2
NEW = pd.DataFrame({"x": [0.5, 2, 2, -1], "z": [1, 0, 0, 3], "g": ["new", "new", "other", "b"]})


def model_of(sd, cor, noise_sd=0.5, levels=X.g):
    group = an.Group("g", levels, TERMS[: len(sd)], sd=sd, cor=cor)
    return an.LinearModel(
        an.Normal([1, 0, 0], sd=[3, 2, 1]), noise_sd=noise_sd, features=an.Polynomial(1), groups=group
    )


def unknown(size, eta=2):
    return model_of([an.HalfNormal(1) for _ in range(size)], an.LKJ(eta), an.HalfNormal(1))


def prior_cov(a, b, level_cov):
    left, right = (np.column_stack([np.ones(len(rows)), rows.x, rows.z]) for rows in (a, b))
    size, same = len(level_cov), a.g.to_numpy()[:, None] == b.g.to_numpy()
    return left * [9, 4, 1] @ right.T + same * (left[:, :size] @ level_cov @ right[:, :size].T)


def naive(level_cov, noise_sd):
    """The log evidence, and the mean and covariance of f at NEW."""
    cov, cross = prior_cov(X, X, level_cov) + noise_sd**2 * np.eye(len(X)), prior_cov(NEW, X, level_cov)
    gain = np.linalg.solve(cov, cross.T).T
    evidence = scipy.stats.multivariate_normal(np.ones(len(X)), cov).logpdf(Y)
    return evidence, 1 + gain @ (Y - 1), prior_cov(NEW, NEW, level_cov) - gain @ cross.T


@settings(max_examples=6, deadline=None, derandomize=True)
@given(st.integers(2, 3), st.integers(0, 10**6))
def test_the_dense_and_the_sparse_solver_give_the_naive_gaussian(size, seed):
    rng = np.random.default_rng(seed)
    cor, sd = np.corrcoef(rng.normal(size=(size, size + 1))), np.exp(rng.normal(size=size))
    evidence, mean, cov = naive(cor * np.outer(sd, sd), 0.7)
    known = model_of(sd, cor, 0.7).fit(X, Y)
    latent, theta = unknown(size)._observe(X, Y), np.array([0.7, *sd, *cor[np.triu_indices(size, 1)]])
    assert [known.log_evidence, *latent.log_evidence(theta[None])] == pytest.approx([evidence] * 2, rel=1e-10)
    (offset,), (root,) = (f := latent.predicted(latent.new_inputs(NEW), None)).gaussians(theta[None])
    for found in (known.predict_f(NEW).mean, f.base + offset):
        np.testing.assert_allclose(found, mean, atol=1e-9)
    for found in (known.predict_f(NEW).cov, root @ root.T):
        np.testing.assert_allclose(found, cov, atol=1e-9)
    np.testing.assert_allclose(f.marginals(theta[None])[1][0] ** 2, cov.diagonal(), rtol=1e-9)
    w = known.sample(3, seed=1)
    np.testing.assert_allclose(latent.gaussian(theta).logpdf(w), known.logpdf(w), rtol=1e-9)
    np.testing.assert_allclose(
        known.precision - known.prior.precision, (p := known.model.design(X)).T @ p / 0.49, atol=1e-6
    )


def test_an_unknown_correlation_agrees_with_quadrature_of_the_naive_formulas():
    exact, sd = model_of([1.0, 0.5], an.LKJ(1.5)).fit(X, Y), np.array([1, 0.5])
    rho, weights = scipy.special.roots_jacobi(40, 0.5, 0.5)
    evidence, means, covs = map(
        np.array, zip(*(naive(np.outer(sd, sd) * [[1, r], [r, 1]], 0.5) for r in rho), strict=True)
    )
    mass = weights * np.exp(evidence) / weights.sum()
    assert exact.log_evidence == pytest.approx(np.log(mass.sum()), abs=1e-8)
    mass /= mass.sum()
    assert exact.hyper["g_cor[1,x]"].mean == pytest.approx(mass @ rho, abs=1e-8)
    spread = means - mass @ means
    np.testing.assert_allclose(
        exact.predict_f(NEW).cov, np.tensordot(mass, covs, 1) + spread.T * mass @ spread, atol=1e-7
    )
    for predictive in (exact.predict_y(NEW), exact.model.given(**{"g_cor[1,x]": -0.6}).fit(X, Y).predict_y(NEW)):
        draws = (predictive.sample(20_000, seed=1) - predictive.mean) / predictive.sd
        np.testing.assert_allclose(np.cov(draws.T), predictive.cov / np.outer(predictive.sd, predictive.sd), atol=0.04)


def test_the_prior_of_three_correlations_is_lkjs_on_the_line_too():
    latent = unknown(3, eta=1)._observe(X, Y)
    t = np.array([[-0.5, 0.1, -0.3, 0.2, 1.1, -0.7, 2.0]])
    theta = latent.theta_at(t)
    scales = scipy.stats.halfnorm.logpdf(theta[0, :4]).sum()
    # The 3 × 3 correlation matrices fill a volume of π²/2.
    assert latent.log_joint(theta) - latent.log_evidence(theta) - scales == pytest.approx(-np.log(np.pi**2 / 2))
    jacobian = (latent.theta_at(t + 1e-6 * np.eye(7)) - latent.theta_at(t - 1e-6 * np.eye(7))) / 2e-6
    assert latent.log_density(t) == pytest.approx(latent.log_joint(theta) + np.linalg.slogdet(jacobian)[1], abs=1e-7)
    assert latent.log_joint(np.array([[1, 1, 1, 1, 0.9, 0.9, -0.9]])) == -np.inf


@pytest.mark.slow
def test_three_correlations_agree_with_gauss_quadrature():
    """Given a and b, the third is c = ab + s·√((1 − a²)(1 − b²)), and |R| = (1 − a²)(1 − b²)(1 − s²)."""
    sd = np.array([1.0, 0.6, 0.3])
    exact = model_of(sd, an.LKJ(2), an.Uniform(0.5, 0.500001)).fit(X, Y)
    nodes, weights = zip(*(scipy.special.roots_jacobi(18, power, power) for power in (1.5, 1.5, 1)), strict=True)
    a, b, s = (x.ravel() for x in np.meshgrid(*nodes, indexing="ij"))
    r = np.column_stack([a, b, a * b + s * np.sqrt((1 - a**2) * (1 - b**2))])
    base = prior_cov(X, X, np.diag(sd**2)) + np.eye(len(X)) / 4
    units = [np.outer(sd, sd) * (np.add.outer(range(3), range(3)) == k) * (1 - np.eye(3)) for k in (1, 2, 3)]
    cov = base + np.tensordot(r, [prior_cov(X, X, unit) - prior_cov(X, X, 0 * unit) for unit in units], 1)
    misfit = (Y - 1).to_numpy()
    logs = -(np.linalg.slogdet(cov)[1] + np.linalg.solve(cov, misfit[:, None])[..., 0] @ misfit) / 2
    mass = scipy.special.softmax(logs + np.log(np.einsum("i,j,k", *weights).ravel()))
    found = [exact.hyper[f"g_cor[{pair}]"] for pair in ("1,x", "1,z", "x,z")]
    spread = np.sqrt(mass @ r**2 - (mass @ r) ** 2)
    errors = np.array([[one.mean for one in found] - mass @ r, [one.sd for one in found] - spread]) / spread
    assert np.abs(errors).max() < 1e-3


def test_many_simulated_data_sets_have_the_priors_moments():
    cor, sd = np.array([[1, -0.7], [-0.7, 1]]), np.array([2, 3.0])
    model, rows = model_of(sd, cor), X.iloc[[0, 1, 9]]
    cov, many = prior_cov(rows, rows, cor * np.outer(sd, sd)), model.simulate(rows, size=(200, 200), seed=1)
    assert (many.w.shape, many.y.shape) == ((200, 200, 15), (200, 200, 3))
    np.testing.assert_allclose(model.prior_f(rows).cov, cov)
    np.testing.assert_allclose(np.cov(many.y.reshape(-1, 3).T), cov + np.eye(3) / 4, atol=0.4)
    drawn = unknown(3).simulate(rows, size=20_000, seed=2)
    for pair in ("1,x", "x,z"):  # each is 2·Beta(η − 1 + 3/2, the same) − 1
        assert scipy.stats.kstest(drawn.scales[f"g_cor[{pair}]"], "beta", (2.5, 2.5, -1, 2)).pvalue > 1e-3
    standard = drawn.w[:, [9, 15]] / np.column_stack([drawn.scales["x|g_sd"], drawn.scales["z|g_sd"]])
    assert np.mean(standard.prod(1) * drawn.scales["g_cor[x,z]"]) == pytest.approx(1 / 6, abs=0.015)
    assert np.std((drawn.y - drawn.f) / drawn.scales["noise_sd"][:, None]) == pytest.approx(1, abs=0.015)


def test_chunks_updates_and_pickling_change_nothing():
    model = model_of([an.HalfNormal(1), 0.5], 0.3)
    whole, halves = model.fit(X, Y), [(X[:20], Y[:20]), (X[20:], Y[20:])]
    for other in (
        model.fit(halves),
        model.fit(*halves[0]).update(*halves[1]),
        pickle.loads(pickle.dumps(model)).fit(X, Y),
    ):
        np.testing.assert_allclose([other.mean, other.sd], [whole.mean, whole.sd], atol=1e-8)


@pytest.mark.parametrize(("sd", "cor"), [([1.0, 0.0], 0.3), ([1.0, 0.5], 1.0), ([1.0, 0.5], -1.0)])
def test_the_edges_where_empirical_bayes_may_land(sd, cor):
    exact = unknown(2).given(**dict(zip(unknown(2).unknowns, [0.5, *sd, cor], strict=True))).fit(X, Y)
    evidence, mean, cov = naive(np.outer(sd, sd) * [[1, cor], [cor, 1]], 0.5)
    assert exact.log_evidence == pytest.approx(evidence)
    np.testing.assert_allclose([exact.predict_f(NEW).mean, exact.predict_f(NEW).var], [mean, cov.diagonal()])


def test_a_heavy_tail_leaves_a_new_level_without_a_variance():
    group = an.Group("g", ["a"], sd=an.HalfCauchy(1))
    exact = an.LinearModel(an.Normal(0, sd=1), noise_sd=1, groups=group).fit(X[["g"]][:8], Y[:8])
    assert exact.names == ("Intercept", "1|g[a]")
    assert np.isinf(exact.predict_f(pd.DataFrame({"g": ["a", "b"]})).sd).tolist() == [False, True]


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: model_of([1, 1], 1.2), "between -1 and 1"),
        (lambda: model_of([1, 1, 1], -0.9), "not positive semidefinite"),
        (lambda: model_of([1], an.LKJ(2)), "two terms or more"),
        (lambda: model_of([1, 1, 1], an.LKJ(2)), "cannot be the only unknowns"),
        (lambda: an.Group("g", X.g, ["1", "x"], sd=an.HalfNormal(1)), "for each of the terms"),
        (lambda: model_of([1], None, levels=["a", "b"]).fit(X, Y), "the level 'c' of 'g'"),
        (lambda: model_of([1], None).fit(X.assign(g=None), Y), "missing value"),
        (lambda: model_of([1], None).fit(X[["x", "z"]], Y), "lacks the column 'g'"),
        (lambda: model_of([1], None).fit(X.to_numpy(), Y), "must be a DataFrame"),
        (lambda: model_of([1, 1], 0.2).as_gp(), "kernel form"),
        (lambda: an.LinearModel(an.ReferencePrior(), groups=an.Group("g", X.g, sd=1)), "cannot go with group terms"),
        (lambda: unknown(2).prior_f(X), r"simulate\(X, size"),
    ],
)
def test_bad_input_names_its_cause(make, cause):
    with pytest.raises(an.InputError, match=cause):
        make()


def test_a_date_is_one_level_as_a_timestamp_a_date_or_text():
    days = pd.DataFrame({"g": pd.to_datetime(["2020-01-01", "2020-01-02"])})
    exact = an.LinearModel(an.Normal(0, sd=1), noise_sd=1, groups=an.Group("g", days.g, sd=1)).fit(days, [8, 0])
    for first in (days.g[0], days.g[0].date(), "2020-01-01"):
        assert exact.predict_f(pd.DataFrame({"g": [first]})).mean == pytest.approx([5])


def test_a_level_that_is_listed_without_rows_can_be_simulated():
    rows = pd.DataFrame({"g": ["a", "b"]})
    few, listed = (
        an.LinearModel(an.Normal(0, sd=1), noise_sd=1, groups=an.Group("g", [*g], sd=2)) for g in ("a", "ab")
    )
    with pytest.raises(an.InputError, match="list them all in its Group"):
        few.simulate(rows)
    assert listed.simulate(rows, seed=1).w.shape == (3,)
    np.testing.assert_allclose(listed.prior_f(rows).cov, [[5, 1], [1, 5]])


def test_loo_predicts_the_only_row_of_a_group_as_a_refit_predicts_a_new_level():
    def model(rows):
        return an.LinearModel(an.Normal(0, sd=3), noise_sd=1, groups=an.Group("g", rows.g, sd=an.Exponential(1)))

    rows, y = pd.DataFrame({"g": list("aaabbbc")}), np.array([1, 2, 1.5, -1, 0, -2, 3])
    left_out, refit = model(rows).loo(rows, y), model(rows[:6]).fit(rows[:6], y[:6]).predict_y(rows[6:])
    assert [left_out.mean[6], left_out.sd[6]] == pytest.approx([refit.mean[0], refit.sd[0]])


@pytest.mark.parametrize(
    ("labels", "first", "later"),
    [
        ([0, 1], "bool", "int64"),
        ([0, 1], "int64", "bool"),
        ([0.1, 0.7], "float32", "float64"),
        ([0.1, 0.7], "float64", "float32"),
    ],
)
def test_a_level_stored_as_another_type_is_not_taken_for_a_new_one(labels, first, later):
    X, new = (pd.DataFrame({"x": [1.0, 1.0], "g": np.array(labels, dtype)}) for dtype in (first, later))
    group = an.Group("g", X["g"], sd=1.0)
    posterior = an.LinearModel(an.Normal(0, sd=1), noise_sd=1.0, groups=[group]).fit(X, [2.0, -2.0])
    with pytest.raises(an.InputError, match="stored as another type; replace it with"):
        posterior.predict_f(new)
    # By symmetry the weight of x is 0, and each level's is half its y.
    np.testing.assert_allclose(posterior.predict_f(new.assign(g=X["g"])).mean, [1.0, -1.0])
