"""Whether a posterior over θ is proper, and which of its moments exist."""

from collections.abc import Sequence

import numpy as np

from analytic.arrays import Array, Mask
from analytic.distributions.conditional import Tail
from analytic.errors import InputError
from analytic.integration.modes import Mode
from analytic.latent import LatentGaussian

#: Mass that falls faster than this power has every moment that is ever reported.
LIGHT = 5


def integrable(order: float, limit: Array | float) -> Mask:
    """Whether a moment exists with room to spare. One that barely does comes from beyond any node's reach."""
    return np.greater(limit, order + 0.2 * (order > 0))


def moment_or_why_not(value: Array | float, order: float, limit: Array | float) -> Array:
    """The value; inf if the moment does not exist, and NaN if it exists but cannot be integrated."""
    return np.where(integrable(order, limit), value, np.where(np.greater(limit, order), np.nan, np.inf))


def improper(names: Sequence[str], upwards: bool, doubt: str = "", end: str = "0") -> InputError:
    which = " and ".join(names)
    advice = "that vanishes at 0, such as InverseGamma"
    if upwards or end != "0":
        advice = "with a lighter tail, such as HalfNormal"
    return InputError(
        f"the posterior is improper{f', {doubt}' * bool(doubt)}: its mass does not fall off with {which} going to "
        f"{'infinity' if upwards else end}. Give {which} a prior {advice}, or add rows."
    )


def measured_tails(latent: LatentGaussian, mode: Mode) -> list[Tail]:
    """The power at which the mass falls as each unknown alone grows, as far out as rounding lets it be followed."""
    tails = []
    for axis, unknown in zip(np.eye(len(mode.at)), latent.unknowns, strict=True):
        for side in [side for side, end in ((-1, unknown.low), (1, unknown.high)) if np.isinf(end)]:
            sizes = 10.0 ** np.arange(2, 13)
            steps = np.log(sizes) if unknown.bounds else sizes * max(mode.sds @ axis, abs(mode.at @ axis))
            t = mode.at + side * steps[:, None] * axis
            theta, mass = latent.theta_at(t), latent.log_density(t) + (unknown.bounds == 0) * np.log(sizes)
            mass = mass[np.logical_and.accumulate(np.isfinite(mass) & (latent.rounding(theta) < 1e-3))]
            slopes = -np.diff(mass) / np.log(10)
            if not len(steady := np.flatnonzero(np.abs(np.diff(slopes)) < 0.02)):
                continue
            if (decay := round(float(slopes[last := steady[-1] + 1]), 2)) <= 0:
                raise improper([unknown.name], side > 0, end="minus infinity")
            tails += [Tail(axis, decay, theta[last : last + 2])] * (decay < LIGHT)
    return tails


def moment_limits(tails: Sequence[Tail], size: int) -> Array:
    """The power below which each unknown has moments."""
    with np.errstate(divide="ignore"):
        return np.min([np.full(size, np.inf), *(tail.decay / tail.direction for tail in tails)], axis=0)
