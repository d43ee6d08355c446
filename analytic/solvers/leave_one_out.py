"""Leave-one-out predictives in weight space, from one fit."""

import numpy as np

from analytic import book
from analytic.arrays import Array
from analytic.comparison import LeaveOneOut
from analytic.errors import InputError
from analytic.models.features import Design
from analytic.models.noise import Noise
from analytic.precision.digits import count_digits, most_precise, relative
from analytic.precision.wide import rounded, rounding_unit, widen
from analytic.solvers.prior import WeightPrior
from analytic.solvers.routes import precision_plan
from analytic.solvers.summary import summarise
from analytic.solvers.weight_space import ADVICE, solve_summary


def leave_one_out(design: Design, y: Array, noise: Noise, prior: WeightPrior) -> LeaveOneOut:
    """With Λ the noise precision, y's own precision is P = Λ − ΛΦA⁻¹ΦᵀΛ, and row i's variance is 1/Pᵢᵢ."""

    def compute(words: int) -> LeaveOneOut:
        solution = solve_summary(summarise(design, y, noise, words), prior, design.names)
        phi = widen(design.block(words=words), words)
        errors = (y - phi @ widen(solution.wide_mean, words))[:, None]
        weighted_phi, weighted_errors = (
            noise.whiten(noise.whiten(z, words), words, transposed=True) for z in (phi, errors)
        )
        own = noise.precision_diagonal(len(y), words)
        explained = solution.factor.quadratic(book.psi(weighted_phi, solution.prior.L(words)).T, diagonal=True)
        precision = rounded(own - explained)
        with np.errstate(all="ignore"):
            inflation = np.where(precision > 0, rounded(own) / precision, np.inf)  # 1 / (1 − leverage)
            var, residual = 1 / precision, rounded(weighted_errors)[:, 0] / precision
            fit_error = rounding_unit(words) * (np.abs(rounded(phi)) @ np.abs(solution.mean)) * np.sqrt(rounded(own))
            mean_error = (solution.mean_error + fit_error) * np.sqrt(inflation * var)
            var_error = inflation * (solution.arithmetic_error + rounding_unit(words)) + solution.var_error
            mean_error += (var_error + rounding_unit(1)) * np.abs(residual)
            digits = count_digits(var_error, relative(mean_error, np.maximum(np.abs(y - residual), np.sqrt(var))))
        if digits == 0 and words > 3 and not prior.proper:
            raise InputError(
                f"row {int(inflation.argmax())} of X alone determines a weight whose prior is flat, "
                "so it has no leave-one-out predictive"
            )
        return LeaveOneOut.of(y, residual, var, digits)

    return most_precise(compute, precision_plan(len(y), design.size), "The leave-one-out predictive", ADVICE)
