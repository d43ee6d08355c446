"""Somebody's model on a tape: its log density and its named variables, as functions of the vector a sampler sees."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Mapping
from functools import cached_property

import numpy as np
from pytensor.compile.sharedvalue import SharedVariable

from analytic.arrays import Array, Indices
from analytic.errors import InputError
from pp_bayeslin.compat.pymc import ancestors
from pp_bayeslin.extraction.density import Density, has_flat_prior
from pp_bayeslin.extraction.graph.tape import Replay, Tape
from pp_bayeslin.extraction.graph.tracing import Tracer, Untraceable, Variable
from pp_bayeslin.extraction.recognising import Model, centrings, pymc_model, unreported


class Traced:
    """The model as it is now: later calls of `pm.set_data` change nothing here. Tracing waits until it is needed."""

    def __init__(self, given: Model) -> None:
        model = pymc_model(given)
        if not model.free_RVs:
            raise InputError("pm_model has no free variables, so it has no posterior")
        self.density, self.centrings, self.unreported = Density(model), centrings(given), unreported(given)
        self.free: dict[str, Variable] = {rv.name: rv for rv in model.free_RVs}
        self.observed: dict[str, Variable] = {rv.name: rv for rv in model.observed_RVs}
        self.transforms = {name: model.rvs_to_transforms[rv] for name, rv in self.free.items()}
        self._deterministics, self._values = list(model.deterministics), dict(model.rvs_to_values)
        self.has_flat_prior, self.labels = has_flat_prior(model), self.density.labels_of
        self.dims, self.coords, self.input_labels = self.density.dims, self.density.coords, self.density.labels
        graphs = [self.density.graph, *model.basic_RVs, *self._deterministics, *self._values.values()]
        self._data = {
            x: x.get_value() for x in ancestors(graphs) if isinstance(x, SharedVariable) and hasattr(x, "dtype")
        }

    def is_discrete(self, name: str) -> bool:
        return not self.free[name].dtype.startswith("float")

    @cached_property
    def candidates(self) -> dict[str, Indices]:
        """The places of the variables that could be Gaussian: those with no transform, or a linear one."""
        return {
            name: self.density.where[name]
            for name, transform in self.transforms.items()
            if not self.is_discrete(name) and (transform is None or transform.name == "zerosum")
        }

    @cached_property
    def tracer(self) -> Tracer:
        tracer = Tracer(self.density.start, self._data, np.concatenate([np.zeros(0, int), *self.candidates.values()]))
        tracer.bind(self.density.vector, tracer.inputs)
        for name, rv in self.free.items():
            value, transform = self._values[rv], self.transforms[name]
            tracer.bind(value, tracer.inputs[self.density.where[name]].reshape(self.density.shapes[name]))
            tracer.bind(rv, tracer.trace(transform.backward(value, *rv.owner.inputs) if transform else value))
        for rv in self.observed.values():
            with contextlib.suppress(Untraceable):
                tracer.bind(rv, tracer.trace(self._values[rv]))
        return tracer

    @property
    def tape(self) -> Tape:
        return self.tracer.tape

    @cached_property
    def factors(self) -> dict[str, Indices]:
        """The log density of each variable and potential."""
        try:
            return dict(zip(self.density.factor_names, self.tracer.trace(self.density.graph), strict=True))
        except Untraceable:
            raise InputError(
                "pm_model's log density is random, so it has no exact posterior. Use the whole data in place of "
                "pm.Minibatch, and make every random variable a named one."
            ) from None

    @cached_property
    def total(self) -> Indices:
        return self.tape.total(np.array(list(self.factors.values())))

    @cached_property
    def variables(self) -> dict[str, Indices]:
        """The free variables and then the deterministics, in the shapes and units in which a run reports them."""
        found = {name: self.tracer.trace(rv) for name, rv in self.free.items()}
        for deterministic in self._deterministics:
            with contextlib.suppress(Untraceable):  # one that draws fresh noise is no function of the parameters
                found[deterministic.name] = self.tracer.trace(deterministic)
        for name, (slopes, means) in self.centrings.items():
            ids = np.vstack([found[x].reshape(-1, found[name].size) for x in (name, *slopes)])
            sums = self.tape.linear(np.arange(ids.shape[1]), ids, np.append(1, -means)[:, None], ids.shape[1])
            found[name] = sums.reshape(found[name].shape)
        return found

    def replay(self, ids: Indices) -> Replay:
        return Replay(self.tape, self.tracer.inputs, ids)

    def log_jacobian(self, vectors: Array) -> Array:
        """What the transforms add to the log density."""
        terms = [
            self.tracer.trace(transform.log_jac_det(self._values[rv], *rv.owner.inputs)).ravel()
            for name, rv in self.free.items()
            if (transform := self.transforms[name])
        ]
        return self.replay(self.tape.total(np.concatenate([np.zeros(0, int), *terms])))(vectors)[0]

    def holders(self, places: Indices) -> tuple[str, ...]:
        """The free variables that have an entry at any of these places of the vector."""
        return tuple(name for name, at in self.density.where.items() if np.isin(at, places).any())

    @cached_property
    def _forward(self) -> Replay:
        shapes = [self.variables[name].shape for name in self.free]
        ends = np.cumsum([math.prod(shape) for shape in shapes])
        start = self.replay(np.concatenate([self.variables[name].ravel() for name in self.free]))
        tracer, outputs = Tracer(start(self.density.start[:, None])[:, 0], self._data), []
        for (name, rv), ids, shape in zip(self.free.items(), np.split(tracer.inputs, ends[:-1]), shapes, strict=True):
            tracer.bind(rv, ids.reshape(shape))
            transform = self.transforms[name]
            outputs.append(tracer.trace(transform.forward(rv, *rv.owner.inputs) if transform else rv).ravel())
        return Replay(tracer.tape, tracer.inputs, np.concatenate(outputs))

    def vectors(self, values: Mapping[str, Array], count: int) -> Array:
        """The sampler's vector, a column for each draw, from variables with a column for each draw.

        It is NaN for a variable that is missing or out of bounds.
        """
        own = {name: values.get(name, np.full((self.variables[name].size, count), np.nan)) for name in self.free}
        for name, (slopes, means) in self.centrings.items():
            own[name] = own[name] + np.tensordot(
                means, np.vstack([own[x] for x in slopes]).reshape(len(means), -1, count), 1
            )
        return self._forward(np.vstack(list(own.values())))
