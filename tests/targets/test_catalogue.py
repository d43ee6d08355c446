"""Each target is as hard as its line says."""

import numpy as np
import pytest
import scipy

from pp_bayeslin.targets import TARGETS, get_target
from pp_bayeslin.targets.catalogue import _regression


def _correlation(name):
    exact = get_target(name).exact
    return exact.cov / np.outer(exact.sd, exact.sd)


def test_the_gaussians_have_the_stated_shapes():
    np.testing.assert_allclose(get_target("isotropic").exact.cov, np.eye(10) / 1.01, atol=1e-12)
    np.testing.assert_allclose(_correlation("correlated"), np.kron(np.eye(5), [[1, -0.95], [-0.95, 1]]), atol=1e-4)
    np.testing.assert_allclose(get_target("badly_scaled").exact.sd[[0, -1]], [0.01, 100], rtol=0.01)
    assert np.linalg.cond(get_target("ill_conditioned").exact.cov) == pytest.approx(1e6)
    assert _correlation("longley").min() == pytest.approx(-0.9997, abs=5e-5)
    assert get_target("high_dimensional").variables == {"w": (1000,)}


def test_two_modes_are_well_apart_and_both_matter():
    target = get_target("two_modes")
    w, log_sd = np.linspace(-5, 12, 1701), np.linspace(-4, 6, 201)
    grid = np.stack(np.meshgrid(w, log_sd, indexing="ij"), axis=-1)
    density = np.exp(target.logp(grid) - target.exact.log_evidence).sum(1) * 0.05
    peaks = scipy.signal.find_peaks(density)[0]
    assert len(peaks) == 2
    assert density[peaks[0] : peaks[1]].min() < 0.02 * density[peaks].min()
    share = np.trapezoid(density[w < 6.005], dx=0.01)
    assert 0.25 < share < 0.75
    assert target.exact.cdf([6.0])[0] == pytest.approx(share, abs=1e-5)


def test_the_data_never_change():
    before = {name: get_target(name)._fingerprint for name in TARGETS}
    _regression.cache_clear()
    assert {name: get_target(name)._fingerprint for name in TARGETS} == before
    assert len(set(before.values())) == len(TARGETS) >= 12
    assert all(TARGETS.values())


def test_other_spellings_are_understood():
    assert get_target("eight-schools-noncentered").name == "eight_schools_non_centred"
