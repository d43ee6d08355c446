"""A linear model as a function of its scales. The rows are reduced once, so a node's cost does not depend on n."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy

from analytic.arrays import Array
from analytic.distributions.normal import LOG_2PI, Normal
from analytic.distributions.spread import nonzero
from analytic.linear.fitting import STREAM_WORDS, as_summary, solve_summary_or_refuse
from analytic.linear.posterior import Posterior
from analytic.linear.streams import Part
from analytic.models.priors import WeightPrior
from analytic.precision.factor import WideFactor
from analytic.precision.wide import Number, concatenate, plus_diagonal, rescaled, rounded, widen
from analytic.unknown.family import Family, Together, log_diagonal, solve_lower, without_cancelled
from analytic.unknown.problem import Problem

if TYPE_CHECKING:
    from analytic.linear.model import LinearModel

#: The share of each diagonal entry that is added to a singular ZᵀZ so that it has a triangular root. The rows that
#: this stands for are 1e-20 of their columns' length, far below the rounding of the data themselves.
_BELOW_ROUNDING = 1e-40


def _root_of(gram: Number) -> Number:
    """The wide upper triangular R with RᵀR = ZᵀZ."""
    diagonal = rounded(gram.diagonal())
    shifted = plus_diagonal(widen(gram, STREAM_WORDS), _BELOW_ROUNDING * nonzero(diagonal))
    return rescaled(WideFactor(shifted).inverse_root.T @ shifted, np.sign(diagonal))


class LinearProblem(Problem):
    """Writes w = base + Tv, and solves a small least-squares problem in v by QR at each θ.

    For the weights whose prior sd is known, T is the root of their posterior at a guess of the noise. It is formed in
    wide arithmetic and takes away the ill conditioning, so that doubles are enough at the nodes. A weight whose prior
    sd is unknown keeps its own axis, which that sd then scales: the non-centred form, which is stable as it vanishes.
    """

    def __init__(self, model: LinearModel, prior: WeightPrior, part: Part) -> None:
        self.unknowns, self.noise, self._model, self._part = model.unknowns, model.noise, model, part
        summary, size = as_summary(part.data), len(part.names)
        places = np.array([prior.unknown.get(scale, np.zeros(size, bool)) for scale in self.unknowns.values()])
        loose = places.any(0)
        self._axis_of = places.argmax(0)[loose]  # which unknown is the sd of each loose weight

        lengths = summary.lengths
        root = _root_of(summary.gram)
        residual = float(rounded(root)[-1, -1] * summary.scale[-1])
        self._summary, self._root, self._places, self._prior = summary, rounded(root), places, prior
        self._exact_fit = residual <= 1e-18 * lengths[-1] or summary.rows <= size
        spread = (
            lengths[-1] / max(summary.rows, 1) ** 0.5 if self._exact_fit else residual / (summary.rows - size) ** 0.5
        )
        self._sd = (spread or 1.0) if self.noise.prior else 1.0
        signal = max(lengths[-1], self._sd * summary.rows**0.5, self._sd)
        self.guess = np.array([signal / np.median(nonzero(lengths[:-1][at])) if at.any() else 1.0 for at in places])
        if self.noise.prior:
            self.guess[0] = self._sd ** (2 if self.noise.name == "noise_var" else 1)

        summary, root = summary.noisier(self._sd), rescaled(root, summary.scale) / self._sd
        self._basis: Number = widen(np.eye(size)[:, loose], STREAM_WORDS)
        self.base, self._constant = prior.mean, -summary.rows * LOG_2PI / 2 - summary.log_noise
        self._prior_rows = np.eye(len(self._axis_of), len(self._axis_of) + 1)
        if prior.sd[~loose].any():
            fixed = solve_summary_or_refuse(summary, replace(prior, sd=prior.sd * ~loose, unknown={}), part.names)
            self._basis = concatenate([self._basis, fixed.root], axis=1)
            self.base, self._constant = fixed.mean, fixed.log_constant
            u = np.column_stack([rounded(fixed.factor.inverse_root), fixed.prior.frame.whiten(prior.mean - self.base)])
            u = u[fixed.penalised > 0]
            self._prior_rows = np.vstack(
                [
                    np.eye(len(self._axis_of), len(self._axis_of) + u.shape[1]),
                    np.pad(u, ((0, 0), (len(self._axis_of), 0))),
                ]
            )

        rank = self._basis.shape[1]
        offset = widen(summary.origin, STREAM_WORDS) - self.base
        mix = concatenate([concatenate([self._basis, offset[:, None]], axis=1), np.eye(1, rank + 1, rank)])
        self._data_rows, self._rows = np.linalg.qr(rounded(root @ mix), mode="r"), summary.rows
        self._prepare()

    def _prepare(self) -> None:
        size = len(self._data_rows)
        self.cost, self.operations = 4 * size**2, 30.0 * size**3 + 1e5

    def _family(self, base: Array, m: Array, c: Array, typical: Callable[[], Normal]) -> Family:
        return Projected(self, base, m, c, typical)

    def decay_downwards(self, which: Together) -> float:
        if not self._exact_fit:
            return np.inf
        near, far = self.log_evidence(self.along(which, 1e-6, 1e-7))
        return float(np.round((near - far) / np.log(10))) if np.isfinite(far) else np.inf

    def decay_upwards(self, which: Together) -> float:
        """The rank of the covariance that those scales add to y, beside what flat weights already cover."""
        if self.noise.prior and 0 in which:
            return self._rows - int(self._prior.flat.sum())
        return int(self._places[list(which)].sum()) - self.unbounded(which).shape[1]

    def unbounded(self, which: Together) -> Array:
        """The combinations of weights that neither the data nor a prior holds once those scales are huge."""
        free = self._places[list(which)].any(0) | self._prior.flat
        if self.noise.prior and 0 in which:
            return np.eye(len(free))[:, free]
        columns = self._root[:, :-1][:, free]
        lengths = nonzero(np.linalg.norm(columns, axis=0))
        null = scipy.linalg.null_space(columns / lengths, rcond=1e-14)
        directions = np.zeros((len(free), null.shape[1]))
        directions[free] = null * (np.abs(null) > 1e-12) / (lengths * self._summary.scale[:-1][free])[:, None]
        return directions

    def _reduce(self, theta: Array) -> tuple[Array, Array, Array]:
        """The triangular factor of [data rows / σ; prior rows], the scale of each entry of v, and σ over its guess."""
        ratio = self.noise_sd(theta) / self._sd if self.noise.prior else np.ones((len(theta), 1))
        scales = np.ones((len(theta), len(self._data_rows)))
        scales[:, : len(self._axis_of)] = self.floored(theta)[:, self._axis_of]
        prior_rows = np.broadcast_to(self._prior_rows, (len(theta), *self._prior_rows.shape))
        stacked = np.concatenate([self._data_rows * (scales / ratio)[:, None, :], prior_rows], axis=1)
        return np.linalg.qr(stacked, mode="r"), scales[:, :-1], ratio[:, 0]

    def _log_evidence(self, theta: Array) -> Array:
        upper, _, ratio = self._reduce(theta)
        log_det = log_diagonal(upper[:, :-1, :-1]).sum(1)
        return self._constant - self._rows * np.log(ratio) - log_det - upper[:, -1, -1] ** 2 / 2  # GPML 2.6

    def coordinates(self, theta: Array) -> tuple[Array, Array]:
        """The mean and a root of the covariance of v (GPML 2.8)."""
        upper, scales, _ = self._reduce(theta)
        root = solve_lower(upper[:, :-1, :-1].swapaxes(1, 2), np.eye(scales.shape[1])).swapaxes(1, 2)
        root = root * scales[:, :, None]
        return (root @ upper[:, :-1, -1:])[..., 0], root

    def known(self, theta: Array) -> Posterior:
        data = self._part.data.noisier(float(self.noise_sd(theta[None])[0, 0]) if self.noise.prior else 1.0)
        return self._model.given(**dict(zip(self.unknowns, theta, strict=True)))._fit_part(
            replace(self._part, data=data)
        )

    def fitted(self, typical: Posterior) -> Family:
        return self._family(self.base, rounded(self._basis), np.eye(len(self.base)), typical.joint)

    def predicted(self, X_new: Any, typical: Posterior) -> Family:
        design, both = typical._design(X_new), concatenate([self._basis, self.base[:, None]], axis=1)
        gaussian = typical.predict_f(X_new)
        blocks = (design.block(slice(i, i + 4096), STREAM_WORDS) for i in range(0, max(len(design), 1), 4096))
        mixed = np.concatenate([rounded(block @ both) for block in blocks])
        return self._family(mixed[:, -1], mixed[:, :-1], np.array(design.block()), gaussian.joint)


class Projected(Family):
    """Cw = base + Mv."""

    def __init__(self, problem: LinearProblem, base: Array, m: Array, c: Array, typical: Callable[[], Normal]) -> None:
        super().__init__(typical)
        self._problem, self.base, self._matrix, self._rows = problem, base, m, c
        self.cost = problem.cost + m.size

    def unbounded(self, which: Together) -> Array:
        return without_cancelled(self._rows, self._problem.unbounded(which))

    def gaussians(self, theta: Array) -> tuple[Array, Array]:
        mean, root = self._problem.coordinates(theta)
        return mean @ self._matrix.T, self._matrix @ root
