import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import analytic as an
from pp_bayeslin.twins import FORMS, to_pymc
from tests.twins.proof import X_NEW, X, Y, assert_same_moments, evaluator, gaps, implied_moments

ROOT = np.array([[1.0, 0.0, 0.0], [0.5, 0.2, 0.0], [-2.0, 1.0, 3.0]])
PRIORS = {
    "scalar": an.Normal(0, sd=2),
    "diagonal": an.Normal([1, -1, 0.5], sd=[0.5, 3, 10]),
    "full": an.Normal([1, -1, 0.5], cov=ROOT @ ROOT.T),
    "singular": an.Normal([1, -1, 0.5], cov=ROOT[:, :2] @ ROOT[:, :2].T),
    "zero_sd": an.Normal([1, -1, 0.5], sd=[0, 3, 10]),
    "flat": an.Flat(),
    "partly_flat": an.Normal([1, -1, 0.5], sd=[np.inf, 0, 2]),
    "posterior": an.LinearModel(an.Normal(0, sd=5), noise_sd=2).fit(X_NEW, [1, 2, 3, 4]),
}
NOISES = {
    "constant": {"noise_sd": 0.5},
    "by_row": {"noise_var": np.linspace(0.2, 3, 9)},
    "correlated": {"noise_cov": 0.7 ** np.abs(np.subtract.outer(range(9), range(9)))},
}
CASES = [
    pytest.param(prior, form, noise, marks=pytest.mark.slow if (i + j + k) % 3 else ())
    for (i, prior), (j, form), (k, noise) in itertools.product(*map(enumerate, (PRIORS, FORMS[:3], NOISES)))
    if not ("flat" in prior and form == "function_space") and (i + j + k) % 3 < 2
]


@pytest.mark.parametrize(("prior", "form", "noise"), CASES)
def test_log_joint_minus_exact_log_posterior_is_the_log_evidence(prior, form, noise):
    model = an.LinearModel(PRIORS[prior], **NOISES[noise])
    assert gaps(to_pymc(model, X, Y, X_NEW, form), model.fit(X, Y)).max() < 1e-8


def test_the_log_joint_is_the_textbook_one():
    twin, w = to_pymc(an.LinearModel(PRIORS["diagonal"], noise_sd=0.5), X, Y), np.array([0.3, 0.1, -2])
    expected = stats.norm([1, -1, 0.5], [0.5, 3, 10]).logpdf(w).sum() + stats.norm(X @ w, 0.5).logpdf(Y).sum()
    assert evaluator(twin)({"w": w})[0] == pytest.approx(expected, rel=1e-14)


@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize("compress", [False, True])
def test_the_marginalised_form_is_the_evidence(noise, compress):
    model = an.LinearModel(PRIORS["singular"], **NOISES[noise])
    twin = to_pymc(model, X, Y, form="marginalised", compress=compress)
    assert evaluator(twin)({})[0] == pytest.approx(model.fit(X, Y).log_evidence, abs=1e-8)


@pytest.mark.parametrize(("form", "rows"), [*((form, 2) for form in FORMS), ("function_space", 9)])
def test_weights_and_predictives_have_the_exact_moments(form, rows):
    model = an.LinearModel(PRIORS["full"], noise_sd=0.5)
    twin, exact = to_pymc(model, X[:rows], Y[:rows], X_NEW, form), model.fit(X[:rows], Y[:rows])
    mean, cov = implied_moments(twin, ["w", "f_new", "y_new"])
    for at, part in ((slice(3), exact), (slice(3, 7), exact.predict_f(X_NEW)), (slice(7, 11), exact.predict_y(X_NEW))):
        assert_same_moments((mean[at], cov[at, at]), part)


def test_noise_by_row_needs_the_new_rows_noise_for_y_new():
    model = an.LinearModel(PRIORS["scalar"], **NOISES["by_row"])
    assert "y_new" not in to_pymc(model, X, Y, X_NEW).named_vars
    twin = to_pymc(model, X, Y, X_NEW, new_noise_sd=[1, 2, 3, 4])
    assert_same_moments(implied_moments(twin, ["y_new"]), model.fit(X, Y).predict_y(X_NEW, [1, 2, 3, 4]))


@pytest.mark.parametrize("noise", NOISES)
def test_compression_keeps_the_log_density(noise):
    model = an.LinearModel(PRIORS["diagonal"], **NOISES[noise])
    assert gaps(to_pymc(model, X, Y, compress=True), model.fit(X, Y)).max() < 1e-8


@settings(max_examples=6)
@given(rows=st.sampled_from([1, 2, 3, 20_000]), power=st.integers(-9, 9), repeated=st.booleans())
def test_compression_at_any_size_and_units(rows, power, repeated):
    rng, unit = np.random.default_rng(rows), 10.0**power
    x = rng.normal(size=(rows, 3))[:, [0, 1, 1] if repeated else [0, 1, 2]]
    y = unit * (x.sum(axis=1) + rng.normal(size=rows))
    twin, w = to_pymc(an.LinearModel(an.Flat(), noise_sd=unit), x, y, compress=True), unit * rng.normal(size=3)
    assert evaluator(twin)({"w": w})[0] == pytest.approx(stats.norm(x @ w, unit).logpdf(y).sum(), rel=1e-12)
    assert twin["y_rotated"].type.shape[0] <= 3


@pytest.mark.parametrize("form", FORMS)
def test_a_twin_never_sees_the_posterior(form, monkeypatch):
    for name in ("fit", "_observe"):
        monkeypatch.setattr(an.LinearModel, name, None)
    monkeypatch.setattr("analytic.models.assumptions.summarise", None)
    twin = to_pymc(an.LinearModel(PRIORS["full"], noise_sd=1), X, Y, X_NEW, form, compress=True)
    assert {"w", "f_new", "y_new"} <= set(twin.named_vars)


def test_columns_name_the_weights_and_new_rows_match_by_name():
    frame, new = (pd.DataFrame(x, columns=["age", "<b>x</b>", "z"]) for x in (X, X_NEW))
    twin = to_pymc(an.LinearModel(PRIORS["scalar"], noise_sd=1), frame, Y, new[["z", "age", "<b>x</b>"]])
    assert twin.coords[twin.named_vars_to_dims["w"][0]] == ("age", "<b>x</b>", "z")
    assert evaluator(twin, ["f_new"])({"w": [1.0, 2.0, 3.0]})[1] == pytest.approx(X_NEW @ [1, 2, 3])


def test_a_twin_keeps_its_own_copy_of_the_data():
    x, y, point = X.copy(), Y.copy(), {"w": np.ones(3)}
    twin = to_pymc(an.LinearModel(PRIORS["scalar"], noise_sd=1), x, y)
    before = evaluator(twin)(point)[0]
    x[:], y[:] = 0, 0
    assert evaluator(twin)(point)[0] == before


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"form": "centre"}, "form must be one of"),
        ({"model": an.LinearModel(an.Flat(), noise_sd=1), "form": "function_space"}, "proper prior"),
        ({"model": PRIORS["posterior"]}, "pass its .model"),
        ({"X": X.T}, "pass X.T"),
        ({"y": Y * np.nan}, "y contains NaN"),
        ({"X_new": X_NEW * np.nan}, "X_new contains NaN"),
        ({"X_new": X_NEW[:, :2]}, "X_new has shape"),
        ({"X_new": X_NEW[:0]}, "X_new has no rows"),
        ({"new_noise_sd": 1}, "X_new, which was not given"),
        ({"model": an.LinearModel(an.Normal(0, sd=an.HalfNormal(1, name="z")), noise_sd=1)}, "uses the name 'z'"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(an.InputError, match=message):
        to_pymc(**{"model": an.LinearModel(PRIORS["scalar"], noise_sd=1), "X": X, "y": Y} | change)
