import json
import subprocess
import sys

import numpy as np
import pytest
import scipy.signal
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure

import analytic as an
from pp_bayeslin.calibration import sbc
from pp_bayeslin.calibration.quantities import log_likelihood
from pp_bayeslin.calibration.ranks import LEAST_ESS, effective_draws, fractional_ranks
from pp_bayeslin.cli import main
from pp_bayeslin.targets import Target

X = np.random.default_rng(0).normal(size=(8, 2)) @ [[1, 0.8], [0, 0.6]]
KNOWN = an.LinearModel(an.Normal(0, sd=1), noise_sd=0.5)
UNKNOWN = an.LinearModel(an.Normal(0, sd=1), noise_sd=an.Gamma(8, 8))
GP = an.GaussianProcess(an.SquaredExponential(lengthscale=1, amplitude=1), noise_sd=0.5)
MARGINAL = an.GaussianProcess(an.SquaredExponential(lengthscale=1, amplitude=1), noise_sd=an.Gamma(8, 8))


def autoregressive(rho, shape, seed):
    z = np.random.default_rng(seed).standard_normal(shape)
    z[:, 1:] *= np.sqrt(1 - rho**2)
    return scipy.signal.lfilter([1], [1, -rho], z, axis=1)


def around(change=lambda exact, x: x, rho=0.0):
    def sampler(target, draws, chains, seed):
        exact = target.exact
        return change(exact, exact.mean + autoregressive(rho, (chains, draws, 2), seed) @ exact.root.T)

    return sampler


def prior(target, draws, chains, seed):
    return np.random.default_rng(seed).standard_normal((chains, draws, 2))


@pytest.mark.parametrize(
    ("model", "names"),
    [
        (KNOWN, ("w[0]", "w[1]")),
        (UNKNOWN, ("w[0]", "w[1]", "noise_sd")),
        (an.LinearModel(an.NormalInverseGamma(0, sd=1, shape=3, scale=2)), ("w[0]", "w[1]", "noise_var")),
        (an.LinearModel(an.Normal([0.1, 2], sd=[0, 1]), noise_sd=np.linspace(0.5, 2, 8)), ("w[1]",)),
        (GP, tuple(f"f[{i}]" for i in range(8))),
        (MARGINAL, ("noise_sd",)),
    ],
)
def test_exact_draws_pass(model, names):
    result = sbc(model, X, sampler="exact", replicates=20, draws=100, seed=1)
    assert (result.verdict, result.causes, result.names) == ("pass", (), (*names, "log likelihood"))
    assert result.ranks.shape == (20, len(names) + 1)


def test_the_prior_has_uniform_ranks_for_each_weight_but_not_for_the_log_likelihood():
    result = sbc(KNOWN, X, sampler=prior, replicates=40, draws=100, seed=1)
    assert (result.verdict, result.outside) == ("fail", ("log likelihood",))
    assert result.causes == ("data_ignored", "replicate_failed", "ranks_not_uniform", "pooled_error")


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda exact, x: exact.mean + 0.96 * (x - exact.mean), "too narrow"),
        (lambda exact, x: x + [0, 0.05] * exact.sd, "w[1] are too high"),
        (lambda exact, x: x - 0.05 * np.sign(exact.mean) * exact.sd, "toward the prior"),
    ],
)
def test_an_error_too_small_for_ranks_or_any_one_replicate_is_found_by_pooling(change, words):
    result = sbc(KNOWN, X, sampler=around(change), replicates=40, seed=1)
    assert (result.verdict, result.outside) == ("fail", ())
    assert "pooled_error" in result.causes
    assert words in result.explanation


@pytest.mark.parametrize("spoil", [lambda x: x + 5, lambda x: x * np.nan])
def test_one_bad_replicate_is_enough(spoil):
    def sampler(target, draws, chains, seed):
        x = around()(target, draws, chains, seed)
        return spoil(x) if target.name == "replicate 7" else x

    result = sbc(KNOWN, X, sampler=sampler, replicates=20, draws=100, seed=1)
    assert (result.verdict, result.causes[-1]) == ("fail", "replicate_failed")
    assert "1 of 20 replicates fail; the first is number 7" in result.explanation


def test_nothing_but_nan_fails_and_still_prints():
    result = sbc(KNOWN, X, sampler=around(lambda exact, x: x * np.nan), replicates=20, draws=10, seed=1)
    assert result.causes == ("non_finite", "replicate_failed")
    assert "20 replicates have no ranks" in str(result)
    assert "FAIL" in result._repr_html_()
    json.dumps(result.to_dict(), allow_nan=False)


def test_right_draws_that_lost_their_digits_are_not_called_wrong():
    sharp, single = an.LinearModel(an.Normal(0, sd=1), noise_sd=1e-8), around(lambda exact, x: x.astype(np.float32))
    result = sbc(sharp, X, sampler=single, replicates=20, draws=100, seed=1)
    assert (result.verdict, result.causes) == ("inconclusive", ("rounding",))


def test_a_sampler_that_returns_the_mean_fails():
    constant = around(lambda exact, x: 0 * x + exact.mean)
    assert sbc(KNOWN, X, sampler=constant, replicates=20, draws=100, seed=1).verdict == "fail"


@pytest.mark.parametrize(
    ("sampler", "verdict", "causes"),
    [
        (around(rho=0.85), "pass", ()),
        (around(rho=0.995), "inconclusive", ("too_few_draws",)),
        (around(lambda exact, x: x[[0, 0]]), "inconclusive", ("copied_chains",)),
    ],
)
def test_dependent_draws_are_not_called_wrong(sampler, verdict, causes):
    result = sbc(KNOWN, X, sampler=sampler, replicates=100, seed=1)
    assert (result.verdict, result.causes) == (verdict, causes)


def test_thinning_makes_ranks_uniform_where_all_the_draws_would_not():
    rng, chains = np.random.default_rng(1), autoregressive(0.97, (3000, 100, 1), 2)
    truths = rng.standard_normal((3000, 1))
    thinned, whole = [], []
    for truth, chain in zip(truths, chains[:, None], strict=True):
        thinned += [*fractional_ranks(truth, chain, effective_draws(chain), rng)]
        whole += [*fractional_ranks(truth, chain, 1e6, rng)]
    assert scipy.stats.kstest(thinned, "uniform").pvalue > 0.01
    assert scipy.stats.kstest(whole, "uniform").pvalue < 1e-10


@given(st.integers(0, 2**32), st.integers(1, 50))
def test_a_rank_counts_the_draws_below(seed, count):
    rng = np.random.default_rng(seed)
    draws, truth = rng.normal(size=(1, count, 3)), rng.normal(size=3)
    assert (
        np.floor(fractional_ranks(truth, draws, LEAST_ESS + 2 * count, rng) * (count + 1)) == (draws[0] < truth).sum(0)
    ).all()


def test_the_log_likelihood_is_scipys():
    rng, density = np.random.default_rng(0), scipy.stats.multivariate_normal.logpdf
    y, w, f, cov = rng.normal(size=8), rng.normal(size=2), rng.normal(size=8), np.eye(8) + 0.5
    K = np.exp(-np.square(X[:, None] - X).sum(2) / 2)
    for model, values, mean, noise in [
        (KNOWN, {"w": w}, X @ w, 0.25),
        (an.LinearModel(an.Normal(0, sd=1), noise_cov=cov), {"w": w}, X @ w, cov),
        (UNKNOWN, {"w": w, "noise_sd": [3.0]}, X @ w, 9),
        (an.LinearModel(an.Normal(0, sd=1), noise_var=an.Gamma(2, 1)), {"w": w, "noise_var": [3.0]}, X @ w, 3),
        (GP, {"f": f}, f, 0.25),
        (MARGINAL, {"noise_sd": [3.0]}, np.zeros(8), K + 9 * np.eye(8)),
    ]:
        ours = log_likelihood(Target(model, X, y), {name: np.array([x]) for name, x in values.items()})
        assert ours == pytest.approx([density(y, mean, noise)], rel=1e-12)


def test_a_seed_repeats_and_one_is_recorded_if_none_is_given():
    first = sbc(KNOWN, X, sampler="exact", replicates=20, draws=20)
    longer = sbc(KNOWN, X, sampler="exact", replicates=21, draws=20, seed=first.seed)
    np.testing.assert_array_equal(first.ranks, longer.ranks[:20])


@pytest.mark.parametrize(
    ("bad", "words"),
    [
        ({"model": an.LinearModel(an.Flat(), noise_sd=1)}, "a weight is improper"),
        ({"model": an.LinearModel(an.Normal(0, sd=1), noise_sd=an.HalfFlat())}, "noise_sd is improper"),
        ({"model": KNOWN.fit(X, X[:, 0])}, "model must"),
        ({"replicates": 5}, "replicates"),
        ({"alpha": 1}, "alpha"),
        ({"seed": -1}, "seed"),
        ({"sampler": "nust"}, "sampler must"),
        ({"model": UNKNOWN, "sampler": lambda t, draws, chains, seed: {"w": prior(t, draws, chains, 1)}}, "noise_sd"),
    ],
)
def test_bad_input_is_refused(bad, words):
    with pytest.raises(an.InputError, match=words):
        sbc(**{"model": KNOWN, "X": X, "sampler": "exact"} | bad)


def test_a_crash_says_which_replicate():
    with pytest.raises(ZeroDivisionError) as raised:
        sbc(KNOWN, X, sampler=around(lambda exact, x: 1 / 0), seed=4)
    assert raised.value.__notes__ == ["This was in replicate 0 of seed 4."]


def test_the_plot_and_the_table_keep_names_as_text():
    import pandas as pd

    frame = pd.DataFrame(X, columns=["$\\bad{$", "<b>x"])
    result = sbc(KNOWN, frame, sampler=prior, replicates=20, draws=50, seed=1)
    figure = Figure()
    axes = result.plot(ax=figure.subplots(1, 3))
    figure.draw_without_rendering()
    assert [ax.get_title() for ax in axes] == [*frame.columns, "log likelihood (outside)"]
    at, gap = axes[2].lines[-1].get_data()
    np.testing.assert_allclose(gap + at, (result.ranks[:, 2, None] <= at).mean(0))
    assert "<b>x" not in result._repr_html_()
    with pytest.raises(an.InputError, match="names must"):
        result.plot("z")


def test_the_command(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    np.savetxt("d.csv", X, delimiter=",", header="y,x", comments="")
    (tmp_path / "mine.py").write_text(
        "import numpy as np\ndef prior(target, draws, chains, seed):\n"
        "    return np.random.default_rng(seed).normal(size=(chains, draws, target.dim))\n"
    )
    quick = ["--replicates", "20", "--draws", "100", "--seed", "1"]
    assert main(["sbc", "--sampler", "exact", *quick, "--json", "--plot", "r.png"]) == 0
    printed = json.loads(capfd.readouterr().out)
    assert (printed["verdict"], printed["replicates"], np.shape(printed["ranks"])) == ("pass", 20, (20, 11))
    assert (tmp_path / "r.png").read_bytes().startswith(b"\x89PNG")
    own = ["sbc", "d.csv", "--formula", "y ~ x", "--prior", "normal(0, 1)", "--noise-sd", "0.5"]
    assert main([*own, "--sampler", "mine.py:prior", *quick]) == 1
    assert "FAIL: data_ignored" in capfd.readouterr().out
    for bad in (
        ["d.csv"],
        ["--formula", "y ~ x"],
        ["--target", "longley"],
        ["--plot", "r.txt"],
        [*own[1:], "--target", "wide"],
    ):
        assert main(["sbc", *bad]) == 2


def test_a_numpy_sampler_does_not_load_pymc():
    code = (
        "import sys, analytic as an; from pp_bayeslin.calibration import sbc;"
        "sbc(an.LinearModel(an.Normal(0, sd=1), noise_sd=1), [1, 2], sampler='exact', replicates=20, draws=20);"
        "assert 'pymc' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True, timeout=120)


def test_weighted_draws_are_refused_and_pass_once_resampled():
    def weighted(target, draws, chains, seed):
        exact, rng = target.exact, np.random.default_rng(seed)
        z = rng.standard_normal((chains, draws, 2))
        w = exact.mean + 1.5 * z @ np.linalg.cholesky(exact.cov).T
        return {"w": w, "log_weight": (1 - 1.5**2) * np.square(z).sum(-1) / 2}

    def resampled(target, draws, chains, seed):
        run = weighted(target, 100 * draws, 1, seed)
        mass = np.exp(run["log_weight"][0])
        return np.random.default_rng(seed + 1).choice(run["w"][0], (chains, draws), p=mass / mass.sum())

    with pytest.raises(an.InputError, match="weighted draws"):
        sbc(KNOWN, X, sampler=weighted, replicates=20, seed=1)
    assert sbc(KNOWN, X, sampler=resampled, replicates=20, draws=100, seed=1).verdict == "pass"
