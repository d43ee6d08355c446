import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import analytic as an
from pp_bayeslin.compat.arviz import group, to_container
from pp_bayeslin.draws import read_draws, to_arviz

W = {"w": (3,)}
NAMES = {"w": ("a", "b", "c")}
X = np.random.default_rng(0).normal(size=(4, 50, 3))


def labelled(labels):
    return to_container({"w": X}, coords={"k": labels}, dims={"w": ["k"]})


@pytest.fixture(params=["memory", "netcdf"])
def keep(request, tmp_path):
    def saved(run):
        run.to_netcdf(str(tmp_path / "run.nc"), engine="h5netcdf")
        return tmp_path / "run.nc"

    return saved if request.param == "netcdf" else lambda run: run


def test_groups_that_are_searched(keep):
    run = to_container(
        {"w": X},
        posterior_predictive={"w": -X, "y_new": X + 1},
        predictions={"f_new": X + 2},
        prior={"noise_sd": X[..., 0]},
        sample_stats={"diverging": X[..., 0] > 1},
    )
    source = keep(run)
    draws = read_draws(source, {"w": (3,), "y_new": (3,), "f_new": (3,), "noise_sd": ()})
    assert_array_equal(list(draws.values.values()), [X, X + 1, X + 2])
    assert draws.divergences == (X[..., 0] > 1).sum()
    assert "posterior_predictive/w" in draws.notes[0]
    assert_array_equal(read_draws(source, W, var={"w": "posterior_predictive/w"}).values["w"], -X)


@pytest.mark.parametrize("name", ["prior", "warmup_posterior", "prior_predictive"])
def test_prior_and_warm_up_groups_are_not(name):
    tree = xr.DataTree.from_dict({name: xr.Dataset({"w": (("chain", "draw", "k"), X)})})
    with pytest.raises(an.InputError, match=f"its groups are {name}"):
        read_draws(tree, W)


def test_labels_in_another_order_are_matched_by_name(keep):
    draws = read_draws(keep(labelled(["b", "c", "a"])), W, names=NAMES)
    assert_array_equal(draws.values["w"], X[..., [2, 0, 1]])
    assert "matched by name" in draws.notes[0]


def test_labels_that_partly_clash_are_refused_unless_position_is_asked_for():
    run = labelled(["b", "a", "other"])
    with pytest.raises(an.InputError, match="stand in other places"):
        read_draws(run, W, names=NAMES)
    assert_array_equal(read_draws(run, W, names=NAMES, var={"w": ["w"]}).values["w"], X)
    assert_array_equal(read_draws(labelled(["const", "b", "c"]), W, names=NAMES).values["w"], X)


def test_named_dimensions_settle_the_order():
    data = group(labelled(["a", "b", "c"]), "posterior")
    stacked = data.stack(sample=("chain", "draw"))
    shuffled = stacked.isel(sample=np.random.default_rng(1).permutation(200))
    for source in (data.transpose("k", "draw", "chain"), data["w"].T, {"w": data["w"].T}, stacked, shuffled):
        assert_array_equal(read_draws(source, W).values["w"], X)
    assert_array_equal(read_draws(data.isel(chain=2), W).values["w"], X[2:3])
    assert_array_equal(read_draws(stacked.isel(sample=[0, 1, 60]), W).values["w"][0], X.reshape(-1, 3)[[0, 1, 60]])


def test_emcee_sampler_and_its_file(tmp_path):
    emcee = pytest.importorskip("emcee")
    backend = emcee.backends.HDFBackend(tmp_path / "walkers.h5")
    sampler = emcee.EnsembleSampler(8, 3, lambda w: -w @ w / 2, backend=backend)
    with pytest.raises(an.InputError, match="no steps"):
        read_draws(emcee.EnsembleSampler(8, 3, np.sum), W)
    states = [state.coords.copy() for state, _ in zip(sampler.sample(X[0, :8], iterations=20), range(12), strict=False)]
    chain = sampler.get_chain()
    assert_array_equal(chain[:12], states)
    for draws in (read_draws(sampler, W), read_draws(backend.filename, W), read_draws(chain, W, layout="draw,walker")):
        assert_array_equal(draws.values["w"], chain.swapaxes(0, 1))
        assert draws.ensemble
    with pytest.raises(an.InputError, match="emcee"):
        read_draws(chain, W)


@pytest.mark.parametrize("name", ["pymc5.nc", "pymc6.nc"])
def test_netcdf_from_either_pymc(reference, name):
    table = np.loadtxt(reference / "netcdf" / "data.csv", delimiter=",", skiprows=1)
    header = (reference / "netcdf" / "data.csv").read_text().splitlines()[0].split(",")
    design, y = np.delete(table, header.index("y"), axis=1), table[:, header.index("y")]
    cov = np.linalg.inv(design.T @ design / 0.25 + np.eye(design.shape[1]) / 4)
    draws = read_draws(reference / "netcdf" / name, {"w": design.shape[1:]})
    error = (draws.values["w"].mean(axis=(0, 1)) - cov @ design.T @ y / 0.25) / np.sqrt(np.diag(cov))
    assert np.abs(error).max() < 0.2
    assert draws.divergences == 0


def test_an_exact_answer_in_arviz():
    exact = an.Normal([1, 2, 3], cov=np.diag([4.0, 1, 9]), names=["a", "<b>", "c"])
    run = to_arviz(exact, draws=2000, chains=2, seed=1)
    w = group(run, "posterior")["w"]
    assert w.shape == (2, 2000, 3)
    assert list(w["weight"].values) == ["a", "<b>", "c"]
    assert_allclose(w.mean(("chain", "draw")), [1, 2, 3], atol=0.2)
    assert_allclose(w.std(("chain", "draw")), [2, 1, 3], rtol=0.05)
    assert_array_equal(read_draws(to_arviz(exact, draws=2000, chains=2, seed=1), W).values["w"], w)


def test_several_variables_in_arviz():
    exact = an.Normal(np.arange(7), sd=0, variables={"s": (), "m": (2, 3)})
    posterior = group(to_arviz(exact, draws=5), "posterior")
    assert_array_equal(posterior["m"][0, 0], [[1, 2, 3], [4, 5, 6]])
    assert posterior["s"].shape == (4, 5)


@pytest.mark.parametrize(
    ("options", "message"), [({"draws": 0}, "draws"), ({"chains": 1.5}, "chains"), ({"draws": 10**9}, "limit")]
)
def test_to_arviz_refuses(options, message):
    with pytest.raises(an.InputError, match=message):
        to_arviz(an.Normal([0, 1], sd=1), **options)


@pytest.mark.slow
def test_numpyro_sampler():
    numpyro = pytest.importorskip("numpyro")
    from jax import random

    def model():
        numpyro.sample("w", numpyro.distributions.Normal().expand([3]))

    options = {
        "num_warmup": 20,
        "num_samples": 10,
        "num_chains": 2,
        "chain_method": "vectorized",
        "progress_bar": False,
    }
    mcmc = numpyro.infer.MCMC(numpyro.infer.NUTS(model), **options)
    mcmc.run(random.key(0))
    draws = read_draws(mcmc, W)
    assert_array_equal(draws.values["w"], np.reshape(mcmc.get_samples()["w"], (2, 10, 3)))
    assert draws.divergences == mcmc.get_extra_fields()["diverging"].sum()


def test_unknown_scales_go_to_arviz_with_the_weights():
    exact = an.LinearModel(prior=an.ReferencePrior(), features=an.Polynomial(1)).fit(X[0, :, 0], X[0, :, 1])
    posterior = group(to_arviz(exact, seed=1), "posterior")
    assert list(posterior["weight"].values) == ["Intercept", "x"]
    residual = np.polyfit(X[0, :, 0], X[0, :, 1], 1, full=True)[1][0]
    assert posterior["noise_var"].mean() == pytest.approx(residual / (50 - 2 - 2), rel=0.02)
