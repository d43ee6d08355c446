"""Rival explanations. Each gives the distribution that the draws would follow if one named mistake had been made."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import permutations
from typing import Any

import numpy as np

import analytic as an
from analytic.distributions.protocol import Array
from pp_bayeslin.draws.export import spans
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
    else:
        yield from _misread_scales(scores)
        for code, detail, make in _refits_with_scales(part):
            yield Rival(code, detail, partial(_under, part, make), handicap=0.5 if detail else 0)
    yield from _reordered(part, *scores.location)
    yield from _rescaled(scores, *scores.location)


def descriptions(scores: Scores) -> Iterator[tuple[Callable[[], Part], int]]:
    """Plain accounts of the error that name no mistake, each with how many numbers it tunes to the draws."""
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
    yield from ((rival.build, 1) for rival in _rescaled(scores, centre, width))


def other_scales(scores: Scores) -> Iterator[tuple[Callable[[], Part], int]]:
    """The same for a model with some other noise sd, or some other width of prior."""
    from scipy.optimize import minimize_scalar

    exact: Any = scores.part.distribution
    if not (isinstance(scores.part.distribution, an.Normal) and _is_linear(exact)):
        return
    x = scores.part.draws.reshape(scores.part.size, -1)

    def tuned(refit: Callable[[float], Any]) -> Part:
        cost = lambda log: -refit(np.exp(log)).logpdf(x).mean()  # noqa: E731
        best = minimize_scalar(cost, bounds=(-3, 3), method="bounded", options={"xatol": 0.003, "maxiter": 15})
        return replace(scores.part, distribution=refit(np.exp(best.x)))

    yield partial(tuned, lambda factor: exact.refit(noise_factor=factor)), 1
    if (prior := exact.prior) is not None:
        yield partial(tuned, lambda factor: exact.refit(an.Normal(prior.mean, cov=factor**2 * prior.cov))), 1


def scrambles(scores: Scores) -> Iterator[Rival]:
    """The ways in which a reshape, in place of a transpose, mixes up the coordinates of one variable or of all."""
    part, (centre, width) = scores.part, scores.location
    if not part.rectangular:
        return
    for span in {(s.start, s.stop): s for s in (slice(0, len(centre)), *spans(part.distribution).values())}.values():
        x = part.draws[..., span]
        # Scrambling would leave right draws of independent, equal coordinates right, and only hides their errors.
        unequal = np.ptp(centre[span]) + np.ptp(width[span]) > 0.3 * width[span].min()
        if x.shape[2] < 2 or not (unequal or scores.correlated):
            continue

        def undone(order: tuple[int, ...], forward: bool, x: Array = x, span: slice = span) -> Part:
            draws, back = part.draws.copy(), np.argsort(order)
            held = [x.shape[axis] for axis in order]
            draws[..., span] = x.reshape(held).transpose(back) if forward else x.transpose(order).reshape(x.shape)
            return replace(part, draws=draws)

        tried = set()
        for order in permutations(range(3)):
            if (long := tuple(axis for axis in order if x.shape[axis] > 1))[-1] != 2 and long not in tried:
                tried.add(long)
                axes = ", ".join(("chain", "draw", "weight")[axis] for axis in order)
                detail = f"Taken as ({axes}), the numbers match; use transpose or layout=, not reshape."
                yield Rival("scrambled", detail, partial(undone, order, True))
                yield Rival("scrambled", "Undoing such a reshape makes the draws match.", partial(undone, order, False))


Recipe = tuple[str, str, Callable[[], Any]]
_POWERS = (0.5, "sd was used as a variance"), (2.0, "variance was used as an sd")


def _under(part: Part, make: Callable[[], Any]) -> Part:
    return replace(part, distribution=make())


def _is_linear(exact: object) -> bool:
    """Whether it is the posterior of a linear model, whose rows can be fitted again."""
    return isinstance(getattr(exact, "model", None), an.LinearModel) and hasattr(exact, "merge")


def _refits(exact: Any) -> Iterator[Recipe]:
    """Mistakes in the model, for a posterior that can be fitted again."""
    if not _is_linear(exact):
        return
    prior, noise_sd = exact.prior, exact.model.noise.sd
    yield "data_counted_twice", "", lambda: exact.refit(noise_factor=0.5**0.5)
    if prior is not None:
        yield "prior_ignored", "", lambda: exact.refit(prior=an.Flat())
        yield "data_ignored", "", lambda: prior
        inverted = "The prior's covariance was taken for its precision."
        yield "precision_for_covariance", inverted, lambda: exact.refit(an.Normal(prior.mean, cov=prior.precision))
    for power, mistake in _POWERS:
        factor = noise_sd ** (power - 1) if isinstance(noise_sd, float) else None
        if factor:
            yield "sd_for_variance", f"The noise {mistake}.", partial(exact.refit, noise_factor=factor)
        if prior is not None:
            yield "sd_for_variance", f"The prior {mistake}.", partial(_refit_with_power, exact, power, 1.0)
            if factor:
                yield "sd_for_variance", f"Each {mistake}.", partial(_refit_with_power, exact, power, factor)


def _refits_with_scales(part: Part) -> Iterator[Recipe]:
    """Mistakes in a linear model with unknown scales. Each costs an integral, so only a few unknowns are tried."""
    exact: Any = part.exact
    if not _is_linear(exact) or len((model := exact.model).unknowns) > 3:
        return
    variables, prior, noise = list(part.distribution.variables), model.prior, model.noise
    yield "data_counted_twice", "", lambda: exact.merge(exact).joint(variables)
    if not hasattr(exact, "refit") or not isinstance(prior, an.Normal | an.Flat) or noise.cov is not None:
        return
    own = {noise.name: noise.prior} if noise.prior else {"noise_sd": noise.sd}

    def refit(prior: Any, noise: dict[str, Any], variables: list[str] = variables) -> Any:
        return exact.refit(an.LinearModel(prior, features=model.features, **noise)).joint(variables)

    if noise.prior:
        other = "noise_var" if noise.name == "noise_sd" else "noise_sd"
        yield (
            "sd_for_variance",
            "The noise's prior is on the wrong one of the two.",
            partial(refit, prior, {other: noise.prior}),
        )
        swapped = [other if name == noise.name else name for name in variables]
        detail = "It is the likelihood that takes one for the other."
        yield "sd_for_variance", detail, partial(refit, prior, {other: noise.prior}, swapped)
        flat = {noise.name: an.HalfFlat()}
        yield "prior_ignored", "It is the noise's prior that is missing.", partial(refit, prior, flat)
    fixed = isinstance(prior, an.Normal) and len(model.unknowns) == bool(noise.prior)
    if fixed:
        yield "prior_ignored", "", partial(refit, an.Flat(), own)
    for power, mistake in _POWERS:
        if fixed:
            yield "sd_for_variance", f"The prior {mistake}.", lambda p=power: refit(_with_power(prior, p), own)  # type: ignore[misc, arg-type]
        if noise.sd is not None:
            yield "sd_for_variance", f"The noise {mistake}.", partial(refit, prior, {"noise_sd": noise.sd**power})


def _misread_scales(scores: Scores) -> Iterator[Rival]:
    """Right draws of the wrong function of a scale."""
    part = scores.part

    def undone(which: list[int], inverse: Callable[[Array], Array]) -> Part:
        draws = part.draws.copy()
        draws[..., which] = inverse(draws[..., which])
        return replace(part, draws=draws)

    every = scores.positive_scales
    for which in [[i] for i in every] + [every] * (len(every) > 1):
        names, variance = " and ".join(part.names[i] for i in which), part.owners[which[0]].endswith("_var")
        for code, detail, inverse in (
            ("sd_for_variance", "an sd" if variance else "a variance", np.square if variance else np.sqrt),
            (
                "sd_for_variance",
                "the square of a variance" if variance else "the root of an sd",
                np.sqrt if variance else np.square,
            ),
            ("precision_for_covariance", "a precision", np.reciprocal if variance else lambda x: x**-0.5),
            ("log_for_scale", "a logarithm", np.exp),
        ):
            yield Rival(code, f"The draws match if {names} is read as {detail}.", partial(undone, which, inverse))


def _refit_with_power(exact: Any, power: float, noise_factor: float) -> Any:
    return exact.refit(_with_power(exact.prior, power), noise_factor=noise_factor)


def _with_power(normal: an.Normal, power: float) -> an.Normal:
    """The same correlations, with each sd raised to a power."""
    if len(normal.mean) == 1:  # as a prior, it may stand for any number of weights
        return an.Normal(normal.mean[0], sd=normal.sd[0] ** power)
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
        names = part.names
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
