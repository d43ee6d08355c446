"""What PyMC does that a twin, and whoever draws from it, must be safe against."""

import cloudpickle
import numpy as np
import pytest
from scipy import stats

import analytic as an
from pp_bayeslin.compat.arviz import group, to_container
from pp_bayeslin.compat.pymc import draw_forward, in_doubles, interpret, pm, quiet
from pp_bayeslin.twins import FORMS, to_pymc
from pp_bayeslin.validation import validate
from tests.twins.proof import X_NEW, X, Y, evaluator

MODEL = an.LinearModel(an.Normal(0, sd=10), noise_sd=0.5)
EXACT = MODEL.fit(X, Y)
PREDICTIVES = [EXACT.predict_f(X_NEW), EXACT.predict_y(X_NEW)]


@pytest.mark.parametrize("form", FORMS[:3])
def test_new_rows_change_nothing_for_a_sampler(form):
    plain, predicting = (to_pymc(MODEL, X, Y, new, form) for new in (None, X_NEW))
    for kind in ("free_RVs", "observed_RVs", "potentials", "deterministics"):
        assert [x.name for x in getattr(plain, kind)] == [x.name for x in getattr(predicting, kind)]
    point = {plain.free_RVs[0].name: np.array([0.3, -1.0, 2.0])}
    assert evaluator(plain)(point)[0] == evaluator(predicting)(point)[0]


def test_forward_draws_use_the_given_weights_and_leave_the_model_alone():
    twin, w = to_pymc(MODEL, X, Y, X_NEW), EXACT.sample((4, 500), seed=0)
    drawn = draw_forward(twin, {"w": w}, ["f_new", "y_new"], seed=1)
    assert drawn["f_new"] == pytest.approx(w @ X_NEW.T)
    assert validate(drawn, PREDICTIVES).verdict == "pass"
    assert [x.name for x in twin.observed_RVs] == ["y"]


@pytest.mark.parametrize(("given", "names"), [("w", ["y_new"]), ("z", ["z", "y_new"])])
def test_a_free_variable_is_never_redrawn_from_its_prior(given, names):
    twin = to_pymc(MODEL, X, Y, X_NEW, "non_centred")
    with pytest.raises(ValueError, match="must all be given and none drawn"):
        draw_forward(twin, {given: np.zeros((1, 5, 3))}, names, seed=1)


def test_the_weights_shape_depends_on_no_data_or_coordinates():
    """PyMC 5 redraws from the prior whatever hangs on data or coordinates that differ from the run's."""
    w = EXACT.sample((1, 5), seed=0)
    run = to_container({"w": w}, {"weight": ["a", "b", "c"]}, {"w": ["weight"]})
    twin, options = to_pymc(MODEL, X, Y, X_NEW), {"progressbar": False, "compile_kwargs": {"mode": "FAST_COMPILE"}}
    drawn = pm.sample_posterior_predictive(run, model=twin, var_names=["f_new"], **options)
    assert group(drawn, "posterior_predictive")["f_new"].to_numpy() == pytest.approx(w @ X_NEW.T)


def test_python_floats_are_not_worked_in_single_precision():
    w = np.array([1.0, 2.0, 3.0])
    expected = stats.norm(0, 10).logpdf(w).sum() + stats.norm(X @ w, 0.5).logpdf(Y).sum()
    with pm.Model() as own:
        pm.Normal("y", X @ pm.Normal("w", 0, 10, shape=3), 0.5, observed=Y)
    assert evaluator(to_pymc(MODEL, X, Y))({"w": w})[0] == pytest.approx(expected, rel=1e-14)
    assert interpret(own.value_vars, in_doubles([own.logp()]))(w)[0] == pytest.approx(expected, rel=1e-14)


def test_a_twin_stays_out_of_an_open_model_and_can_be_sent_to_a_process():
    model = an.LinearModel(an.Normal(0, sd=[np.inf, 1, 2]), noise_sd=an.Jeffreys())
    with pm.Model() as outer:
        twin = to_pymc(model, X, Y, X_NEW)
    assert not outer.named_vars
    point = {"w": np.ones(3), "noise_sd": 0.7}
    assert evaluator(cloudpickle.loads(cloudpickle.dumps(twin)))(point)[0] == evaluator(twin)(point)[0]


def test_quiet_keeps_standard_output_clear(capsys):
    with quiet(progress=True):
        print("a progress bar")
    assert capsys.readouterr() == ("", "a progress bar\n")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "form"),
    [
        (MODEL, "centred"),
        (an.LinearModel(an.Normal(0, sd=[np.inf, 1, 2]), noise_var=an.Jeffreys()), "non_centred"),
        (an.GaussianProcess(an.Matern52(8, 2), noise_sd=0.5), "function_space"),
    ],
)
def test_plain_pymc_calls_sample_and_predict(model, form):
    twin, exact = to_pymc(model, X, Y, X_NEW, form), model.fit(X, Y)
    run = pm.sample(model=twin, chains=4, random_seed=1, progressbar=False)
    assert validate(run, exact).verdict == "pass"
    new = pm.sample_posterior_predictive(run, twin, var_names=["f_new", "y_new"], random_seed=2, progressbar=False)
    assert validate(new, [exact.predict_f(X_NEW), exact.predict_y(X_NEW)]).verdict == "pass"


def test_the_documented_conventions_give_our_kernels():
    x, cov = X[:, :1], pm.gp.cov
    pairs = [
        (cov.Periodic(1, period=3.0, ls=0.4), an.Periodic(0.8, period=3)),
        (cov.Exponential(1, ls=0.4), an.Matern12(0.8)),
        (cov.Matern12(1, ls=0.8), an.Matern12(0.8)),
        (cov.Polynomial(1, c=0, d=2, offset=9), an.PolynomialKernel(2, offset_sd=3)),
    ]
    for theirs, ours in zip(interpret([], [pair[0](x) for pair in pairs])(), pairs, strict=True):
        assert theirs == pytest.approx(ours[1](x), abs=1e-5)
    assert pm.Normal.dist(0, np.array(0.5)).owner.inputs[-1].dtype == "float64"
