import csv
import json
import re

import numpy as np
import pytest

import analytic as an
from pp_bayeslin.cli import main
from pp_bayeslin.samplers import require_sampler
from pp_bayeslin.samplers.cmdstan import compiled
from pp_bayeslin.targets import TARGETS, Target, get_target
from pp_bayeslin.targets.stan import Program, to_stan
from tests.targets.cases import CASES, SCALE_PRIORS, X, case, y


@pytest.fixture
def _stan():
    try:
        require_sampler("stan")
    except an.InputError as reason:
        pytest.skip(str(reason))


def _renamed(program, suffix):
    """The same program with a suffix on each name, so that many can be compiled as one."""
    declarations = [
        line.split(" = ")[0] for block, lines in program.blocks.items() if block != "model" for line in lines
    ]
    names = {line.rstrip(";").split()[-1] for line in declarations}

    def rename(text):
        return re.sub(r"\w+", lambda word: word[0] + suffix * (word[0] in names), text)

    blocks = {block: list(map(rename, lines)) for block, lines in program.blocks.items()}
    return Program({rename(name): value for name, value in program.data.items()}, blocks)


@pytest.mark.slow
@pytest.mark.usefixtures("_stan")
def test_every_program_has_the_exact_joint_density(tmp_path):
    """Compiling is slow, so the programs are joined: the log densities add up, and the gradients lie side by side."""
    targets = [case(label) for label in CASES if "marginalised" not in label]
    targets += [get_target(name) for name in TARGETS if name not in ("high_dimensional", "longley", "polynomial")]
    whole = Program()
    for i, target in enumerate(targets):
        part = _renamed(to_stan(target), f"_{i}")
        whole.data |= part.data
        for block, lines in part.blocks.items():
            whole.blocks[block] += lines
    points = [0.3 * target.starts(1, seed=i)[0] for i, target in enumerate(targets)]
    values, gradients = zip(*(target.logp_and_grad(u) for target, u in zip(targets, points, strict=True)), strict=True)

    parameters = {}
    for i, (target, u) in enumerate(zip(targets, points, strict=True)):
        vector = to_stan(target).blocks["parameters"][0].rstrip(";").split()[-1]
        parameters[f"{vector}_{i}"] = u[: target.dim - len(target.model.unknowns)]
        parameters |= {f"{name}_{i}": float(target.constrain(u)[name]) for name in target.model.unknowns}
    model = compiled(whole.code)
    row = model.log_prob(parameters, whole.data, sig_figs=18).to_numpy()[0]
    # test_density ties the NumPy densities to the exact posteriors.
    assert row[0] == pytest.approx(sum(values), abs=1e-6, rel=0)
    np.testing.assert_allclose(row[1:], np.concatenate(gradients), rtol=1e-7, atol=1e-7)

    fit = model.sample(whole.data, inits=parameters, fixed_param=True, chains=1, iter_sampling=1, sig_figs=18,
                       iter_warmup=0, adapt_engaged=False, show_progress=False, output_dir=tmp_path)  # fmt: skip
    for i, (target, u) in enumerate(zip(targets, points, strict=True)):
        for name, value in target.constrain(u).items():
            np.testing.assert_allclose(fit.stan_variable(f"{name}_{i}")[0], value, rtol=1e-9, atol=1e-12)
    assert {type(prior) for t in targets for prior in t.model.unknowns.values()} == set(map(type, SCALE_PRIORS))


@pytest.mark.slow
@pytest.mark.usefixtures("_stan")
def test_an_exported_target_is_sampled_by_stan_and_judged(tmp_path, capsys):
    assert main(["targets", "unknown_noise", "--export", str(tmp_path)]) == 0
    model = compiled((tmp_path / "unknown_noise.stan").read_text())
    model.sample(str(tmp_path / "unknown_noise.data.json"), seed=1, output_dir=tmp_path / "run", show_progress=False)
    files = sorted(map(str, (tmp_path / "run").glob("*.csv")))
    assert main(["check", "--target", "unknown_noise", "--from", *files]) == 0


def test_the_exported_answer_follows_from_the_exported_data(tmp_path, capsys):
    assert main(["targets", "correlated", "longley", "--export", str(tmp_path / "new"), "--json"]) == 0
    assert len(json.loads(capsys.readouterr().out)["targets"][1]["files"]) == 4
    data, exact = (json.loads((tmp_path / f"new/correlated.{kind}.json").read_text()) for kind in ("data", "exact"))
    design = np.array(data["X"]) / np.array(data["noise_sd"])[:, None]
    cov = np.linalg.inv(design.T @ design + np.diag(np.array(data["w_sd"]) ** -2.0))
    np.testing.assert_allclose(exact["cov"], cov, atol=1e-12)
    np.testing.assert_allclose(exact["mean"], cov @ design.T @ data["y"])
    np.testing.assert_allclose(exact["quantiles"][2], exact["mean"])
    with (tmp_path / "new/correlated.csv").open() as file:
        assert [float(row["y"]) for row in csv.DictReader(file)] == data["y"]
    assert json.loads((tmp_path / "new/longley.exact.json").read_text())["log_evidence"] is None


def test_the_command_lists_every_target_and_refuses_bad_input(tmp_path, capsys):
    assert main(["targets"]) == 0
    listed = capsys.readouterr().out
    assert all(name in listed for name in TARGETS)
    (tmp_path / "file").touch()
    assert main(["targets", "wide", "--export", str(tmp_path / "file")]) == 2
    assert main(["targets", "narrow"]) == 2


def test_what_stan_cannot_take_is_refused():
    with pytest.raises(an.InputError, match="no Stan program"):
        to_stan(case("gp_kernel-marginalised"))
    for name in ("τ", "a; b", "w_mean", "N", "real"):
        model = an.LinearModel(an.Normal(0, sd=an.HalfNormal(1, name=name)), noise_sd=1)
        with pytest.raises(an.InputError, match="name="):
            to_stan(Target(model, X, y, form="centred"))
