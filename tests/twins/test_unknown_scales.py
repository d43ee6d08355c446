import numpy as np
import pytest
from scipy import stats

import analytic as an
from pp_bayeslin.compat.pymc import interpret, pt
from pp_bayeslin.twins import to_pymc
from tests.twins.proof import X_NEW, X, Y, assert_same_moments, evaluator, gaps, implied_moments, quick

SCALE_PRIORS = [
    (an.HalfNormal(2), stats.halfnorm(scale=2).logpdf),
    (an.HalfCauchy(2.5), stats.halfcauchy(scale=2.5).logpdf),
    (an.HalfStudentT(3, 2), lambda x: np.log(2) + stats.t(3, scale=2).logpdf(x)),
    (an.Exponential(0.5), stats.expon(scale=2).logpdf),
    (an.Gamma(3, 2), stats.gamma(3, scale=0.5).logpdf),
    (an.InverseGamma(3, 2), stats.invgamma(3, scale=2).logpdf),
    (an.LogNormal(-1, 0.5), stats.lognorm(0.5, scale=np.exp(-1)).logpdf),
    (an.Uniform(0.25, 4), stats.uniform(0.25, 3.75).logpdf),
    (an.HalfFlat(), lambda x: 0),
    (an.Jeffreys(), lambda x: -np.log(x)),
]
TAU = an.HalfCauchy(2)
MODELS = {
    "noise_sd": an.LinearModel(an.Normal(1, sd=3), noise_sd=an.HalfNormal(2)),
    "noise_var": an.LinearModel(an.Normal(1, sd=3), noise_var=an.Gamma(2, 1)),
    "group": an.LinearModel(an.Normal(0, sd=[5, TAU, TAU]), noise_sd=np.linspace(0.5, 2, 9)),
    "both": an.LinearModel(an.Normal(0, sd=an.Exponential(1)), noise_sd=an.HalfCauchy(1)),
    "shared": an.LinearModel(an.Normal(0, sd=[np.inf, TAU, 0]), noise_sd=TAU),
    "conjugate": an.LinearModel(an.NormalInverseGamma(1, cov=np.eye(3) + 0.5, shape=3, scale=2)),
    "g": an.LinearModel(an.GPrior(9)),
    "reference": an.LinearModel(an.ReferencePrior()),
    "gp_noise": an.GaussianProcess(an.Matern32(5, 2), noise_var=an.HalfNormal(1)),
    "gp_kernel": an.GaussianProcess(an.Matern12(an.Gamma(4, 1), an.HalfNormal(2)), noise_sd=0.5, mean=1),
}
FORMS = {
    "noise_sd": ["centred", "non_centred", "function_space", "marginalised"],
    "noise_var": ["centred"],
    "group": ["centred", "non_centred", "marginalised"],
    "both": ["non_centred", "marginalised"],
    "shared": ["centred", "non_centred"],
    "conjugate": ["centred", "non_centred", "function_space", "marginalised"],
    "g": ["centred", "marginalised"],
    "reference": ["centred", "non_centred"],
    "gp_noise": ["function_space", "marginalised"],
    "gp_kernel": ["centred", "non_centred", "marginalised"],
}


@pytest.mark.parametrize(("prior", "logpdf"), SCALE_PRIORS, ids=lambda x: type(x).__name__)
def test_every_scale_prior_has_scipys_density(prior, logpdf):
    twin, w = to_pymc(an.LinearModel(an.Flat(), noise_sd=prior), X, Y), np.array([1, -0.2, 3])
    expected = logpdf(0.7) + stats.norm(X @ w, 0.7).logpdf(Y).sum()
    # PyMC 5 takes the log 2 of its half-Cauchy and half-t in single precision, which is off by 2e-9.
    assert evaluator(twin)({"w": w, "noise_sd": 0.7})[0] == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("name", quick(MODELS, "group", "conjugate", "reference", "gp_noise"))
def test_log_joint_minus_exact_log_posterior_is_the_log_evidence(name):
    model = MODELS[name]
    exact, linear = model.fit(X, Y), isinstance(model, an.LinearModel)
    for form in FORMS[name]:
        twin = to_pymc(model, X, Y, X_NEW, form)
        assert set(model.unknowns) <= {variable.name for variable in twin.free_RVs}
        assert gaps(twin, exact, "w" if linear else "f").max() < 1e-8, form
    if linear:
        assert gaps(to_pymc(model, X, Y, form=form, compress=True), exact).max() < 1e-8


@pytest.mark.parametrize("name", ["both", "conjugate", "gp_noise", "gp_kernel"])
def test_the_marginalised_form_draws_the_rest_given_the_scales(name):
    model = MODELS[name]
    scales = dict(zip(model.unknowns, (0.7, 1.9), strict=False))
    twin, exact = to_pymc(model, X, Y, X_NEW, "marginalised"), model.given(**scales).fit(X, Y)
    assert_same_moments(implied_moments(twin, list(exact.variables), scales), exact)
    assert_same_moments(implied_moments(twin, ["y_new"], scales), exact.predict_y(X_NEW))


def test_the_centred_process_predicts_from_f_and_the_scales():
    model, scales = MODELS["gp_kernel"], {"lengthscale": 7.0, "amplitude": 1.9}
    k = model.given(**scales).kernel
    gain = k(X_NEW, X) @ np.linalg.inv(k(X))
    expected = an.Normal(1 + gain @ (Y - 1), cov=k(X_NEW) - gain @ k(X, X_NEW))
    assert_same_moments(implied_moments(to_pymc(model, X, Y, X_NEW, "centred"), ["f_new"], scales | {"f": Y}), expected)


@pytest.mark.slow
def test_kernels_with_unknown_scales_have_the_exact_evidence_and_finite_gradients():
    length, sd = an.Gamma(4, 1), an.HalfNormal(2)
    stationary = an.Matern12(length) + an.Matern32([length, 2, 3]) * an.Matern52(length, sd)
    smooth = an.SquaredExponential(length) + an.RationalQuadratic(length, shape=2) + an.Periodic(length, period=4)
    others = an.Constant(sd) + an.Linear(sd) + an.PolynomialKernel(2, sd, 0.1)
    model = an.GaussianProcess(stationary + smooth + others, noise_sd=0.5)
    x, y, scales = X[[0, 0, 1, 2, 3]], Y[:5], {"lengthscale": 1.3, "amplitude": 0.8}
    twin = to_pymc(model, x, y)
    expected = model.given(**scales).fit(x, y).log_evidence + length.logpdf(1.3) + sd.logpdf(0.8)
    assert evaluator(twin)(scales)[0] == pytest.approx(expected, abs=1e-8)
    assert np.isfinite(interpret(twin.value_vars, pt.grad(twin.logp(), twin.value_vars))(0.1, 0.2)).all()


def test_the_kernel_form_with_an_unknown_prior_sd():
    model, point = MODELS["group"], {"prior_sd": 0.9}
    kernel_form, weight_form = (to_pymc(m, X, Y, form="marginalised") for m in (model.as_gp(), model))
    assert evaluator(kernel_form)(point)[0] == pytest.approx(evaluator(weight_form)(point)[0], abs=1e-10)


def test_an_unknown_variance_comes_with_its_sd():
    twin = to_pymc(MODELS["noise_var"], X, Y)
    assert evaluator(twin, ["noise_sd"])({"w": np.zeros(3), "noise_var": 4.0})[1] == pytest.approx(2)
