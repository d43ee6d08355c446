"""Exact beside sampled, with the usual diagnostics."""

import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from analytic.arrays import Indices, batches
from analytic.distributions.protocol import Array
from analytic.errors import AccuracyWarning
from pp_bayeslin.compat import arviz
from pp_bayeslin.validation.parts import Focus, Part
from pp_bayeslin.validation.statistics.autocorrelation import split_rhat
from pp_bayeslin.validation.statistics.chains import Mixing
from pp_bayeslin.validation.statistics.scores import Scores
from pp_bayeslin.validation.statistics.screening import WIDE, evenly_spaced

_INTERVAL = np.array([0.025, 0.975])


class Row(NamedTuple):
    """One coordinate. `name` is the exact answer's, and `label` the draws' own."""

    name: str
    variable: str
    exact_mean: float
    mean: float
    mcse_mean: float
    z_mean: float
    exact_sd: float
    sd: float
    mcse_sd: float
    z_sd: float
    exact_low: float
    low: float
    exact_high: float
    high: float
    ess_bulk: float
    ess_tail: float
    r_hat: float
    label: str

    @property
    def error(self) -> float:
        """The larger z, to sort by."""
        return float(np.nan_to_num(np.fmax(abs(self.z_mean), abs(self.z_sd)))) if np.isfinite(self.mean) else np.inf


def focused(scores: Scores) -> Part:
    """The part, and if it has very many coordinates, those to show: the notable ones, and all of a short variable."""
    part, z = scores.part, scores.every[0]
    if len(z) <= WIDE:
        return part
    free, names = np.flatnonzero(scores.free), part.distribution.names
    short = np.flatnonzero([names[i] not in part.long for i in free])[:WIDE]
    kept = np.union1d(z.notable, short)
    return replace(
        part, focus=Focus(free[kept], np.moveaxis(z.values[kept], 0, 2), np.isin(kept, evenly_spaced(len(z))))
    )


def tabulate(parts: Sequence[Part], runs: Sequence[Mixing], *, every: bool = True) -> list[Row]:
    """A row for `every` coordinate of each part, or only for those in its focus."""
    rows = []
    for part, run in zip(parts, runs, strict=True):
        rows += _rows(part, run, np.arange(part.draws.shape[2]) if every else part.shown)
    return rows


def _rows(part: Part, run: Mixing, which: Indices) -> list[Row]:
    exact = part.distribution
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        # A moment that does not exist shows in the table as such, and no verdict rests on it.
        warnings.simplefilter("ignore", AccuracyWarning)
        found = [_diagnostics(part, run, part.draws[..., which[some]]) for some in batches(len(which), part.size)]
        columns = {name: np.concatenate([each[name] for each in found]) for name in found[0]}
        mean, sd = exact.mean[which], exact.sd[which]
        measurable = np.isfinite(sd) & (sd > 0)
        for name, due in (("mean", mean), ("sd", sd)):
            columns[f"exact_{name}"] = due
            columns[f"z_{name}"] = np.where(measurable, (columns[name] - due) / columns[f"mcse_{name}"], np.nan)
        columns["low"], columns["high"] = part.quantile(part.draws[..., which], _INTERVAL)
    columns["exact_low"], columns["exact_high"] = exact.quantile(_INTERVAL)[:, which]
    numbers = (columns[name].tolist() for name in Row._fields[2:-1])
    names, owners, labels = ([each[i] for i in which] for each in (exact.names, part.owners, part.names))
    return list(map(Row._make, zip(names, owners, *numbers, labels, strict=True)))


def _diagnostics(part: Part, run: Mixing, draws: Array) -> dict[str, Array]:
    """ArviZ's where it is installed and they hold, which is for independent chains of unweighted draws.

    It takes one coordinate at a time, which is too slow for thousands.
    """
    if run.ordinary and part.rectangular and part.draws.shape[2] <= WIDE:
        with suppress(ImportError):
            return arviz.diagnostics(draws)
    x = np.ascontiguousarray(np.moveaxis(draws, 2, 0))
    if run.weights is not None:
        x = np.where(run.weights > 0, x, part.quantile(draws, 0.5)[:, None, None])
    mean = run.mean(x)
    centred = x - mean[:, None, None]
    unit = np.abs(centred).max(axis=(1, 2), where=part.counted, initial=1e-300)
    sd = unit * np.sqrt(run.mean(np.square(centred / unit[:, None, None])))
    usable = np.isfinite(sd) & (sd > 0)
    z = np.where(usable[:, None, None], centred / sd[:, None, None], 0.0)
    tails = (x <= edge[:, None, None] for edge in part.quantile(draws, [0.05, 0.95]))
    tau, (variance, tau_square) = run.time(z)[1], run.time(np.square(z))
    columns = {
        "mcse_mean": sd * np.sqrt(tau / run.size),
        "mcse_sd": sd * np.sqrt(variance * tau_square / run.size) / 2,
        "ess_bulk": run.size / tau,
        "ess_tail": run.size / np.maximum(*(run.time(tail.astype(float))[1] for tail in tails)),
        "r_hat": split_rhat(part.by_chain(z)) * (1 if run.weights is None and run.length > 3 else np.nan),
    }
    return {"mean": mean, "sd": sd} | {name: np.where(usable, values, np.nan) for name, values in columns.items()}
