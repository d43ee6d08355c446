"""A verdict with its reasons."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

from pp_bayeslin.files.output import for_json
from pp_bayeslin.validation import display
from pp_bayeslin.validation.parts import Part
from pp_bayeslin.validation.table import tabulate

if TYPE_CHECKING:
    import pandas as pd
    from rich.console import Console, ConsoleOptions, RenderResult


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """What `validate` found. It prints as a table, in a terminal and in a notebook.

    Attributes
    ----------
    verdict
        "pass", "fail" or "inconclusive".
    causes
        Stable codes for why it is not a pass, likeliest first; the keys of `pp_bayeslin.validation.CAUSES`.
    explanation
        The same in plain words.
    notes
        What else a reader should know: divergences, variables left unjudged, digits lost in storage.
    alpha, tolerance
        As they were given.
    p_value
        A bound on the chance of such evidence from correct draws. The verdict is "fail" if it is at most `alpha`.
    parts
        Each exact `distribution` with its `draws`, of shape (chain, draw, d).
    detectable_mean_error, detectable_sd_error
        The smallest error in any one mean (in sds) and in any one sd (as a share of it) that this run would have
        caught nine times in ten. Where the answer is not Gaussian, they refer to its normal scores.
    draws_needed
        If the verdict is inconclusive and a longer run would settle it: about how many draws, over all chains.
    divergences
        The number of divergent transitions, if the draws record them.
    """

    verdict: Literal["pass", "fail", "inconclusive"]
    causes: tuple[str, ...]
    explanation: str
    notes: tuple[str, ...]
    alpha: float
    tolerance: float
    p_value: float
    parts: tuple[Part, ...]
    detectable_mean_error: float = math.inf
    detectable_sd_error: float = math.inf
    draws_needed: int | None = None
    divergences: int | None = None

    @cached_property
    def _table(self) -> pd.DataFrame:
        return tabulate(self.parts)

    @property
    def summary(self) -> pd.DataFrame:
        """A row for each coordinate: exact beside sampled mean, sd and 95% interval (`low`, `high`).

        `z_mean` and `z_sd` are the errors in Monte Carlo standard errors; those, the ESS and R-hat are ArviZ's.
        """
        return self._table.copy()

    def to_dict(self) -> dict[str, Any]:
        """Everything but the draws, ready for JSON; a number that is not finite becomes None."""
        numbers = ("alpha", "tolerance", "p_value", "detectable_mean_error", "detectable_sd_error")
        chains, length = self.parts[0].draws.shape[:2]
        rows = self._table.rename_axis("name").reset_index().to_dict("records")
        return {
            "version": 1,
            "verdict": self.verdict,
            "causes": list(self.causes),
            "explanation": self.explanation,
            "notes": list(self.notes),
            **{name: for_json(getattr(self, name)) for name in (*numbers, "draws_needed", "divergences")},
            "chains": chains,
            "draws_per_chain": length,
            "summary": [{key: for_json(value) for key, value in row.items()} for row in rows],
        }

    def __repr__(self) -> str:
        return f"Result(verdict={self.verdict!r}, causes={self.causes!r})"

    def __str__(self) -> str:
        return display.as_text(self)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))

    def _repr_html_(self) -> str:
        return display.as_html(self)

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        return display.as_rich(self, options.max_width)
