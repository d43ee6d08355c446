"""Pairing each exact distribution with the draws of its variables."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from math import prod
from typing import Any

import numpy as np

from analytic.distributions.protocol import Array, Distribution, Exact
from analytic.errors import InputError
from pp_bayeslin.draws import Draws, read_draws


@dataclass(frozen=True, eq=False)
class Part:
    """One exact distribution, and the draws that were compared with it, of shape (chain, draw, d)."""

    distribution: Distribution
    draws: Array
    exact: Exact

    @property
    def owners(self) -> list[str]:
        """The variable that each coordinate belongs to."""
        return [name for name, shape in self.distribution.variables.items() for _ in range(prod(shape))]


def gather(source: Any, exact: Exact | Sequence[Exact], var: Any, layout: Any) -> tuple[list[Part], Draws, list[str]]:
    """Read the draws once, and give each exact answer its share. The notes say what was left unjudged."""
    answers: list[Any] = list(exact) if isinstance(exact, list | tuple) else [exact]
    if not answers or not all(hasattr(type(answer), "joint") for answer in answers):
        raise InputError(
            f"exact must be a posterior, a predictive or a Normal, or a list of them, but it is {_describe(exact)}. "
            "The call is validate(draws, exact), with exact = model.fit(X, y)."
        )
    wanted: dict[str, tuple[int, ...]] = {}
    for answer in answers:
        if twice := sorted(wanted.keys() & answer.drawable.keys()):
            raise InputError(f"exact holds two answers for {twice[0]!r}; validate them one at a time.")
        wanted |= answer.drawable
    labels = {name: entries for answer in answers for name, entries in _labels(answer.joint()).items()}
    run = read_draws(source, wanted, var=var, layout=layout, names=labels)

    parts: list[Part] = []
    notes = list(run.notes)
    for answer in answers:
        found = [name for name in answer.drawable if name in run.values]
        if not found:
            raise InputError(
                f"draws has {list(run.values)} but not {list(answer.drawable)}; "
                "map the names with var=, or leave that answer out of exact."
            )
        judged: set[str] = set()
        # Where weights come with only some of the scales, each group has an exact distribution but not the whole.
        while left := [name for name in found if _quantity(name) not in judged]:
            distribution = answer.joint(left)
            draws = np.concatenate([_flat(run.values[name]) for name in distribution.variables], axis=2)
            draws.flags.writeable = False
            parts.append(Part(distribution, draws, answer))
            if judged:
                notes.append(f"Judged apart from the other variables, since a scale is missing: {', '.join(left)}.")
            judged |= {_quantity(name) for name in distribution.variables}
        if missing := [name for name in answer.joint().variables if _quantity(name) not in judged]:
            notes.append(f"Not judged, because the draws do not hold them: {', '.join(missing)}.")
    if len({part.draws.shape[:2] for part in parts}) > 1:
        raise InputError("draws has a different number of chains or draws for different variables.")
    return parts, run, notes


def _flat(values: Array) -> Array:
    return values.reshape(*values.shape[:2], -1)


def _labels(distribution: Distribution) -> dict[str, tuple[str, ...]]:
    """The names of each vector's entries, by which labelled draws are matched."""
    names = iter(distribution.names)
    labels = {name: tuple(islice(names, prod(shape))) for name, shape in distribution.variables.items()}
    return {name: entries for name, entries in labels.items() if len(distribution.variables[name]) == 1}


def _quantity(name: str) -> str:
    """A scale and its square are one unknown."""
    return name.removesuffix("_var").removesuffix("_sd")


def _describe(value: object) -> str:
    if isinstance(value, list | tuple):
        return f"a list of [{', '.join(type(item).__name__ for item in value[:3])}]"
    return f"of type {type(value).__name__}"
