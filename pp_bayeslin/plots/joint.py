"""Exact against sampled, two coordinates at a time."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import special

from analytic.distributions.normal import Normal
from analytic.distributions.protocol import Array
from analytic.errors import InputError
from pp_bayeslin.plots import canvas
from pp_bayeslin.plots.coordinates import Coordinate, candidates, chosen, unseen, window

if TYPE_CHECKING:
    from pp_bayeslin.validation import Result

_LEVELS = np.array([0.5, 0.9, 0.99])
_MOST_POINTS = 2000
_MOST_SEARCHED = 300


def pairs(result: Result, names: Sequence[str] | None = None, *, ax: Any = None) -> np.ndarray:
    """Draws of two coordinates, inside the exact regions that hold 50%, 90% and 99%.

    The regions of a Gaussian are exact ellipses. Those of any other posterior are not ellipses: they are estimated
    from exact draws, drawn dashed, and labelled so. A poorly known scale gets a logarithmic axis, which shows a
    funnel's neck.

    Parameters
    ----------
    result : Result
    names : sequence of str, optional
        Every pair of these is shown. By default the pairs whose correlation is furthest off: three, or as many as
        there are axes. Parameters come before predictions, and a funnel's scale comes first.
    ax : Axes or array of Axes, optional

    Returns
    -------
    ndarray of Axes
        One for each pair.
    """
    every = candidates(result, names)
    if names is None:
        most, funnel = canvas.capacity(ax, 3), _funnel(every) if "funnel_neck" in result.causes else []
        shown = [*funnel, *(pair for pair in worst_pairs(every, most) if not funnel or {*pair} != {*funnel[0]})][:most]
    else:
        shown = [(a, b) for a, b in combinations(chosen(every, names, 0), 2) if a.distribution is b.distribution]
    if not shown:
        raise InputError("A pair needs two coordinates of one distribution that both vary. For one, use marginals.")
    axes = canvas.panels(ax, len(shown))
    for panel, (a, b) in zip(axes, shown, strict=True):
        points = np.column_stack([a.draws.ravel(), b.draws.ravel()])
        limits = np.array([_log_window(c) if c.is_wide_scale else window(c) for c in (a, b)])
        finite = np.isfinite(points).all(axis=1)
        inside = ((points >= limits[:, 0]) & (points <= limits[:, 1])).all(axis=1)
        stride = -(-len(points) // _MOST_POINTS)
        dots = {"s": 7, "color": canvas.ORANGE, "alpha": 0.5, "linewidths": 0, "rasterized": True}
        panel.scatter(*points[::stride][inside[::stride]].T, **dots)
        panel.plot([], [], "o", color=canvas.ORANGE, label="sampled" + f" (1 in {stride})" * (stride > 1))
        exact, both = a.distribution, [a.index, b.index]
        if isinstance(exact, Normal) and a.exact_draws is None:
            for curve in ellipses(exact.mean[both], exact.root[both], np.sqrt(-2 * np.log1p(-_LEVELS))):
                panel.plot(*curve, color=canvas.BLUE, linewidth=1.8, label="exact 50, 90, 99%")
        else:
            logged, sample = [a.is_wide_scale, b.is_wide_scale], np.array([a.exact_draws, b.exact_draws]).T
            sample[:, logged] = np.log(sample[:, logged])
            for curve in estimated_regions(sample, _LEVELS):
                curve[logged] = np.exp(curve[logged])
                panel.plot(
                    *curve, "--", color=canvas.BLUE, linewidth=1.8, label="50, 90, 99%, estimated from exact draws"
                )
        for axis, coordinate in (("x", a), ("y", b)):
            if coordinate.is_wide_scale:
                panel.set(**{f"{axis}scale": "log"})
            else:
                panel.locator_params(axis=axis, nbins=4)
                panel.ticklabel_format(axis=axis, scilimits=(-3, 5))
        panel.set(xlim=limits[0], ylim=limits[1])
        canvas.finish(panel, canvas.shown(a.name), canvas.shown(b.name, 22))
        if missing := unseen(int((finite & ~inside).sum()), int((~finite).sum()), len(points)):
            canvas.remark(panel, missing)
    canvas.add_legend(axes)
    return axes


def _funnel(every: list[Coordinate]) -> list[tuple[Coordinate, Coordinate]]:
    """The scale whose draws stop farthest short, and the coordinate whose exact spread depends on it most."""
    if not (scales := [c for c in every if c.exact_draws is not None and c.exact_draws.min() > 0 and c.finite]):
        return []
    scale = max(scales, key=lambda c: c.scores.min())
    others = [c for c in every if c.distribution is scale.distribution and c is not scale]
    x = np.array([c.exact_draws for c in others]).reshape(
        len(others), len(order := np.argsort(np.asarray(scale.exact_draws)))
    )
    narrowing = x[:, order[: len(order) // 10]].std(axis=1) / x.std(axis=1)
    return [(others[narrowing.argmin()], scale)] if others else []


def _log_window(coordinate: Coordinate) -> tuple[float, float]:
    low, high = np.quantile(np.asarray(coordinate.exact_draws), [1e-3, 1 - 1e-3])
    return low / 2, high * 2


def worst_pairs(every: list[Coordinate], most: int) -> list[tuple[Coordinate, Coordinate]]:
    """The pairs whose correlation is furthest from the exact one, on Fisher's scale; parameters come first."""
    found: list[tuple[float, Coordinate, Coordinate]] = []
    expected: Any
    for exact in {id(c.distribution): c.distribution for c in every}.values():
        members = chosen([c for c in every if c.distribution is exact], None, _MOST_SEARCHED)
        if len(members) < 2:
            continue
        where = [c.index for c in members]
        if isinstance(exact, Normal) and members[0].exact_draws is None:
            rows = exact.root[where] / exact.sd[where, None]
            expected = rows @ rows.T
        else:  # normal scores have correlations, however heavy the tails
            ranks = np.array([c.exact_draws for c in members]).argsort().argsort()
            expected = np.corrcoef(special.ndtri((ranks + 0.5) / ranks.shape[1]))
        stride = -(-members[0].scores.size // 20_000)
        with np.errstate(all="ignore"):
            observed = np.corrcoef(np.nan_to_num([c.scores.ravel()[::stride] for c in members]))
        fisher = np.arctanh(np.clip(np.nan_to_num([observed, expected]), -1 + 1e-9, 1 - 1e-9))
        first, second = np.triu_indices(len(members), 1)
        gaps = np.abs(fisher[0] - fisher[1])[first, second]
        found += [(gaps[k], members[first[k]], members[second[k]]) for k in np.argsort(-gaps)[:most]]
    return [(a, b) for _, a, b in sorted(found, key=lambda entry: (entry[1].predicted, -entry[0]))[:most]]


def ellipses(centre: Array, root: Array, radii: Array) -> Array:
    """Curves of N(centre, root rootᵀ) at those Mahalanobis distances, as (radius, 2, points); lines, if singular."""
    # The triangle comes from the root, not the covariance, so that a thin ellipse keeps its width.
    triangle = np.linalg.qr(root.T, mode="r")
    angle = np.linspace(0, 2 * np.pi, 181)
    circle = np.array([np.cos(angle), np.sin(angle)])[: len(triangle)]
    return centre[:, None] + radii[:, None, None] * (triangle.T @ circle)


def estimated_regions(points: Array, levels: Array) -> list[Array]:
    """Contours of a smoothed histogram, each set so that it encloses its share of the points; innermost first."""
    from matplotlib.figure import Figure
    from scipy import ndimage

    # Smoothing is done where the cloud is round and its tails are drawn in, whatever its correlation and units.
    centre = np.median(points, axis=0)
    unit = np.quantile(np.abs(points - centre), 0.9, axis=0)
    scaled = (points - centre) / unit
    variances, directions = np.linalg.eigh(np.cov(scaled[(np.abs(scaled) < 3).all(axis=1)].T))
    root = directions * np.sqrt(np.maximum(variances, 1e-12))
    round_ = np.arcsinh(np.linalg.solve(root, scaled.T))
    edges = [np.linspace(low - 0.5, high + 0.5, 121) for low, high in np.quantile(round_, [5e-4, 1 - 5e-4], axis=1).T]
    grid = np.array(np.meshgrid(*((e[1:] + e[:-1]) / 2 for e in edges), indexing="ij"))
    counts = np.histogram2d(round_[0], round_[1], edges)[0]
    density = ndimage.gaussian_filter(counts, 2.5 * (40_000 / len(points)) ** (1 / 6), mode="constant") / np.cosh(
        grid
    ).prod(axis=0)
    order = np.argsort(-density, axis=None)
    enclosed = np.cumsum(counts.ravel()[order]) / len(points)
    heights = density.ravel()[order][np.searchsorted(enclosed[:-1], levels)]
    x, y = centre[:, None, None] + unit[:, None, None] * np.einsum("ij,jkl->ikl", root, np.sinh(grid))
    # Traced on spare axes, because contour() would stretch the user's to the whole grid.
    traced = Figure().add_subplot().contour(x, y, density, levels=np.unique(heights)).allsegs
    return [curve.T.copy() for level in traced[::-1] for curve in level]
