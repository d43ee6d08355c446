"""The data of a twin, read by the engine's own rules so that both refuse the same input."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from analytic import GaussianProcess, InputError, LinearModel
from analytic.arrays import Array
from analytic.models.inputs import Inputs, read_targets


@dataclass(frozen=True)
class Rows:
    inputs: Inputs
    y: Array
    new: Inputs | None

    @staticmethod
    def read(model: LinearModel | GaussianProcess, X: Any, y: Any, X_new: Any) -> Rows:
        if not isinstance(model, LinearModel | GaussianProcess):
            hint = " It looks like a posterior: pass its .model." if hasattr(model, "log_normaliser") else ""
            raise InputError(f"model must be a LinearModel or a GaussianProcess, not a {type(model).__name__}.{hint}")
        if y is None or hasattr(X, "__dask_graph__"):
            raise InputError("a twin needs X and y in memory, not chunks or Dask collections")
        table = model.features.reads_tables if isinstance(model, LinearModel) else model.kernel._reads_tables
        inputs = Inputs(X, table=table)
        targets = read_targets(y, inputs).copy()
        model.noise.require_rows(len(inputs))
        new = None if X_new is None else Inputs(X_new, "X_new", inputs.layout, table=table)
        for given in (inputs, new):
            if given is not None and len(given) == 0:
                raise InputError(f"{given.name} has no rows, and a twin needs at least one")
        return Rows(inputs, targets, new)
