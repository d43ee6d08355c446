"""From a linear model's rows to a solver, by the cheapest route that is accurate enough."""

from collections.abc import Mapping
from contextlib import suppress

import numpy as np

from analytic.arrays import Array
from analytic.distributions.scales import ScalePrior
from analytic.errors import InputError
from analytic.latent import affordable_nodes
from analytic.models.features import Design
from analytic.models.noise import Noise
from analytic.precision.digits import LADDER, most_precise, require_digits
from analytic.precision.factor import Singular
from analytic.precision.wide import concatenate
from analytic.solvers.batched.base import BatchedWeights
from analytic.solvers.batched.least_squares import LeastSquares
from analytic.solvers.batched.noise_only import MANY_WEIGHTS, NoiseOnly
from analytic.solvers.dual import DualSolution, Rows, suits_dual
from analytic.solvers.prior import WeightPrior
from analytic.solvers.sparse.rows import SparseRows
from analytic.solvers.sparse.solution import SparseSolution
from analytic.solvers.sparse.weights import SparseWeights
from analytic.solvers.summary import STREAM_WORDS, Summary, summarise, summarise_block
from analytic.solvers.weight_space import ADVICE, Solution, solve_summary, solve_summary_or_refuse

Reduced = Summary | Rows | SparseRows
Solved = Solution | DualSolution | SparseSolution
#: Wide arithmetic on a dense matrix of this many weights takes minutes.
_MOST_WIDE = 2000


def precision_plan(rows: int, size: int) -> tuple[tuple[int, ...], float]:
    """The arithmetics to try and the digits to ask for: more where they are cheap.

    A mean near zero is counted against its sd, which shrinks as the rows grow; so the largest fits ask for fewest.
    """
    work = (rows + 20 * size) * max(size, 10) ** 2
    return (LADDER[2:], 12.5) if work <= 2e6 else (LADDER, 10.0 if work <= 2e8 else 9.0)


def solve_rows(design: Design, y: Array, noise: Noise, prior: WeightPrior) -> tuple[Reduced, Solved]:
    """Fit rows that can be read again, in more words each time, until the digits suffice."""
    if (data := SparseRows.of(design, y, noise, prior)) and (solution := _solve_sparse(data, prior)):
        return data, solution
    if suits_dual(len(y), prior):
        return (rows := Rows.of(design, y, noise)), DualSolution(rows, prior)
    plan = precision_plan(len(y), design.size)

    def attempt(words: int) -> Solution:
        if words == 2 and _surely_too_short(design, y, prior, noise, plan[1]):
            raise Singular(0)
        return solve_summary(summarise(design, y, noise, words), prior, design.names)

    dense = most_precise(attempt, plan, "The posterior", ADVICE)
    return dense.summary, dense


def _surely_too_short(design: Design, y: Array, prior: WeightPrior, noise: Noise, wanted: float) -> bool:
    """Whether a sample of tall rows shows that two words will not do, which saves a pass. It affects only the time."""
    step = len(y) // max(20 * design.size, 2000)
    if step < 10 or noise.constant_sd is None:
        return False
    z = concatenate([design.block(slice(None, None, step), 2), y[::step, None]], axis=1)
    try:
        return Solution(summarise_block(z, 2).noisier(noise.constant_sd / step**0.5), prior).digits < wanted + 1
    except Singular:
        return True


def _solve_sparse(data: SparseRows, prior: WeightPrior) -> SparseSolution | None:
    """None if it has fewer digits than a dense fit would, and a dense fit is within reach."""
    size, solution = len(prior.mean), None
    if prior.dense is not None:
        return None
    with suppress(Singular), np.errstate(all="ignore"):
        solution = SparseSolution(SparseWeights({}, Noise.read(1.0), prior, data), np.zeros(0))
    digits = solution.digits if solution else 0.0
    if digits < precision_plan(data.rows, size)[1] and min(size, data.rows if prior.proper else size) <= _MOST_WIDE:
        return None
    _require_sparse_digits(digits, prior)
    return solution


def _require_sparse_digits(digits: float, prior: WeightPrior) -> None:
    flat = " If columns with a flat prior repeat others, the posterior is improper." * (not prior.proper)
    require_digits(digits, "The posterior", ADVICE + flat)


def solve_reduced(data: Reduced, prior: WeightPrior, names: tuple[str, ...]) -> Solved:
    """Fit rows that have been reduced already."""
    if isinstance(data, SparseRows):
        if solution := _solve_sparse(data, prior):
            return solution
        data = _as_rows(data) if suits_dual(data.rows, prior) else data
    if isinstance(data, Rows) and suits_dual(data.rows, prior):
        return DualSolution(data, prior)
    return solve_summary_or_refuse(as_summary(data), prior, names)


def _as_rows(data: SparseRows) -> Rows:
    phi, y, sd = data.whole
    return Rows.of(Design.of_matrix(phi), y, Noise.read(sd))


def _dense_solver(priors: Mapping[str, ScalePrior], prior: WeightPrior) -> type[LeastSquares]:
    """The solver for a dense design with unknown scales. One that is too large is refused before any work."""
    if prior.has_varying_blocks:
        raise InputError(
            "correlated group terms with unknown scales need the rows themselves, at least one, and independent "
            "noise: fit X and y afresh, with no noise_cov"
        )
    if (size := len(prior.mean)) > _MOST_WIDE and prior.times_noise:
        raise InputError(
            f"the design has {size:,} weights, but a conjugate prior takes at most {_MOST_WIDE:,}. If the design is "
            "sparse, use Normal or Flat, with a prior such as Jeffreys() as noise_sd."
        )
    if size > _MOST_WIDE:
        raise InputError(
            f"the design has {size:,} weights, but unless it is sparse, scales can be integrated out for at most "
            f"{_MOST_WIDE:,}. Give {', '.join(priors)} as a number, or, if the rows are few, fit model.as_gp()."
        )
    solver = NoiseOnly if not prior.unknown and prior.rank >= MANY_WEIGHTS else LeastSquares
    if not prior.times_noise:
        affordable_nodes(list(priors), solver.operations_for(prior.rank))
    return solver


def batched_solver(
    priors: Mapping[str, ScalePrior], noise: Noise, prior: WeightPrior, data: Reduced, names: tuple[str, ...]
) -> BatchedWeights:
    if isinstance(data, SparseRows) and prior.dense is None:
        sparse, digits = None, 0.0
        with suppress(Singular), np.errstate(all="ignore"):
            sparse = SparseWeights(priors, noise, prior, data)
            digits = SparseSolution(sparse, sparse.guess).digits
        # With no rows to spare the noise may vanish, and there the sparse normal equations lose their digits.
        doubtful = digits < (9 if len(priors) == 1 else 7) or (bool(noise.prior) and data.rows < prior.rank + 10)
        try:
            if doubtful:
                _dense_solver(priors, prior)
        except InputError:
            _require_sparse_digits(digits, prior)
            doubtful = False
        if sparse and not doubtful:
            return sparse
    return _dense_solver(priors, prior)(priors, noise, prior, as_summary(data), names)


def reduce_rows(
    design: Design, y: Array, noise: Noise, prior: WeightPrior, priors: Mapping[str, ScalePrior]
) -> Reduced:
    """Reduce rows before it is known what they will be merged with. Unknown noise is taken as 1."""
    noise = Noise.read(1.0) if noise.prior else noise
    if sparse := SparseRows.of(design, y, noise, prior):
        return sparse
    if priors and len(y):
        _dense_solver(priors, prior)
    if suits_dual(len(y), prior) and not priors:
        return Rows.of(design, y, noise)
    return summarise(design, y, noise, STREAM_WORDS)


def as_summary(data: Reduced) -> Summary:
    return data if isinstance(data, Summary) else data.summary()


def merge(a: Reduced, b: Reduced) -> Reduced:
    if 0 in (a.rows, b.rows):
        return a if a.rows else b
    if isinstance(a, SparseRows) and isinstance(b, SparseRows) and not (both := a.merge(b)).outgrown:
        return both
    if Rows in (type(a), type(b)):
        a, b = (_as_rows(part) if isinstance(part, SparseRows) else part for part in (a, b))
    if isinstance(a, Rows) and isinstance(b, Rows) and a.rows + b.rows < a.z.shape[1]:
        return a.merge(b)
    return as_summary(a).merge(as_summary(b))
