"""A linear model with a sparse design, as a function of its scales, in doubles.

With w = base + L(θ)u, the precision of u is A = LᵀΦᵀΦL/σ² + P (GPML 2.8), which keeps the pattern of ΦᵀΦ and is
stable as a scale vanishes. P is the identity, but for two things: it is 0 where the prior is flat, and the few dense
columns are first made orthogonal, since an intercept beside a calendar year would cost most of the digits.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
import scipy

from analytic import book
from analytic.arrays import Array, Mask, Sparse, require_memory
from analytic.distributions.conditional import Tail, without_cancelled
from analytic.distributions.normal import Normal
from analytic.distributions.scales import ScalePrior
from analytic.distributions.spread import nonzero
from analytic.latent import affordable_nodes
from analytic.models.features import Design
from analytic.models.noise import Noise
from analytic.precision.factor import Singular
from analytic.solvers.batched.base import BatchedWeights
from analytic.solvers.prior import WeightPrior
from analytic.solvers.sparse.factor import SparseFactor
from analytic.solvers.sparse.gaussian import SparseConditional, Varying
from analytic.solvers.sparse.ordering import Ordering
from analytic.solvers.sparse.rows import SparseRows

_EPS = float(np.finfo(float).eps)
#: The relative error that is charged to a sum over the rows, as for a dense summary in doubles.
SUM_ERROR = 64 * _EPS
_MOST_DENSE = 100


def _gram(z: Sparse) -> Sparse:
    """ZᵀZ. Summing by halves keeps the rounding error from growing with the rows."""
    if z.shape[0] <= 1024:
        return (z.T @ z).tocsr()
    return _gram(z[: z.shape[0] // 2]) + _gram(z[z.shape[0] // 2 :])


class SparseWeights(BatchedWeights):
    """Raises `Singular` if doubles are too short even at the first guess of the scales."""

    def __init__(self, priors: Mapping[str, ScalePrior], noise: Noise, prior: WeightPrior, data: SparseRows) -> None:
        super().__init__(priors, noise, prior, data.rows)
        phi, y, sd = data.whole
        self._phi, self._y = (scipy.sparse.diags_array(1 / sd) @ phi).tocsr(), y / sd
        self._log_noise, self._free = float(np.log(sd).sum()), np.flatnonzero(prior.sd)
        self._lengths = np.sqrt(np.bincount(self._phi.indices, self._phi.data**2, phi.shape[1]))
        if not (self._lengths * np.where(prior.flat, 1, prior.sd) < 1e100).all():
            raise Singular(0)
        total = float(np.linalg.norm(self._y - self._phi @ prior.mean))
        self._guess_from(total, total / self.rows**0.5, self._lengths)
        self._choose_coordinates()
        self._assemble()
        if priors:
            affordable_nodes(list(priors), self.operations)
        self.base, self._pull = prior.mean.copy(), np.zeros(len(self._free))
        self._move_to(prior.mean)
        start = np.array([*map(partial(self._likely, prior.mean), self.places, self.suggested)])
        for _ in range(5):  # each pass starts from a better fit at likelier scales, so that less cancels in the next
            step = self.L.times(start[None], self.at(start[None])[1])[:, 0]
            if not np.isfinite(step).all():
                raise Singular(0)
            self._move_to(fit := self.base + step)
            self._guess_from(total, max(self._squares**0.5, 1e-4 * total) / self.rows**0.5, self._lengths)
            start = self.guess = np.array([*map(partial(self._likely, fit), self.places, self.suggested)])
        self.suggested = [np.append(*pair) for pair in zip(self.guess, self.suggested, strict=True)]
        self.fits_exactly = False  # if it does, the mass lies against the edge of what doubles can do, which is refused

    def _likely(self, fit: Array, place: Mask, suggested: Array) -> float:
        """A scale's size in a rough fit, but not so small that its weights could not move in the next."""
        if not place.any():
            return float(suggested[0])
        least = self._noise_sd(self.guess[None])[0] / np.median(nonzero(self._lengths[place]))
        return float(np.hypot(least, np.sqrt(np.mean((fit - self.prior.mean)[place] ** 2))))

    def _choose_coordinates(self) -> None:
        """L(θ), as the fixed matrix `_turn` times a scale for each column; and P."""
        prior, free, loose = self.prior, self._free, self.places.any(0)[self._free]
        unit = np.where(prior.flat, 1 / nonzero(self._lengths), prior.sd)[free]
        self._dense = dense = np.flatnonzero(
            (np.bincount(self._phi.indices, minlength=len(prior.sd))[free] > self.rows / 4) & ~loose
        )[:_MOST_DENSE]
        columns = self._phi[:, free[dense]].toarray() * unit[dense] / self._noise_sd(self.guess[None])[0]
        upper = np.linalg.qr(np.vstack([columns, np.diag(prior.penalised[dense])]), mode="r")
        if not (np.abs(upper.diagonal()) > 1e-13 * np.linalg.norm(upper, axis=0)).all():
            raise Singular(0)
        others = np.setdiff1d(np.arange(len(free)), dense)
        i, j = np.append(others, np.repeat(dense, len(dense))), np.append(others, np.tile(dense, len(dense)))
        turn, self._unturn = (
            scipy.sparse.csr_array((np.append(np.ones(len(others)), block), (i, j)), (len(free),) * 2)
            for block in (np.linalg.inv(upper), upper)
        )
        self._unit, self._prior_rows = unit, scipy.sparse.diags_array(prior.penalised) @ turn
        whole = scipy.sparse.csr_array((unit, (free, np.arange(len(free)))), (len(prior.sd), len(free))) @ turn
        self._scaled_by = [k for k, place in enumerate(self.places) if place.any()]
        self._members = np.array([~loose, *self.places[self._scaled_by][:, free]])
        self.L = Varying(
            [(whole @ scipy.sparse.diags_array(1.0 * own)).tocsr() for own in self._members], self._coefficients
        )
        self._log_turn = -float(np.log(np.abs(upper.diagonal())).sum())
        #: What forming the turned columns may have lost, relative to their length of 1.
        self.turn_error = _EPS * float(np.linalg.norm(np.linalg.norm(columns, axis=0) @ np.abs(np.linalg.inv(upper))))

    def _coefficients(self, theta: Array) -> Array:
        return np.vstack([np.ones(len(theta)), self.floored(theta).T[self._scaled_by]])

    def _noise_sd(self, theta: Array) -> Array:
        return self.noise_sd(theta)[:, 0] if self.noise.prior else np.ones(len(theta))

    def _assemble(self) -> None:
        """A's entries, as a matrix that multiplies the products of pairs of coefficients."""
        self._z = self.L.after(self._phi).parts
        size, gram = len(self._free), _gram(scipy.sparse.hstack(self._z, format="csr")).tocoo()
        self._gram, penalty = gram.tocsr(), (self._prior_rows.T @ self._prior_rows).tocoo()
        (a, i), (b, j) = (np.divmod(x.astype(int), size) for x in gram.coords)
        pattern = (
            scipy.sparse.csr_array((np.ones(gram.nnz), (i, j)), (size, size))
            + abs(penalty)
            + self.L.pattern.T @ self.L.pattern
        )
        self.ordering, count = Ordering(pattern), len(self._z)
        lower, own = i >= j, penalty.coords[0] >= penalty.coords[1]
        slots = np.append(self.ordering.slot(i[lower], j[lower]), self.ordering.slot(*(x[own] for x in penalty.coords)))
        terms = np.append((a * count + b)[lower], np.full(own.sum(), count**2))
        values = np.append(gram.data[lower], penalty.data[own])
        self._entries = scipy.sparse.csc_array((values, (slots, terms)), (self.ordering.slots, count**2 + 1))
        self.cost, self.operations = self.ordering.cost, self.ordering.operations + 30.0 * gram.nnz

    def _move_to(self, origin: Array) -> None:
        """Take the residuals at a rough fit. The weights with known priors are measured from it from now on."""
        known, free = self._members[0], self._free
        self.base[free[known]] = origin[free[known]]
        self._pull = self.prior.penalised * ((self.prior.mean - self.base)[free] / self._unit)
        self._origin = (origin - self.base)[free] / self._unit
        residual = self._y - self._phi @ origin
        self._squares = float(residual @ residual)
        self._correlation = np.concatenate([part.T @ residual for part in self._z])
        #: The origin, in the coordinates in which each part of L has its own copy of u.
        self._start = np.concatenate([self._origin * own for own in self._members])
        self._from_base = (self._correlation + self._gram @ self._start).reshape(len(self._z), -1)
        self._target_error = 4 * _EPS * float(np.linalg.norm(np.abs(self._y) + abs(self._phi) @ np.abs(origin)))

    def at(self, theta: Array) -> tuple[SparseFactor, Array]:
        c = self._coefficients(theta) / (sd := self._noise_sd(theta))
        products = np.vstack([(c[:, None] * c).reshape(-1, len(theta)), np.ones(len(theta))])
        A = SparseFactor(self.ordering, self._entries @ products)
        return A, A.solve(self._from_base.T @ (c / sd) + (self._prior_rows.T @ self._pull)[:, None])

    def evidence(self, theta: Array) -> tuple[Array, Array]:
        (A, u), sd = self.at(theta), self._noise_sd(theta)
        # The misfit is summed about the origin, where it is least sensitive to the errors of u.
        step = (self._coefficients(theta)[:, None] * (u * self._members[..., None])).reshape(
            -1, len(theta)
        ) - self._start[:, None]
        data = self._squares + (step * (self._gram @ step - 2 * self._correlation[:, None])).sum(0)
        misfit = data / sd**2 + np.square(self._prior_rows @ u - self._pull[:, None]).sum(0)
        flat = self.prior.flat[self._free]
        volume = self._log_turn + np.log(self._unit[flat]).sum() + flat.sum() * book.LOG_2PI / 2
        density = book.log_evidence(misfit, A.log_det, self._log_noise + self.rows * np.log(sd), self.rows) + volume
        cancelled = (
            4 * _EPS * (self._squares + self._gram.diagonal() @ step**2)
            + self._target_error * (self._squares / self.rows) ** 0.5
        )
        return density, SUM_ERROR * A.cancellation + cancelled / sd**2 + self.turn_error

    def mean_error(self, theta: Array, A: SparseFactor, u: Array, error: float) -> float:
        """At one θ: the error of the mean in its worst direction, in sds, given the relative error of A."""
        sd = float(self._noise_sd(theta)[0])
        reach = math.hypot(self._squares**0.5 / sd, float(A.diagonal[:, 0] @ u[self.ordering.order, 0] ** 2) ** 0.5)
        return (
            math.sqrt(abs(error) * SUM_ERROR) * reach + (self._target_error + self.turn_error * self._squares**0.5) / sd
        )

    def prior_share(self, A: SparseFactor) -> float:
        """At one θ: the trace of PA⁻¹, which is how many weights the prior determines."""
        penalty = (self._prior_rows.T @ self._prior_rows).tocoo()
        return float(penalty.data @ A.inverse[self.ordering.slot(*penalty.coords), 0])

    def inverse(self, theta: Array, x: Array) -> tuple[Array, Array]:
        """u from w − base, and log |det L|."""
        scales = self._members.T @ self._coefficients(theta)
        log_det = np.log(scales).sum(0) + np.log(self._unit).sum() + self._log_turn
        return self._unturn @ (x[self._free] / self._unit[:, None]) / scales, log_det

    def columns(self, which: Mask) -> Array:
        require_memory(
            (self.rows, int(which.sum())), 4, "Judging the tails", "Give the scales priors with light tails."
        )
        return np.linalg.qr(self._phi[:, which].toarray(), mode="r")

    def decay_upwards(self, direction: Array) -> float:
        loose = self.places[direction > 0].any(0)
        # Many columns that start in different rows are independent, whatever their numbers.
        spare = (
            len(np.unique(scipy.sparse.csc_array(self._phi[:, loose] != 0).argmax(axis=0))) - 1 - self.prior.flat.sum()
        )
        return float(spare) if spare >= 6 else super().decay_upwards(direction)

    def fitted(self, typical: Callable[[], Normal]) -> SparseConditional:
        return SparseConditional(self, self.base, self.L, typical, inverse=self.inverse, unbounded=self.unbounded_along)

    def predicted(self, design: Design, typical: Callable[[], Normal]) -> SparseConditional:
        rows = design.as_sparse()
        return SparseConditional(
            self, rows @ self.base, self.L.after(rows), typical, unbounded=partial(self._seen, rows)
        )

    def _seen(self, rows: Sparse, tail: Tail) -> Array:
        return without_cancelled(rows, self.unbounded_along(tail))
