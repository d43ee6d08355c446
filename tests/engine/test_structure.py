"""The rules that keep the engine readable, and its types real."""

import ast
import graphlib
import subprocess
import sys

import pytest

from analytic import book
from tests.test_architecture import ROOT, imports, sources


def module(path):
    return ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")


def test_there_is_no_import_cycle():
    """Imports inside functions, and those for type checkers, count too."""
    paths = {module(path): path for path in sources("analytic")}
    graph = {
        name: {found if found in paths else found.rpartition(".")[0] for found in imports(path)} & set(paths)
        for name, path in paths.items()
    }
    assert len([*graphlib.TopologicalSorter(graph).static_order()]) == len(paths)


def test_an_integrator_knows_no_model_or_solver():
    found = {name for path in sources("analytic", "integration") for name in imports(path)}
    assert [name for name in found if name.startswith(("analytic.models", "analytic.solvers"))] == []


def attributes(path):
    return [node for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))) if isinstance(node, ast.Attribute)]


def test_the_solvers_compute_through_every_function_of_the_book():
    used = {node.attr for path in sources("analytic") for node in attributes(path) if ast.unparse(node.value) == "book"}
    assert {name for name, value in vars(book).items() if getattr(value, "__module__", "") == book.__name__} <= used


def private_names(package):
    """The names with a leading underscore that a package's classes define."""
    trees = [ast.parse(path.read_text(encoding="utf-8")) for path in sources(package)]
    nodes = [node for tree in trees for node in ast.walk(tree)]
    names = {node.name for node in nodes if isinstance(node, ast.FunctionDef | ast.ClassDef)}
    names |= {node.attr for node in nodes if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)}
    return {name for name in names if name.startswith("_") and not name.startswith("__")}


def test_nothing_private_of_the_engine_is_touched_from_outside():
    private = private_names("analytic") - private_names("pp_bayeslin")
    assert "_given_sd" in private
    touched = [(path.name, node.attr) for path in sources("pp_bayeslin") for node in attributes(path)]
    touched += [(path.name, name.rpartition(".")[2]) for path in sources("pp_bayeslin") for name in imports(path)]
    assert [pair for pair in touched if pair[1] in private] == []


@pytest.mark.slow
def test_a_type_checker_sees_real_types(tmp_path):
    pytest.importorskip("mypy")
    (script := tmp_path / "user.py").write_text(
        "import pp_bayeslin as pb\n"
        "exact = pb.LinearModel(pb.Normal(0, sd=1), noise_sd=1).fit([1], [1])\n"
        "print(exact.predict_y([2]).sd, exact.model.features, pb.validate(exact.sample(9), exact).verdict)\n"
        "pb.valdate(1, 2)\n"
        "pb.validate(exact.sample(9), exact).verdikt\n"
        "exact.meen\n"
    )
    command = [sys.executable, "-m", "mypy", "--follow-imports=silent", script]
    lines = subprocess.run(command, capture_output=True, text=True, cwd=ROOT).stdout.splitlines()
    assert {line.split(":")[1] for line in lines if ": error:" in line} == {"4", "5", "6"}
