"""One suite that every exact distribution passes, and the Gaussian against SciPy."""

from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import analytic as an
from analytic.distributions.protocol import Distribution, Exact

rng = np.random.default_rng(0)
X, y, X_new = rng.normal(size=(15, 3)), rng.normal(size=15), rng.normal(size=(5, 3))
ROOT = rng.normal(size=(4, 2))


def linear(prior, **noise):
    return an.LinearModel(prior, **noise).fit(X, y)


@cache
def two_unknowns():
    tau = an.HalfNormal(1)
    return linear(an.Normal(0, sd=[2, tau, tau]), noise_sd=an.HalfCauchy(1))


@cache
def three_unknowns():
    kernel = an.Matern32(an.Gamma(6, 4), an.HalfNormal(1))
    return an.GaussianProcess(kernel, noise_var=an.InverseGamma(4, 2)).fit(X[:4, 0], y[:4])


@cache
def four_unknowns():
    return linear(an.Normal(0, sd=[an.Gamma(4, 4) for _ in range(3)]), noise_sd=an.Gamma(20, 20))


@cache
def grouped(sd):
    rng, design = np.random.default_rng(1), np.column_stack([np.ones(450), np.tile(np.eye(150), (3, 1))])
    return an.LinearModel(an.Normal(0, sd=[3] + [sd] * 150), noise_sd=1).fit(design, design @ rng.normal(size=151))


GROUP_SD = an.HalfNormal(1)
DISTRIBUTIONS = {
    "sparse": lambda: grouped(1.0),
    "sparse y*": lambda: grouped(1.0).predict_y(np.eye(4, 151)),
    "sparse mixture": lambda: grouped(GROUP_SD),
    "sparse weights and scale": lambda: grouped(GROUP_SD).joint(),
    "four scales and weights": lambda: four_unknowns().joint(),
    "four scales' y*": lambda: four_unknowns().predict_y(X_new[:2]),
    "diagonal": lambda: an.Normal([1, 2, 3], sd=[1e-9, 0, 1e9]),
    "singular": lambda: an.Normal(1, cov=ROOT @ ROOT.T),
    "posterior": lambda: linear(an.Flat(), noise_sd=1),
    "singular posterior": lambda: linear(an.Normal(1, cov=(ROOT @ ROOT.T)[:3, :3]), noise_sd=1),
    "many weights": lambda: an.LinearModel(an.Normal(0, sd=1), noise_sd=0.1).fit(np.tile(X, 70), y),
    "f*": lambda: linear(an.Flat(), noise_sd=1).predict_f(X_new),
    "y*": lambda: linear(an.Flat(), noise_sd=1).predict_y(X_new),
    "gp": lambda: an.GaussianProcess(an.SquaredExponential(3), noise_sd=0.3, mean=np.sin).fit(X[:, 0], y),
    "student": lambda: linear(an.ReferencePrior()).joint(["w"]),
    "student y*": lambda: linear(an.GPrior(4)).predict_y(X_new),
    "student and sd": lambda: linear(an.NormalInverseGamma(0, sd=2, shape=2, scale=1)).joint(["w", "noise_sd"]),
    "mixture": lambda: two_unknowns().joint(["w"]),
    "mixture f*": lambda: two_unknowns().predict_f(X_new),
    "mixture y*": lambda: two_unknowns().predict_y(X_new[:2]),
    "mixture contrast": lambda: two_unknowns().contrast([[0, 1, -1]]),
    "two scales and weights": lambda: two_unknowns().joint(["w", "noise_var", "prior_sd"]),
    "three scales": lambda: three_unknowns().joint(["noise_sd", "lengthscale", "amplitude"]),
    "two of three scales": lambda: three_unknowns().joint(["noise_var", "amplitude"]),
}


@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_draws_moments_quantiles_and_whitening_agree(name):
    exact, count = DISTRIBUTIONS[name](), 3000
    assert isinstance(exact, Distribution)
    assert isinstance(exact, Exact)
    x, free = exact.sample((2, count // 2), seed=1).reshape(count, -1), exact.sd > 0
    assert len(exact.names) == x.shape[1] == sum(np.prod(shape) for shape in exact.variables.values())
    assert (exact.sample(3, seed=2) == exact.sample(3, seed=2)).all()
    assert_allclose(exact.cov.diagonal(), exact.sd**2, rtol=1e-12)
    assert (np.abs(x.mean(0) - exact.mean) <= 5 * exact.sd / count**0.5).all()
    standard = ((x - exact.mean)[:, free] / exact.sd[free])[:, :12]
    products = standard[:, :, None] * standard[:, None, :]
    correlation = (exact.cov[free][:, free] / np.outer(exact.sd[free], exact.sd[free]))[:12, :12]
    assert (np.abs(products.mean(0) - correlation) < 5 * products.std(0) / count**0.5).all()

    z = exact.whiten(x)
    assert np.abs(z.T @ z / count - np.eye(z.shape[1])).max() < 6 * (2 / count) ** 0.5
    for scores in (z, exact.normal_scores(x)[:, free]):
        assert stats.kstest(scores, "norm").pvalue.min() > 1e-4 / scores.shape[1]
    assert exact.off_support(x).max() == 0
    assert_allclose(exact.cdf(exact.quantile([0.01, 0.6]))[:, free], np.tile([[0.01], [0.6]], free.sum()), atol=1e-6)


@pytest.mark.parametrize(
    "name", ["posterior", "y*", "student", "student and sd", "mixture", "two scales and weights", "two of three scales"]
)
def test_the_density_is_the_jacobian_of_the_whitening(name):
    exact = DISTRIBUTIONS[name]()
    point, steps = exact.sample(1, seed=3)[0], 1e-4 * exact.sd
    jacobian = (exact.whiten(point + np.diag(steps)) - exact.whiten(point - np.diag(steps))) / (2 * steps[:, None])
    expected = stats.norm.logpdf(exact.whiten(point)).sum() + np.linalg.slogdet(jacobian)[1]
    assert exact.logpdf(point) == pytest.approx(expected, abs=1e-4)


def test_points_off_the_support_are_seen():
    assert DISTRIBUTIONS["f*"]().off_support(DISTRIBUTIONS["y*"]().sample(1, seed=0)).max() > 0.1
    assert DISTRIBUTIONS["singular"]().logpdf(np.arange(4.0)) == -np.inf
    joint = two_unknowns().joint()
    assert joint.off_support([0, 0, 0, -1, 1]).tolist() == [0, 0, 0, np.inf, 0]
    assert joint.logpdf([0, 0, 0, -1, 1]) == -np.inf


@pytest.mark.parametrize("jitter", [0, 1])
def test_the_gaussian_matches_scipy(jitter):
    cov = ROOT @ ROOT.T + jitter * np.eye(4)
    ours = an.Normal([1, 2, 3, 4], cov=cov)
    x = ours.sample(3, seed=0)
    assert_allclose(ours.logpdf(x), stats.multivariate_normal(ours.mean, cov, allow_singular=True).logpdf(x))
    assert_allclose(ours.interval(0.9), stats.norm(ours.mean, np.sqrt(cov.diagonal())).interval(0.9))
    assert ours.rank == (4 if jitter else 2)


def test_kl_divergence():
    a, b = an.Normal([1, 2], cov=[[2, 1], [1, 3]]), an.Normal([0, 1], cov=[[4, -1], [-1, 1]])
    ratio, gap = np.linalg.solve(b.cov, a.cov), a.mean - b.mean
    expected = (np.trace(ratio) + gap @ np.linalg.solve(b.cov, gap) - 2 - np.log(np.linalg.det(ratio))) / 2
    assert a.kl(b) == pytest.approx(expected)
    line, wider = (an.Normal(0, cov=v * np.ones((2, 2))) for v in (1, 4))
    assert line.kl(wider) == pytest.approx((0.25 - 1 + np.log(4)) / 2)
    assert line.kl(a) == a.kl(line) == np.inf


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (an.HalfNormal(2), stats.halfnorm(scale=2)),
        (an.HalfCauchy(2), stats.halfcauchy(scale=2)),
        (an.HalfStudentT(1, 2), stats.halfcauchy(scale=2)),
        (an.Exponential(2), stats.expon(scale=0.5)),
        (an.Gamma(3, 2), stats.gamma(3, scale=0.5)),
        (an.InverseGamma(3, 2), stats.invgamma(3, scale=2)),
        (an.LogNormal(-1, 2), stats.lognorm(2, scale=np.exp(-1))),
        (an.Uniform(0.5, 3), stats.uniform(0.5, 2.5)),
    ],
    ids=lambda value: type(value).__name__,
)
def test_scale_priors_match_scipy(ours, theirs):
    assert_allclose(ours.logpdf([-1, 0.2, 1, 7]), theirs.logpdf([-1, 0.2, 1, 7]))
    assert_allclose(ours.quantile([0.1, 0.9]), theirs.ppf([0.1, 0.9]))


def test_half_student_t_is_a_folded_t():
    assert an.HalfStudentT(4, 2).logpdf(1.5) == pytest.approx(np.log(2) + stats.t(4, scale=2).logpdf(1.5))


def test_directions_of_a_process_that_rounding_blurs_are_not_whitened():
    x = np.linspace(0, 1, 25)
    exact = an.GaussianProcess(an.SquaredExponential(an.Gamma(8, 16)), noise_sd=0.1).fit(x, np.sin(4 * x))
    z = exact.joint().whiten(exact.joint().sample(2000, seed=1))
    assert np.abs(z.var(0) - 1).max() < 0.15
