"""The verdict on a formula, as text, for rich and for a notebook."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from html import escape
from itertools import zip_longest
from types import MappingProxyType
from typing import Any

import numpy as np

from analytic.arrays import Array
from pp_bayeslin.files.wording import printable

#: Every code that `DerivationResult.causes` can hold.
CAUSES: Mapping[str, str] = MappingProxyType(
    {
        "sd_for_variance": "σ stands for σ².",
        "noise_squared_twice": "σ⁴ stands for σ².",
        "noise_inverted": "σ² stands for σ⁻², or the reverse.",
        "missing_noise_factor": "A factor σ⁻² or σ² is missing.",
        "prior_cov_for_precision": "Σₚ stands for Σₚ⁻¹, or the reverse.",
        "prior_diagonal_only": "The prior's correlations are ignored.",
        "prior_ignored": "Σₚ is left out.",
        "elementwise_inverse": "Σₚ is inverted entry by entry.",
        "precision_for_cov": "A stands for A⁻¹, or K + σ²I for its inverse.",
        "f_for_y": "The predictive of f* stands for that of y*.",
        "y_for_f": "The predictive of y* stands for that of f*.",
        "noise_on_every_entry": "σ² is added off the diagonal too.",
        "weight_uncertainty_lost": "The predictive treats the weights as known.",
        "prior_for_posterior": "The covariance is still the prior's.",
        "correlations_lost": "Only the diagonal of a covariance is kept.",
        "lost_constant": "The constant in the log evidence is missing or wrong.",
        "lost_determinant": "A determinant is missing from the log evidence.",
        "wrong_half": "A factor ½ is missing, or is applied twice.",
        "wrong_sign": "A term has the wrong sign.",
        "log_missing": "The evidence stands for its log.",
        "transposed_x": "X is read the other way round.",
        "single_precision": "The result is in single precision, too coarse to judge; compute in float64.",
        "wrong_mean": "The mean is wrong.",
        "wrong_cov": "The covariance is wrong.",
        "wrong_log_evidence": "The log evidence is wrong.",
        "not_finite": "The result is not always a finite real number.",
        "wrong_shape": "The result does not have the shape that was asked for.",
        "wrong_signature": "The function does not take the arguments that it is given.",
        "raised": "The function raised an exception.",
    }
)
_SUBJECTS = {
    "posterior": "posterior",
    "predictive_f": "predictive of f*",
    "predictive_y": "predictive of y*",
    "log_evidence": "log evidence",
}


@dataclass(frozen=True, eq=False)
class Counterexample:
    """A problem that a formula gets wrong; ``fn(*arguments.values())`` repeats it.

    Attributes
    ----------
    arguments
        As the function got them, in order.
    expected, got
        "mean" and "cov", or "log_evidence". `got` is empty if nothing readable came back.
    wrong
        The outputs that differ.
    message, printed
        What was raised or misshapen, and what the function printed.
    """

    arguments: Mapping[str, Any]
    expected: Mapping[str, Array]
    got: Mapping[str, Array]
    wrong: tuple[str, ...]
    message: str
    printed: str

    def __str__(self) -> str:
        lines = _columns([[[name], ["="], _matrix(value)] for name, value in self.arguments.items()])
        rows = [[[""], ["expected"], ["got" if self.got else ""], [""]]]
        for name, value in self.expected.items():
            got = _matrix(self.got[name]) if self.got else [""]
            rows.append([[name], _matrix(value), got, ["← differs" if name in self.wrong else ""]])
        lines += ["", *_columns(rows, gap=3)]
        if self.printed:
            lines += ["", "It printed:", *textwrap.indent(self.printed[:2000], "  ").splitlines()]
        return printable("\n".join(lines), lines=True)


@dataclass(frozen=True, eq=False, repr=False)
class DerivationResult:
    """The verdict on a formula. It is true on a pass, so ``assert check_derivation(...)`` does what it says.

    Attributes
    ----------
    verdict
        "pass" or "fail".
    causes
        Keys of `CAUSES`, likeliest first; empty on a pass.
    explanation
        The causes in words.
    quantity, tried, failed
        What was checked, on how many problems, and how many of them it got wrong.
    holds_when
        Such as "right only when Σₚ is diagonal", going by the problems that were tried; or None.
    counterexample
        The smallest that was found; None on a pass.
    """

    verdict: str
    causes: tuple[str, ...]
    explanation: str
    quantity: str
    tried: int
    failed: int
    holds_when: str | None = None
    counterexample: Counterexample | None = None

    def __bool__(self) -> bool:
        return self.verdict == "pass"

    def _headline(self) -> str:
        count = f"all {self.tried}" if self.failed in (0, self.tried) else f"{self.failed} of {self.tried}"
        return f": the {_SUBJECTS[self.quantity]} is {'wrong' if self.failed else 'right'} on {count} problems."

    def _paragraphs(self) -> list[str]:
        texts = [self.explanation]
        if self.holds_when:
            texts.append(f"On these problems it is {self.holds_when}.")
        if self.counterexample:
            texts += filter(None, [self.counterexample.message, "The smallest counterexample found:"])
        return [printable(text, lines=True) for text in texts]

    def _example(self) -> str:
        return f"\n\n{textwrap.indent(str(self.counterexample), '  ')}" if self.counterexample else ""

    def __repr__(self) -> str:
        paragraphs = (textwrap.fill(text, 100) for text in self._paragraphs())
        return "\n".join([self.verdict.upper() + self._headline(), *paragraphs]) + self._example()

    def __rich_console__(self, console: Any, options: Any) -> Iterator[Any]:
        from rich.text import Text

        yield Text.assemble((self.verdict.upper(), "bold green" if self else "bold red"), self._headline())
        yield Text("\n".join(self._paragraphs()) + self._example())

    def _repr_html_(self) -> str:
        badge = f"background:{'#1a7f37' if self else '#cf222e'};color:#fff;padding:.1em .5em;border-radius:.3em"
        parts = [f'<p><b style="{badge}">{self.verdict.upper()}</b> T{escape(self._headline()[3:])}</p>']
        parts += [f"<p>{escape(text)}</p>" for text in self._paragraphs()]
        if self.counterexample:
            parts.append(f'<pre style="margin-left:1.5em;overflow-x:auto">{escape(str(self.counterexample))}</pre>')
        # The classes keep a notebook from typesetting a $ in the function's source or output.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _number(value: float) -> str:
    """As one would get it by hand: 2/3 rather than 0.6666667."""
    if math.isfinite(value):
        ratio = Fraction(value).limit_denominator(500)
        if abs(ratio - value) < 1e-12 and abs(value) < 1e4:
            return f"{float(ratio):.8g}" if 100 % ratio.denominator == 0 else str(ratio)
    return f"{value:.8g}"


def _matrix(values: Any) -> list[str]:
    values = np.asarray(values)
    cells = [[_number(float(value)) for value in row] for row in np.atleast_2d(values)]
    if values.ndim == 0:
        return cells[0]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    rows = ["[" + ", ".join(map(str.rjust, row, widths)) + "]" for row in cells]
    return rows if values.ndim == 1 else ("[" + ",\n ".join(rows) + "]").splitlines()


def _columns(rows: list[list[list[str]]], gap: int = 1) -> list[str]:
    """A table whose cells are lists of lines."""
    widths = [max(len(line) for cell in column for line in cell) for column in zip(*rows, strict=True)]
    lines = (line for row in rows for line in zip_longest(*row, fillvalue=""))
    return [(" " * gap).join(map(str.ljust, line, widths)).rstrip() for line in lines]
