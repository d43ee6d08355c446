import inspect
import json
import re
from dataclasses import replace
from fractions import Fraction
from functools import cache
from importlib import import_module
from operator import attrgetter
from pathlib import Path

import numpy as np
import pytest
import scipy.stats
from hypothesis import given, settings
from hypothesis import strategies as st

from analytic import book
from pp_bayeslin.cli import main
from pp_bayeslin.derivations import identities
from pp_bayeslin.derivations.identities import IDENTITIES, verify
from pp_bayeslin.derivations.identities.arithmetic import Density, det, inv
from pp_bayeslin.derivations.identities.examples import Example
from pp_bayeslin.derivations.identities.numerical import bump_kernel


@settings(max_examples=3)
@given(st.integers(0, 2**32))
def test_every_identity_holds_and_the_algebraic_ones_exactly(seed):
    outcomes = verify(seed=seed)
    assert [o.identity.name for o in outcomes if not o.holds] == []
    assert [o.exact_residual for o in outcomes if o.identity.rational] == [0] * 11


def perturbed(identity, side, part, factor, exact):
    """With one part of one side multiplied, in one kind of arithmetic only."""

    def sides(example):
        both = [list(parts) for parts in identity.sides(example)]
        if isinstance(example.noise_var, Fraction) == exact:
            both[side][part] = both[side][part] * factor
        return both

    return replace(identity, sides=sides)


@pytest.mark.parametrize("identity", IDENTITIES, ids=lambda identity: identity.name)
def test_each_fails_when_any_part_of_either_side_is_perturbed(identity):
    known = {}

    def remembered(example):
        key = example.phi.shape, example.phi.dtype
        if key not in known:
            known[key] = identity.sides(example)
        return known[key]

    quick = replace(identity, sides=remembered)
    assert verify([quick])[0].holds
    changes = [(1 + 1e-8, False), (np.nan, False)] + [(1 + Fraction(1, 10**40), True)] * identity.rational
    parts = range(len(next(iter(known.values()))[0]))
    wrong = [perturbed(quick, side, part, *change) for side in (0, 1) for part in parts for change in changes]
    assert not any(outcome.holds for outcome in verify(wrong))


def test_a_slip_in_the_posterior_fails_every_identity_that_rests_on_it(monkeypatch):
    monkeypatch.setattr(Example, "A", property(lambda e: e.phi.T @ e.phi / e.noise_var + e.prior_cov))
    held = {o.identity.name for o in verify([i for i in IDENTITIES if i.rational]) if o.holds}
    assert held == {"likelihood", "kernel_trick"}


def test_a_float_cannot_pass_for_exact():
    with pytest.raises(TypeError, match="float"):
        verify([replace(IDENTITIES[0], sides=lambda e: ((0.5,), (0.5,)))])


def test_fractions_give_the_known_inverse_of_hilberts_matrix_and_pivot():
    hilbert = np.array([[Fraction(1, i + j + 1) for j in range(3)] for i in range(3)])
    assert inv(hilbert).tolist() == [[9, -36, 30], [-36, 192, -180], [30, -180, 180]]
    assert det(hilbert) == Fraction(1, 2160)
    assert det(np.array([[0, 2], [3, 1]], object)) == -6


def test_a_density_in_parts_is_scipys():
    cov, x = np.array([[2, 0.5], [0.5, 1]]), np.array([0.3, -1])
    square, determinant, dimension = Density.normal(x, 0, cov).parts()
    ours = np.exp(-square / 2) / np.sqrt((2 * np.pi) ** dimension * determinant)
    assert ours == pytest.approx(scipy.stats.multivariate_normal(cov=cov).pdf(x), rel=1e-13)


def test_bumps_approach_the_squared_exponential_as_they_multiply():
    x = np.linspace(-2, 2, 9)
    errors = [np.abs(bump_kernel(x, 1, count) - np.exp(-((x[:, None] - x) ** 2) / 2)).max() for count in (8, 16, 32)]
    assert errors[0] > 0.1 > errors[1] > 1e-4 > errors[2]


def test_the_command(capfd, monkeypatch):
    assert main(["identities", "--json"]) == 0
    printed = json.loads(capfd.readouterr().out)
    assert (printed["verdict"], len(printed["identities"])) == ("pass", len(IDENTITIES))
    assert printed["identities"][0] | {"residual": 0} == {
        "name": "likelihood",
        "statement": IDENTITIES[0].statement,
        "equation": "2.3",
        "residual": 0,
        "exact_residual": 0,
        "verdict": "pass",
    }
    assert main(["identities", "--seed", "-1"]) == 2
    monkeypatch.setattr(identities, "IDENTITIES", [IDENTITIES[1], perturbed(IDENTITIES[0], 0, 0, 2, True)])
    assert main(["identities"]) == 1
    assert re.search(r"2\.7 .* pass\s+Likelihood.* 2\.3 .* 0\.5 +FAIL\s+FAIL: 1 of 2", capfd.readouterr().out)


@cache
def page():
    return (Path(__file__).parents[2] / "docs" / "mathematics.md").read_text(encoding="utf-8")


def test_the_page_covers_every_identity_and_points_to_code_that_exists():
    assert [i.name for i in IDENTITIES if f"`{i.name}`" not in page()] == []
    pointers = re.findall(r"`((?:analytic|pp_bayeslin)[\w.]+):([\w.]+)`", page())
    assert pointers
    for module, name in pointers:
        attrgetter(name)(import_module(module))


def test_the_page_quotes_every_function_of_the_book_as_it_stands():
    functions = [value for value in vars(book).values() if getattr(value, "__module__", "") == book.__name__]
    quoted = [
        f"def {f.__name__}({', '.join(inspect.signature(f).parameters)}):\n{inspect.getsource(f).splitlines()[-1]}\n"
        for f in functions
    ]
    assert len(quoted) == page().count("\ndef ")
    assert [text for text in quoted if text not in page()] == []
