"""Rival explanations. Each gives the distribution that the draws would follow if one named mistake had been made."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

import analytic as an
from analytic.distributions.protocol import Array
from pp_bayeslin.validation.parts import Part
from pp_bayeslin.validation.statistics.scores import Scores


@dataclass(frozen=True)
class Rival:
    """If the mistake was made, the part that `build` returns passes. Building may raise if it cannot have been."""

    code: str
    detail: str
    build: Callable[[], Part]
    #: How much better than the others it must fit to come first: 1 if it was tuned to the draws.
    handicap: float = 0


def rivals(scores: Scores) -> Iterator[Rival]:
    """Every rival that applies. Where two predict the same draws, the earlier is named first."""
    part = scores.part
    if isinstance(part.distribution, an.Normal):
        for code, detail, make in (
            *_refits(part.distribution),
            *_predictives(part.distribution),
            *_slips(part.distribution),
        ):
            # A mistake with several variants has several chances to fit by luck.
            yield Rival(code, detail, partial(_under, part, make), handicap=0.5 if detail else 0)
    # Quantiles, since a heavy-tailed answer may have no mean or sd.
    low, centre, high = part.distribution.quantile(np.array([0.16, 0.5, 0.84]))
    yield from _reordered(part, centre, (high - low) / 2)
    yield from _rescaled(scores, centre, (high - low) / 2)


Recipe = tuple[str, str, Callable[[], Any]]


def _under(part: Part, make: Callable[[], Any]) -> Part:
    return replace(part, distribution=make())


def _refits(exact: Any) -> Iterator[Recipe]:
    """Mistakes in the model, for a posterior that can be fitted again."""
    if not hasattr(exact, "refit"):
        return
    prior, noise_sd = exact.prior, exact.model.noise.sd
    yield "data_counted_twice", "", lambda: exact.refit(noise_factor=0.5**0.5)
    if prior is not None:
        yield "prior_ignored", "", lambda: exact.refit(prior=an.Flat())
        yield "data_ignored", "", lambda: prior
        inverted = "The prior's covariance was taken for its precision."
        yield "precision_for_covariance", inverted, lambda: exact.refit(an.Normal(prior.mean, cov=prior.precision))
    for power, mistake in ((0.5, "sd was used as a variance"), (2.0, "variance was used as an sd")):
        factor = noise_sd ** (power - 1) if isinstance(noise_sd, float) else None
        if factor:
            yield "sd_for_variance", f"The noise {mistake}.", partial(exact.refit, noise_factor=factor)
        if prior is not None:
            yield "sd_for_variance", f"The prior {mistake}.", partial(_refit_with_power, exact, power, 1.0)
            if factor:
                yield "sd_for_variance", f"Each {mistake}.", partial(_refit_with_power, exact, power, factor)


def _refit_with_power(exact: Any, power: float, noise_factor: float) -> Any:
    return exact.refit(_with_power(exact.prior, power), noise_factor=noise_factor)


def _with_power(normal: an.Normal, power: float) -> an.Normal:
    """The same correlations, with each sd raised to a power."""
    factor = np.where(normal.sd > 0, normal.sd, 1.0) ** (power - 1)
    return an.Normal(normal.mean, cov=normal.cov * np.outer(factor, factor))


def _predictives(exact: Any) -> Iterator[Recipe]:
    if not hasattr(exact, "noisy"):
        return
    noise = exact.noise_var
    if exact.noisy:
        yield "f_for_y", "", lambda: exact.latent
        if noise is not None:
            yield "plug_in_predictive", "", lambda: an.Normal(exact.mean, cov=noise)
    else:
        yield "plug_in_predictive", "", lambda: an.Normal(exact.mean, sd=0.0)
        if noise is not None:
            yield "y_for_f", "", lambda: an.Normal(exact.mean, cov=exact.cov + noise * np.eye(len(exact.mean)))


def _slips(exact: an.Normal) -> Iterator[Recipe]:
    """Mistakes in drawing from the right mean and covariance."""
    mean = exact.mean
    if len(mean) > 1:
        yield "mean_field", "", lambda: an.Normal(mean, sd=np.diag(exact.precision) ** -0.5)
        yield "independent_marginals", "", lambda: an.Normal(mean, sd=exact.sd)
    yield "precision_for_covariance", "", lambda: an.Normal(mean, cov=exact.precision)
    yield "sd_for_variance", "Each sd was used as a variance.", lambda: _with_power(exact, 0.5)
    yield "sd_for_variance", "Each variance was used as an sd.", lambda: _with_power(exact, 2.0)
    squared = "The covariance was used in place of its square root."
    yield "sd_for_variance", squared, lambda: an.Normal(mean, cov=exact.cov @ exact.cov)


def _reordered(part: Part, centre: Array, width: Array) -> Iterator[Rival]:
    from scipy.optimize import linear_sum_assignment

    if not 1 < part.draws.shape[2] <= 2000:
        return
    low, middle, high = np.quantile(part.draws, [0.16, 0.5, 0.84], axis=(0, 1))
    with np.errstate(all="ignore"):
        cost = ((middle - centre[:, None]) / width[:, None]) ** 2 + 2 * np.log((high - low) / 2 / width[:, None]) ** 2
    order = linear_sum_assignment(np.log1p(np.nan_to_num(cost, nan=0.0, posinf=1e30)))[1]
    if moved := [i for i, j in enumerate(order) if i != j]:
        names = part.distribution.names
        detail = "; ".join(f"{names[i]} is in the place of {names[order[i]]}" for i in moved[:4])
        detail = f"It seems that {detail}{'; and so on' * (len(moved) > 4)}."
        yield Rival("weights_permuted", detail, lambda: replace(part, draws=part.draws[..., order]), handicap=1)


def _rescaled(scores: Scores, centre: Array, width: Array) -> Iterator[Rival]:
    part, free = scores.part, scores.free
    if not len(scores.white):
        return
    if isinstance(part.distribution, an.Normal):
        factor = float(np.sqrt(scores.squared_radius.mean() / len(scores.white)))
    else:
        low, high = np.quantile(part.draws[..., free], [0.16, 0.84], axis=(0, 1))
        factor = float(np.mean((high - low) / 2 / width[free]))
    if factor > 1e-12:
        code, detail = "too_narrow" if factor < 1 else "too_wide", f"Every sd is {factor:.3g} times the exact one."
        yield Rival(code, detail, lambda: replace(part, draws=centre + (part.draws - centre) / factor), handicap=1)
