"""The look that all plots share. Sizes are relative, so a larger ``font.size`` scales everything."""

from __future__ import annotations

from collections.abc import Sequence
from math import ceil
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from analytic.errors import InputError
from pp_bayeslin.files.wording import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

BLUE, SKY, ORANGE, VERMILION, GREEN, PURPLE = "#0072B2", "#56B4E9", "#E69F00", "#D55E00", "#009E73", "#CC79A7"
INK, GREY = "#222222", "#6B6B6B"

# Users' names are shown as typed, never read as mathtext or handed to TeX.
AS_TYPED: dict[str, Any] = {"parse_math": False, "usetex": False}

SINGLE = (7.0, 4.4)


def shown(name: object, most: int = 32) -> str:
    """A name that fits on a plot. A long one loses its middle, since names often differ only at the end."""
    text = printable(name)
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-(most // 2 - 1) :]}"


def grid_size(count: int) -> tuple[float, float]:
    """The size in inches of a figure of that many panels."""
    rows, columns = _grid(count)
    return SINGLE if count == 1 else (3.5 * columns, 2.6 * rows + 0.5)


def add_panels(figure: Figure, count: int) -> list[Axes]:
    """That many axes, in rows."""
    return [figure.add_subplot(*_grid(count), i + 1) for i in range(count)]


def _grid(count: int) -> tuple[int, int]:
    columns = 2 if count == 4 else min(count, 3)
    return ceil(count / columns), columns


def capacity(ax: Any, default: int) -> int:
    """How many panels there is room for."""
    return default if ax is None else np.size(np.asarray(ax, dtype=object))


def panels(ax: Any, count: int, size: tuple[float, float] | None = None) -> np.ndarray:
    """The first `count` of the caller's axes, or those of a new figure."""
    from matplotlib.axes import Axes

    if ax is None:
        import matplotlib.pyplot as plt

        ax = add_panels(plt.figure(figsize=size or grid_size(count), layout="constrained"), count)
    axes = np.asarray(ax, dtype=object).ravel()
    if not all(isinstance(each, Axes) for each in axes):
        raise InputError(f"ax must be Matplotlib axes, as from plt.subplots(); got {type(ax).__name__}.")
    if len(axes) < count:
        raise InputError(f"ax holds {len(axes)} axes, but there are {count} panels. Give more axes or fewer names.")
    return axes[:count]


def finish(ax: Axes, xlabel: str | None = None, ylabel: str | None = None) -> None:
    """Label the axes, and take away the box."""
    if xlabel is not None:
        ax.set_xlabel(xlabel, fontsize="large", **AS_TYPED)
    if ylabel is not None:
        ax.set_ylabel(ylabel, fontsize="large", **AS_TYPED)
    ax.spines[["top", "right"]].set_visible(False)


def add_legend(axes: Any) -> None:
    """One legend where it can hide no data: above a single panel, or below a whole figure of them."""
    entries: dict[str, Any] = {}
    for ax in axes:
        handles, labels = ax.get_legend_handles_labels()
        entries |= dict(zip(labels, handles, strict=True))
    options = {"frameon": False, "fontsize": "large", "columnspacing": 1.2, "handlelength": 1.6}
    figure = axes[0].figure
    if not entries:
        return
    # A title over the whole figure would be put in the same place as a legend there.
    if len(axes) > 1 and len(axes) == len(figure.axes) and figure.get_constrained_layout():
        for old in list(figure.legends):
            old.remove()
        figure.legend(entries.values(), entries.keys(), loc="outside lower center", ncols=4, **options)
    else:
        _legend_under_title(axes[0], entries, options)


def _legend_under_title(ax: Axes, entries: dict[str, Any], options: dict[str, Any]) -> None:
    from matplotlib import rcParams, transforms

    # As many columns as fit: an entry is its handle and its letters, at about 0.55 em each.
    em = 1.2 * rcParams["font.size"] / 72
    widths = sorted(((0.55 * len(label) + 3.6) * em for label in entries), reverse=True)
    rows = ceil(len(entries) / max(1, int((np.cumsum(widths) < 1.1 * ax.bbox.width / ax.figure.dpi).sum())))
    place: dict[str, Any] = {"loc": "lower left", "bbox_to_anchor": (0, 1), "borderpad": 0}
    ax.legend(list(entries.values()), list(entries), ncols=ceil(len(entries) / rows), **place, **options)
    # Matplotlib lifts a title clear of child axes but not of a legend, so empty axes hold the legend's place.
    inches_above = ax.figure.dpi_scale_trans + transforms.ScaledTranslation(0, 1, ax.transAxes)  # type: ignore[arg-type]
    strip = transforms.blended_transform_factory(ax.transAxes, inches_above)
    ax.inset_axes((0, 0, 1, (1.6 * rows + 0.1) * em), transform=strip).set_axis_off()


def remark(ax: Axes, text: str) -> None:
    """Say in a corner what the panel does not show."""
    box = {"facecolor": "white", "edgecolor": "none", "alpha": 0.8, "pad": 1}
    ax.text(0.99, 0.99, text, transform=ax.transAxes, ha="right", va="top", color=GREY, bbox=box, zorder=9, **AS_TYPED)


def probability(prob: float) -> float:
    """`prob`, if it is one."""
    if not (isinstance(prob, Real) and 0 < prob < 1):
        raise InputError(f"prob must lie between 0 and 1, such as 0.95; got {prob!r}.")
    return float(prob)


def percent(prob: float) -> str:
    """0.995 as 99.5%."""
    return f"{100 * prob:.6g}%"


def abscissa(x: Any, argument: str, along: str | int | None = None) -> tuple[np.ndarray, np.ndarray, str]:
    """The order that sorts one input, its sorted values, and its name."""
    if along is not None:
        try:
            x = (
                x[along]
                if isinstance(along, str)
                else x.iloc[:, along]
                if hasattr(x, "iloc")
                else np.asarray(x)[:, along]
            )
        except (KeyError, IndexError, TypeError):
            raise InputError(f"along={along!r} is not a column of {argument}; give a name or a position.") from None
    columns = getattr(x, "columns", None)
    name = columns[0] if columns is not None and len(columns) == 1 else getattr(x, "name", None)
    values = np.asarray(x)
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.ndim != 1 or not values.size or values.dtype.kind not in "iufM":
        raise InputError(
            f"{argument} must be one column of numbers or dates, to go along the horizontal axis; "
            f"it has shape {values.shape} and type {values.dtype}." + " Choose one with along=." * (argument != "x")
        )
    order = np.argsort(values, kind="stable")
    return order, values[order], "x" if name is None else shown(name)


def choices(show: str | Sequence[str], known: Sequence[str]) -> list[str]:
    """The layers that `show` asks for."""
    asked = list(show) if isinstance(show, list | tuple) else [show]
    if not asked or not all(each in known for each in asked):
        raise InputError(f"show must be one or more of {', '.join(map(repr, known))}; got {show!r}.")
    return [each for each in known if each in asked]
