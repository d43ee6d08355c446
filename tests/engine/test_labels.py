"""Whatever carries labels is matched by them or refused, and numbers are doubles before any arithmetic."""

import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import analytic as an
import pp_bayeslin as pb

rng = np.random.default_rng(0)
ROWS, NAMES = [f"s{i}" for i in range(6)], ["a", "b", "c"]
X = pd.DataFrame(rng.normal(size=(6, 3)), ROWS, NAMES)
y, sd = X @ [1, 2, -1] + rng.normal(size=6), pd.Series(np.geomspace(0.2, 3, 6), ROWS)
V = pd.DataFrame(np.cov(rng.normal(size=(6, 20))), ROWS, ROWS)
m, s = pd.Series([1.0, -2, 4], NAMES), pd.Series([0.1, 1, 5], NAMES)
S = pd.DataFrame(np.cov(rng.normal(size=(3, 9))), NAMES, NAMES)
wide, tau = an.Normal(0, sd=5), an.HalfNormal(1)
MODELS = {
    "linear": lambda **noise: an.LinearModel(wide, **noise),
    "process": lambda **noise: an.GaussianProcess(an.Matern32(), **noise),
}
line = an.LinearModel(wide, noise_sd=1)
mixed, student = (
    an.LinearModel(an.Normal(0, sd=tau), noise_sd=1).fit(X, y),
    an.LinearModel(an.ReferencePrior()).fit(X, y),
)


def weights(prior, **noise):
    return an.LinearModel(prior, **noise).fit(X, y).mean


def twin_logp(twin):
    return twin.compile_logp(mode="FAST_COMPILE")(twin.initial_point())


BY_ROW = {
    "X": lambda make, r: make(noise_sd=1).fit(X.loc[r], y).log_evidence,
    "X as a Series": lambda make, r: make(noise_sd=1).fit(X.a[r], y).log_evidence,
    "y": lambda make, r: make(noise_sd=1).fit(X, y[r]).log_evidence,
    "y as a frame": lambda make, r: make(noise_sd=1).fit(X, y[r].to_frame()).log_evidence,
    "noise_sd": lambda make, r: make(noise_sd=sd[r]).fit(X, y).log_evidence,
    "noise_sd beside a bare X": lambda make, r: make(noise_sd=sd[r]).fit(X.to_numpy(), y).log_evidence,
    "noise_var": lambda make, r: make(noise_var=sd[r]).loo(X, y).elpd,
    "noise_cov": lambda make, r: make(noise_cov=V.loc[r, r]).fit(X, y).log_evidence,
    "noise_cov's columns": lambda make, r: make(noise_cov=V[r]).loo(X, y).elpd,
    "given": lambda make, r: make(noise_sd=sd[r]).given().fit(X, y).log_evidence,
    "loo": lambda make, r: make(noise_sd=1).loo(X.a[r], y).elpd,
    "simulate": lambda make, r: make(noise_sd=sd[r]).simulate(X, seed=1).y,
    "update": lambda make, r: make(noise_sd=sd).fit(X, y).update(X, y, noise_sd=sd[r]).log_evidence,
    "update's y": lambda make, r: make(noise_sd=1).fit(X, y).update(X, y[r]).log_evidence,
    "predict_y": lambda make, r: make(noise_sd=sd).fit(X, y).predict_y(X, sd[r]).sd,
    "Target": lambda make, r: pb.Target(make(noise_sd=sd[r]), X, y, form="centred").exact.log_evidence,
}
BY_ROW_IN_WEIGHT_SPACE = {
    "chunks": lambda r: an.LinearModel(wide, noise_sd=sd[r]).fit([(X[:3], y[:3]), (X[3:], y[3:])]).mean,
    "as_gp": lambda r: an.LinearModel(wide, noise_cov=V.loc[r, r]).as_gp().fit(X, y).log_evidence,
    "log_likelihood": lambda r: line.log_likelihood(m, X, y[r]),
    "features": lambda r: an.LinearModel(wide, noise_sd=1, features=lambda X: X.loc[r]).fit(X, y).mean,
    "mean": lambda r: an.GaussianProcess(an.Matern32(), noise_sd=1, mean=lambda X: X.a[r]).fit(X, y).log_evidence,
}
BY_NAME = {
    "mean": lambda n: weights(an.Normal(m[n], sd=2), noise_sd=1),
    "sd": lambda n: weights(an.Normal(0, sd=s[n]), noise_sd=1),
    "mean against sd": lambda n: weights(an.Normal(m, sd=s[n]), noise_sd=1),
    "sd against mean": lambda n: weights(an.Normal(m[n], sd=s), noise_sd=1),
    "cov": lambda n: weights(an.Normal(m, cov=S.loc[n, n]), noise_sd=1),
    "cov's columns": lambda n: weights(an.Normal(0, cov=S[n]), noise_sd=1),
    "variances": lambda n: weights(an.Normal(0, cov=s[n]), noise_sd=1),
    "names": lambda n: weights(an.Normal(m[n].to_numpy(), sd=1, names=n), noise_sd=1),
    "an unknown sd": lambda n: (
        an.LinearModel(an.Normal(0, sd=pd.Series([tau, 1, 5], NAMES)[n]), noise_sd=1).given(prior_sd=0.1).fit(X, y).mean
    ),
    "NormalInverseGamma": lambda n: weights(an.NormalInverseGamma(m[n], sd=s[n], shape=2, scale=1)),
    "GPrior": lambda n: weights(an.GPrior(2, m[n])),
    "as_gp": lambda n: an.LinearModel(an.Normal(m[n], sd=s[n]), noise_sd=1).as_gp().fit(X, y).mean,
    "refit": lambda n: line.fit(X, y).refit(an.Normal(m[n], sd=s[n])).mean,
    "X_new": lambda n: line.fit(X, y).predict_f(X[n]).mean,
    "contrast": lambda n: [exact.contrast(X[n]).mean for exact in (line.fit(X, y), mixed, student)],
    "one contrast": lambda n: line.fit(X, y).contrast(m[n]).sd,
    "a point": lambda n: [exact.logpdf(m[n]) + exact.cdf(m[n]) for exact in (line.fit(X, y), mixed, student)],
    "w": lambda n: line.log_likelihood(m[n], X, y),
    "kl": lambda n: line.fit(X, y).kl(an.Normal(m[n], sd=s[n])),
    "lengthscale": lambda n: an.GaussianProcess(an.Matern32(s[n]), noise_sd=1).given().fit(X, y).log_evidence,
    "centres": lambda n: an.LinearModel(wide, noise_sd=1, features=an.GaussianBumps(X[n][:2], 2)).fit(X, y).mean,
    "Target": lambda n: pb.Target(an.LinearModel(an.Normal(m[n], sd=s[n]), noise_sd=1), X, y, form="centred").logp(
        [0, 1, 2]
    ),
}


def assert_right_or_refused(call, order):
    expected = call(ROWS)
    try:
        assert_allclose(call(order), expected, rtol=1e-9)
    except an.InputError as error:
        assert "labels" in str(error)  # noqa: PT017


@settings(max_examples=4)
@given(st.permutations(ROWS))
@pytest.mark.parametrize("kind", MODELS)
def test_rows_in_any_order(kind, order):
    for call in BY_ROW.values():
        assert_right_or_refused(lambda rows, call=call: call(MODELS[kind], rows), order)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", BY_ROW_IN_WEIGHT_SPACE)
def test_other_rows_in_another_order(name):
    for order in (ROWS[::-1], ROWS[3:] + ROWS[:3]):
        assert_right_or_refused(BY_ROW_IN_WEIGHT_SPACE[name], order)


@settings(max_examples=4)
@given(st.permutations(NAMES))
def test_names_in_any_order_are_matched(order):
    for name, call in BY_NAME.items():
        assert_allclose(call(order), call(NAMES), rtol=1e-9, err_msg=name)


def test_names_are_matched_to_the_right_weights():
    expected = np.linalg.solve(X.T @ X + np.diag(s**-2.0), X.T @ y + m / s**2)
    assert_allclose(weights(an.Normal(m[::-1], sd=s[["b", "a", "c"]]), noise_sd=1), expected)


def test_twins_follow_the_same_rule():
    with pytest.raises(an.InputError, match="different orders"):
        pb.to_pymc(an.LinearModel(wide, noise_cov=V.iloc[::-1, ::-1]), X, y)
    with pytest.raises(an.InputError, match="different orders"):
        pb.to_pymc(an.LinearModel(wide, noise_sd=sd), X, y, X, new_noise_sd=sd[::-1])
    twins = [pb.to_pymc(an.LinearModel(an.Normal(m[n], sd=s[n]), noise_sd=1), X, y) for n in (NAMES, NAMES[::-1])]
    assert twin_logp(twins[0]) == twin_logp(twins[1])


def test_the_advice_for_rows_can_be_followed():
    with pytest.raises(an.InputError, match=r"y\.loc\[X\.index\], or pass y\.to_numpy"):
        line.fit(X.a.sort_values(), y)
    assert_allclose(line.fit(x := X.a.sort_values(), y.loc[x.index]).mean, X.a @ y / (X.a @ X.a + 1 / 25))


def test_a_lag_pairs_by_position_with_a_warning():
    with pytest.warns(UserWarning, match="paired by position: 's0' with 's1'"):
        lagged = line.fit(X[:-1], y[1:])
    assert_allclose(lagged.mean, line.fit(X[:-1], y[1:].to_numpy()).mean)


@pytest.mark.parametrize("labels", [list("aabbcc"), ["s0", "s1", "s2", "s3", "s4", "other"]])
def test_rows_that_cannot_be_matched_one_to_one_are_refused(labels):
    own = X.set_axis(labels) if "a" in labels else X
    with pytest.raises(an.InputError, match="cannot be matched"):
        line.fit(own, y.set_axis(labels)[::-1])


def test_names_that_partly_differ_are_refused():
    with pytest.raises(an.InputError, match="'b' would go to another place"):
        weights(an.Normal(m.set_axis(["b", "a", "typo"]), sd=1), noise_sd=1)


@pytest.mark.parametrize("kind", [np.int64, np.int32, "Int64", np.float32])
def test_a_function_of_a_frame_gets_doubles(kind):
    frame = pd.DataFrame({"people": np.arange(1, 7) * 1_000_003, "g": [0, 1] * 3}).astype({"people": kind})
    cubes = (np.arange(1, 7) * 1_000_003.0) ** 3
    for features in (lambda X: X**3, lambda X: np.column_stack([X.people**3, np.eye(2)[X.g]])):
        assert_allclose(an.LinearModel(wide, noise_sd=1, features=features).design(frame)[:, 0], cubes, rtol=1e-15)
    assert_allclose(
        an.GaussianProcess(an.Constant(), noise_sd=1, mean=lambda X: X.people**3).prior_f(frame).mean, cubes
    )


@pytest.mark.parametrize("rows", [3, 4])
@pytest.mark.parametrize(
    "phi",
    [
        lambda x: np.array([1, x, x**2]),
        lambda x: [1, x, x**2],
        lambda x: np.array([x**0, x, x**2]),
        lambda x: [1, math.sin(x)],
    ],
)
def test_a_feature_map_for_one_row_gets_advice_that_works(phi, rows):
    x = np.arange(1.0, rows + 1)
    with pytest.raises(an.InputError, match="column_stack") as refusal:
        an.LinearModel(wide, noise_sd=1, features=phi).fit(x, x)
    advised = eval(str(refusal.value).partition(" as lambda")[2].join(["lambda", ""]).rstrip("."))
    assert_allclose(an.LinearModel(wide, noise_sd=1, features=advised).design(x), np.vander(x, 3, increasing=True))


def test_a_function_that_groups_its_rows_is_refused_with_advice_that_works():
    def grouped(X):
        return X.groupby(X.a > 0, group_keys=True).apply(lambda part: part)

    with pytest.raises(an.InputError, match=r"features returned the rows of X in another order.*\.loc\[X\.index\]"):
        an.LinearModel(wide, noise_sd=1, features=grouped).fit(X, y)
    advised = an.LinearModel(wide, noise_sd=1, features=lambda X: grouped(X).droplevel(0).loc[X.index])
    assert_allclose(advised.fit(X, y).mean, line.fit(X, y).mean)


def test_a_column_that_is_both_an_index_and_a_base_does_not_wrap_round():
    frame = pd.DataFrame({"t": np.arange(100, 130)})
    with pytest.raises(an.InputError, match=r"X\['t'\]\.astype\(float\)"):
        an.LinearModel(wide, noise_sd=1, features=lambda X: np.column_stack([X.t**11, np.arange(200)[X.t]])).design(
            frame
        )
    advised = an.LinearModel(
        wide, noise_sd=1, features=lambda X: np.column_stack([X["t"].astype(float) ** 11, np.arange(200)[X.t]])
    )
    assert advised.design(frame)[0, 0] == 1e22


def test_a_predictive_knows_the_labels_of_its_rows():
    for exact in (line.fit(X, y), student, mixed):
        assert exact.predict_y(X).logpdf(y[::-1]) == exact.predict_y(X).logpdf(y.to_numpy())
