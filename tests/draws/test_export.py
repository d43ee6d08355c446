"""An exact answer in ArviZ's container supports the whole workflow."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import pp_bayeslin as pb
from pp_bayeslin.compat.arviz import group

az = pytest.importorskip("arviz")
rng = np.random.default_rng(0)
X = pd.DataFrame({"x": rng.normal(size=30)}, [f"plot {i}" for i in range(30)])
y = 1 + X.x + 0.5 * rng.normal(size=30)
GROUPS = ["prior", "prior_predictive", "posterior_predictive", "log_likelihood", "observed_data"]


def line(degree=1, prior=None, **noise):
    return pb.LinearModel(
        prior or pb.Normal(0, sd=3), features=pb.Polynomial(degree), **noise or {"noise_sd": pb.HalfNormal(1)}
    )


def psis(run):
    found = az.loo(run, pointwise=True)
    return np.asarray(found.loo_i if hasattr(found, "loo_i") else found.elpd_i), np.asarray(found.pareto_k)


@pytest.mark.parametrize(
    "model",
    [
        line(),
        line(noise_cov=0.15 * np.eye(30) + 0.2 * 0.5 ** np.abs(np.subtract.outer(range(30), range(30)))),
        pb.LinearModel(pb.NormalInverseGamma(0, sd=5, shape=3, scale=1), features=pb.Polynomial(1)),
        pytest.param(pb.GaussianProcess(pb.Matern52(4, 3), noise_sd=0.6), marks=pytest.mark.slow),
    ],
    ids=["unknown noise", "correlated noise", "conjugate", "process"],
)
def test_psis_estimates_the_exact_leave_one_out(model):
    exact = model.fit(X, y)
    run = pb.to_arviz(exact, seed=1)
    assert [name for name in GROUPS if group(run, name) is None] == []
    assert list(group(run, "observed_data")["y"].row.values) == list(X.index)
    assert_allclose(psis(run)[0], model.loo(X, y).log_density, atol=0.1)
    assert pb.validate(run, exact).verdict == "pass"


def test_the_predictives_have_the_right_spread():
    exact = line().fit(X[:20], y[:20]).update(X[20:], y[20:])
    run = pb.to_arviz(exact, seed=2)
    assert pb.validate({"y_new": group(run, "posterior_predictive")["y"].values}, exact.predict_y(X)).verdict == "pass"
    before = group(run, "prior_predictive")["y"].values[0, :, 0]
    assert before.var() == pytest.approx(9 * (1 + X.x.iloc[0] ** 2) + 1, rel=0.15)
    w, sd = (group(run, "posterior")[name].values[1, 2] for name in ("w", "noise_sd"))
    assert_allclose(group(run, "log_likelihood")["y"][1, 2], stats.norm(w[0] + w[1] * X.x, sd).logpdf(y))


def test_arviz_compares_models():
    runs = {
        name: pb.to_arviz(line(degree).fit(X, y), draws=200, seed=1) for name, degree in (("level", 0), ("line", 1))
    }
    assert az.compare(runs).index[0] == "line"


@pytest.mark.slow
def test_arviz_plots_predictive_checks():
    plot = getattr(az, "plot_ppc_dist", None) or az.plot_ppc
    assert plot(pb.to_arviz(line().fit(X, y), draws=100, seed=1)) is not None


@pytest.mark.filterwarnings("ignore:Estimated shape")
def test_psis_is_far_off_where_its_pareto_k_is_high():
    spoilt = y + 8 * (np.arange(30) == X.x.argmax())
    estimate, k = psis(pb.to_arviz(line().fit(X, spoilt), seed=1))
    assert k.argmax() == X.x.argmax()
    assert k.max() > 0.7
    assert (estimate - line().loo(X, spoilt).log_density)[k.argmax()] > 1


def test_it_says_what_it_left_out(monkeypatch):
    flat = pb.to_arviz(line(prior=pb.Flat()).fit(X, y), draws=5)
    assert group(flat, "prior") is None
    assert "prior is flat" in group(flat, "posterior").attrs["left_out"]
    with pytest.warns(UserWarning, match=r"left out: .* came in parts"):
        assert group(pb.to_arviz(line().fit([(X, y)]), draws=5), "log_likelihood") is None
    monkeypatch.setattr("pp_bayeslin.draws.export._MOST_NUMBERS", 1000)
    with pytest.warns(UserWarning, match="ask for fewer draws"):
        pb.to_arviz(line().fit(X, y), draws=10)
    assert group(pb.to_arviz(line().fit(X, y), draws=5), "log_likelihood") is not None


def test_a_pymc_models_answer_keeps_its_coordinates_and_deterministics():
    import pymc as pm

    with pm.Model(coords={"site": ["north", "south"]}) as model:
        level = pm.Normal("level", 0, pm.HalfNormal("tau", 1), dims="site")
        pm.Deterministic("ratio", pm.math.exp(level), dims="site")
        pm.Normal("y", level, 1, observed=[1.0, 3.0])
    drawn = group(pb.to_arviz(pb.exact_from_pymc(model), draws=20, seed=1), "posterior").sel(site="south")
    assert_allclose(drawn["ratio"], np.exp(drawn["level"]))
