"""Rows that do not fit in memory: an iterable of chunks, or a Dask array or frame.

Dask is used through the methods of the collections themselves, so that this package need not import it.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from analytic.arrays import Array, Table
from analytic.errors import InputError
from analytic.labels import labels_of, require_same_rows
from analytic.models.assumptions import LinearAssumptions
from analytic.models.base import read_inputs
from analytic.models.features import Design
from analytic.models.inputs import Layout, read_targets, target_sums
from analytic.models.noise import Given, Noise
from analytic.solvers.routes import Reduced, merge, reduce_rows


@dataclass(frozen=True)
class Part:
    """Some reduced rows, with what a posterior needs to know of their columns."""

    data: Reduced
    layout: Layout
    names: tuple[str, ...]
    y_sums: Array
    #: Whether any rows came with a noise sd of their own.
    own_noise: bool = False

    @staticmethod
    def of(data: Reduced, design: Design, y: Array, *, own_noise: bool = False) -> Part:
        return Part(data, design.inputs.layout, design.names, target_sums(y), own_noise)

    def merge(self, other: Part) -> Part:
        if other.names != self.names:
            raise InputError(f"the parts of X give different features: {self.names[:8]} and {other.names[:8]}")
        columns = self.layout.columns, other.layout.columns
        if self.names[0] == "w[0]" and None not in columns and columns[0] != columns[1]:
            raise InputError(f"the parts of X have different columns, {columns[0]} and {columns[1]}")
        data, sums = merge(self.data, other.data), self.y_sums + other.y_sums
        return Part(data, self.layout, self.names, sums, self.own_noise or other.own_noise)


def reduce_chunk(
    model: LinearAssumptions,
    X: Table,
    y: ArrayLike,
    like: Layout | None = None,
    noise: Given = None,
    first_row: int = 0,
) -> Part:
    """`noise` is that of these rows, if it is not the model's."""
    inputs = read_inputs(model, X, "X", like)
    inputs.first_row = first_row
    targets, design = read_targets(y, inputs), Design(model.features, inputs)
    return reduce_design(model, design, targets, model.noise.at_new_rows(noise, inputs))


def reduce_design(model: LinearAssumptions, design: Design, targets: Array, noise: Noise) -> Part:
    data = reduce_rows(design, targets, noise, model._prior_of(design.names), model.unknowns)
    return Part.of(data, design, targets, own_noise=noise.constant_sd != model.noise.constant_sd)


def reduce_chunks(model: LinearAssumptions, chunks: object) -> Part:
    """Reduce an iterable of (X, y), holding one chunk at a time."""
    if not isinstance(chunks, Iterable) or hasattr(chunks, "shape"):
        raise InputError("y is missing: pass X and y, or an iterable of (X, y) chunks")
    if model.noise.cov is not None:
        raise InputError("noise_cov ties the rows together, so they cannot be fitted in chunks")
    total: Part | None = None
    labels: list[Hashable] = []
    for number, chunk in enumerate(chunks):
        if not isinstance(chunk, tuple | list) or len(chunk) != 2 or np.ndim(chunk[1]) == 0:
            raise InputError(f"y is missing, and item {number} of X is not a chunk (X, y)")
        seen = total.data.rows if total else 0
        own = sd[seen : seen + len(chunk[1])] if isinstance(sd := model.noise.sd, np.ndarray) else None
        part = reduce_chunk(model, chunk[0], chunk[1], total.layout if total else None, own, seen)
        total = total.merge(part) if total else part
        if model.noise.labels is not None:
            labels.extend(next((x for x in map(labels_of, chunk) if x is not None), ()))
    if total is None:
        raise InputError("X yielded no chunks; an iterator can be read only once")
    model.noise.require_rows(total.data.rows)
    require_same_rows(model.noise.labels, labels, model.noise.name, "X")
    return total


def is_dask(value: object) -> bool:
    return hasattr(value, "__dask_graph__") and hasattr(value, "to_delayed")


def _shuffles(collection: Table) -> set[str]:
    """The steps of a graph that leave the rows of a partition in an order that differs from run to run."""
    names = {str(key[0] if isinstance(key, tuple) else key) for key in collection.__dask_graph__()}
    return {name for name in names if name.startswith(("diskshuffle", "shuffle-barrier"))}


def _require_shared_shuffles(X: Table, y: Table) -> None:
    if _shuffles(X) != _shuffles(y):
        raise InputError(
            "X and y are shuffled separately (by set_index, merge or sort_values), so their rows would not stay "
            "paired. Pass them as columns of one Dask frame, as in fit(frame[['x']], frame['y']), or cut both from "
            "one array."
        )


def _reduce_block(X: Table, y: Table, *, model: LinearAssumptions) -> Part:
    try:
        return reduce_chunk(model, X, y)
    except InputError as error:
        raise InputError(f"{error} (rows are counted within one block of X)") from None


def reduce_dask(model: LinearAssumptions, X: Table, y: Table) -> Part:
    """Reduce each block where it lives, then merge pairs of parts as a tree, on the active scheduler."""
    if model.noise.rows is not None:
        raise InputError(f"with Dask, {model.noise.name} must be one number or a prior; fit (X, y) chunks instead")
    if not (is_dask(X) and is_dask(y)):
        raise InputError("X and y must both be Dask collections, or neither")
    reduce = partial(_reduce_block, model=model)
    if hasattr(X, "map_partitions") and hasattr(y, "map_partitions"):
        if X.npartitions != y.npartitions:
            raise InputError(f"X has {X.npartitions} partitions but y has {y.npartitions}; take both from one frame")
        # Optimised apart, X and y would each get a shuffle of their own. Without one, that only saves reading columns.
        optimise = not (_shuffles(X) or _shuffles(y))
        blocks = [a.to_delayed(optimize_graph=optimise) for a in (X, y)]
        _require_shared_shuffles(blocks[0][0], blocks[1][0])
        parts = [x.pipe(reduce, target) for x, target in zip(*blocks, strict=True)]
    else:
        X, y = (a.to_dask_array(lengths=True) if hasattr(a, "map_partitions") else a for a in (X, y))
        _require_shared_shuffles(X, y)
        X, y = (a.compute_chunk_sizes() if np.isnan(a.shape).any() else a for a in (X[:], y[:]))
        if len(X) != len(y):
            raise InputError(f"X has {len(X)} rows but y has {len(y)} values")
        X = X.rechunk(dict.fromkeys(range(1, X.ndim), -1))
        y = y.reshape((len(y),) + (1,) * (X.ndim - 1)).rechunk({0: X.chunks[0]})
        parts = list(X.map_blocks(reduce, y, meta=np.empty((0,) * X.ndim, object)).to_delayed().ravel())
    while len(parts) > 1:
        parts = [a.merge(b) for a, b in zip(parts[::2], parts[1::2], strict=False)] + parts[len(parts) // 2 * 2 :]
    return parts[0].compute()
