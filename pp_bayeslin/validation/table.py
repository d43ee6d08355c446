"""Exact beside sampled, with ArviZ's diagnostics."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from analytic.errors import AccuracyWarning
from pp_bayeslin.compat import arviz
from pp_bayeslin.validation.parts import Part

if TYPE_CHECKING:
    import pandas as pd

_INTERVAL = np.array([0.025, 0.975])


def tabulate(parts: Sequence[Part]) -> pd.DataFrame:
    """A row for each coordinate of each part."""
    import pandas as pd

    return pd.concat([_rows(part) for part in parts])


def _rows(part: Part) -> pd.DataFrame:
    exact = part.distribution
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        # A moment that does not exist shows in the table as such, and no verdict rests on it.
        warnings.simplefilter("ignore", AccuracyWarning)
        mean, sd = exact.mean, exact.sd
        table = arviz.summary(part.draws, exact.names)
        low, high = np.quantile(part.draws, _INTERVAL, axis=(0, 1))
    exact_low, exact_high = exact.quantile(_INTERVAL)
    measurable = np.isfinite(sd) & (sd > 0)
    table = table.assign(
        variable=part.owners,
        exact_mean=mean,
        exact_sd=sd,
        exact_low=exact_low,
        exact_high=exact_high,
        low=low,
        high=high,
        z_mean=((table["mean"] - mean) / table["mcse_mean"]).where(measurable),
        z_sd=((table["sd"] - sd) / table["mcse_sd"]).where(measurable),
    )
    moments = ["exact_mean", "mean", "mcse_mean", "z_mean", "exact_sd", "sd", "mcse_sd", "z_sd"]
    return table[["variable", *moments, "exact_low", "low", "exact_high", "high", "ess_bulk", "ess_tail", "r_hat"]]
