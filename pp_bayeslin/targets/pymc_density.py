"""Somebody's PyMC model as a density on unconstrained space, as PyMC's own samplers see it."""

import hashlib
from functools import cached_property
from typing import Any

import numpy as np

from analytic import InputError
from analytic.arrays import Array
from pp_bayeslin.compat.pymc import interpret, pm, pt
from pp_bayeslin.extraction.density import Density


class PyMCDensity:
    """Over the free variables, each transformed and flattened, in the model's order. Points are rows."""

    def __init__(self, model: Any) -> None:
        if discrete := [variable.name for variable in model.free_RVs if variable.dtype[0] != "f"]:
            raise InputError(f"a target has a gradient, so it cannot hold the discrete variables {discrete}")
        self._model, self._density = model, Density(model)
        self.dim = self._density.size

    @cached_property
    def _value(self) -> Any:
        return self._density.graph.sum()

    @cached_property
    def _logp(self) -> Any:
        return pm.pytensorf.compile([self._density.vector], [self._value])

    @cached_property
    def _logp_and_grad(self) -> Any:
        return pm.pytensorf.compile([self._density.vector], [self._value, pt.grad(self._value, self._density.vector)])

    @cached_property
    def _constrained(self) -> Any:
        free = self._model.replace_rvs_by_values(self._model.free_RVs)
        return interpret([self._density.vector], self._density.of_vector(free))

    @cached_property
    def variables(self) -> dict[str, tuple[int, ...]]:
        """The free variables' shapes, once constrained."""
        values = zip(self._model.free_RVs, self._constrained(self._density.start), strict=True)
        return {variable.name: np.shape(x) for variable, x in values}

    def evaluate(self, u: Array, with_gradient: bool) -> tuple[Array, Array | None]:
        found = list(map(self._logp_and_grad if with_gradient else self._logp, np.ascontiguousarray(u)))
        return np.array([each[0] for each in found]), np.array([each[1] for each in found]) if with_gradient else None

    def constrain(self, u: Array) -> dict[str, Array]:
        found = list(map(self._constrained, np.ascontiguousarray(u)))
        shapes = enumerate(self.variables.items())
        return {name: np.reshape([each[i] for each in found], (len(u), *shape)) for i, (name, shape) in shapes}

    @property
    def fingerprint(self) -> str:
        """Changes with the variables, and with anything that changes the density at a few fixed points."""
        points = self._density.start + np.random.default_rng(0).uniform(-1, 1, (3, self.dim))
        terms = [f"{term:.10g}" for point in points for term in self._density.factors(point)]
        return hashlib.sha256(repr((self.variables, terms)).encode()).hexdigest()[:16]
