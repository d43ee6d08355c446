import subprocess
import sys

import numpy as np
import pytest

from analytic import InputError
from pp_bayeslin.samplers import SAMPLERS, registry, require_sampler
from pp_bayeslin.samplers.cmdstan import find_cmdstan
from pp_bayeslin.samplers.job import Task, hamiltonian
from pp_bayeslin.samplers.registry import load_sampler
from pp_bayeslin.targets import get_target


def test_names_are_checked_and_a_benchmark_is_planned_without_pymc():
    code = (
        "import sys; from pp_bayeslin.benchmark.plan import plan;"
        "plan('eight_schools_centred', 'nuts', 1, {}, 1.0); assert not {'pymc', 'arviz', 'jax'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("name", [name for name, entry in SAMPLERS.items() if entry.extra])
def test_a_missing_extra_gets_the_line_that_installs_it(name, monkeypatch):
    monkeypatch.setattr(registry, "find_spec", lambda package: None)
    with pytest.raises(InputError, match=rf"pip install 'pp-bayeslin\[{name}\]'"):
        require_sampler(name)


def test_cmdstan_is_found_in_a_conda_prefix_and_a_wrong_path_is_not_passed_over(tmp_path, monkeypatch):
    (tmp_path / "bin/cmdstan").mkdir(parents=True)
    (tmp_path / "bin/cmdstan/makefile").touch()
    monkeypatch.setenv("CONDA_PREFIX", str(tmp_path))
    monkeypatch.delenv("CMDSTAN", raising=False)
    assert find_cmdstan() == tmp_path.resolve() / "bin/cmdstan"
    monkeypatch.setenv("CMDSTAN", str(tmp_path / "nowhere"))
    with pytest.raises(InputError, match="conda install"):
        find_cmdstan()


@pytest.mark.parametrize(
    ("sampler", "message"),
    [
        ("nut", "nuts, hmc"),
        (None, "must be one of"),
        ("no_such_module:f", "cannot import"),
        ("absent.py:f", "cannot import"),
        (":f", "cannot import"),
        ("math:nothing", "has no function"),
        ("math:pi", "must be a function"),
        (lambda logp: None, "target, draws, chains, seed"),
    ],
)
def test_a_bad_sampler_is_refused(sampler, message):
    with pytest.raises(InputError, match=message):
        require_sampler(sampler)


def _run(function):
    return load_sampler(function)(Task(get_target("unknown_noise"), draws=5, chains=2, seed=1))


def test_a_function_that_yields_has_a_cost_for_each_draw():
    def walker(target, draws, chains, seed):
        u = np.zeros((chains, target.dim))
        target.logp(np.zeros((10, target.dim)))
        while True:
            u += 1
            target.logp_and_grad(u)
            yield u

    output = _run(walker)
    assert output.gradients.tolist() == [2, 4, 6, 8, 10]
    assert output.evaluations.tolist() == [12, 14, 16, 18, 20]
    np.testing.assert_allclose(output.draws["noise_sd"], np.exp([[1, 2, 3, 4, 5]] * 2))


def test_a_function_that_calls_no_counted_density_has_no_count():
    output = _run(lambda target, draws, chains, seed: np.zeros((chains, draws, target.dim)))
    assert (output.evaluations, output.gradients, len(output.seconds)) == (None, None, 1)


@pytest.mark.parametrize("result", [None, np.zeros((5, 2, 4)), np.zeros((2, 5, 3)), iter([]), iter([np.zeros(4)])])
def test_draws_of_the_wrong_shape_are_refused(result):
    with pytest.raises(InputError, match="the sampler"):
        _run(lambda target, draws, chains, seed: result)


def test_a_file_is_read_again_once_it_is_edited(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    for value in (1, 2):
        (tmp_path / "mine.py").write_text(f"def f(target, draws, chains, seed): return {{'w': {value}}}")
        assert _run(f"{tmp_path}/mine.py:f").draws == {"w": value}


def test_warm_up_counts_towards_cost_but_not_divergences():
    output = hamiltonian(None, 10.0, [[8, 1, 1], [6, 1, 3]], [[1, 0, 0], [1, 1, 0]], draws=2)
    assert (output.gradients.tolist(), output.seconds.tolist(), output.divergences) == ([16, 20], [8, 10], 1)
