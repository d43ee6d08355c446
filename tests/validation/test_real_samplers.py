"""Released samplers, which the verdict is told nothing about."""

import numpy as np
import pytest

from pp_bayeslin.validation import validate
from studies import calibration_real as real
from studies.calibration import judged

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def _doubles():
    """PyTensor switches JAX to doubles, which changes every random number, so the order of the tests would matter."""
    jax = pytest.importorskip("jax")
    before = jax.config.jax_enable_x64
    jax.config.update("jax_enable_x64", True)
    yield
    jax.config.update("jax_enable_x64", before)


@pytest.mark.parametrize(
    ("name", "libraries"),
    [
        ("NumPyro's ESS, 20 × 6000", ["numpyro"]),
        ("NumPyro's SA, diagonal", ["numpyro"]),
        ("BlackJAX", ["blackjax", "optax"]),
        ("dynesty", ["dynesty"]),
    ],
)
def test_a_right_sampler_passes(name, libraries, rng):
    for library in libraries:
        pytest.importorskip(library)
    (cell,) = (cell for title, cell in real.REAL.items() if title.startswith(name))
    result = judged(cell(rng))
    assert result.verdict == "pass", str(result)
    assert (result.log_evidence_error is not None) == (name == "dynesty")


def test_sa_with_a_dense_matrix_fails_for_its_low_sds(rng):
    pytest.importorskip("numpyro")
    from numpyro.distributions.util import cholesky_update

    root = np.asarray(cholesky_update(np.eye(2), np.ones(2), 1.0))
    if np.allclose(root @ root.T, np.eye(2) + 1, atol=1e-4):
        pytest.skip("this NumPyro has mended the update that made SA wrong")
    # It mixes so slowly that 4 × 40,000 draws can be inconclusive; the report then asks for about this many.
    result = judged(real.numpyro(rng, "SA", 4, 210_000, dense_mass=True))
    assert result.verdict == "fail"
    assert set(result.causes) <= {"too_narrow", "unexplained"}
    # On N(0, I), its sds are known to be 0.95, 0.89 and 0.85 times the right ones.
    assert (result.summary["sd"] / result.summary["exact_sd"]).mean() < 0.95


def test_numpyro_s_own_object_is_read_when_it_samples_a_bare_array():
    infer, jax = pytest.importorskip("numpyro.infer"), pytest.importorskip("jax")
    kernel = infer.ESS(potential_fn=lambda x: -real.logp(x))
    # 20 × 2000 draws can be inconclusive; the report then asks for about this many.
    run = infer.MCMC(
        kernel, num_warmup=300, num_samples=22_000, num_chains=20, chain_method="vectorized", progress_bar=False
    )
    run.run(jax.random.PRNGKey(0), init_params=jax.random.normal(jax.random.PRNGKey(1), (20, 3)))
    assert validate(run, real.GAUSSIAN).verdict == "pass"
