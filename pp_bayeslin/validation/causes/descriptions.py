"""Plain accounts of an error, tuned to the draws. A mistake is named only if it holds its own against them."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

import analytic as an
from analytic.distributions.protocol import Array
from pp_bayeslin.validation.causes.mistakes import is_linear
from pp_bayeslin.validation.causes.rivals import rescaled
from pp_bayeslin.validation.parts import Part
from pp_bayeslin.validation.statistics.scores import Scores


def descriptions(scores: Scores) -> Iterator[tuple[Callable[[], Part], int]]:
    """Shifted means and stretched sds: a function that undoes each, and how many numbers it tunes."""
    part, (centre, width) = scores.part, scores.location
    shift, stretch = np.zeros(len(centre)), np.ones(len(centre))
    z = scores.every[0].values
    shift[scores.free], stretch[scores.free] = z.mean(axis=(1, 2)), np.maximum(z.std(axis=(1, 2)), 1e-6)

    def undone(means: Array | bool, sds: Array | bool) -> Part:
        middle = centre + shift * width
        return replace(part, draws=middle + (part.draws - middle) / stretch**sds - means * shift * width)

    farthest, widest = (np.arange(len(centre)) == np.abs(each).argmax() for each in (shift, np.log(stretch)))
    for means, sds in (
        (farthest, False),
        (False, widest),
        (farthest, farthest),
        (scores.free, False),
        (False, scores.free),
    ):
        yield partial(undone, means, sds), int(np.sum(means) + np.sum(sds))  # type: ignore[arg-type]
    yield from ((rival.build, 1) for rival in rescaled(scores, centre, width))


def other_scales(scores: Scores) -> Iterator[tuple[Callable[[], Part], int]]:
    """The same for a model with some other noise sd, or some other width of prior."""
    from scipy.optimize import minimize_scalar

    exact: Any = scores.part.distribution
    if not (isinstance(scores.part.distribution, an.Normal) and is_linear(exact)):
        return
    x = scores.part.draws.reshape(scores.part.size, -1)

    def tuned(refit: Callable[[float], Any]) -> Part:
        def cost(log: float) -> float:
            return -refit(np.exp(log)).logpdf(x).mean()

        best = minimize_scalar(cost, bounds=(-3, 3), method="bounded", options={"xatol": 0.003, "maxiter": 15})
        return replace(scores.part, distribution=refit(np.exp(best.x)))

    yield partial(tuned, lambda factor: exact.refit(noise_factor=factor)), 1
    if (prior := exact.prior) is not None:
        yield partial(tuned, lambda factor: exact.refit(an.Normal(prior.mean, cov=factor**2 * prior.cov))), 1
