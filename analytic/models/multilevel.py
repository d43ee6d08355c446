"""The design and the prior of a model with group terms: the population weights first, and then each group's."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import scipy

from analytic.arrays import Array, Sparse, Table
from analytic.distributions.normal import Normal
from analytic.distributions.scales import ScalePrior
from analytic.errors import InputError
from analytic.models.features import Design, FeatureMap
from analytic.models.groups import Group, Membership
from analytic.models.inputs import Inputs, Layout
from analytic.models.priors import Flat
from analytic.solvers.prior import Correlated, WeightPrior


@dataclass(frozen=True)
class Multilevel(FeatureMap):
    """`population` sees X without the grouping columns. A new level is refused, or if `predicting` has no weight."""

    population: FeatureMap
    groups: tuple[Group, ...]
    predicting: bool = field(default=False, compare=False)
    reads_tables = True

    def __call__(self, X: Table) -> Array:
        return Design(self, X).matrix()

    def _own_columns(self, layout: Layout) -> tuple[str, ...]:
        return tuple(column for column in layout.columns or () if all(column != group.by for group in self.groups))

    def population_design(self, inputs: Inputs) -> Design:
        if self.population.reads_tables:
            return Design(self.population, inputs)
        if not (own := self._own_columns(inputs.layout)):  # only an intercept can be meant
            return Design(self.population, Inputs(np.ones(len(inputs)), inputs.name, Layout(1, ("Intercept",), True)))
        return Design(self.population, Inputs(inputs.values, inputs.name, Layout(len(own), own, False)))

    def memberships(self, inputs: Inputs, *, allow_new: bool) -> list[Membership]:
        if not hasattr(inputs.values, "columns"):
            raise InputError(
                f"group terms find their columns by name, so {inputs.name} must be a DataFrame, not a "
                f"{type(inputs.values).__name__}"
            )
        found = [group.membership(inputs.values, inputs.name) for group in self.groups]
        for group, own in zip(self.groups, found, strict=True):
            if own.new and not allow_new:
                raise InputError(
                    f"{inputs.name} has the level {own.new[0]!r} of {group.by!r}, which the model has no weights for. "
                    "Only predictions from a LinearModel's fit take new levels. Otherwise list them all in its Group, "
                    "or give from_formula rows of each."
                )
        return found

    def rows_of(self, inputs: Inputs) -> Callable[[slice, int], Sparse]:
        pairs = zip(self.groups, self.memberships(inputs, allow_new=self.predicting), strict=True)
        blocks = [block for group, own in pairs for block in own.indicators(0, len(group.levels))]
        whole = scipy.sparse.hstack([self.population_design(inputs).as_sparse(), *blocks], format="csr")
        whole.eliminate_zeros()
        return lambda rows, words: whole[rows]

    @property
    def group_weights(self) -> int:
        return sum(len(group.terms) * len(group.levels) for group in self.groups)

    def _weight_names(self, layout: Layout, size: int) -> tuple[str, ...]:
        if not self.population.reads_tables:
            layout = Layout(1, self._own_columns(layout) or ("Intercept",), False)
        own = self.population._weight_names(layout, size - self.group_weights)
        return (*own, *(name for group in self.groups for name in group.names))

    def given(self, values: Mapping[ScalePrior, float]) -> Multilevel:
        return replace(self, groups=tuple(group.given(values) for group in self.groups))

    def weight_prior(self, population: Normal | Flat, names: tuple[str, ...]) -> WeightPrior:
        own = WeightPrior.of(population, names[: len(names) - self.group_weights], whole=False)
        if own.dense is not None:
            raise InputError(
                "with group terms, the population weights need independent priors: give Normal's sd=, not a "
                "covariance or an earlier posterior. To add rows to a fit, use its update(X, y)."
            )
        start, blocks = len(own.mean), []
        mean, sd = (np.pad(x, (0, self.group_weights)) for x in (own.mean, own.sd))
        unknown = {scale: np.pad(places, (0, self.group_weights)) for scale, places in own.unknown.items()}
        for group in self.groups:
            places = start + np.arange(len(group.terms) * len(group.levels)).reshape(len(group.terms), -1)
            for scale, term in zip(group.sd, places, strict=True):
                sd[term] = 1.0 if isinstance(scale, ScalePrior) else scale
                if isinstance(scale, ScalePrior):
                    unknown.setdefault(scale, np.zeros(len(names), bool))[term] = True
            if group.cor:
                blocks.append(Correlated(places, group.cor))
            start += places.size
        return WeightPrior(mean, sd, unknown=unknown).with_correlations(blocks)
