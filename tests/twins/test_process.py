import numpy as np
import pytest

import analytic as an
from pp_bayeslin.compat.pymc import pm
from pp_bayeslin.extraction import check_model, exact_from_pymc
from pp_bayeslin.twins import FORMS, to_pymc
from pp_bayeslin.twins.building import to_predictor
from tests.twins.proof import X_NEW, X, Y, assert_same_moments, evaluator, gaps, implied_moments, quick

KERNELS = {
    "squared_exponential": an.SquaredExponential([1, 5, 0.2], 2),
    "matern12": an.Matern12(7, 2),
    "matern32": an.Matern32([1, 5, 0.2], 2),
    "matern52": an.Matern52(7, 0.5),
    "rational_quadratic": an.RationalQuadratic(3, 2, shape=0.5),
    "periodic": an.Periodic(0.8, 2, period=[3, 7, 1]),
    "linear": an.Linear(0.5),
    "polynomial": an.PolynomialKernel(2, offset_sd=3, amplitude=0.1),
    "constant": an.Constant(2),
    "composite": an.SquaredExponential(9) * an.Periodic(1, 2, period=5) + an.Linear(0.1) + an.Matern12(4),
}


def assert_same_answer(twin, exact, new, within=1e-7):
    mean, cov = implied_moments(twin, ["f", "f_new", "y_new"])
    ends = np.cumsum([0, exact.rows, len(new), len(new)])
    for start, end, part in zip(ends, ends[1:], (exact, exact.predict_f(new), exact.predict_y(new)), strict=False):
        assert_same_moments((mean[start:end], cov[start:end, start:end]), part, within)


@pytest.mark.parametrize("kernel", quick(KERNELS, "periodic", "polynomial", "composite"))
def test_every_kernel_has_the_exact_log_density_and_predictive(kernel):
    model = an.GaussianProcess(KERNELS[kernel], noise_sd=0.5, mean=lambda x: 1 + x[:, 0])
    twin, exact = to_pymc(model, X, Y, X_NEW), model.fit(X, Y)
    assert gaps(twin, exact, "f").max() < 1e-8
    assert_same_answer(twin, exact, X_NEW)


@pytest.mark.parametrize("form", ["centred", "non_centred", "marginalised"])
def test_every_form_has_the_exact_log_density_and_predictive(form):
    model = an.GaussianProcess(KERNELS["composite"], noise_sd=0.5, mean=2)
    twin, exact = to_pymc(model, X, Y, X_NEW, form), model.fit(X, Y)
    assert (gaps(twin, exact, "f").max() if twin.free_RVs else abs(evaluator(twin)({})[0] - exact.log_evidence)) < 1e-8
    assert_same_answer(twin, exact, X_NEW)


def test_the_kernel_form_of_a_linear_model():
    linear = an.LinearModel(an.Normal([1, 0, -1], sd=[1, 2, 3]), noise_sd=0.5)
    twin = to_pymc(linear.as_gp(), X, Y, X_NEW)
    assert exact_from_pymc(twin).log_evidence == pytest.approx(linear.fit(X, Y).log_evidence, abs=1e-8)
    assert_same_moments(implied_moments(twin, ["f_new"]), linear.fit(X, Y).predict_f(X_NEW))


@pytest.mark.parametrize("kernel", [an.Matern12(3600), an.Periodic(1, period=86400) * an.Matern52(1e5)], ids=str)
def test_timestamps(kernel):
    t = 1.7e9 + np.random.default_rng(0).uniform(0, 1e5, 13)
    model = an.GaussianProcess(kernel, noise_sd=0.1)
    twin, exact = to_pymc(model, t[:9], Y, t[9:]), model.fit(t[:9], Y)
    assert gaps(twin, exact, "f").max() < 1e-8
    assert_same_answer(twin, exact, t[9:])


SMOOTH_X = np.linspace(0, 10, 100)
SMOOTH_Y = np.sin(SMOOTH_X) + 1e-3 * np.random.default_rng(0).normal(size=100)
SMOOTH = an.GaussianProcess(an.SquaredExponential(1.5), noise_sd=1e-3)


def test_tiny_noise_meets_no_jitter():
    new, exact = np.array([-1, 0, 5.05, 11, 14]), SMOOTH.fit(SMOOTH_X, SMOOTH_Y)
    twin = to_pymc(SMOOTH, SMOOTH_X, SMOOTH_Y, new)
    assert exact_from_pymc(twin).log_evidence == pytest.approx(exact.log_evidence, abs=1e-8)
    assert_same_answer(twin, exact, new, within=1e-5)


@pytest.mark.slow
def test_pymcs_own_jitter_is_caught():
    with pm.Model() as own:
        process = pm.gp.Marginal(cov_func=pm.gp.cov.ExpQuad(1, 1.5))
        process.marginal_likelihood("y", SMOOTH_X[:, None], SMOOTH_Y, sigma=1e-3)
    result = check_model(own, SMOOTH.fit(SMOOTH_X, SMOOTH_Y))
    assert result.verdict == "fail"
    assert result.error > 5


def test_new_rows_do_not_change_what_z_means():
    first, second = (to_pymc(SMOOTH, SMOOTH_X, SMOOTH_Y, new) for new in (None, [3.0, 20.0]))
    point = {"z": np.random.default_rng(0).normal(size=first["z"].type.shape)}
    assert np.array_equal(*(evaluator(twin, ["f"])(point)[1] for twin in (first, second)))


def test_prediction_from_function_values_alone():
    """f* given f, averaged over the exact f, is the exact predictive, although K is singular to rounding."""
    new, exact = np.array([-1, 0, 5.05, 11, 14]), SMOOTH.fit(SMOOTH_X, SMOOTH_Y)
    predictor = to_predictor(SMOOTH, SMOOTH_X, SMOOTH_Y, new, None)
    assert_same_moments(implied_moments(predictor, ["f_new"], free=exact), exact.predict_f(new), 1e-3)


@pytest.mark.parametrize("form", FORMS)
def test_a_twin_never_sees_the_posterior(form, monkeypatch):
    monkeypatch.setattr(an.GaussianProcess, "fit", None)
    monkeypatch.setattr(an.Matern32, "evaluate", None)
    twin = to_pymc(an.GaussianProcess(KERNELS["matern32"], noise_sd=1), X, Y, X_NEW, form)
    assert {"f", "f_new", "y_new"} <= set(twin.named_vars)


def test_what_would_need_jitter_is_refused():
    with pytest.raises(an.InputError, match=r"singular to rounding.*function_space"):
        to_pymc(SMOOTH, SMOOTH_X, SMOOTH_Y, form="centred")
    unknown = an.GaussianProcess(an.SquaredExponential(an.Gamma(4, 2)), noise_sd=0.1)
    with pytest.raises(an.InputError, match=r"for likely scales.*marginalised"):
        to_pymc(unknown, SMOOTH_X, SMOOTH_Y, form="non_centred")


def test_a_process_too_large_for_memory_is_refused():
    with pytest.raises(an.InputError, match="200,000 rows"):
        to_pymc(SMOOTH, np.arange(200_000.0), np.zeros(200_000))
