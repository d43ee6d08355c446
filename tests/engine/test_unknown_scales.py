import itertools

import mpmath as mp
import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import integrate, special, stats

import analytic as an
from tests.engine import oracle

rng = np.random.default_rng(0)
X = np.column_stack([np.ones(12), rng.normal(size=(12, 2))])
y, X_new = X @ [1, 0.5, -1] + 0.5 * rng.normal(size=12), rng.normal(size=(2, 3))
SCHOOLS = np.column_stack([np.ones(8), np.eye(8)]), [28, 8, -3, 7, -1, 1, 18, 12]
SCHOOL_SD = [15, 10, 16, 11, 9, 11, 10, 18]


def test_the_reference_prior_gives_the_classical_intervals():
    exact, peer = an.LinearModel(an.ReferencePrior()).fit(X, y), sm.OLS(y, X).fit()
    assert_allclose(np.transpose(exact.interval(0.9)), peer.conf_int(0.1), rtol=1e-12)
    for predict, noisy in ((exact.predict_f, False), (exact.predict_y, True)):
        assert_allclose(np.transpose(predict(X_new).interval()), peer.get_prediction(X_new).conf_int(noisy), rtol=1e-12)
    assert exact.log_evidence is None
    assert exact.empirical_bayes() == {"noise_var": pytest.approx(peer.scale)}
    assert_allclose(exact.hyper["noise_var"].interval(), stats.invgamma(4.5, scale=peer.ssr / 2).interval(0.95))


@pytest.mark.parametrize("g", [None, 7.0])
def test_conjugate_priors_match_the_textbook(g):
    m, v = np.array([1.0, 0, 2]), g * np.linalg.inv(X.T @ X) if g else np.eye(3) + 0.5
    prior = an.GPrior(g, m, an.InverseGamma(3, 2)) if g else an.NormalInverseGamma(m, cov=v, shape=3, scale=2)
    exact = an.LinearModel(prior).fit(X, y)
    c = np.eye(12) + X @ v @ X.T
    assert exact.log_evidence == pytest.approx(stats.multivariate_t(X @ m, 2 / 3 * c, df=6).logpdf(y), rel=1e-12)
    v_n, b = np.linalg.inv(np.linalg.inv(v) + X.T @ X), 2 + (y - X @ m) @ np.linalg.solve(c, y - X @ m) / 2
    mean = v_n @ (np.linalg.solve(v, m) + X.T @ y)
    assert_allclose(exact.mean, mean)
    assert_allclose(exact.cov, b / 8 * v_n)
    predictive = stats.multivariate_t(X_new @ mean, b / 9 * (np.eye(2) + X_new @ v_n @ X_new.T), df=18)
    assert exact.predict_y(X_new).logpdf([0, 1]) == pytest.approx(predictive.logpdf([0, 1]))
    assert exact.hyper["noise_var"].sd == pytest.approx(stats.invgamma(9, scale=b).std())


@pytest.mark.parametrize("rows", [12, 100, 100_000])
def test_quadrature_reproduces_the_closed_form(rows):
    rng = np.random.default_rng(1)
    x, target = 1e4 + rng.normal(size=rows), rng.normal(size=rows)
    closed = an.LinearModel(an.ReferencePrior(), features=an.Polynomial(3)).fit(x, target)
    grid = an.LinearModel(an.Flat(), noise_var=an.Jeffreys(), features=an.Polynomial(3)).fit(x, target)
    assert oracle.correct_digits(grid, closed) >= grid.digits >= 8
    assert oracle.correct_digits(grid.predict_y([1e4]), closed.predict_y([1e4])) >= 8
    assert grid.log_normaliser == pytest.approx(closed.log_normaliser, rel=1e-10)
    assert_allclose(grid.quantile([0.001, 0.7]), closed.quantile([0.001, 0.7]), rtol=1e-8)
    for name in ("noise_sd", "noise_var"):
        ours, theirs = ((s.mean, s.sd, *s.interval()) for s in (grid.hyper[name], closed.hyper[name]))
        assert_allclose(ours, theirs, rtol=1e-8)


def one_mean_by_mpmath(values, prior_sd, density, cuts):
    """y ~ N(w, σ²) with w ~ N(0, prior_sd²): the evidence, and the moments of w and σ."""
    n, mean, squares = len(values), mp.mpf(np.mean(values)), mp.mpf(np.var(values) * len(values))

    def weight(s):
        spread = mp.npdf(mean, 0, mp.sqrt(prior_sd**2 + s**2 / n))
        return density(s) * spread * (2 * mp.pi * s**2) ** ((1 - n) / 2) / mp.sqrt(n) * mp.exp(-squares / (2 * s**2))

    def shrink(s):
        return prior_sd**2 / (prior_sd**2 + s**2 / n)

    peak = max(weight(mp.mpf(s)) for s in cuts[1:-1])
    parts = [lambda s: 1, lambda s: mean * shrink(s), lambda s: (mean * shrink(s)) ** 2 + shrink(s) * s**2 / n]
    parts += [lambda s: s, lambda s: s**2]
    total, w, w2, s, s2 = (mp.quad(lambda s, f=f: f(s) * weight(s) / peak, cuts) for f in parts)
    w, w2, s, s2 = (value / total for value in (w, w2, s, s2))
    return [float(v) for v in (mp.log(total * peak), w, mp.sqrt(w2 - w**2), s, mp.sqrt(s2 - s**2))]


def summary(exact):
    return [exact.log_normaliser, exact.mean[0], exact.sd[0], exact.hyper["noise_sd"].mean, exact.hyper["noise_sd"].sd]


@pytest.mark.parametrize(
    ("prior", "density"),
    [
        (an.HalfNormal(2), lambda s: 2 * mp.npdf(s, 0, 2)),
        (an.HalfCauchy(2), lambda s: 4 / (mp.pi * (4 + s**2))),
        (an.Exponential(3), lambda s: 3 * mp.exp(-3 * s)),
        (an.Gamma(0.5, 1), lambda s: mp.exp(-s) / mp.sqrt(mp.pi * s)),
        (an.InverseGamma(2, 1), lambda s: mp.exp(-1 / s) / s**3),
        (an.InverseGamma(0.001, 0.001), lambda s: 0.001**0.001 / mp.gamma(0.001) * mp.exp(-0.001 / s) / s**1.001),
        (an.LogNormal(1, 2), lambda s: mp.npdf(mp.log(s), 1, 2) / s),
        (an.Uniform(0.5, 1), lambda s: 2 * (0.5 <= s <= 1)),
        (an.HalfFlat(), lambda s: 1),
    ],
    ids=lambda value: type(value).__name__,
)
def test_one_unknown_to_eight_digits(prior, density):
    expected = one_mean_by_mpmath(y[:4], 2, density, [0, 0.5, 1, 3, 10, mp.inf])
    exact = an.LinearModel(an.Normal(0, sd=2), noise_sd=prior).fit(np.ones(4), y[:4])
    assert oracle.digits(np.abs(np.divide(summary(exact), expected) - 1)) >= exact.digits >= 8


def test_both_modes_are_found_when_prior_and_data_conflict():
    """Either the noise is small and the weight far out in its prior, or the noise is a thousand times larger."""
    values = 10.2 + 0.01 * np.array([-1, 1, 0.5, -0.5, 0, 1.5, -1.5, 0.2])
    expected = one_mean_by_mpmath(values, 1, lambda s: 1 / s, [0, 0.005, 0.01, 0.02, 0.1, 1, 5, 10, 20, 100, mp.inf])
    exact = an.LinearModel(an.Normal(0, sd=1), noise_sd=an.Jeffreys()).fit(np.ones(8), values)
    assert 0.05 < exact.hyper["noise_sd"].cdf(0.3) < 0.95
    assert_allclose(summary(exact), expected, rtol=1e-8)


def test_eight_schools():
    tau = an.HalfCauchy(5)
    exact = an.LinearModel(an.Normal(0, sd=[5] + [tau] * 8), noise_sd=SCHOOL_SD).fit(*SCHOOLS)
    found = exact.mean[0], exact.sd[0], exact.hyper["prior_sd"].mean, exact.hyper["prior_sd"].sd
    assert_allclose(found, [4.39682, 3.31770, 3.59771, 3.21996], atol=5e-6, rtol=0)
    assert exact.empirical_bayes() == {"prior_sd": 0.0}

    def density(t):
        cov = 25 + np.diag(float(t) ** 2 + np.square(SCHOOL_SD))
        return stats.multivariate_normal(cov=cov).pdf(SCHOOLS[1]) * stats.halfcauchy(scale=5).pdf(float(t))

    for point in (1e-4, 2.0):  # the mass piles up towards zero
        below = mp.fp.quad(lambda t: density(t) / np.exp(exact.log_evidence), [0, point])
        assert exact.hyper["prior_sd"].cdf(point) == pytest.approx(below, abs=1e-10)


def by_gauss_legendre(priors, covariance, residual, nodes):
    """Moments of the scales, and the evidence, on a tensor rule over the priors' quantiles."""
    u, weight = special.roots_legendre(nodes)
    p, weight = np.sin((u + 1) * np.pi / 4) ** 2, weight * np.pi / 4 * np.sin((u + 1) * np.pi / 2)
    theta = np.array(list(itertools.product(*(prior.ppf(p) for prior in priors))))
    c = covariance(*theta.T[:, :, None, None])
    alpha = np.linalg.solve(c, np.broadcast_to(residual[:, None], (len(c), len(residual), 1)))[..., 0]
    mass = np.exp(-(alpha @ residual + np.linalg.slogdet(2 * np.pi * c)[1]) / 2)
    mass *= np.prod(list(itertools.product(weight, repeat=len(priors))), axis=1)
    return theta, mass / mass.sum(), np.log(mass.sum()), alpha


def assert_scales_match(exact, theta, mass, evidence):
    mean = mass @ theta
    assert_allclose([exact.hyper[name].mean for name in exact.model.unknowns], mean, rtol=1e-5)
    assert_allclose(
        [exact.hyper[name].sd for name in exact.model.unknowns], np.sqrt(mass @ theta**2 - mean**2), rtol=1e-5
    )
    assert exact.log_evidence == pytest.approx(evidence, abs=1e-5)
    assert exact.integration_error < 1e-5


def test_two_unknowns_in_both_forms():
    tau = an.HalfNormal(1)
    model = an.LinearModel(an.Normal(0, sd=[3, tau, tau]), noise_sd=an.Gamma(3, 4))

    def covariance(s, t):
        return 9 + t**2 * (X[:, 1:] @ X[:, 1:].T) + s**2 * np.eye(12)

    theta, mass, evidence, alpha = by_gauss_legendre([stats.gamma(3, scale=0.25), stats.halfnorm()], covariance, y, 70)
    exact, kernel_form = model.fit(X, y), model.as_gp().fit(X, y)
    assert_allclose(exact.mean[1:], mass @ (theta[:, 1:] ** 2 * (alpha @ X[:, 1:])), rtol=1e-5)
    for form in (exact, kernel_form, model.fit(X[:5], y[:5]).update(X[5:], y[5:])):
        assert_scales_match(form, theta, mass, evidence)
        assert_allclose(form.predict_y(X_new).cov, exact.predict_y(X_new).cov, rtol=1e-6)


def test_three_unknowns_of_a_gp():
    x, target = X[:5, 1], y[:5]
    kernel = an.SquaredExponential(an.Gamma(8, 6), an.HalfNormal(2))
    exact = an.GaussianProcess(kernel, noise_var=an.InverseGamma(6, 2)).fit(x, target)

    def covariance(v, length, amplitude):
        return amplitude**2 * np.exp(-(np.subtract.outer(x, x) ** 2) / (2 * length**2)) + v * np.eye(5)

    priors = stats.invgamma(6, scale=2), stats.gamma(8, scale=1 / 6), stats.halfnorm(scale=2)
    theta, mass, evidence, alpha = by_gauss_legendre(priors, covariance, target, 50)
    assert_scales_match(exact, theta, mass, evidence)
    assert_allclose(exact.mean, target - mass @ (theta[:, :1] * alpha), rtol=1e-5)


@pytest.mark.parametrize("unit", [1e-30, 1e30])
def test_units_do_not_matter(unit):
    def fit(unit):
        return an.LinearModel(an.Normal(0, sd=an.HalfCauchy(unit)), noise_sd=an.HalfNormal(unit)).fit(X, y * unit)

    assert_allclose(fit(unit).joint().sd / unit, fit(1).joint().sd, rtol=1e-7)


def test_one_prior_in_two_places_is_one_unknown():
    scale = an.InverseGamma(3, 2)
    model = an.LinearModel(an.Normal(0, sd=scale), noise_sd=scale)
    theta, mass, evidence, _ = by_gauss_legendre(
        [stats.invgamma(3, scale=2)], lambda s: s**2 * (X @ X.T + np.eye(12)), y, 200
    )
    assert list(model.unknowns) == ["noise_sd"]
    assert_scales_match(model.fit(X, y), theta, mass, evidence)


def test_empirical_bayes_matches_scikit_learn():
    from sklearn.linear_model import BayesianRidge

    unpenalised = dict.fromkeys(["alpha_1", "alpha_2", "lambda_1", "lambda_2"], 0)
    peer = BayesianRidge(fit_intercept=False, tol=1e-13, **unpenalised).fit(X, y)
    model = an.LinearModel(an.Normal(0, sd=an.HalfNormal(0.1)), noise_sd=an.HalfNormal(9))
    scales = model.fit(X, y).empirical_bayes()
    assert_allclose([scales["noise_sd"], scales["prior_sd"]], [peer.alpha_**-0.5, peer.lambda_**-0.5], rtol=1e-5)
    assert_allclose(model.given(**scales).fit(X, y).mean, peer.coef_, rtol=1e-5)


@pytest.mark.parametrize("df", [1, 2, 3])
def test_moments_exist_exactly_where_those_of_student_t_do(df):
    closed = an.LinearModel(an.ReferencePrior()).fit(X[: 3 + df], y[: 3 + df])
    grid = an.LinearModel(an.Flat(), noise_sd=an.Jeffreys()).fit(X[: 3 + df], y[: 3 + df])
    assert (np.isfinite(closed.mean) == (df > 1)).all()
    assert (np.isfinite(closed.sd) == (df > 2)).all()
    for moment in ("mean", "sd"):
        names = ["w", "noise_sd"]
        assert_allclose(getattr(grid.joint(names), moment), getattr(closed.joint(names), moment), rtol=1e-8)
        assert_allclose(getattr(grid.predict_y(X_new), moment), getattr(closed.predict_y(X_new), moment), rtol=1e-8)
    assert_allclose(grid.interval(), closed.interval(), rtol=1e-8)
    assert grid.notes == closed.notes != ()


def test_a_moment_that_barely_exists_is_not_guessed():
    exact = an.LinearModel(an.Normal(0, sd=2), noise_sd=an.InverseGamma(0.001, 0.001)).fit(np.ones(4), y[:4])
    assert np.isnan(exact.hyper["noise_var"].sd)
    assert exact.notes == ("noise_var has a variance, but its tail is too heavy to compute it",)


def test_a_length_scale_keeps_the_tail_of_its_prior():
    exact = an.GaussianProcess(an.Matern12(an.HalfCauchy(1)), noise_sd=0.5).fit(X[:, 1], y)
    assert exact.notes == ("lengthscale has no mean or variance: its tail is too heavy",)
    assert exact.hyper["lengthscale"].mean == np.inf
    assert np.isfinite(exact.sd).all()


@pytest.mark.parametrize(
    ("model", "rows", "target", "message"),
    [
        (an.LinearModel(an.Flat(), noise_sd=an.HalfFlat()), X[:4], y[:4], "noise_sd going to infinity"),
        (an.LinearModel(an.Normal(0, sd=an.HalfFlat()), noise_sd=1), X[:, :1], y, "prior_sd going to infinity"),
        (an.LinearModel(an.Normal(0, sd=an.Jeffreys()), noise_sd=1), X, y, "prior_sd going to 0"),
        (an.LinearModel(an.Normal(0, sd=1), noise_sd=an.HalfNormal(1)), np.ones(3), [2, 2, 2], "noise_sd going to 0"),
        (an.LinearModel(an.Normal(0, sd=1), noise_sd=an.Jeffreys()), X[:2], y[:2], "noise_sd going to 0"),
        (an.LinearModel(an.ReferencePrior()), X[:3], y[:3], "no more rows"),
        (an.LinearModel(an.ReferencePrior()), np.arange(4), 2 * np.arange(4), "fits y exactly"),
        (an.GaussianProcess(an.Matern12(an.HalfFlat()), noise_sd=1), X[:, 1], y, "lengthscale going to infinity"),
        (an.GaussianProcess(an.Matern12(), noise_sd=an.Jeffreys()), X[:, 1], y, "noise_sd going to 0"),
        (
            an.GaussianProcess(an.Matern12(), noise_sd=an.HalfNormal(1)),
            [0, 0, 0, 1],
            [1, 1, 1, 2],
            "going to 0|rounding",
        ),
    ],
)
def test_an_improper_posterior_is_refused(model, rows, target, message):
    with pytest.raises(ValueError, match=message):
        model.fit(rows, target)


@pytest.mark.parametrize("shape", ["dummies", "wide"])
def test_a_rank_deficient_design_under_a_wide_prior(shape):
    rng = np.random.default_rng(2)
    dummies = np.column_stack([np.ones(12), np.eye(3)[np.arange(12) % 3]])
    design = dummies if shape == "dummies" else rng.normal(size=(12, 30))
    exact = an.LinearModel(an.Normal(0, sd=100), noise_sd=an.InverseGamma(6, 3)).fit(design, y)
    found = by_gauss_legendre(
        [stats.invgamma(6, scale=3)], lambda s: 1e4 * design @ design.T + s**2 * np.eye(12), y, 300
    )
    assert_scales_match(exact, *found[:3])


def test_tails_are_judged_far_beyond_every_other_scale():
    tau, x = an.HalfCauchy(1), np.linspace(0, 1, 12)
    dummies = np.column_stack([np.ones(12), np.eye(2)[np.arange(12) % 2]])
    held = an.LinearModel(an.Normal(0, sd=[1e6, tau, tau]), noise_sd=1).fit(dummies, y)
    assert np.isfinite(held.sd).all()  # the intercept's own prior is Gaussian
    free = an.LinearModel(an.Normal(0, sd=[np.inf, tau, tau]), noise_sd=1).fit(dummies, y)
    assert np.isinf(free.sd).all()
    assert np.isfinite([*free.contrast([0, 1, -1]).sd, *free.predict_y(dummies[:2]).sd]).all()
    assert np.isinf(free.predict_f([[1, 0, 0]]).sd).all()
    assert an.LinearModel(an.Normal(0, sd=tau), noise_sd=1).fit(X * [1e7, 1e7, 1], y).digits >= 8
    assert an.GaussianProcess(an.Matern12(tau, 3), noise_sd=0.1).fit(x, 1 + y / 20).digits >= 8
    slope = an.GaussianProcess(an.Linear(tau), noise_sd=1).fit(x * 1e-4, y)
    assert slope.hyper["amplitude"].sd == np.inf  # the prior and the one direction each give one power
    assert np.isfinite(slope.sd).all()
    with pytest.raises(ValueError, match="lengthscale going to infinity"):
        an.GaussianProcess(an.SquaredExponential(an.HalfFlat(), 3), noise_sd=0.01).fit(x, 2 * x + y / 200)


def test_rounding_far_out_makes_no_false_mode_in_kernel_form():
    x = np.linspace(0, 1, 15)
    model = an.LinearModel(an.Normal(0, sd=an.HalfCauchy(1)), noise_sd=0.05, features=an.Polynomial(3))
    weight_space, kernel_form = (form.fit(x, np.sin(9 * x)).predict_f([0.3]) for form in (model, model.as_gp()))
    assert oracle.correct_digits(kernel_form, weight_space) >= kernel_form.digits >= 5


@pytest.mark.parametrize("shape", [0.1, 0.01])
def test_a_prior_with_its_mass_over_hundreds_of_powers_of_ten(shape):
    exact = an.LinearModel(an.Normal(0, sd=[5] + [an.Gamma(shape, 0.1)] * 8), noise_sd=SCHOOL_SD).fit(*SCHOOLS)

    def evidence(p):
        cov = 25 + np.diag(stats.gamma(shape, scale=10).ppf(p) ** 2 + np.square(SCHOOL_SD))
        return stats.multivariate_normal(cov=cov).pdf(SCHOOLS[1]) / np.exp(exact.log_evidence)

    assert integrate.quad(evidence, 0, 1, points=[0.5, 0.9, 0.99, 0.999], epsabs=1e-11)[0] == pytest.approx(1, abs=1e-9)
    assert exact.digits >= 8


@pytest.mark.parametrize(("rows", "sd"), [(80, 2.0), (20, 2.0), (80, [np.inf] * 5 + [0.0] + [1e4] * 39)])
def test_many_weights_take_a_shortcut_to_the_same_answer(rows, sd, monkeypatch):
    rng = np.random.default_rng(3)
    design, target = rng.normal(size=(rows, 45)) + 10, rng.normal(size=rows)
    model = an.LinearModel(an.Normal(0.5, sd=sd), noise_sd=an.HalfCauchy(1))
    quick = model.fit(design, target)
    monkeypatch.setattr("analytic.solvers.routes.MANY_WEIGHTS", 100)
    general = model.fit(design, target)
    assert type(quick._latent.solver) is not type(general._latent.solver)
    assert oracle.correct_digits(quick.joint(), general.joint()) >= quick.digits >= 8
    assert_allclose(quick.predict_y(design[:2]).cov, general.predict_y(design[:2]).cov, rtol=1e-8)
    x = quick.joint().sample(300, seed=0)
    assert_allclose(quick.joint().logpdf(x), general.joint().logpdf(x), rtol=1e-8)
    for exact in (quick, general):
        assert np.var(exact.joint().whiten(x)) == pytest.approx(1, abs=0.06)
