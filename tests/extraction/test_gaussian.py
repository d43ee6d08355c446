import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import analytic as an
from pp_bayeslin.compat.arviz import to_container
from pp_bayeslin.compat.pymc import pm, pt
from pp_bayeslin.extraction import exact_from_pymc
from pp_bayeslin.twins import to_pymc
from pp_bayeslin.validation import validate
from tests.twins.proof import X, Y, assert_same_moments, quick


def test_a_regression_under_its_own_names():
    with pm.Model(coords={"term": ["age", "bmi"]}) as own:
        a, b = pm.Normal("a", 1, 10), pm.Normal("b", 0, 2, dims="term")
        pm.Normal("y", a + pm.Data("x", X[:, :2]) @ b, 0.5, observed=Y)
    exact, phi, prior = exact_from_pymc(own), np.c_[np.ones(9), X[:, :2]], np.diag([100.0, 4, 4])
    cov = np.linalg.inv(4 * phi.T @ phi + np.linalg.inv(prior))
    assert_same_moments((cov @ (4 * phi.T @ Y + [0.01, 0, 0]), cov), exact, 1e-11)
    evidence = stats.multivariate_normal(np.ones(9), phi @ prior @ phi.T + np.eye(9) / 4).logpdf(Y)
    assert exact.log_evidence == pytest.approx(evidence, abs=1e-10)
    assert (dict(exact.variables), exact.names) == ({"a": (), "b": (2,)}, ("a", "b[age]", "b[bmi]"))

    draws = exact.sample((4, 1000), seed=0)
    run = to_container({"a": draws[..., 0], "b": draws[..., 1:]}, {"term": ["age", "bmi"]}, {"b": ["term"]})
    assert validate(run, exact).verdict == "pass"


def test_a_random_walk():
    with pm.Model() as own:
        level = pm.GaussianRandomWalk("level", sigma=0.3, init_dist=pm.Normal.dist(0, 2), steps=8)
        pm.Normal("y", level, 0.7, observed=Y)
    prior = 4 + 0.09 * np.minimum.outer(range(9), range(9))
    gain = prior @ np.linalg.inv(prior + 0.49 * np.eye(9))
    exact = exact_from_pymc(own)
    assert_same_moments((gain @ Y, prior - gain @ prior), exact, 1e-11)
    assert exact.log_evidence == pytest.approx(stats.multivariate_normal(cov=prior + 0.49 * np.eye(9)).logpdf(Y))


def test_a_hierarchy_with_a_matrix_a_flat_prior_and_a_potential():
    with pm.Model() as own:
        mu = pm.Flat("mu")
        cells = pm.Normal("cells", mu, 2, shape=(3, 3))
        pm.Potential("data", -((cells - Y.reshape(3, 3)) ** 2).sum() / 2)
    exact = exact_from_pymc(own)
    assert exact.mean == pytest.approx([Y.mean(), *(0.8 * Y + 0.2 * Y.mean())], abs=1e-12)
    assert exact.sd[0] == pytest.approx((5 / 9) ** 0.5, abs=1e-12)
    assert (exact.names[2], exact.log_evidence) == ("cells[0,1]", None)


@settings(max_examples=3)
@given(powers=st.tuples(*[st.integers(-9, 9)] * 3), offset=st.sampled_from([0, 1e6]))
def test_units_do_not_matter(powers, offset):
    units = 10.0 ** np.array(powers)
    model = an.LinearModel(an.Normal(offset * units, sd=3 * units), noise_sd=0.5)
    x, y = X / units, Y + offset * X.sum(axis=1)
    found, exact = exact_from_pymc(to_pymc(model, x, y)), model.fit(x, y)
    assert_same_moments((found.mean, found.cov), exact, 1e-11 + 1e-13 * offset)
    assert found.log_evidence == pytest.approx(exact.log_evidence, abs=1e-10 + 1e-13 * offset)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "degree", "digits"), [("Longley", 0, 10), ("Wampler4", 5, 7), ("Filip", 10, 5)])
def test_hard_designs_keep_their_digits_and_do_not_flatter_them(reference, name, degree, digits):
    table = pd.read_csv(reference / "nist" / f"{name}.csv")
    x = table.drop(columns="y").to_numpy()
    phi = an.Polynomial(degree or 1)(x)
    model = an.LinearModel(an.Flat(), noise_sd=table["y"].std() / 20)
    found, exact = exact_from_pymc(to_pymc(model, phi, table["y"])), model.fit(phi, table["y"])
    errors = np.r_[found.sd / exact.sd - 1, (found.mean - exact.mean) / np.maximum(np.abs(exact.mean), exact.sd)]
    assert np.abs(errors).max() < 10.0 ** -max(digits, found.digits)


PRIORS = {
    "transformed": lambda: pm.HalfNormal("b", 1),
    "bounded": lambda: pm.TruncatedNormal("b", 0, 1, lower=-1e6, default_transform=None),
    "discrete": lambda: pm.Poisson("b", 3),
    "student": lambda: pm.StudentT("b", nu=4),
    "nearly_normal": lambda: pm.StudentT("b", nu=1e9, sigma=1e4),
    "laplace": lambda: pm.Laplace("b", 0, 1e3),
    "far_tail": lambda: (b := pm.Normal("b"), pm.Potential("p", -(pt.maximum(b - 1e4, 0) ** 2)))[0],
    "step": lambda: (b := pm.Normal("b"), pm.Potential("p", pt.switch(b > 40, 1.0, 0.0)))[0],
    "squared": lambda: pm.Normal("b") ** 2,
    "funnel": lambda: pm.Normal("c", 0, pt.exp(pm.Normal("b"))),
    "product": lambda: pm.Normal("b") * pm.Normal("c"),
    "unused_flat": lambda: 0 * pm.Flat("b"),
    "ridge": lambda: pm.Flat("b") + pm.Flat("b2") / 30,
}


REFUSED = ("discrete", "unused_flat", "ridge")


def with_prior(name):
    with pm.Model() as own:
        pm.Normal("y", pm.Normal("a", 0, 5) + PRIORS[name]() * X[:, 0], 0.5, observed=Y)
    return own


@pytest.mark.parametrize("name", REFUSED)
def test_what_has_no_answer_is_refused_by_name(name):
    with pytest.raises(an.InputError, match=r"'b2?'") as refusal:
        exact_from_pymc(with_prior(name))
    assert "'a'" not in str(refusal.value)


@pytest.mark.parametrize("name", quick([x for x in PRIORS if x not in REFUSED], "nearly_normal", "far_tail"))
def test_what_is_not_gaussian_is_integrated(name):
    exact = exact_from_pymc(with_prior(name))
    assert "a" in exact.closed_form
    assert exact.integrated in [("b",), ("c",)]


def test_bad_input():
    with pytest.raises(an.InputError, match=r"must be a pymc\.Model"):
        exact_from_pymc(an.Normal(0, sd=1))
    with pytest.raises(an.InputError, match="no free variables"):
        exact_from_pymc(pm.Model())
