"""A sampler is not blamed for rounding or for the engine's error, and what those hide is not passed."""

import numpy as np
import pytest

import analytic as an
from pp_bayeslin.validation import validate


def thin(width):
    """Two weights near 100 whose difference has sd `width`."""
    return an.Normal([100.0, 0.0], sd=[1, width]).contrast([[1, 0], [1, 1]])


def six_digits(x):
    return np.char.mod("%.6g", x).astype(float)


@pytest.mark.parametrize(("store", "too_thin"), [(np.float32, 3e-6), (six_digits, 1e-4)])
def test_rounding_that_swamps_a_direction_is_inconclusive(store, too_thin):
    wide, exact = thin(0.1), thin(too_thin)
    assert validate(store(wide.sample((4, 1000), seed=0)), wide).verdict == "pass"
    x = exact.sample((4, 1000), seed=0)
    assert validate(x, exact).verdict == "pass"
    result = validate(store(x), exact)
    assert (result.verdict, result.causes, result.draws_needed) == ("inconclusive", ("rounding",), None)
    assert "too few digits" in result.notes[-1]
    assert validate(store(x + 0.3), exact).verdict == "fail"
    assert validate(store(x + np.array([0, 0.05])), exact).verdict == "fail"


@pytest.mark.parametrize("mean", [1e3, 1e5, 1e6, 1e7, 1e9])
def test_single_precision_never_fails_however_coarse_its_grid(rng, mean):
    result = validate(rng.normal(mean, 1, (4, 10_000, 1)).astype(np.float32), an.Normal([mean], sd=1))
    assert result.verdict == ("pass" if mean <= 1e6 else "inconclusive")


class FourDigits(an.Normal):
    digits = 4.0


def test_an_error_that_could_be_the_engine_s_is_not_the_sampler_s(rng):
    x = rng.normal([5000.4, 0], 1, (4, 1000, 2))
    assert validate(x, an.Normal([5000, 0], sd=1)).verdict == "fail"
    result = validate(x, FourDigits([5000, 0], sd=1))
    assert (result.verdict, result.causes) == ("inconclusive", ("engine_accuracy",))
    assert validate(x + np.array([50, 0]), FourDigits([5000, 0], sd=1)).verdict == "fail"

    x = rng.normal(300.03, 1, (4, 50_000, 1))
    assert validate(x, an.Normal([300], sd=1)).verdict == "fail"
    result = validate(x, FourDigits([300], sd=1))
    assert result.verdict == "pass"
    assert result.detectable_mean_error > 0.03


@pytest.mark.parametrize("store", [np.float64, np.float32])
def test_a_smooth_function_s_values_pass_however_their_covariance_was_factored(rng, store):
    X = rng.uniform(0, 5, (15, 1))
    gp = an.GaussianProcess(kernel=an.SquaredExponential(lengthscale=1, amplitude=1), noise_sd=0.1)
    exact = gp.fit(X, np.sin(X[:, 0])).predict_f(np.linspace(0, 5, 40)[:, None])
    for method, jitter in (("svd", 0), ("eigh", 0), ("cholesky", 1e-13)):
        x = rng.multivariate_normal(exact.mean, exact.cov + jitter * np.eye(40), (4, 1000), method=method)
        assert validate(x.astype(store), exact).verdict == "pass"
    assert validate(rng.normal(x, 1e-3).astype(store), exact).verdict == "fail"


@pytest.mark.parametrize("store", [np.float64, np.float32, six_digits])
def test_a_singular_prior_and_a_fixed_weight(rng, store):
    root = np.array([[1.0, 0], [2, 0], [0, 0], [1, 1]])
    X = rng.normal(size=(10, 4))
    model = an.LinearModel(prior=an.Normal([0, 1, 1 / 3, 0], cov=root @ root.T), noise_sd=1)
    exact = model.fit(X, rng.normal(size=10))
    x = rng.multivariate_normal(exact.mean, exact.cov, (4, 1000))
    assert validate(store(x), exact).verdict == "pass"
    for i in (1, 2):
        result = validate(store(x + 0.002 * np.eye(4)[i]), exact)
        assert result.verdict == "fail"
        assert "support" in result.explanation


def test_an_answer_with_nothing_unknown():
    exact = an.Normal([1.0, 0.0], sd=0)
    x = np.tile(exact.mean, (2, 20, 1))
    assert [validate(draws, exact).verdict for draws in (x, x + 0.01)] == ["pass", "fail"]


@pytest.mark.parametrize("degree", [6, 10])
def test_an_ill_conditioned_posterior_is_judged_in_its_thin_directions(rng, degree):
    x = rng.uniform(-9, -3, (80, 1))
    model = an.LinearModel(prior=an.Flat(), noise_sd=0.01, features=an.Polynomial(degree))
    exact = model.fit(x, np.sin(x[:, 0]))
    draws = exact.sample((4, 1000), seed=rng)
    assert validate(draws, exact).verdict == "pass"
    # Moving the intercept by the noise sd is nothing to its own sd, but spoils every prediction.
    assert validate(draws + 0.01 * np.eye(degree + 1)[0], exact).verdict == "fail"
