"""log p(y, parameters) and its gradient, in NumPy, from the prior and the likelihood. Every constant is kept."""

import math

import numpy as np
import scipy

from analytic.arrays import Array
from pp_bayeslin.targets.correlations import Factor
from pp_bayeslin.targets.latent import Latent
from pp_bayeslin.targets.scales import Scales

HALF_LOG_2PI = math.log(2 * math.pi) / 2


class LatentDensity:
    """Over u = (x or z, then the unconstrained scales), for a matrix with a point in each row."""

    def __init__(self, latent: Latent, scales: Scales) -> None:
        self._latent, self._scales, self._size = latent, scales, len(latent.mean)
        self.dim = self._size + len(scales)
        self._proper = np.isfinite(latent.sd)
        self._sd = np.where(self._proper, latent.sd, 1.0)
        noise, rows = latent.noise, len(latent.y)

        # log S and the log noise sd are linear in log θ, with these coefficients. Unknown noise is the first scale.
        self._noise_power = np.zeros(len(scales))
        self._noise_power[:1] = 0 if noise.prior is None else 0.5 if noise.name == "noise_var" else 1
        self._powers = np.outer(self._noise_power, self._proper * latent.times_noise)
        for name, members in latent.members.items():
            self._powers[scales.names.index(name)] += members

        # The misfit is y − Ax, once any known noise is divided out.
        design = np.eye(rows) if latent.design is None else latent.design
        a = design if latent.basis is None else design @ latent.basis
        y = latent.y if latent.offset is None else latent.y - design @ latent.offset
        self._constant = -(rows + self._proper.sum()) * HALF_LOG_2PI
        if noise.prior is None:
            root = np.linalg.cholesky(noise.cov) if noise.cov is not None else None
            sd = np.broadcast_to(np.asarray(noise.sd), rows) if root is None else root.diagonal()
            both = np.column_stack([a, y])
            both = both / sd[:, None] if root is None else scipy.linalg.solve_triangular(root, both, lower=True)
            a, y = np.ascontiguousarray(both[:, :-1]), both[:, -1].copy()
            self._constant -= np.log(sd).sum()
        self._a, self._y = a, y
        self._whitener = None
        if latent.lower is not None:
            self._whitener = scipy.linalg.solve_triangular(latent.lower, np.eye(self._size), lower=True)
            self._constant -= np.log(latent.lower.diagonal()).sum()

    def _spread(self, theta: Array) -> tuple[Array, Array]:
        """The sd of each entry of x, and the unknown factor of the noise sd."""
        if not len(self._scales):
            return self._sd, np.ones((1, 1))
        logs = np.log(np.where(self._scales.positive, theta, 1.0))
        return self._sd * np.exp(logs @ self._powers), np.exp(logs @ self._noise_power)[:, None]

    def evaluate(self, u: Array, with_gradient: bool) -> tuple[Array, Array | None]:
        latent, own, t = self._latent, u[:, : self._size], u[:, self._size :]
        theta = self._scales.values(t)
        (sd, noise_sd), C = self._spread(theta), Factor(latent.correlated, self._scales.priors, t)
        if latent.centred:
            x, standardised = own, (own - latent.mean) / sd * self._proper
            z = C.solve(standardised) if self._whitener is None else standardised @ self._whitener.T
            total = self._constant - np.log(sd) @ self._proper - C.log_det
        else:
            standardised = C.times(own)
            x, z, total = latent.mean + sd * standardised, own * self._proper, self._constant
        misfit = (self._y - x @ self._a.T) / noise_sd
        squares = np.square(misfit).sum(1)
        total = total - (np.square(z).sum(1) + squares) / 2 - len(self._y) * np.log(noise_sd[:, 0])
        if not with_gradient:
            return total + self._scales.complete(t, theta, np.zeros(t.shape))[0], None

        by_x = misfit @ self._a / noise_sd
        if latent.centred:
            pull = C.solve(z, transposed=True) if self._whitener is None else z @ self._whitener
            by_own, by_log_sd = by_x - pull / sd, (pull * standardised - 1) * self._proper
        else:
            pull = by_x * sd
            by_own, by_log_sd = C.times(pull, transposed=True) - z, pull * standardised
        if not len(self._scales):
            return total, by_own
        by_log_theta = by_log_sd @ self._powers.T + np.outer(squares - len(self._y), self._noise_power)
        if latent.correlated:
            by_log_theta += C.gradient(pull, z, less_log_det=latent.centred)
        log_prior, by_t = self._scales.complete(t, theta, by_log_theta)
        return total + log_prior, np.hstack([by_own, by_t])

    def constrain(self, u: Array) -> dict[str, Array]:
        latent, own, theta = self._latent, u[:, : self._size], self._scales.values(u[:, self._size :])
        C = Factor(latent.correlated, self._scales.priors, u[:, self._size :])
        x = own if latent.centred else latent.mean + self._spread(theta)[0] * C.times(own)
        v = x if latent.basis is None else x @ latent.basis.T + np.asarray(latent.offset)
        return {latent.name: v, **dict(zip(self._scales.names, theta.T, strict=True))}
