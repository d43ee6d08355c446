"""How far draws are from the exact answer, and at what cost they came close. Draws are (chain, draw, d) arrays."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from analytic import Normal
from analytic.arrays import Array
from analytic.distributions.protocol import Distribution
from pp_bayeslin.compat.arviz import ess, rhat
from pp_bayeslin.samplers.job import Output

#: The b² that 100 independent draws have on average.
THRESHOLD = 0.01
COSTS = ("gradients", "evaluations", "seconds")
_CURVE_POINTS = 16


@dataclass(frozen=True, eq=False)
class Truth:
    """The exact moments of the coordinates that have a positive, finite sd, which `usable` marks.

    With z = (x − mean) / sd, the functions that are measured are z and z². `square_var` is Var[z²], or inf.
    """

    usable: Any
    mean: Array
    sd: Array
    correlation: Array
    square_var: Array

    @staticmethod
    def of(exact: Distribution) -> "Truth":
        usable = np.isfinite(exact.sd) & (exact.sd > 0)
        sd = exact.sd[usable]
        square_var = np.full(len(sd), 2.0) if isinstance(exact, Normal) else _kurtosis(exact, usable) - 1
        correlation = exact.cov[np.ix_(usable, usable)] / sd / sd[:, None]
        return Truth(usable, exact.mean[usable], sd, correlation, square_var)


def _kurtosis(exact: Distribution, usable: Any) -> Array:
    """E[z⁴] = ∫ 4|z|³ P(beyond z) dz, from the CDF; inf where the farthest tail still adds to it."""
    t, step = np.linspace(-9, 9, 721, retstep=True)
    z = np.sinh(t)[:, None]
    cdf = exact.cdf(np.where(usable, exact.mean, 1.0) + z * np.where(usable, exact.sd, 0.0))[:, usable]
    beyond = np.where(z < 0, cdf, 1 - cdf)
    terms = 4 * np.abs(z) ** 3 * np.cosh(t)[:, None] * step * beyond
    whole, nearer = ((terms * (beyond > least)).sum(0) for least in (1e-12, 1e-9))
    return np.where(whole < 1.05 * nearer, whole, np.inf)


def running_b2(z: Array, square_var: Array) -> tuple[Array, Array]:
    """b² = (Ê[f] − E[f])² / Var[f] for f = z and f = z², as (draw, d), from the draws so far of all chains."""
    count, exists = np.arange(1, z.shape[1] + 1)[:, None], np.isfinite(square_var)
    first = np.square(z.mean(0).cumsum(0) / count)
    second = np.square(np.square(z[..., exists]).mean(0).cumsum(0) / count - 1) / square_var[exists]
    return first, second


def settles_at(b2: Array) -> int | None:
    """The index from which b² stays below the threshold; None if it ends above."""
    above = np.flatnonzero(~(b2 < THRESHOLD))
    return 0 if not len(above) else None if above[-1] == len(b2) - 1 else int(above[-1]) + 1


def measure(draws: Array, truth: Truth, output: Output) -> dict[str, Any]:
    """The measured fields of a run's record."""
    spent = {name: getattr(output, name) for name in COSTS}
    measures: dict[str, Any] = {name: None if cost is None else cost[-1] for name, cost in spent.items()}
    if not truth.usable.any() or not np.isfinite(draws).all():
        return measures
    with np.errstate(all="ignore"):
        z = (draws[..., truth.usable] - truth.mean) / truth.sd
        first, second = running_b2(z, truth.square_var)
        pooled = z.reshape(-1, z.shape[2])
        cov = np.atleast_2d(np.cov(pooled, rowvar=False))
        measures |= {
            "mean_error": np.abs(pooled.mean(0)).max(),
            "sd_error": np.abs(np.sqrt(cov.diagonal()) - 1).max(),
            "cov_error": np.linalg.norm(cov - truth.correlation) / np.linalg.norm(truth.correlation),
            # The mean of 1/ESS is what ArviZ expects `b2_first_average` to be.
            "ess_arviz": 1 / np.mean(1 / ess(z, "mean")),
            "r_hat": rhat(z).max(),
        }
    for name, b2 in (("first", first), ("second", second)):
        if b2.size:
            measures |= {f"b2_{name}_worst": b2[-1].max(), f"b2_{name}_average": b2[-1].mean()}

    # With one total for a cost, only the last b² has a known price.
    length = len(output.seconds)
    moments = [b2[-length:] for b2 in (first, second) if b2.size]
    curves: dict[str, Any] = {
        "worst": np.max([b2.max(1) for b2 in moments], axis=0),
        "average": np.max([b2.mean(1) for b2 in moments], axis=0),
    }
    for kind, curve in curves.items():
        at = settles_at(curve)
        for name, cost in spent.items():
            measures[f"{name}_until_{kind}"] = None if at is None or cost is None else cost[at]
    marks = np.unique(np.geomspace(1, length, _CURVE_POINTS).round().astype(int)) - 1
    columns = {f"b2_{kind}": b2 for kind, b2 in curves.items()} | spent
    measures["curve"] = {name: None if values is None else values[marks] for name, values in columns.items()}
    return measures
