"""What every answer for somebody's model offers: its names, and the judging of its predictive draws."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from analytic.arrays import Array, Indices, Seed, generator, require_memory, sample_shape
from analytic.errors import InputError
from pp_bayeslin.extraction.answers.marginals import Marginals, Sampled, Variable
from pp_bayeslin.extraction.answers.predictive import predictive_scores
from pp_bayeslin.extraction.answers.reading import Reading, as_columns
from pp_bayeslin.extraction.solving.block import Block
from pp_bayeslin.extraction.traced import Traced


class OfModel(ABC):
    _traced: Traced

    @property
    def coords(self) -> Mapping[str, tuple[object, ...]]:
        """The labels along each of the model's dimensions."""
        return dict(self._traced.coords)

    @property
    def dims(self) -> Mapping[str, tuple[str, ...]]:
        """The dimensions of each variable that has them."""
        return dict(self._traced.dims)

    @property
    def observed(self) -> Mapping[str, tuple[int, ...]]:
        """The name and shape of each observed variable."""
        return {name: self._traced.tracer.trace(rv).shape for name, rv in self._traced.observed.items()}

    def _shapes(self, names: Collection[str]) -> dict[str, tuple[int, ...]]:
        return {name: ids.shape for name, ids in self._traced.variables.items() if name in names}

    @abstractmethod
    def _read(self, columns: Mapping[str, Array]) -> Array:
        """The sampler's vectors from draws, or an error that names what the draws lack."""

    def predictive_scores(
        self, values: Mapping[str, ArrayLike], predicted: Mapping[str, ArrayLike]
    ) -> dict[str, Array]:
        """Posterior predictive draws as independent standard normals, given the draws that they were made from.

        An observed variable for which PyMC has no CDF is left out.
        """
        columns, leading = as_columns(values, self._shapes(values))
        (drawn, own), vectors = as_columns(predicted, shapes := self.observed), self._read(columns)
        if own != leading:
            raise InputError(f"there are {own} predictive draws but {leading} of the parameters; each needs its own")
        scores = {name: predictive_scores(self._traced, name, vectors, x) for name, x in drawn.items()}
        return {name: z.T.reshape(leading + shapes[name]) for name, z in scores.items() if z is not None}


class ByName(OfModel):
    """A whole posterior, whose variables can be asked for by name."""

    @abstractmethod
    def _vectors(self, count: int, rng: np.random.Generator) -> Array:
        """Independent draws of the sampler's vector, as columns."""

    @abstractmethod
    def _marginals(self, name: str) -> Marginals: ...

    def _sampled(self, ids: Indices) -> Sampled:
        count = int(np.clip(2e7 / (len(ids) + self._traced.density.size), 4000, 400_000))
        require_memory((count, len(ids)), 4, "This variable", "Use .draws, with fewer draws.")
        return Sampled(self._traced.replay(ids)(self._vectors(count, np.random.default_rng(0))).T)

    @cached_property
    def _views(self) -> dict[str, Variable]:
        return {}

    def __contains__(self, name: object) -> bool:
        return name in self._traced.variables

    def __getitem__(self, name: str) -> Variable:
        """Any free or deterministic variable, in its own shape and units."""
        traced = self._traced
        if not isinstance(name, str) or name not in self:
            raise InputError(
                f"the model has no free or deterministic variable {name!r}; it has {list(traced.variables)}"
            )
        if name not in self._views:
            shape, dims = traced.variables[name].shape, traced.dims.get(name, ())
            self._views[name] = Variable(self._marginals(name), traced.labels(name, shape), shape, dims, traced.coords)
        return self._views[name]

    def draws(self, size: int | tuple[int, ...], *, seed: Seed = None) -> dict[str, Array]:
        """Independent draws of every free and deterministic variable, each with shape ``size +`` its own."""
        shape, variables = sample_shape(size), self._traced.variables
        require_memory((*shape, sum(ids.size for ids in variables.values())), 3, "This sample", "Ask for fewer draws.")
        vectors = self._vectors(math.prod(shape), generator(seed))
        return {name: self._traced.replay(ids)(vectors).T.reshape(shape + ids.shape) for name, ids in variables.items()}


class WithBlock(OfModel):
    """An answer that knows the Gaussian block."""

    _block: Block

    @property
    def closed_form(self) -> tuple[str, ...]:
        """The free variables that are wholly Gaussian given the others."""
        rest = self._traced.holders(self._block.rest)
        return tuple(name for name in self._traced.free if name not in rest)

    @property
    def optional(self) -> tuple[str, ...]:
        """The variables that a run need not hold."""
        return (*self._traced.unreported, *(name for name in self._traced.variables if name not in self._traced.free))

    def _is_short(self, name: str) -> bool:
        """A deterministic with an entry for each row of the data costs much to judge, and adds nothing."""
        return 0 < self._traced.variables[name].size <= max(100, self._block.size)

    def _read(self, columns: Mapping[str, Array]) -> Array:
        reading = Reading(self._block, list(columns))
        if reading.missing:
            raise InputError(f"the draws lack {', '.join(reading.missing)}, and nothing that they hold determines it")
        return reading.vectors(columns)
