"""A Gaussian process and its rows."""

from __future__ import annotations

from collections.abc import Callable
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from analytic.arrays import Array, Table, require_memory
from analytic.distributions.conditional import Conditional
from analytic.distributions.normal import Moments, Normal
from analytic.distributions.scales import ScalePrior
from analytic.errors import InputError
from analytic.models.base import read_inputs
from analytic.models.inputs import Inputs, read_targets, target_sums
from analytic.models.kernels import Kernel, Periodic, Stationary
from analytic.models.means import Mean
from analytic.models.noise import Noise
from analytic.models.observed.regression import M, Regression
from analytic.solvers.batched.process import BatchedProcess
from analytic.solvers.batched.spectral import SpectralProcess
from analytic.solvers.process import ProcessSolution


class ObservedProcess(Regression[M]):
    """`noise` is the model's, unless some rows came with their own."""

    def __init__(self, model: M, kernel: Kernel, mean: Mean, noise: Noise, inputs: Inputs, y: Array) -> None:
        super().__init__(model)
        advice = (
            "Fit a LinearModel on basis functions such as GaussianBumps or Fourier, whose memory does not grow "
            "with the rows, or fit a subset."
        )
        require_memory((len(y),) * 2, 2.5, f"A Gaussian process on {len(y):,} rows", advice)
        self._kernel, self._mean, self._noise, self._inputs, self._y = kernel, mean, noise, inputs.copy(), y.copy()
        self.rows, self.y_sums, self.layout, self.variables = len(y), target_sums(y), inputs.layout, {"f": (len(y),)}
        self._solutions: dict[bytes, ProcessSolution] = {}

    def _batched(self) -> BatchedProcess:
        priors, uses = self.model.unknowns, [self._noise.prior, *(prior for _, prior in self._kernel.unknown_places())]
        scales_all = isinstance(self._kernel, Stationary | Periodic) and isinstance(self._kernel.amplitude, ScalePrior)
        spectral = scales_all and self._noise.rows is None and len(priors) in (2, 3) and len(set(uses)) == len(uses)
        return (SpectralProcess if spectral else BatchedProcess)(
            priors, self._kernel, self._mean, self._noise, self._inputs, self._y
        )

    def solve(self, theta: Array) -> ProcessSolution:
        if (key := theta.tobytes()) not in self._solutions:
            values = self.values(theta)
            kernel, noise = self._kernel.given(values) if values else self._kernel, self._noise.given(values)
            self._solutions[key] = ProcessSolution(kernel, self._mean, noise, self._inputs, self._y)
        return self._solutions[key]

    def predict(self, theta: Array, inputs: Inputs) -> Moments:
        return self.solve(theta).moments_of(inputs.copy())

    def predicted(self, inputs: Inputs, typical: Callable[[], Normal]) -> Conditional:
        return self.solver.predicted(inputs.copy(), typical)

    def updated(self, X: Table, y: ArrayLike, noise_sd: ArrayLike | None) -> Self:
        new = read_inputs(self.model, X, "X", self.layout)
        targets, noise = np.concatenate([self._y, read_targets(y, new)]), self.model.noise.at_new_rows(noise_sd, new)
        if self._noise.cov is not None:
            raise InputError("noise_cov does not say how new rows' noise relates to the old; fit all rows together")
        if noise is not self._noise:
            sds = (
                np.broadcast_to(np.asarray(self._noise.sd), self.rows),
                np.broadcast_to(np.asarray(noise.sd), len(new)),
            )
            noise = Noise.read(np.concatenate(sds))
        return type(self)(self.model, self._kernel, self._mean, noise, self._inputs.followed_by(new), targets)
