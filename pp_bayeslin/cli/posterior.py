"""An exact posterior and its predictions, as the object that --json prints and as tables made from that object."""

from __future__ import annotations

import math
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np

from pp_bayeslin.cli.output import table, tell
from pp_bayeslin.files.wording import printable

if TYPE_CHECKING:
    import pandas as pd
    from rich.console import Console

    from pp_bayeslin.formulas.regression import Regression

_PROBABILITY = 0.95
_MOMENTS = ("mean", "sd", "low", "high")
#: With more weights than this the covariance is left out of the JSON.
_MOST_IN_COV = 200
_MOST_NEW_ROWS_SHOWN = 40


def _moments(distribution: Any) -> dict[str, Any]:
    return dict(zip(_MOMENTS, (distribution.mean, distribution.sd, *distribution.interval(_PROBABILITY)), strict=True))


def describe(regression: Regression, exact: Any, new: pd.DataFrame | None = None) -> dict[str, Any]:
    """What `fit --json` prints."""
    from pp_bayeslin.formulas.priors import spell_scale

    names, beliefs, groups = exact.names, [*map(str, regression.beliefs)], []
    defaults = [name for name, belief in zip(names, regression.beliefs, strict=False) if belief.is_default]
    for group in regression.model.groups:
        for label, sd in zip(group.labels, group.sd, strict=True):
            groups.append({"term": label, "first": len(beliefs), "levels": group.levels})
            beliefs += [f"normal(0, {spell_scale(sd)})"] * len(group.levels)
    priors = {name: spell_scale(prior) for name, prior in regression.model.unknowns.items()}
    remarks = _weighty_defaults(regression, exact)
    for note in remarks:
        tell(f"note: {note}")
    return {
        "formula": regression.training.features.formula,
        "rows": regression.training.spool.rows,
        "names": names,
        **_moments(exact),
        "cov": exact.cov if len(names) <= _MOST_IN_COV else None,
        "log_evidence": exact.log_evidence,
        "digits": exact.digits,
        "hyper": {name: _moments(scale) | {"prior": priors.get(name)} for name, scale in exact.hyper.items()},
        "prior": beliefs,
        "groups": groups,
        "noise_sd": spell_scale(regression.noise_sd),
        "defaults": [*defaults, *["noise_sd"] * regression.noise_is_default, *regression.group_defaults],
        "notes": regression.training.notes + remarks,
        "predictions": None if new is None else _predict(regression, exact, new),
    }


def _weighty_defaults(regression: Regression, exact: Any) -> list[str]:
    """A default prior is meant to say next to nothing. The user is told where it does not."""
    from pp_bayeslin.files.wording import listing

    felt = [
        name
        for name, belief, mean, sd in zip(exact.names, regression.beliefs, exact.mean, exact.sd, strict=False)
        if belief.is_default and max(3 * sd, abs(mean - belief.mean) / 2) > belief.sd
    ]
    cause = "the data say little about them, or columns are nearly collinear. Consider --prior."
    return [f"The default priors shape the posterior of {listing(felt, 6)}: {cause}"] if felt else []


def _predict(regression: Regression, exact: Any, rows: pd.DataFrame) -> dict[str, Any]:
    """The marginals of f* and y* at each new row."""

    def marginals(predictive: Any) -> dict[str, Any]:
        parts = [_moments(predictive(block)) for block in regression.training.features.split(rows)]
        return {key: np.concatenate([part[key] for part in parts]) for key in _MOMENTS}

    return {"row": rows.index.tolist(), "f": marginals(exact.predict_f), "y": marginals(exact.predict_y)}


def _cells(mean: float, sd: float, low: float, high: float) -> list[str]:
    """Four digits of the sd, and the others to the same place, however far they lie from 0."""
    unit = min(sd, high - low) if math.isfinite(sd) else high - low

    def spelled(value: float) -> str:
        if not (math.isfinite(value) and 0 < unit < math.inf):
            return "none" if math.isnan(value) else f"{value:.6g}"
        places = 3 - math.floor(math.log10(unit))
        if places <= 8 and abs(value) < 1e10:
            return f"{value:.{max(places, 0)}f}"
        return f"{value:.{min(max(places + math.floor(math.log10(abs(value) or unit)), 1), 16)}e}"

    return [spelled(value) for value in (mean, sd, low, high)]


def show_posterior(out: Console, fitted: dict[str, Any]) -> None:
    defaults = set(fitted["defaults"])

    def marked(name: str, prior: str) -> str:
        return prior + " *" * (name in defaults)

    columns = zip(fitted["names"], fitted["prior"], *(fitted[key] for key in _MOMENTS), strict=True)
    population = islice(columns, fitted["groups"][0]["first"] if fitted["groups"] else None)
    rows = [[name, *_cells(*moments), marked(name, prior)] for name, prior, *moments in population]
    for name, scale in fitted["hyper"].items():
        if scale["prior"] is not None:  # noise_var only restates noise_sd
            rows.append([name, *_cells(*(float(scale[key]) for key in _MOMENTS)), marked(name, scale["prior"])])
    known = "" if "noise_sd" in fitted["hyper"] else f", noise sd {fitted['noise_sd']}"
    out.print(printable(f"Exact posterior of {fitted['formula']} ({fitted['rows']:,} rows{known})"), style="bold")
    out.print(table(["", "mean", "sd", "2.5%", "97.5%", "prior"], rows, text=(0, 5)))
    if defaults:
        out.print("* A default, scaled to the data. Set your own with --prior and --noise-sd.", style="dim")
    if fitted["groups"]:
        _show_groups(out, fitted)
    evidence = "none under an improper prior" if fitted["log_evidence"] is None else f"{fitted['log_evidence']:.4f}"
    out.print(f"Log evidence: {evidence}. Correct digits: at least {math.floor(fitted['digits'])}.")


def _show_groups(out: Console, fitted: dict[str, Any]) -> None:
    rows = []
    for group in fitted["groups"]:
        levels = group["levels"]
        mean, sd = (np.asarray(fitted[key][group["first"] :][: len(levels)]) for key in ("mean", "sd"))
        ends, usual = (mean.argmin(), mean.argmax()), float(np.median(sd))
        cells = [cell for at in ends for cell in (_cells(mean[at], usual, 0, usual)[0], levels[at])]
        known = [] if f"{group['term']}_sd" in fitted["hyper"] else [fitted["prior"][group["first"]]]
        rows.append([" ~ ".join([group["term"], *known]), f"{len(levels):,}", *cells, _cells(0, usual, 0, usual)[1]])
    out.print("\nGroups (how far the levels lie from the population; --json gives each)", style="bold")
    out.print(table(["", "levels", "lowest mean", "at", "highest mean", "at", "median sd"], rows, text=(0, 3, 5)))
    out.print()


def show_predictions(out: Console, predictions: dict[str, Any]) -> None:
    rows = []
    for i, number in enumerate(predictions["row"][:_MOST_NEW_ROWS_SHOWN]):
        f, y = (_cells(*(predictions[kind][key][i] for key in _MOMENTS)) for kind in "fy")
        rows.append([number, *f, *y[1:]])
    out.print("\nPredictions (f is the regression function; y is a new observation, noise included)", style="bold")
    out.print(table(["row", "mean", "f sd", "f 2.5%", "f 97.5%", "y sd", "y 2.5%", "y 97.5%"], rows, text=()))
    if len(rows) < len(predictions["row"]):
        out.print(f"These are {len(rows)} of {len(predictions['row']):,} rows; --output and --json give all.")


def write_predictions(path: str, rows: pd.DataFrame, predictions: dict[str, Any]) -> None:
    from pp_bayeslin.files.output import write_csv

    results = {f"{kind}_{key}": predictions[kind][key].tolist() for kind in "fy" for key in _MOMENTS}
    header = [f"{name} (input)" if name in results else name for name in rows] + list(results)
    inputs = (rows[name].astype(object).where(rows[name].notna(), None).tolist() for name in rows)
    write_csv(path, header, zip(*inputs, *results.values(), strict=True))
