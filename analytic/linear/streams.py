"""Rows that do not fit in memory: an iterable of chunks, or a Dask array or frame.

Dask is used through the methods of the collections themselves, so that this package need not import it.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from analytic.arrays import Array
from analytic.errors import InputError
from analytic.linear.fitting import STREAM_WORDS, Reduced, merge, reduce_rows
from analytic.linear.summary import summarise
from analytic.models.features import Design
from analytic.models.inputs import Inputs, Layout, read_targets, target_sums
from analytic.models.noise import Noise

if TYPE_CHECKING:
    from analytic.linear.model import LinearModel

#: The wide arithmetic that prepares the integration takes minutes at this size.
_MOST_WEIGHTS_WITH_UNKNOWNS = 2000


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
    model: LinearModel, X: Any, y: Any, *, like: Layout | None = None, first_row: int = 0, noise_sd: Any = None
) -> Part:
    inputs = Inputs(X, "X", like, table=model.features.reads_tables)
    inputs.first_row = first_row
    targets, design = read_targets(y, inputs), Design(model.features, inputs)
    return reduce_design(model, design, targets, model.noise.at_new_rows(noise_sd, len(inputs), "X"))


def reduce_design(model: LinearModel, design: Design, targets: Array, noise: Noise) -> Part:
    """Unknown noise is taken as 1, since the posterior scales the sums itself."""
    if model.unknowns:
        if design.size > _MOST_WEIGHTS_WITH_UNKNOWNS:
            raise InputError(
                f"the design has {design.size:,} weights, but scales can be integrated out for at most "
                f"{_MOST_WEIGHTS_WITH_UNKNOWNS:,}. Give {', '.join(model.unknowns)} as a number, or, if the rows are "
                "few, fit model.as_gp()."
            )
        data: Reduced = summarise(design, targets, Noise.read(1.0) if noise.prior else noise, STREAM_WORDS)
    else:
        data = reduce_rows(design, targets, noise, model._weight_prior(design.size))
    return Part.of(data, design, targets, own_noise=noise.constant_sd != model.noise.constant_sd)


def reduce_chunks(model: LinearModel, chunks: Any) -> Part:
    """Reduce an iterable of (X, y), holding one chunk at a time."""
    if not isinstance(chunks, Iterable) or hasattr(chunks, "shape"):
        raise InputError("y is missing: pass X and y, or an iterable of (X, y) chunks")
    if model.noise.cov is not None:
        raise InputError("noise_cov ties the rows together, so they cannot be fitted in chunks")
    total: Part | None = None
    for number, chunk in enumerate(chunks):
        if not isinstance(chunk, tuple | list) or len(chunk) != 2 or np.ndim(chunk[1]) == 0:
            raise InputError(f"y is missing, and item {number} of X is not a chunk (X, y)")
        seen, sd = total.data.rows if total else 0, model.noise.sd
        own_sd = sd[seen : seen + len(chunk[1])] if isinstance(sd, np.ndarray) else None
        part = reduce_chunk(model, *chunk, like=total.layout if total else None, first_row=seen, noise_sd=own_sd)
        total = total.merge(part) if total else part
    if total is None:
        raise InputError("X yielded no chunks; an iterator can be read only once")
    model.noise.require_rows(total.data.rows)
    return total


def is_dask(value: Any) -> bool:
    return hasattr(value, "__dask_graph__") and hasattr(value, "to_delayed")


def _reduce_block(X: Any, y: Any, *, model: LinearModel) -> Part:
    try:
        return reduce_chunk(model, X, y)
    except InputError as error:
        raise InputError(f"{error} (rows are counted within one block of X)") from None


def reduce_dask(model: LinearModel, X: Any, y: Any) -> Part:
    """Reduce each block where it lives, then merge pairs of parts as a tree, on the active scheduler."""
    if model.noise.rows is not None:
        raise InputError(f"with Dask, {model.noise.name} must be one number or a prior; fit (X, y) chunks instead")
    if not (is_dask(X) and is_dask(y)):
        raise InputError("X and y must both be Dask collections, or neither")
    reduce = partial(_reduce_block, model=model)
    if hasattr(X, "map_partitions") and hasattr(y, "map_partitions"):
        if X.npartitions != y.npartitions:
            raise InputError(f"X has {X.npartitions} partitions but y has {y.npartitions}; take both from one frame")
        parts = [x.pipe(reduce, target) for x, target in zip(X.to_delayed(), y.to_delayed(), strict=True)]
    else:
        X, y = (a.to_dask_array(lengths=True) if hasattr(a, "map_partitions") else a for a in (X, y))
        X, y = (a.compute_chunk_sizes() if np.isnan(a.shape).any() else a for a in (X[:], y[:]))
        if len(X) != len(y):
            raise InputError(f"X has {len(X)} rows but y has {len(y)} values")
        X = X.rechunk(dict.fromkeys(range(1, X.ndim), -1))
        y = y.reshape((len(y),) + (1,) * (X.ndim - 1)).rechunk({0: X.chunks[0]})
        parts = list(X.map_blocks(reduce, y, meta=np.empty((0,) * X.ndim, object)).to_delayed().ravel())
    while len(parts) > 1:
        parts = [a.merge(b) for a, b in zip(parts[::2], parts[1::2], strict=False)] + parts[len(parts) // 2 * 2 :]
    return parts[0].compute()
