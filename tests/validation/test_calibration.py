"""A quick, seeded version of studies/calibration.py. Its bounds are those that the study's targets imply."""

import re

import numpy as np
import pytest
from scipy.stats import binom

from pp_bayeslin.validation import validate
from studies import calibration_cells as cells
from studies import calibration_kinds as kinds
from studies.calibration import judged


def results(cell, runs, **options):
    made = (cell(np.random.default_rng(seed)) for seed in range(runs))
    return [judged(each, **options) for each in made]


def share(found, verdict):
    return np.mean([result.verdict == verdict for result in found])


def has_many_scales(name):
    return bool(re.search(r"\d (unknown )?scales", name))


@pytest.mark.slow
def test_correct_draws_of_many_scales_pass():
    found = [result for name in filter(has_many_scales, cells.CORRECT) for result in results(cells.CORRECT[name], 5)]
    assert share(found, "pass") >= 0.9


def test_correct_draws_seldom_fail():
    quick = {name: cell for name, cell in cells.CORRECT.items() if not has_many_scales(name)}
    found = {name: results(cell, 1 if "200" in name else 5) for name, cell in quick.items()}
    every = [result for cell in found.values() for result in cell]
    assert share(every, "fail") <= binom.ppf(0.99, len(every), 0.01) / len(every)
    mixed = ["independent", "independent, 1 weight", "independent, 30 weights", "independent, 200 weights"]
    mixed += ["AR(1), ρ = -0.5", "AR(1), ρ = 0.5", "unknown noise, 4 rows", "eight schools"]
    assert share([result for name in mixed for result in found[name]], "pass") >= 0.9


@pytest.mark.parametrize("rho", [0, 0.9])
def test_alpha_is_the_level_of_the_whole_verdict(rho):
    assert share(results(cells.ar(rho, 1), 150, alpha=0.1), "fail") <= binom.ppf(0.99, 150, 0.1) / 150


@pytest.mark.parametrize("name", [pytest.param(n, marks=[pytest.mark.slow] * has_many_scales(n)) for n in cells.WRONG])
def test_small_errors_are_caught(name):
    found = results(cells.WRONG[name], 5)
    assert share(found, "pass") == 0 if name == "ESS near 10" else share(found, "fail") >= 0.8


@pytest.mark.parametrize("fault", cells.PLANTED)
def test_the_first_cause_is_the_planted_one(fault):
    found = results(cells.PLANTED[fault], 3)
    assert share(found, "pass") == 0
    assert sum(result.causes[0] == fault for result in found) >= 2


@pytest.mark.parametrize("runs", [10, pytest.param(80, marks=pytest.mark.slow)])
@pytest.mark.parametrize("rho", [0, 0.7])
@pytest.mark.parametrize("error", ["mean", "wide", "narrow"])
def test_the_stated_errors_are_caught_nine_times_in_ten_and_far_smaller_ones_are_not(error, rho, runs):
    exact = cells.an.Normal([0.0, 0.0], sd=1)
    stated = validate(cells.ar_noise(np.random.default_rng(1000), rho, (4, 1000, 2)), exact)

    def planted(rng, size):
        x = cells.ar_noise(rng, rho, (4, 1000, 2))
        x[..., 0] += size * stated.detectable_mean_error * (error == "mean")
        x[..., 0] *= 1 + size * stated.detectable_sd_error * {"mean": 0, "wide": 1, "narrow": -1}[error]
        return x, exact

    assert share(results(lambda rng: planted(rng, 1), runs), "fail") >= binom.ppf(0.01, runs, 0.9) / runs
    assert share(results(lambda rng: planted(rng, 0.4), runs // 2), "fail") <= 0.5


@pytest.mark.parametrize(("rho", "length"), [(0, 30), (0.9, 500), (0.98, 1000)])
def test_the_draws_said_to_be_needed_are_enough(rho, length):
    short = results(cells.ar(rho, 3, (4, length)), 4)
    assert share(short, "inconclusive") == 1
    longer = [results(cells.ar(rho, 3, (4, result.draws_needed // 4)), 1)[0] for result in short]
    assert share(longer, "pass") >= 0.75
    # Nor are they absurdly many: an ESS near 400 is enough.
    assert np.median([result.draws_needed for result in short]) < 20 * 400 * (1 + rho) / (1 - rho)


@pytest.mark.parametrize("name", kinds.CORRECT)
def test_right_runs_of_every_kind_pass(name):
    (result,) = results(kinds.CORRECT[name], 1)
    assert result.verdict == "pass" or (name.startswith("importance, k") and result.verdict == "inconclusive")


@pytest.mark.parametrize("name", kinds.WRONG)
def test_wrong_runs_of_every_kind_fail(name):
    assert results(kinds.WRONG[name], 1)[0].verdict == "fail"


@pytest.mark.slow
def test_a_fault_outside_the_list_is_seldom_given_a_cause():
    found = [result for cell in kinds.OUTSIDE.values() for result in results(cell, 3) if result.verdict == "fail"]
    assert len(found) > 35
    assert sum(result.causes != ("unexplained",) for result in found) <= binom.ppf(0.99, len(found), 0.05)
