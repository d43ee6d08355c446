import numpy as np
import pytest

import analytic as an
from pp_bayeslin.compat.pymc import pm, pt
from pp_bayeslin.extraction import check_model
from pp_bayeslin.twins import to_pymc
from tests.twins.proof import quick
from tests.twins.test_unknown_scales import MODELS

RNG = np.random.default_rng(0)
X = np.c_[np.ones(200), RNG.normal(size=(200, 2)) * [1, 30]]
Y = X @ [2, -1, 0.1] + RNG.normal(size=200) / 2
EXACT = an.LinearModel(an.Normal(0, sd=10), noise_sd=0.5).fit(X, Y)
UNKNOWN = an.LinearModel(an.Normal(0, sd=10), noise_sd=an.HalfNormal(2))


def written(weights=lambda: pm.Normal("beta", 0, 10, shape=3), sd=lambda: 0.5, rows=200, likelihood=pm.Normal, **extra):
    with pm.Model() as own:
        likelihood("obs", mu=X[:rows] @ weights(), sigma=sd(), observed=Y[:rows], **extra)
    return own


def scalars(*order):
    made = {name: pm.Normal(name, 0, 10) for name in order}
    return pt.stack([made[name] for name in sorted(made)])


def with_latent():
    return pm.Normal("w", pm.Normal("centre", 0, 6, shape=3), 8)


def with_constant():
    pm.Potential("constant", pt.constant(3.0))
    return pm.Normal("w", 0, 10, shape=3)


RIGHT = {
    "own_name": lambda: pm.Normal("beta", 0, 10, shape=3),
    "scalars": lambda: scalars("a", "b", "c"),
    "scalars_in_another_order": lambda: scalars("c", "a", "b"),
    "scalar_and_vector": lambda: pt.concatenate([pm.Normal("a", 0, 10)[None], pm.Normal("b", 0, 10, shape=2)]),
    "non_centred": lambda: pm.Deterministic("beta", 10 * pm.Normal("raw", shape=3)),
    "latent": with_latent,
    "constant": with_constant,
}


@pytest.mark.parametrize("name", quick(RIGHT, "own_name", "scalar_and_vector", "non_centred", "constant"))
def test_a_right_model_passes(name):
    result = check_model(written(RIGHT[name]), EXACT)
    assert (result.verdict, result.causes) == ("pass", ())
    assert result.error < 1e-8


WRONG = {
    "prior_sd": {"weights": lambda: pm.Normal("beta", 0, 10.1, shape=3)},
    "one_prior_sd": {"weights": lambda: pm.Normal("w", 0, [10, 10, 10.1])},
    "non_centred_prior_sd": {"weights": lambda: pm.Deterministic("w", 10.1 * pm.Normal("raw", shape=3))},
    "latent_prior_sd": {"weights": lambda: pm.Normal("w", pm.Normal("centre", 0, 6.1, shape=3), 8)},
    "missing_row": {"rows": 199},
    "variance_for_sd": {"sd": lambda: 0.25},
    "student_likelihood": {"likelihood": pm.StudentT, "nu": 1000},
    "student_prior": {"weights": lambda: pm.StudentT("w", nu=1e6, sigma=10, shape=3)},
    "bounded_far_away": {"weights": lambda: pm.TruncatedNormal("w", 0, 10, lower=-1e3, shape=3)},
    "positive": {"weights": lambda: pm.HalfNormal("w", 10, shape=3)},
}


@pytest.mark.parametrize("name", quick(WRONG, "one_prior_sd", "missing_row", "student_prior", "bounded_far_away"))
def test_a_wrong_model_fails(name):
    assert check_model(written(**WRONG[name]), EXACT).verdict == "fail"


def test_a_very_wide_prior_that_is_wrong_shows_in_the_evidence():
    exact = an.LinearModel(an.Normal(0, sd=1e8), noise_sd=0.5).fit(X, Y)
    assert check_model(written(lambda: pm.Normal("w", 0, 1.01e8, shape=3)), exact).causes == ("different_evidence",)


def test_the_explanation_names_the_weight():
    result = check_model(written(lambda: pm.Normal("w", 0, [10, 1, 10])), EXACT)
    assert str(result).startswith("FAIL")
    assert "w[1]" in result.explanation


def test_names_that_are_given_are_not_second_guessed():
    own = written(RIGHT["scalars_in_another_order"])
    assert check_model(own, EXACT, var={"w": ["a", "b", "c"]}).verdict == "pass"
    assert check_model(own, EXACT, var={"w": ["c", "b", "a"]}).verdict == "fail"


@pytest.mark.parametrize(
    "parts",
    [
        {"weights": lambda: 10 * pm.Normal("raw", shape=3)},
        {"sd": lambda: pm.HalfNormal("sigma", 1)},
        {"weights": lambda: pm.Normal("w", 0, 10, shape=3) * pm.Bernoulli("on", 0.5)},
        {"weights": lambda: pm.Normal("common", 0, 10) * np.ones(3)},
    ],
    ids=["weights_unnamed", "extra_scale", "discrete", "too_few"],
)
def test_what_cannot_be_compared_is_neither_passed_nor_failed(parts):
    result = check_model(written(**parts), EXACT)
    assert (result.verdict, result.causes) == ("inconclusive", ("not_comparable",))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("parts", "verdict"),
    [
        ({"sd": lambda: pm.HalfNormal("sigma", 2)}, "pass"),
        ({"sd": lambda: pm.HalfNormal("sigma", 2), "weights": RIGHT["scalars"]}, "pass"),
        ({"sd": lambda: pm.HalfNormal("sigma", 2.02)}, "fail"),
        ({"sd": lambda: pt.sqrt(pm.HalfNormal("variance", 2))}, "fail"),
        ({"sd": lambda: pm.HalfNormal("sigma", 2), "weights": lambda: 10 * pm.Normal("raw", shape=3)}, "inconclusive"),
        ({}, "inconclusive"),
    ],
    ids=["right", "scalars", "prior_scale", "prior_on_variance", "weights_unnamed", "noise_fixed"],
)
def test_unknown_noise(parts, verdict):
    assert check_model(written(**parts), UNKNOWN.fit(X, Y)).verdict == verdict


@pytest.mark.parametrize("jacobian", [True, False])
def test_a_missing_jacobian_is_caught(jacobian):
    def sd():
        sigma = pm.Deterministic("sigma", pt.exp(log_sigma := pm.Flat("log_sigma")))
        pm.Potential("prior", -(sigma**2) / 8 + int(jacobian) * log_sigma)
        return sigma

    assert check_model(written(sd=sd), UNKNOWN.fit(X, Y)).verdict == ("pass" if jacobian else "fail")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "form"),
    [
        (an.LinearModel(an.Normal(1, sd=[0, 2, np.inf]), noise_sd=1), "centred"),
        (an.GaussianProcess(an.SquaredExponential(500), noise_sd=0.3), "function_space"),
        (an.GaussianProcess(an.Matern32(50), noise_sd=0.3), "marginalised"),
        (MODELS["group"], "non_centred"),
        (MODELS["both"], "non_centred"),
        (MODELS["g"], "marginalised"),
        (MODELS["gp_kernel"], "non_centred"),
    ],
)
def test_twins_pass(model, form):
    assert check_model(to_pymc(model, X[:9], Y[:9], X[9:11], form), model.fit(X[:9], Y[:9])).verdict == "pass"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"exact": UNKNOWN}, "exact must be a posterior"),
        ({"var": {"v": "beta"}}, "exact has only"),
        ({"var": {"w": "gamma"}}, "pm_model has only"),
        ({"var": {"w": ["beta", "beta"]}}, "needs 3"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(an.InputError, match=message):
        check_model(**{"pm_model": written(), "exact": EXACT} | arguments)
