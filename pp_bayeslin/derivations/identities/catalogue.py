"""The identities in the book's order, and how far apart their sides are."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from pp_bayeslin.derivations.identities import algebra, numerical
from pp_bayeslin.derivations.identities.examples import SHAPES, Example, Sides

#: For a residual in floating point. In fractions it must be zero.
TOLERANCE = 1e-10


@dataclass(frozen=True)
class Identity:
    """`equation` is its place in GPML, if we cite one; `rational` says that it also runs in fractions."""

    name: str
    statement: str
    equation: str | None
    sides: Callable[[Example], Sides]
    rational: bool


@dataclass(frozen=True)
class Outcome:
    """The largest relative difference between the sides: in floating point, and in fractions where that can be."""

    identity: Identity
    residual: float
    exact_residual: Fraction | None

    @property
    def holds(self) -> bool:
        return self.residual <= TOLERANCE and not self.exact_residual


def _listed(sides: Callable[[Example], Sides], equation: str | None, statement: str) -> Identity:
    return Identity(sides.__name__, statement, equation, sides, sides.__module__ == algebra.__name__)


IDENTITIES = (
    _listed(algebra.likelihood, "2.3", "Likelihood: ∏ᵢ N(yᵢ; φᵢᵀw, σ²) = N(y; Φw, σ²I)"),
    _listed(
        algebra.completing_the_square, "2.7", "Completing the square: σ⁻²|y − Φw|² + wᵀΣₚ⁻¹w = (w − w̄)ᵀA(w − w̄) + c"
    ),
    _listed(algebra.bayes_rule, "2.6, 2.8", "Bayes' rule: likelihood × prior / evidence = N(w; w̄, A⁻¹)"),
    _listed(numerical.evidence_integral, "2.6", "Evidence: ∫ likelihood × prior dw = N(y; 0, K + σ²I), on a grid"),
    _listed(algebra.map_is_mean, "2.8", "MAP = mean: likelihood × prior is greatest at w̄ = σ⁻²A⁻¹Φᵀy"),
    _listed(algebra.mean_is_ridge, "2.8", "Mean = ridge: if Σₚ = τ²I, w̄ minimises |y − Φw|² + (σ²/τ²)|w|²"),
    _listed(numerical.predictive_integral, "2.9", "Predictive: ∫ p(f* | w) p(w | y) dw = N(φ*ᵀw̄, φ*ᵀA⁻¹φ*), on a grid"),
    _listed(algebra.predictive_ratio, "2.9, 2.11", "New targets: p(y, y*) / p(y) = N(y*; Φ*w̄, Φ*A⁻¹Φ*ᵀ + σ²I)"),
    _listed(algebra.inversion_lemma, "A.9", "Matrix inversion lemma: A⁻¹ = Σₚ − ΣₚΦᵀ(K + σ²I)⁻¹ΦΣₚ"),
    _listed(algebra.determinant_lemma, None, "Determinant lemma: |K + σ²I| = σ²ⁿ |Σₚ| |A|"),
    _listed(algebra.kernel_form, "2.11, 2.12", "Weight space = kernel form, for the mean and the covariance of f*"),
    _listed(algebra.kernel_trick, "after 2.12", "Kernel trick: φ(x)ᵀΣₚφ(x′) = ψ(x)·ψ(x′), with ψ = Σₚ^½φ"),
    _listed(algebra.sequential_is_batch, "2.8", "Sequential = batch, for the posterior and the evidence"),
    _listed(numerical.squared_exponential_limit, None, "Many Gaussian bumps tend to the squared exponential kernel"),
    _listed(numerical.library_weight_space, "2.8, 2.11", "LinearModel.fit gives what the formulas give as printed"),
    _listed(numerical.library_kernel_form, "2.12", "LinearModel.as_gp gives the same predictive and evidence"),
)


def verify(identities: Iterable[Identity] = IDENTITIES, seed: int = 0) -> tuple[Outcome, ...]:
    """Compute both sides of each identity, on regressions with more, as many and fewer rows than weights.

    Examples
    --------
    >>> outcome = verify(IDENTITIES[:1])[0]
    >>> outcome.identity.name, outcome.holds, outcome.exact_residual
    ('likelihood', True, Fraction(0, 1))
    """
    rng = np.random.default_rng(seed)
    examples = [Example.draw(rows, size, rng) for rows, size in SHAPES]
    return tuple(
        Outcome(
            identity,
            max(_residual(identity.sides(e.rounded())) for e in examples),
            max(_exact_residual(identity.sides(e)) for e in examples) if identity.rational else None,
        )
        for identity in identities
    )


def _residual(sides: Sides) -> float:
    if not all(np.isfinite(part).all() for side in sides for part in side):
        return math.inf
    return float(_gap(sides))


def _exact_residual(sides: Sides) -> Fraction:
    if not all(isinstance(x, Fraction | int) for side in sides for part in side for x in np.ravel(part).tolist()):
        raise TypeError("a float has entered a side that must be exact")
    return Fraction(_gap(sides))


def _gap(sides: Sides) -> Fraction | float:
    # As Python's own numbers: a NumPy integer overflows beside a long fraction.
    pairs = [
        (np.ravel(left).astype(object), np.ravel(right).astype(object)) for left, right in zip(*sides, strict=True)
    ]
    return max(max(abs(a - b)) / max(*abs(a), *abs(b)) if (a != b).any() else 0 for a, b in pairs)
