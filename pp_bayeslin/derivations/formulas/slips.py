"""The slips that we can name. Each replaces a piece of the book's formulas, and is recognised by its numbers."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from numpy.linalg import inv

from pp_bayeslin.derivations.formulas.attempt import TOLERANCE, Attempt, error
from pp_bayeslin.derivations.formulas.problems import Outputs, Problem

_LOG_2PI = np.log(2 * np.pi)
_ALL = ("posterior", "predictive_f", "predictive_y", "log_evidence")
_MOMENTS, _NEW, _F, _Y, _EVIDENCE = _ALL[:3], _ALL[1:3], _ALL[1:2], _ALL[2:3], _ALL[3:]


@dataclass(frozen=True)
class Slip:
    """`pieces` maps the name of a piece in `formula` to a function of (its right value, the problem)."""

    code: str
    says: str
    quantities: tuple[str, ...]
    pieces: Mapping[str, Callable[[Any, Problem], Any]]


def formula(quantity: str, p: Problem, slips: Sequence[Slip]) -> Outputs:
    """The book's formulas, with these slips made."""
    changes = {name: change for slip in slips for name, change in slip.pieces.items()}

    def piece(name: str, right: Any) -> Any:
        return changes[name](right, p) if name in changes else right

    n, _, m = p.shape
    var, prior = piece("var", p.noise_sd**2), piece("prior", p.prior_cov)
    if quantity == "log_evidence":  # GPML 2.6
        C = p.X @ prior @ p.X.T + piece("noise", var * np.eye(n))
        fit = piece("fit", p.y @ piece("inverse", inv(C)) @ p.y)
        total = -(fit + piece("log_det", np.linalg.slogdet(C)[1]) + piece("constant", n * _LOG_2PI)) / 2
        return {"log_evidence": piece("total", total)}
    A = p.X.T @ p.X / piece("var_in_A", var) + piece("precision", inv(prior))  # GPML 2.8
    cov = piece("inverse", inv(A))
    mean = cov @ p.X.T @ p.y / piece("var_in_mean", var)
    cov = piece("weight_cov", cov)
    if quantity != "posterior":  # GPML 2.9
        noise = piece("added_var", var) * np.eye(m) * (quantity == "predictive_y")
        mean, cov = p.X_new @ mean, p.X_new @ cov @ p.X_new.T + piece("noise", noise)
    return {"mean": piece("mean", mean), "cov": piece("cov", cov)}


def _slip(code: str, says: str, quantities: tuple[str, ...], **pieces: Callable[[Any, Problem], Any]) -> Slip:
    return Slip(code, says, quantities, pieces)


def _sd(right: Any, p: Problem) -> float:
    return p.noise_sd


def _one(right: Any, p: Problem) -> float:
    return 1.0


def _lost(right: Any, p: Problem) -> Any:
    return 0 * right


def _inverted(right: Any, p: Problem) -> Any:
    return inv(right) if np.ndim(right) else 1 / right


def _diagonal(right: Any, p: Problem) -> Any:
    return np.diag(right.diagonal())


def _everywhere(right: Any, p: Problem) -> Any:
    return np.full_like(right, right[0, 0])


# fmt: off
SLIPS = (
    _slip("sd_for_variance", "σ stands where σ² belongs: noise_sd is an sd, so square it.", _ALL, var=_sd),
    _slip("sd_for_variance", "σ stands for σ² in A = σ⁻²XᵀX + Σₚ⁻¹.", _MOMENTS, var_in_A=_sd),
    _slip("sd_for_variance", "σ stands for σ² in the mean, σ⁻²A⁻¹Xᵀy.", _MOMENTS, var_in_mean=_sd),
    _slip("sd_for_variance", "σ is added to the variance of f*, where σ² belongs.", _Y, added_var=_sd),
    _slip("noise_squared_twice", "σ⁴ stands where σ² belongs.", _ALL, var=lambda v, p: v**2),
    _slip("noise_inverted", "σ² and σ⁻² have changed places.", _ALL, var=_inverted),
    _slip("noise_inverted", "σ² and σ⁻² have changed places.", _Y, var_in_A=_inverted, var_in_mean=_inverted),
    _slip("noise_inverted", "σ² stands for σ⁻² in A = σ⁻²XᵀX + Σₚ⁻¹.", _MOMENTS, var_in_A=_inverted),
    _slip("noise_inverted", "σ² stands for σ⁻² in the mean, σ⁻²A⁻¹Xᵀy.", _MOMENTS, var_in_mean=_inverted),
    _slip("missing_noise_factor", "noise_sd is ignored: the factor σ⁻² (or σ²) is missing.", _ALL, var=_one),
    _slip("missing_noise_factor", "σ⁻² is missing from the mean, σ⁻²A⁻¹Xᵀy.", _MOMENTS, var_in_mean=_one),
    _slip("missing_noise_factor", "σ⁻² is missing from A = σ⁻²XᵀX + Σₚ⁻¹.", _MOMENTS, var_in_A=_one),
    _slip("missing_noise_factor", "The covariance is σ²(XᵀX + σ²Σₚ⁻¹)⁻¹, and its leading σ² is missing.", _MOMENTS,
          weight_cov=lambda c, p: c / p.noise_sd**2),
    _slip("prior_cov_for_precision", "Σₚ and Σₚ⁻¹ have changed places: A takes Σₚ⁻¹, and K = XΣₚXᵀ takes Σₚ.", _ALL,
          prior=_inverted),
    _slip("prior_diagonal_only", "Only the diagonal of Σₚ is used.", _ALL, prior=_diagonal),
    _slip("prior_diagonal_only", "Only the diagonal of Σₚ⁻¹ is used.", _MOMENTS, precision=_diagonal),
    _slip("elementwise_inverse", "1 / prior_cov inverts each entry; Σₚ⁻¹ is the matrix inverse.", _MOMENTS,
          precision=lambda _, p: 1 / p.prior_cov),
    _slip("prior_ignored", "The identity stands in place of Σₚ.", _ALL, prior=lambda s, p: np.eye(len(s))),
    _slip("prior_ignored", "Σₚ⁻¹ is missing from A, which leaves least squares.", _MOMENTS, precision=_lost),
    _slip("precision_for_cov", "A stands where the covariance A⁻¹ belongs.", _MOMENTS, weight_cov=_inverted),
    _slip("precision_for_cov", "A stands where A⁻¹ belongs.", _MOMENTS, inverse=_inverted),
    _slip("precision_for_cov", "K + σ²I is not inverted in yᵀ(K + σ²I)⁻¹y.", _EVIDENCE, inverse=_inverted),
    _slip("f_for_y", "This is the predictive of f*; that of y* adds σ² to the diagonal.", _Y, noise=_lost),
    _slip("y_for_f", "This is the predictive of y*; that of f* has no σ² on the diagonal.", _F,
          noise=lambda z, p: p.noise_sd**2 * np.eye(len(z))),
    _slip("noise_on_every_entry", "σ² is added to every entry; it belongs on the diagonal alone.", _Y + _EVIDENCE,
          noise=_everywhere),
    _slip("weight_uncertainty_lost", "The uncertainty of the weights, X*A⁻¹X*ᵀ, is missing.", _NEW, weight_cov=_lost),
    _slip("prior_for_posterior", "This is the prior's covariance: the data have not reduced it.", _MOMENTS,
          weight_cov=lambda _, p: p.prior_cov),
    _slip("wrong_sign", "What the data explain is added to the prior's covariance, not subtracted.", _MOMENTS,
          weight_cov=lambda c, p: 2 * p.prior_cov - c),
    _slip("wrong_sign", "The mean has the wrong sign.", _MOMENTS, mean=lambda v, p: -v),
    _slip("correlations_lost", "The entries off the diagonal of the covariance are missing.", _MOMENTS, cov=_diagonal),
    _slip("correlations_lost", "Only the diagonal of A⁻¹ is used.", _NEW, weight_cov=_diagonal),
    _slip("lost_constant", "The constant −(n/2) log 2π is missing.", _EVIDENCE, constant=_lost),
    _slip("lost_constant", "The constant is −(n/2) log 2π with n the number of rows, not of weights.", _EVIDENCE,
          constant=lambda _, p: p.shape[1] * _LOG_2PI),
    _slip("lost_determinant", "The term −½ log|K + σ²I| is missing.", _EVIDENCE, log_det=_lost),
    _slip("lost_determinant", "The term −n log σ is missing from the determinant.", _EVIDENCE,
          log_det=lambda d, p: d - 2 * len(p.y) * np.log(p.noise_sd)),
    _slip("lost_determinant", "The term −½ log|Σₚ| is missing from the determinant.", _EVIDENCE,
          log_det=lambda d, p: d - np.linalg.slogdet(p.prior_cov)[1]),
    _slip("wrong_half", "The ½ before log|K + σ²I| is missing.", _EVIDENCE, log_det=lambda d, p: 2 * d),
    _slip("wrong_half", "The determinant is halved twice: Σ log Lᵢᵢ is already ½ log|K + σ²I|.", _EVIDENCE,
          log_det=lambda d, p: d / 2),
    _slip("wrong_half", "The ½ before yᵀ(K + σ²I)⁻¹y is missing.", _EVIDENCE, fit=lambda q, p: 2 * q),
    _slip("wrong_sign", "This is the negative of the log evidence.", _EVIDENCE, total=lambda t, p: -t),
    _slip("wrong_sign", "log|K + σ²I| has the wrong sign.", _EVIDENCE, log_det=lambda d, p: -d),
    _slip("wrong_sign", "yᵀ(K + σ²I)⁻¹y has the wrong sign.", _EVIDENCE, fit=lambda q, p: -q),
    _slip("log_missing", "This is the evidence itself; return its log.", _EVIDENCE, total=lambda t, p: np.exp(t)),
)
# fmt: on


def recognise(quantity: str, outputs: Sequence[str], attempts: Sequence[Attempt]) -> tuple[Slip, ...]:
    """One slip, or two, that reproduce these outputs on every problem that was answered; or none."""
    # The general problems come first, since they rule most candidates out at once.
    answered = [a for a in attempts if a.fault in (None, "wrong_value")]
    answered.sort(key=lambda a: (a.fault is None, min(a.problem.shape) < 2))
    for slips in _candidates(quantity):
        if all(_reproduces(quantity, outputs, a, slips) for a in answered):
            return slips
    return ()


def _candidates(quantity: str) -> Iterator[tuple[Slip, ...]]:
    possible = [slip for slip in SLIPS if quantity in slip.quantities]
    yield from ((slip,) for slip in possible)
    yield from ((a, b) for a, b in combinations(possible, 2) if not a.pieces.keys() & b.pieces.keys())


def _reproduces(quantity: str, outputs: Sequence[str], tried: Attempt, slips: Sequence[Slip]) -> bool:
    n, size, _ = tried.problem.shape
    if any(slip.code == "elementwise_inverse" for slip in slips) and not tried.problem.prior_cov.all():
        return tried.fault is not None  # it divided by zero, so what came back depends on the solver
    if n < size and any(slip.pieces.get("precision") is _lost for slip in slips):
        return tried.fault is not None  # A is singular, so what came back is rounding error
    with np.errstate(all="ignore"):
        try:
            theirs = formula(quantity, tried.problem, slips)
        except np.linalg.LinAlgError:
            return False
        right = tried.problem.expected(quantity)
        return all(error(name, tried.got[name], right | {name: theirs[name]}) <= TOLERANCE for name in outputs)
