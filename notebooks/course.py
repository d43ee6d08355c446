"""What the lessons share: a look for the projector, and the marking of exercises."""

import logging
from collections.abc import Callable
from typing import Any

import matplotlib.pyplot as plt
from IPython.display import display

from pp_bayeslin.plots.canvas import BLUE, GREEN, GREY, INK, ORANGE, PURPLE, SKY, VERMILION

__all__ = ["BLUE", "GREEN", "GREY", "INK", "ORANGE", "VERMILION", "attempted", "mark", "one_legend", "panels", "set_up"]


def set_up() -> None:
    """Large type, Okabe and Ito's colours, and no running commentary from PyMC."""
    plt.rcParams.update(
        {
            "font.size": 12,
            "figure.dpi": 80,
            "axes.labelsize": "large",
            "axes.spines.top": False,
            "axes.spines.right": False,
            "axes.prop_cycle": plt.cycler(color=[BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY]),
            "legend.frameon": False,
            "lines.linewidth": 2.2,
        }
    )
    # PyMC's import resets its logger's level unless the logger has a handler already.
    logger = logging.getLogger("pymc")
    logger.handlers[:] = [logging.NullHandler()]


def panels(columns: int = 1, rows: int = 1, *, height: float = 4.2, **options: Any) -> Any:
    """The axes of a new figure that fits a slide. `options` go to ``plt.subplots``."""
    size = (8 if columns == 1 else 13, height * rows)
    return plt.subplots(rows, columns, figsize=size, layout="constrained", **options)[1]


def one_legend() -> None:
    """Replace the legends of the current figure's panels with one below them all."""
    figure, entries = plt.gcf(), {}
    for ax in figure.axes:
        handles, labels = ax.get_legend_handles_labels()
        entries |= dict(zip(labels, handles, strict=True))
        # The library's plots keep room for their legend with empty child axes.
        for artist in filter(None, [ax.get_legend(), *ax.child_axes]):
            artist.remove()
        if not ax.get_subplotspec().is_first_col() and not ax.get_yticklabels():
            ax.set_ylabel("")
    figure.legend(entries.values(), entries.keys(), loc="outside lower center", ncols=5, fontsize="large")


def attempted(answer: Callable[..., Any]) -> bool:
    """Whether the exercise's ``raise NotImplementedError`` is gone. If it is still there, say so."""
    if "NotImplementedError" in answer.__code__.co_names:
        print(f"Not solved yet: in {answer.__name__}, replace `raise NotImplementedError` with your answer.")
        return False
    return True


def mark(result: Any) -> None:
    """Show the result of a check, and say whether it solves the exercise."""
    display(result)
    print("Solved." if result.verdict == "pass" else "Not right yet.")
