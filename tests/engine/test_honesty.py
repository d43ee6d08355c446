"""With unknown scales, a result has the digits that it claims, or says that it has not."""

import warnings

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import integrate, linalg, special, stats

import analytic as an
from tests.engine import oracle


def by_brute_force(lengths, z, rest, spare, noise_prior, weight_prior):
    """Orthogonal columns of those lengths, on which y has the coordinates z: w, τ, σ and σ² on a plain, fine grid."""
    log_s, log_t = np.arange(-22, 8, 0.06), np.arange(-65, 45, 0.08)
    s, t = np.exp(log_s)[:, None], np.exp(log_t)
    log_p = noise_prior.logpdf(s) + weight_prior.logpdf(t) + (1 - spare) * log_s[:, None] + log_t - rest / s**2 / 2
    for length, coordinate in zip(lengths, z, strict=True):
        log_p = log_p - (np.log(var := s**2 + (t * length) ** 2) + coordinate**2 / var) / 2
    p, means, sds = special.softmax(log_p), [], []
    shrunk = [(t * length) ** 2 / (s**2 + (t * length) ** 2) for length in lengths]
    given_scales = [(k * c / length, k * (s / length) ** 2) for k, c, length in zip(shrunk, z, lengths, strict=True)]
    for mean, var in (*given_scales, (s**2, 0), (t, 0)):
        means.append((p * mean).sum())
        sds.append(np.sqrt((p * ((mean - means[-1]) ** 2 + var)).sum()))
    return oracle.Answer(np.array(means), np.array(sds), None)


def claimed_and_true_digits(seed):
    rng = np.random.default_rng(seed)
    rows, size = rng.choice([8, 16, 64]), rng.integers(2, 5)
    Q, units = linalg.hadamard(rows)[:, 1 : size + 1] * 1.0, 10.0 ** rng.uniform(-6, 9, size)
    y = Q @ (rng.normal(size=size) * rng.choice([0, 1, 30], size)) + 10.0 ** rng.uniform(-5, 0) * rng.normal(size=rows)
    width = 10.0 ** rng.uniform(-3, 3)
    exact = an.LinearModel(an.Normal(0, sd=an.HalfStudentT(3, width)), noise_sd=an.HalfNormal(10)).fit(Q * units, y)
    rest = np.square(y - Q @ (Q.T @ y) / rows).sum()
    expected = by_brute_force(
        units * rows**0.5, Q.T @ y / rows**0.5, rest, rows - size, stats.halfnorm(scale=10), stats.t(3, scale=width)
    )
    joint = exact.joint(["w", "noise_var", "prior_sd"])
    return joint.digits, oracle.correct_digits(joint, expected)


@settings(max_examples=4)
@example(347332550)  # σ⁴ has a plateau where τ is too small to matter
@given(st.integers(0, 2**32))
def test_claimed_digits_when_the_columns_units_span_15_decades(seed):
    claimed, true = claimed_and_true_digits(seed)
    assert true >= claimed >= 5


def test_a_mode_that_only_a_small_column_suggests():
    Q = linalg.hadamard(64) * 1.0
    y = 20 * Q[:, 3] + np.random.default_rng(1).normal(size=64)
    model = an.LinearModel(an.Normal(0, sd=an.HalfCauchy(1)), noise_sd=an.HalfNormal(30))
    assert model.fit(Q[:, 1:4] * [1e10, 1e10, 1e-4], y).mean[2] == pytest.approx(Q[:, 3] @ y / 64 * 1e4, rel=1e-3)
    with pytest.raises(an.AccuracyWarning, match="fit the model in weight space"):
        model.as_gp().fit(Q[:, 1:4] * [1e10, 1e10, 1e-4], y)


def test_four_unknowns_are_within_a_thousandth_of_a_sd():
    """Orthogonal columns with known noise make the scales independent, so each is an integral in one dimension."""
    Q, z = linalg.hadamard(8)[:, :4] / 8**0.5, np.array([0.2, 1.0, 2.5, 6.0])
    exact = an.LinearModel(an.Normal(0, sd=[an.HalfNormal(2) for _ in z]), noise_sd=1).fit(Q, Q @ z)

    def terms(t):
        k = t**2 / (1 + t**2)
        mass = stats.halfnorm(scale=2).pdf(t) * stats.norm(0, np.hypot(1, t)).pdf(z)
        return mass * np.array([z**0, k * z, t + 0 * z, (k * z) ** 2 + k, t**2 + 0 * z])

    total, *moments = integrate.quad_vec(terms, 0, 30)[0]
    mean, square = np.reshape(moments / total, (2, -1))
    sd = np.sqrt(square - mean**2)
    assert exact.digits >= 3
    assert np.abs([exact.joint().mean - mean, exact.joint().sd - sd] / sd).max() < 1e-3
    assert exact.log_evidence == pytest.approx(np.log(total).sum() + 4 * stats.norm.logpdf(0), abs=1e-3)
    assert exact.empirical_bayes()["prior_sd_4"] == pytest.approx(35**0.5, rel=1e-4)


@pytest.mark.parametrize("kernel", [an.Matern32(), an.SquaredExponential(1, an.HalfNormal(1))])
def test_repeated_rows_leave_no_evidence_of_noise(kernel):
    x, y = np.append(np.arange(8.0), [2, 5]), np.cos(np.append(np.arange(8.0), [2, 5]) ** 2)
    with pytest.raises(an.InputError, match=r"improper.* noise_sd going to 0.* InverseGamma"):
        an.GaussianProcess(kernel, noise_sd=an.HalfNormal(1)).fit(x, y)
    assert an.GaussianProcess(kernel, noise_sd=an.InverseGamma(3, 1)).fit(x, y).digits >= 5


@pytest.mark.parametrize("form", ["weights", "kernel", "unknown noise"])
def test_a_posterior_used_as_a_prior_keeps_its_precision(form):
    rng = np.random.default_rng(2)
    x, y = 1.6e9 + rng.uniform(0, 900, 14), rng.normal(size=14)
    first = an.LinearModel(an.Normal(0, sd=3), noise_sd=0.5, features=an.Polynomial(2)).fit(x[:7], y[:7])
    _, f, _ = oracle.linear(oracle.powers(x, 2), y, oracle.powers(x[:2], 2), sd=3, noise_sd=0.5)
    noise = an.Uniform(0.5 - 1e-7, 0.5 + 1e-7) if form == "unknown noise" else 0.5
    model = an.LinearModel(first, noise_sd=noise, features=an.Polynomial(2))
    got = (model.as_gp() if form == "kernel" else model).fit(x[7:], y[7:]).predict_f(x[:2])
    assert oracle.correct_digits(got, f) >= got.digits >= (6 if form == "unknown noise" else 12)


def test_a_far_quantile_warns():
    exact = an.LinearModel(an.Normal(0, sd=1), noise_sd=an.HalfNormal(1)).fit(np.ones(5), np.arange(5.0))
    for distribution in (exact, exact.hyper["noise_sd"], exact.predict_y([1.0])):
        with pytest.warns(an.AccuracyWarning, match="only 1e-12 of the mass"):
            distribution.quantile(1e-12)


def test_a_contrast_that_cancels_warns():
    for noise in (0.1, an.Uniform(0.1, 0.2)):
        f = an.GaussianProcess(an.Matern52(), noise_sd=noise).fit([0.0, 1], [0.0, 1]).predict_f([0.3, 0.3 + 1e-7])
        with pytest.warns(an.AccuracyWarning, match="nearly cancel"):
            f.contrast([-1, 1]).sd  # noqa: B018


def test_a_tail_along_a_ridge():
    """With the length scale ∝ amplitude², f tends to a Brownian motion plus a constant whose sd is the amplitude."""
    x = np.arange(6.0)
    with warnings.catch_warnings(action="ignore", category=an.AccuracyWarning):
        exact = an.GaussianProcess(an.Matern12(an.HalfCauchy(1), an.HalfFlat()), noise_sd=0.3).fit(x, np.cos(x))
    assert exact.hyper["amplitude"].sd == np.inf


def test_one_eigendecomposition_gives_what_many_factorisations_do():
    x = np.linspace(0, 5, 12)
    kernel, noise = an.Matern52(an.Gamma(4, 3), an.HalfNormal(1)), {"noise_sd": 0.3}
    quick, slow = (an.GaussianProcess(k, **noise).fit(x, np.sin(x)) for k in (kernel, kernel + an.Constant(0)))
    assert type(quick._latent.solver) is not type(slow._latent.solver)
    assert oracle.correct_digits(quick.joint(), slow.joint()) >= 7
    assert_allclose(quick.predict_y([1, 9]).interval(), slow.predict_y([1, 9]).interval(), rtol=1e-6)


def test_a_problem_past_a_limit_is_refused_before_any_work(monkeypatch):
    monkeypatch.setattr("analytic.solvers.routes.summarise", None)
    model = an.LinearModel(an.Normal(0, sd=an.HalfNormal(1)), noise_sd=an.HalfNormal(1))
    with pytest.raises(an.InputError, match="affordable"):
        model.fit(np.ones((10, 1500)), np.arange(10))


def test_refit_under_another_model():
    X, y = np.random.default_rng(3).normal(size=(12, 2)), np.arange(12.0)
    models = [
        an.LinearModel(an.Normal(0, sd=sd), noise_sd=noise)
        for sd, noise in ((2, 3), (an.HalfNormal(1), 2), (1, an.Gamma(3, 1)))
    ]
    for old, new in zip(models, models[1:] + models[:1], strict=True):
        assert old.fit(X, y).refit(new).log_evidence == pytest.approx(new.fit(X, y).log_evidence, rel=1e-9)
    assert not hasattr(an.GaussianProcess(an.Constant(), noise_sd=1).fit(X, y), "refit")


@pytest.mark.slow
def test_a_faint_mode_that_holds_much_of_a_variance_among_four_unknowns():
    far = 7.2
    sds = [prior for prior in [an.HalfNormal(2) for _ in range(3)] for _ in range(3)] + [an.LogNormal(-8, 1)]
    exact = an.LinearModel(an.Normal(0, sd=sds), noise_sd=1).fit(np.eye(10), [2, -1, 3] * 3 + [far])
    t = np.linspace(-20, 8, 5000)
    p, kept = (
        special.softmax(stats.norm(-8).logpdf(t) + stats.norm(0, np.hypot(1, np.exp(t))).logpdf(far)),
        special.expit(2 * t),
    )
    assert exact.digits >= 3
    assert exact.sd[-1] == pytest.approx(
        (p @ (kept + (kept * far) ** 2) - (p @ kept * far) ** 2) ** 0.5, rel=10**-exact.digits
    )
