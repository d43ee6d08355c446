"""From a linear model's reduced rows to its posterior with unknown scales, by the route that suits it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from analytic.linear.posterior import FromRows
from analytic.linear.streams import Part
from analytic.models.priors import WeightPrior
from analytic.unknown.conjugate import ConjugatePosterior
from analytic.unknown.linear import LinearProblem
from analytic.unknown.noise_only import MANY_WEIGHTS, NoiseOnlyProblem
from analytic.unknown.posterior import MixturePosterior

if TYPE_CHECKING:
    from analytic.linear.model import LinearModel


class LinearMixturePosterior(MixturePosterior, FromRows):
    """A linear model's `MixturePosterior`, which can also take more rows."""

    def __init__(self, model: LinearModel, prior: WeightPrior, part: Part) -> None:
        problem = NoiseOnlyProblem if not prior.unknown and prior.rank >= MANY_WEIGHTS else LinearProblem
        super().__init__(model, problem(model, prior, part), "w", proper=prior.proper)
        self._part = part


def integrate_linear(model: LinearModel, prior: WeightPrior, part: Part) -> ConjugatePosterior | LinearMixturePosterior:
    return (ConjugatePosterior if prior.times_noise else LinearMixturePosterior)(model, prior, part)
