"""Verdicts where the scales are unknown, on draws that the engine did not make."""

import json

import numpy as np
import pandas as pd
import pytest

import analytic as an
import pp_bayeslin as pb
from pp_bayeslin.validation import validate
from studies.calibration_cells import schools, schools_model

POSTERIORDB = [
    "gp_pois_regr-gp_regr",
    "kidiq-kidscore_interaction",
    "kidiq-kidscore_momiq",
    "kilpisjarvi_mod-kilpisjarvi",
    "mesquite-logmesquite",
    "sblrc-blr",
]


def scale_prior(spec):
    kinds = {
        "half_normal": an.HalfNormal,
        "half_cauchy": an.HalfCauchy,
        "flat_positive": an.HalfFlat,
        "gamma": an.Gamma,
    }
    return kinds[spec["dist"]](**{key: value for key, value in spec.items() if key not in ("dist", "note")})


def posteriordb(folder):
    """The exact answer, Stan's draws under its names, and the name that Stan's sigma has there."""
    spec, data = json.loads((folder / "model.json").read_text()), pd.read_csv(folder / "data.csv")
    stan, X = np.load(folder / "draws.npz"), data.drop(columns="y").to_numpy()
    if spec["kind"] == "gp":
        rho, alpha, sigma = (scale_prior(spec["priors"][name]) for name in ("rho", "alpha", "sigma"))
        model = an.GaussianProcess(kernel=an.SquaredExponential(lengthscale=rho, amplitude=alpha), noise_var=sigma)
        draws = {"lengthscale": stan["rho"], "amplitude": stan["alpha"], "noise_var": stan["sigma"]}
        return model.fit(X, data["y"]), draws, "noise_var"
    priors = spec["beta_priors"]
    prior = an.Normal([p.get("mean", 0) for p in priors], sd=[p.get("sd", np.inf) for p in priors])
    model = an.LinearModel(prior=prior, noise_sd=scale_prior(spec["sigma_prior"]))
    return model.fit(X, data["y"]), {"w": stan["beta"], "noise_sd": stan["sigma"]}, "noise_sd"


@pytest.mark.parametrize(
    "name", [*(pytest.param(name, marks=pytest.mark.slow) for name in POSTERIORDB[:-1]), POSTERIORDB[-1]]
)
def test_stan_s_reference_draws_pass_until_sigma_is_moved(reference, name):
    exact, draws, sigma = posteriordb(reference / "posteriordb" / name)
    assert validate(draws, exact, alpha=0.001).verdict == "pass"
    for shift in (0.15, -0.15):
        moved = draws | {sigma: draws[sigma] + shift * draws[sigma].std()}
        assert validate(moved, exact, alpha=0.001).verdict == "fail"


def reference_prior(rng, rows, extra=0):
    """Under p(w, σ²) ∝ 1/σ², σ² is RSS / χ²(n − N). `extra` = 1 divides the density by σ."""
    X = np.column_stack([np.ones(rows), np.linspace(0, 1, rows)])
    y = X @ [1, 2] + np.cos(np.arange(rows) * 2.0)
    estimate, (rss,), *_ = np.linalg.lstsq(X, y)
    sigma = np.sqrt(rss / rng.chisquare(rows - 2 + extra, (4, 1000)))
    w = estimate + sigma[..., None] * rng.multivariate_normal([0, 0], np.linalg.inv(X.T @ X), (4, 1000))
    return {"w": w, "noise_sd": sigma}, an.LinearModel(prior=an.Flat(), noise_sd=an.Jeffreys()).fit(X, y)


@pytest.mark.parametrize("rows", [3, 4, 6])
def test_heavy_tails_pass_even_with_no_mean_or_variance(rng, rows):
    draws, exact = reference_prior(rng, rows)
    result = validate(draws, exact)
    assert (result.verdict, result.notes) == ("pass", ())
    assert np.isfinite(result.summary["exact_sd"]).all() == (rows > 4)
    json.dumps(result.to_dict(), allow_nan=False)
    assert "PASS" in str(result)


def test_any_part_of_the_unknowns_can_be_judged_and_the_rest_is_named(rng):
    draws, exact = reference_prior(rng, 6)
    for given, absent in (({"w": draws["w"]}, "noise_sd"), ({"noise_var": draws["noise_sd"] ** 2}, "w")):
        result = validate(given, exact)
        assert result.verdict == "pass"
        assert result.notes[-1].endswith(f"{absent}.")
    assert validate(draws["w"] * 1.2, exact).verdict == "fail"


def test_weights_with_only_some_of_the_scales_are_still_judged_with_them(rng):
    X = rng.normal(size=(15, 2))
    model = an.LinearModel(prior=an.Normal(0, sd=an.HalfNormal(1)), noise_sd=an.HalfNormal(1))
    exact = model.fit(X, rng.normal(X.sum(axis=1)))
    x = exact.joint(["w", "noise_sd", "prior_sd"]).sample((2, 400), seed=0)
    assert validate({"w": x[..., :2], "noise_sd": x[..., 2]}, exact).verdict == "pass"
    assert validate({"w": x[..., :2], "noise_sd": 1.2 * x[..., 2]}, exact).verdict == "fail"


def test_the_dependence_of_weights_on_the_scale_is_judged(rng):
    draws, exact = reference_prior(rng, 12)
    assert validate(draws | {"noise_sd": rng.permuted(draws["noise_sd"], axis=1)}, exact).verdict == "fail"


def test_a_negative_scale_fails(rng):
    draws, exact = reference_prior(rng, 12)
    draws["noise_sd"][1, 400] *= -1
    assert validate(draws, exact).verdict == "fail"


@pytest.mark.parametrize("rows", [5, 20])
def test_a_missing_jacobian_is_named(rng, rows):
    assert validate(*reference_prior(rng, rows, extra=1)).causes[0] == "missing_jacobian"


def test_heavy_tailed_predictions_are_judged_with_the_weights(rng):
    draws, exact = reference_prior(rng, 7)
    X_new = np.column_stack([np.ones(4), [-1, 0.2, 0.5, 2]])
    f = draws["w"] @ X_new.T
    draws |= {"f_new": f, "y_new": rng.normal(f, draws["noise_sd"][..., None])}
    answers = exact, exact.predict_f(X_new), exact.predict_y(X_new)
    assert validate(draws, answers).verdict == "pass"
    assert validate(draws | {"y_new": f}, answers).verdict == "fail"


@pytest.mark.slow
@pytest.mark.parametrize("form", ["centred", "non_centred"])
def test_nuts_passes_on_eight_schools_only_when_non_centred(form):
    import pymc as pm

    twin = pb.to_pymc(*schools_model(), form=form)
    run = pm.sample(model=twin, nuts_sampler="pymc", chains=4, cores=1, random_seed=0, progressbar=False)
    result = validate(run, schools())
    assert (result.verdict == "pass") == (form == "non_centred")
    assert result.divergences == int(run.sample_stats["diverging"].sum())


@pytest.mark.parametrize(
    ("code", "prior", "noise"),
    [
        ("prior_ignored", an.Flat(), "noise_sd"),
        ("sd_for_variance", an.Normal(0, sd=0.36), "noise_sd"),
        ("sd_for_variance", an.Normal(0, sd=0.6), "noise_var"),
        ("unexplained", an.Normal(1, sd=0.6), "noise_sd"),
    ],
)
def test_a_mistake_in_the_model_is_named(rng, code, prior, noise):
    X = rng.normal(size=(10, 2))
    y = rng.normal(X @ [2, -1], 3)
    exact = an.LinearModel(an.Normal(0, sd=0.6), noise_sd=an.HalfNormal(2)).fit(X, y)
    x = an.LinearModel(prior, **{noise: an.HalfNormal(2)}).fit(X, y).joint().sample((4, 500), seed=rng)
    assert validate({"w": x[..., :2], "noise_sd": x[..., 2]}, exact).causes[0] == code


def test_exact_draws_pass_where_two_scales_trade_off_along_a_curve():
    exact = an.LinearModel(an.Normal(0, sd=an.HalfNormal(5)), noise_sd=an.HalfNormal(5)).fit(np.eye(3), [3, -4, 2.5])
    assert validate(exact.joint().sample((4, 1500), seed=0), exact).verdict == "pass"
