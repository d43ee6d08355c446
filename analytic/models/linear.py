"""The Bayesian linear model of GPML 2.1."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from analytic.arrays import Table
from analytic.comparison import LeaveOneOut
from analytic.distributions.normal import Normal
from analytic.errors import InputError
from analytic.models.assumptions import LinearAssumptions
from analytic.models.feature_kernel import FeatureKernel, FeatureMean
from analytic.models.noise import Noise
from analytic.models.observed.kept import WithRows
from analytic.models.observed.linear import ObservedLinear
from analytic.models.priors import Conjugate
from analytic.models.process import GaussianProcess
from analytic.posteriors.kinds import Posterior, posterior_of
from analytic.posteriors.leave_one_out import in_closed_form, integrated
from analytic.solvers.dual import suits_dual
from analytic.solvers.leave_one_out import leave_one_out
from analytic.solvers.routes import solve_rows
from analytic.solvers.streams import Part, is_dask, reduce_chunks, reduce_dask, reduce_design


class LinearModel(LinearAssumptions):
    """f(x) = φ(x)ᵀw and y = f + ε, with a prior on w and Gaussian noise ε (GPML 2.1 to 2.4).

    Parameters
    ----------
    prior
        `Normal` or `Flat`; or `NormalInverseGamma`, `GPrior` or `ReferencePrior`, which cover the noise too.
    noise_sd, noise_var
        One number, one per row, or a prior on the scale.
    noise_cov
        Instead, the full n × n covariance of the noise.
    features
        A feature map or any function of X. By default the columns of X are used as they are, and no bias is added.
    groups
        Group terms, each a `Group`. X is then a frame, and `features` sees it without the grouping columns.

    Examples
    --------
    >>> import analytic as an
    >>> model = an.LinearModel(prior=an.Normal(0, sd=10), noise_sd=0.5, features=an.Polynomial(1))
    >>> exact = model.fit([0, 1, 2, 3], [0.9, 3.1, 5.0, 7.1])
    >>> exact.mean.round(3), exact.sd.round(3)
    (array([0.95, 2.05]), array([0.418, 0.223]))
    >>> exact.predict_f([4]).sd.round(3), exact.predict_y([4]).sd.round(3)
    (array([0.612]), array([0.79]))
    """

    def fit(self, X: Table, y: ArrayLike | None = None) -> Posterior[LinearModel]:
        """The exact posterior.

        Parameters
        ----------
        X
            The n × D inputs: an array, a frame, a SciPy sparse matrix, or a Dask array or frame. Or, with no `y`, an
            iterable of (X, y) chunks, of which one at a time is in memory.
        y
            The n targets.

        Returns
        -------
        GaussianPosterior, StudentPosterior or MixturePosterior
            The first if every scale is known, the second under a conjugate prior, and otherwise the third.
        """
        return posterior_of(self._observe(X, y))

    def _observe(self, X: Table, y: ArrayLike | None) -> ObservedLinear[LinearModel]:
        if y is None:
            return ObservedLinear(self, reduce_chunks(self, X))
        if is_dask(X) or is_dask(y):
            return ObservedLinear(self, reduce_dask(self, X, y))
        design, targets = self._read(X, y)
        if self._unknowns:
            return WithRows(self, reduce_design(self, design, targets, self.noise)).keeping(design.inputs, targets)
        data, solution = solve_rows(design, targets, self.noise, self._prior_of(design.names))
        return WithRows(self, Part.of(data, design, targets), solution).keeping(design.inputs, targets)

    def loo(self, X: Table, y: ArrayLike) -> LeaveOneOut:
        """The exact leave-one-out predictive of each row. Unknown scales are integrated afresh without that row."""
        design, targets = self._read(X, y)
        if isinstance(self.prior, Conjugate) and (form := (latent := self._observe(X, y)).conjugacy()):
            unit = leave_one_out(design, targets, Noise.read(1.0), latent.prior)
            return in_closed_form(unit, targets, latent.unknowns[0], form)
        if self._unknowns and self.noise.cov is not None:
            return self.as_gp().loo(X, y)
        if self._unknowns:
            return integrated(self, LinearModel._observe, design.inputs, targets)
        prior = self._prior_of(design.names)
        if suits_dual(len(design), prior):
            return self.as_gp().loo(X, y)
        return leave_one_out(design, targets, self.noise, prior)

    def as_gp(self) -> GaussianProcess:
        """The same model in kernel form, k(x, x′) = φ(x)ᵀΣₚφ(x′) (GPML 2.12), which is computed on its own."""
        prior = self.prior
        if not isinstance(prior, Normal) or (type(prior) is Normal and np.isinf(prior._given_sd).any()):
            raise InputError(f"the kernel form needs a proper Normal prior on every weight, but prior is {prior!r}")
        centred = type(prior) is Normal and not prior._given_mean.any()
        return GaussianProcess(FeatureKernel(self), mean=0.0 if centred else FeatureMean(self), noise_sd=self.noise)
