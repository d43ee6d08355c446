"""Digits against mpmath and NIST, on problems that defeat the book's formulas in doubles."""

import json

import mpmath as mp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import analytic as an
from analytic.models.features import Design
from analytic.precision.factor import Singular
from analytic.solvers.summary import summarise
from analytic.solvers.weight_space import Solution
from tests.engine import oracle

NIST = ["Norris", "Pontius", "NoInt1", "NoInt2", "Filip", "Longley", *(f"Wampler{i}" for i in range(1, 6))]


@pytest.mark.parametrize("name", NIST)
def test_nist_certified_values(reference, name):
    certified = json.loads((reference / "nist" / "certified.json").read_text())[name]
    data = np.loadtxt(reference / "nist" / f"{name}.csv", delimiter=",", skiprows=1)
    features = an.Polynomial(certified["degree"] or 1) if certified["intercept"] else None
    noise_sd = float(certified["residual_sd"])
    exact = an.LinearModel(an.Flat(), noise_sd=noise_sd or 1, features=features).fit(data[:, 1:], data[:, 0])
    np.testing.assert_allclose(exact.mean, np.array(certified["estimates"], float), rtol=10**-12.5)
    if noise_sd:
        np.testing.assert_allclose(exact.sd, np.array(certified["sd"], float), rtol=10**-12.5)


def hard_problem(name):
    rng = np.random.default_rng(1)
    rows, size = {"more features": (5, 9), "one row": (1, 4), "dual route": (6, 210)}.get(name, (14, 4))
    X, X_new = rng.normal(size=(rows, size)), rng.normal(size=(3, size))
    root = rng.normal(size=(size, size))
    prior, noise = {"mean": rng.normal(size=size), "cov": root @ root.T + np.eye(size)}, {"noise_sd": 0.3}
    y = X @ rng.normal(size=size) + 0.3 * rng.normal(size=rows)
    match name:
        case "timestamps":
            X, X_new = (np.column_stack([np.ones(n), 1.7e9 + rng.uniform(0, 600, n)]) for n in (rows, 3))
            prior = {"sd": [1e9, 1.0]}
        case "wide prior":
            prior = {"sd": 1e8}
        case "tiny noise":
            noise = {"noise_sd": 1e-6}
        case "singular prior":
            root = rng.integers(-3, 4, (size, 2)).astype(float)
            prior["cov"] = root @ root.T
        case "nearly singular prior":
            prior["cov"] = root[:, :2] @ root[:, :2].T + 1e-11 * np.eye(size)
            noise = {"noise_sd": 1e-5}
        case "fixed weight":
            prior = {"mean": [1, 2, 3, 4], "sd": [1, 0, 2, 3]}
        case "repeated columns":
            X[:, 3], X_new[:2, 3] = X[:, 0], X_new[:2, 0]
            prior, noise = {"sd": 1e8}, {"noise_sd": 1e-6}
        case "more features" | "dual route":
            X_new[0] = X[0]
            X[0, :], X[0, 1] = 0, 1
            prior, noise = {"mean": 0.5, "sd": 1e8}, {"noise_sd": 1e-6}
        case "huge units" | "tiny units":
            unit = 1e100 if name == "huge units" else 1e-100
            y, prior, noise = y * unit, {"sd": unit}, {"noise_sd": 0.3 * unit}
        case "mixed units":
            units = np.array([1e-150, 1e-9, 1e9, 1e150])
            X, X_new, prior = X * units, X_new * units, {"sd": 1 / units}
        case "near-perfect fit":
            y, noise = X @ [1e3, 2e3, -5e2, 7e2] + 1e-9 * rng.normal(size=rows), {"noise_sd": 1e-9}
            prior = {"sd": 1e3}
        case "noise per row":
            noise = {"noise_sd": 10.0 ** rng.uniform(-7, 2, rows)}
        case "correlated noise":
            noise = {"noise_cov": 0.999999 ** np.abs(np.subtract.outer(np.arange(rows), np.arange(rows)))}
    return X, y, X_new, prior, noise


HARD = [
    "plain", "one row", "timestamps", "wide prior", "tiny noise", "singular prior", "nearly singular prior",
    "fixed weight", "repeated columns", "more features", "dual route", "huge units", "tiny units", "mixed units",
    "near-perfect fit", "noise per row", "correlated noise",
]  # fmt: skip


@pytest.mark.parametrize("name", HARD)
def test_both_forms_match_mpmath_and_do_not_flatter_themselves(name):
    X, y, X_new, prior, noise = hard_problem(name)
    weights, f, evidence = oracle.linear(X, y, X_new, **prior, **noise)
    model = an.LinearModel(an.Normal(**prior), **noise)
    exact, kernel_form = model.fit(X, y), model.as_gp().fit(X, y)
    assert oracle.correct_digits(exact, weights) >= exact.digits >= 10
    assert oracle.evidence_digits(exact.log_evidence, evidence) >= exact.digits
    assert oracle.evidence_digits(kernel_form.log_evidence, evidence) >= 10
    for predictive in (exact.predict_f(X_new), kernel_form.predict_f(X_new), exact.contrast(X_new)):
        assert oracle.correct_digits(predictive, f) >= predictive.digits >= 10
        assert oracle.cov_digits(predictive, f) >= 10


def test_a_cubic_in_timestamps():
    rng = np.random.default_rng(2)
    x, x_new, y = 1.7e9 + rng.uniform(0, 1e5, 15), 1.7e9 + np.array([5e4, 2e5]), rng.normal(size=15)
    sd = [1e15, 1e6, 1e-3, 1e-12]
    weights, f, evidence = oracle.linear(oracle.powers(x, 3), y, oracle.powers(x_new, 3), sd=sd, noise_sd=0.5)
    model = an.LinearModel(an.Normal(0, sd=sd), noise_sd=0.5, features=an.Polynomial(3))
    assert oracle.correct_digits(model.fit(x, y), weights) >= 12
    for exact in (model.fit(x, y), model.as_gp().fit(x, y), model.fit(x[:7], y[:7]).update(x[7:], y[7:])):
        assert oracle.correct_digits(exact.predict_f(x_new), f) >= 12
        assert oracle.evidence_digits(exact.log_evidence, evidence) >= 12


@given(st.integers(0, 2**32), st.integers(1, 12), st.integers(1, 5), st.sampled_from([1, 2, 3]), st.booleans())
def test_the_count_of_digits_never_flatters_in_any_arithmetic(seed, rows, size, words, dense):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 1)) + rng.normal(size=(rows, size)) * 10.0 ** rng.uniform(-8, 0)
    noise_sd, sd = 10.0 ** rng.uniform(-6, 1), 10.0 ** rng.uniform(-3, 7, size)
    y = X @ rng.normal(size=size) * 10.0 ** rng.uniform(-1, 3) + noise_sd * rng.normal(size=rows)
    prior = {"cov": np.outer(sd, sd) * (0.7 + 0.3 * np.eye(size))} if dense else {"sd": sd}
    prior["mean"] = rng.normal(size=size)
    model = an.LinearModel(an.Normal(**prior), noise_sd=noise_sd)
    try:
        solution = Solution(summarise(Design.of_matrix(X), y, model.noise, words), model.weight_prior(X))
    except Singular:
        assert words < 3
        return
    weights, f, evidence = oracle.linear(X, y, X[:2], **prior, noise_sd=noise_sd)
    if solution.digits > 0:
        assert oracle.correct_digits(solution, weights) >= solution.digits
        assert oracle.evidence_digits(solution.log_normaliser, evidence) >= solution.digits
        mean, root, digits = solution.project(X[:2])
        assert oracle.correct_digits(oracle.Answer(mean, np.linalg.norm(root, axis=1), None), f) >= digits or not digits


@pytest.mark.parametrize(
    "order", [np.repeat(np.arange(12), 128**2), np.tile(np.arange(12), 128**2)], ids=["runs", "mixed"]
)
@pytest.mark.parametrize(("offset", "closeness", "words"), [(0, 1, 1), (1e4, 1, 2), (0, 1e-6, 2), (0, 1e-10, 3)])
def test_tall_data_takes_the_cheapest_arithmetic_that_is_enough(offset, closeness, words, order):
    """Few distinct rows, repeated: their rounding errors add up instead of cancelling, and mpmath needs only those."""
    rng = np.random.default_rng(3)
    X = np.column_stack([np.full(12, 0.1), offset + rng.normal(size=(12, 3))])
    X[:, 3] = X[:, 2] + closeness * rng.normal(size=12)
    y = X @ [1, 0, 2, -1] + rng.normal(size=12)
    weights, _, _ = oracle.linear(X, y, X[:1], sd=1e7, noise_sd=0.5 / 128)
    exact = an.LinearModel(an.Normal(0, sd=1e7), noise_sd=0.5).fit(X[order], y[order])
    assert exact._latent.solve(np.zeros(0)).words == words
    assert oracle.correct_digits(exact, weights) >= exact.digits >= 10


def distance(a, b, lengths):
    return mp.sqrt(sum(((p - q) / mp.mpf(ell)) ** 2 for p, q, ell in zip(a, b, lengths, strict=True)))


def matern(order):
    def k(a, b):
        s = mp.sqrt(2 * order) * distance(a, b, [0.7, 2])
        return 4 * (2 ** (1 - order) / mp.gamma(order) * s**order * mp.besselk(order, s) if s else 1)  # GPML 4.14

    return k


def periodic(a, b):
    return 4 * mp.exp(-2 * sum(mp.sinpi((p - q) / mp.mpf(1.3)) ** 2 for p, q in zip(a, b, strict=True)) / 0.5**2)


KERNELS = {
    "squared exponential": (
        an.SquaredExponential([7, 20], 2),
        lambda a, b: 4 * mp.exp(-(distance(a, b, [7, 20]) ** 2) / 2),
    ),
    "matern 1/2": (an.Matern12([0.7, 2], 2), matern(mp.mpf(0.5))),
    "matern 3/2": (an.Matern32([0.7, 2], 2), matern(mp.mpf(1.5))),
    "matern 5/2": (an.Matern52([0.7, 2], 2), matern(mp.mpf(2.5))),
    "rational quadratic": (
        an.RationalQuadratic(3, 2, shape=0.75),
        lambda a, b: 4 * (1 + distance(a, b, [3, 3]) ** 2 / 1.5) ** -0.75,
    ),
    "periodic": (an.Periodic(0.5, 2, period=1.3), periodic),
    "sum and product": (
        an.Constant(3) + an.Linear(0.5) * an.Periodic(0.5, 2, period=1.3),
        lambda a, b: 9 + mp.fdot(a, b) / 4 * periodic(a, b),
    ),
    "polynomial": (an.PolynomialKernel(2, offset_sd=3, amplitude=0.5), lambda a, b: (9 + mp.fdot(a, b)) ** 2 / 4),
}


@pytest.mark.parametrize(("origin", "noise_sd"), [(0, 0.1), (0, 1e-6), (1.7e9, 1e-3)])
@pytest.mark.parametrize("name", KERNELS)
def test_kernels_match_mpmath_with_repeated_inputs(name, origin, noise_sd):
    rng = np.random.default_rng(4)
    x = origin + rng.uniform(0, 3, (7, 2))
    x[1], y, x_new = x[0], rng.normal(size=7), np.array([x[0], x[2] + 0.01])
    f, evidence = oracle.process(KERNELS[name][1], x, y, x_new, noise_sd)
    exact = an.GaussianProcess(KERNELS[name][0], noise_sd=noise_sd).fit(x, y)
    assert oracle.correct_digits(exact.predict_f(x_new), f) >= exact.predict_f(x_new).digits >= 10
    assert oracle.evidence_digits(exact.log_evidence, evidence) >= 10


@pytest.mark.parametrize("noise_sd", [0.3, 1e-2, 1e-4])
def test_a_large_gp_in_doubles_does_not_flatter_itself(noise_sd, monkeypatch):
    """Large fits bound their error from the noise alone. That route is forced here on a size that mpmath can check."""
    monkeypatch.setattr("analytic.solvers.kernel_form._MEASURED_UP_TO", 0)
    monkeypatch.setattr("analytic.solvers.kernel_form.precision_plan", lambda rows: ((1,), 0.0))
    monkeypatch.setattr("analytic.precision.digits.WARN_BELOW", 0)
    rng = np.random.default_rng(5)
    x = rng.uniform(0, 3, 30)
    y = np.sin(x) + noise_sd * rng.normal(size=30)
    f, _ = oracle.process(lambda a, b: mp.exp(-((a[0] - b[0]) ** 2) / 2), x, y, [0.5, 4], noise_sd)
    predictive = an.GaussianProcess(an.SquaredExponential(), noise_sd=noise_sd).fit(x, y).predict_f([0.5, 4])
    assert oracle.correct_digits(predictive, f) >= predictive.digits > 4


def test_too_few_digits_bring_a_warning_and_then_a_refusal():
    X, y = np.ones((3, 2)), [1.0, 2.0, 3.0]
    with pytest.warns(an.AccuracyWarning, match="correct digits"):
        an.LinearModel(an.Normal(0, sd=1e41), noise_sd=1).fit(X, y)
    with pytest.raises(ValueError, match="rounding would leave"):
        an.LinearModel(an.Normal(0, sd=1e60), noise_sd=1).fit(X, y)
    with pytest.raises(ValueError, match="rounding would leave"):
        an.GaussianProcess(an.Constant(1e60), noise_sd=1).fit(X, y)


@pytest.mark.parametrize(
    ("features", "phi"),
    [
        (an.GaussianBumps(np.arange(12) / 16, 0.5), lambda x: [mp.exp(-2 * (x - j / 16) ** 2) for j in range(12)]),
        (an.Fourier(6, 8), lambda x: [f(k * x / 4) for k in range(1, 7) for f in (mp.sinpi, mp.cospi)]),
    ],
)
def test_bumps_and_waves_are_formed_in_extra_precision(features, phi):
    x = np.linspace(0, 1, 20)
    with mp.workdps(oracle.DIGITS):
        design = mp.matrix([phi(mp.mpf(value)) for value in x])
    weights, _, _ = oracle.linear(design, np.sin(40 * x), design, sd=1e8, noise_sd=0.1)
    exact = an.LinearModel(an.Normal(0, sd=1e8), noise_sd=0.1, features=features).fit(x, np.sin(40 * x))
    assert oracle.correct_digits(exact, weights) >= exact.digits >= 12


@pytest.mark.filterwarnings("ignore::analytic.AccuracyWarning")
def test_a_covariance_that_fades_into_rounding_costs_digits():
    x = np.linspace(0, 1, 30)
    cov, y = an.SquaredExponential(0.3)(x), np.sin(3 * x)
    for noise_sd in (1e-2, 1e-4):
        weights, _, _ = oracle.linear(np.eye(30), y, np.eye(1, 30), cov=cov, noise_sd=noise_sd)
        model = an.LinearModel(an.Normal(0, cov=cov), noise_sd=noise_sd)
        for exact in (model.fit(np.eye(30), y), model.as_gp().fit(np.eye(30), y)):
            assert oracle.correct_digits(exact, weights) >= exact.digits > 3
    with pytest.raises(ValueError, match="rounding would leave"):
        an.LinearModel(an.Normal(0, cov=1e14 + 4 * np.eye(50)), noise_sd=1).fit(np.eye(50), np.arange(50) % 3)


def test_a_singular_covariance_is_singular_in_spite_of_its_rounding():
    rng = np.random.default_rng(6)
    root, X, y = rng.normal(size=(5, 2)), rng.normal(size=(9, 5)), rng.normal(size=9)
    with mp.workdps(oracle.DIGITS):
        cov = oracle.matrix(root) * oracle.matrix(root).T
    weights, _, _ = oracle.linear(X, y, X, cov=cov, noise_sd=1e-6)
    exact = an.LinearModel(an.Normal(0, cov=root @ root.T), noise_sd=1e-6).fit(X, y)
    assert oracle.correct_digits(exact, weights) >= 12


def test_integers_keep_their_value_or_bring_a_warning():
    gp = an.GaussianProcess(an.Matern12(100), noise_sd=1, mean=lambda x: x**3 / 1e27)
    assert gp.fit([10**9, 2 * 10**9], [1, 8]).log_evidence == pytest.approx(-np.log(4 * np.pi))
    with pytest.warns(an.AccuracyWarning, match="subtract an origin"):
        gp.fit(17 * 10**17 + np.array([0, 100]), [1, 8])
