"""From draws under the user's names, back to the vector that a sampler sees."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping

import numpy as np
from numpy.typing import ArrayLike

from analytic.arrays import Array, Indices, numeric
from analytic.errors import InputError
from pp_bayeslin.extraction.solving.block import Block
from pp_bayeslin.extraction.solving.conditional import adding


def as_columns(
    values: Mapping[str, ArrayLike], shapes: Mapping[str, tuple[int, ...]]
) -> tuple[dict[str, Array], tuple[int, ...]]:
    """Those of the variables that have a shape here, with a column for each draw; and the draws' leading shape."""
    columns, leading = {}, None
    for name, shape in shapes.items():
        if name in values:
            x = numeric(values[name], name).astype(float)
            leading = x.shape[: x.ndim - len(shape)] if leading is None else leading
            if x.shape != leading + shape:
                raise InputError(f"the draws of {name} must have shape {leading + shape}, but they have {x.shape}")
            columns[name] = x.reshape(math.prod(leading), math.prod(shape)).T
    if leading is None:
        raise InputError(f"the draws hold {list(values)}, but none of {list(shapes)}")
    return columns, leading


class Reading:
    """For draws that hold `names`. A Gaussian variable that is missing is solved for, as z is from `mu + tau * z`.

    Attributes
    ----------
    has_rest
        Whether those variables determine θ.
    missing
        The free variables that they do not determine.
    """

    def __init__(self, block: Block, names: Collection[str]) -> None:
        self._block, traced = block, block.traced
        known = np.zeros(traced.density.size, bool)
        for name, at in traced.density.where.items():
            known[at] = {name, *traced.centrings.get(name, ((),))[0]} <= set(names)
        self.has_rest, self._known = bool(known[block.rest].all()), known[block.places]
        self._sources = [
            x for x in names if x not in traced.free and block.expansion.degree[traced.variables[x]].max(initial=0) == 1
        ]
        self._stages: list[Indices] = []
        if self.has_rest and self._sources and not known.all():
            known[block.places] = self._plan()
        self.missing = traced.holders(np.flatnonzero(~known))

    def _plan(self) -> Array:
        """Each stage takes the rows that have one unknown entry left. Returns what is known after the last."""
        ids = np.concatenate([self._block.traced.variables[name].ravel() for name in self._sources])
        self._row, self._column, coefficients = self._block.expansion.linear(ids)
        self._coefficients, known = self._block.replay(coefficients), np.append(True, self._known)
        while True:
            unknown = ~known[self._column]
            alone = np.flatnonzero(unknown & (np.bincount(self._row, unknown)[self._row] == 1))
            if not len(alone):
                return known[1:]
            self._stages.append(alone[np.unique(self._column[alone], return_index=True)[1]])
            known[self._column[alone]] = True

    def vectors(self, columns: Mapping[str, Array]) -> Array:
        block, count = self._block, next(iter(columns.values())).shape[1]
        vectors = block.traced.vectors(columns, count)
        if self._stages:
            seen, values = np.vstack([columns[name] for name in self._sources]), self._coefficients(vectors[block.rest])
            v = np.vstack(
                [np.ones(count), np.where(self._known[:, None], vectors[block.places] - block.base[:, None], 0)]
            )
            for terms in self._stages:
                own = np.isin(self._row, rows := self._row[terms])
                with np.errstate(all="ignore"):
                    so_far = adding(self._row[own], len(seen))[rows] @ (values[own] * v[self._column[own]])
                    v[self._column[terms]] = (seen[rows] - so_far) / values[terms]
            vectors[block.places] = block.base[:, None] + v[1:]
        return vectors
