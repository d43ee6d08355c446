import numpy as np
import pytest
import scipy
from hypothesis import given
from hypothesis import strategies as st

import analytic as an
from pp_bayeslin.benchmark import Leaderboard
from pp_bayeslin.benchmark.measures import Truth, measure, settles_at
from pp_bayeslin.samplers.job import Output

EXACT = an.Normal([5.0, -2.0], cov=[[4.0, 1.0], [1.0, 1.0]])


def _measure(draws, exact=EXACT, whole=False):
    cost = 100.0 + np.arange(1, draws.shape[1] + 1)[-1 if whole else 0 :]
    return measure(draws, Truth.of(exact), Output(None, cost / 10, cost, cost))


def test_errors_follow_their_definitions():
    draws = EXACT.sample((3, 200), seed=1) * 1.1
    got, x = _measure(draws), draws.reshape(-1, 2)
    first = (x.mean(0) - [5, -2]) ** 2 / [4, 1]
    second = (((x - [5, -2]) ** 2).mean(0) - [4, 1]) ** 2 / [32, 2]
    assert [got["b2_first_worst"], got["b2_first_average"]] == pytest.approx([first.max(), first.mean()])
    assert [got["b2_second_worst"], got["b2_second_average"]] == pytest.approx([second.max(), second.mean()])
    assert got["mean_error"] == pytest.approx(first.max() ** 0.5)
    assert got["sd_error"] == pytest.approx(np.abs(x.std(0, ddof=1) / [2, 1] - 1).max())
    assert got["cov_error"] == pytest.approx(np.linalg.norm(np.cov((x / [2, 1]).T) - [[1, 0.5], [0.5, 1]]) / 2.5**0.5)
    assert got["gradients_until_worst"] is None


def test_the_cost_is_that_after_which_the_error_stays_low():
    # Two chains at ±1 have exact moments. Three draws at +1 then give the mean an error of 3/n.
    draws = np.tile([[[1.0]], [[-1.0]]], (1, 200, 1))
    draws[:, 9:12] = 1
    got = _measure(draws * 1.001, an.Normal([0.0], sd=1))
    assert (got["gradients_until_worst"], got["seconds_until_worst"]) == (131, 13.1)
    at_once = _measure(draws, an.Normal([0.0], sd=1), whole=True)
    assert (at_once["gradients_until_worst"], len(at_once["curve"]["b2_worst"])) == (300, 1)


@given(st.lists(st.sampled_from([0.0, 0.009, 0.01, 5.0, np.nan]), min_size=1))
def test_settling_is_the_first_of_an_unbroken_run(b2):
    expected = next((i for i in range(len(b2)) if all(x < 0.01 for x in b2[i:])), None)
    assert settles_at(np.array(b2)) == expected


@pytest.mark.parametrize("df", [3, 4, 7, 20])
def test_the_fourth_moment_is_students_or_is_known_not_to_exist(df):
    exact = an.LinearModel(an.ReferencePrior()).fit(np.ones(df + 1), np.sin(np.arange(df + 1))).joint(["w"])
    expected = scipy.stats.t(df).stats("k") + 2 if df > 4 else np.inf
    assert Truth.of(exact).square_var[0] == pytest.approx(expected, rel=1e-3)
    assert ("b2_second_worst" in _measure(exact.sample((2, 50), seed=1), exact)) == (df > 4)


def test_a_fixed_weight_is_left_out():
    exact = an.Normal([1.0, 2.0], sd=[0, 1])
    assert _measure(exact.sample((2, 500), seed=1), exact)["b2_first_worst"] < 0.01


@pytest.mark.parametrize("bias", [0.0, 0.3])
def test_the_true_ess_is_that_of_an_ar1_chain_and_sees_a_bias_that_arviz_cannot(bias):
    exact, rng, runs = an.Normal(np.zeros(10), sd=1), np.random.default_rng(1), []
    for seed in range(20):
        chains = scipy.signal.lfilter([0.75**0.5], [1, -0.5], rng.standard_normal((2, 650, 10)), axis=1)[:, 50:]
        heading = {"target": "t", "sampler": "s", "seed": seed, "verdict": "pass", "settings": {}, "versions": {}}
        runs.append(heading | _measure(chains + bias, exact))
    row = Leaderboard(tuple(runs)).table.iloc[0]
    theory = 1200 * (1 - 0.5) / (1 + 0.5)
    assert row["ess_arviz"] == pytest.approx(theory, rel=0.1)
    assert row["ess_true"] == pytest.approx(1 / (1 / theory + bias**2), rel=0.3)  # three standard errors
    assert (row["ess_true_high"] < row["ess_arviz"]) == bool(bias)
