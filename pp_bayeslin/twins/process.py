"""The twins of a Gaussian process. None adds jitter, as `pm.gp` does."""

from typing import Any

import numpy as np

from analytic import GaussianProcess, InputError
from analytic.arrays import Array, require_memory
from analytic.data.features import Design
from analytic.data.inputs import Inputs
from analytic.gp.feature_kernel import FeatureKernel
from analytic.linalg.wide import rounded
from pp_bayeslin.compat.pymc import double, pm, pt
from pp_bayeslin.twins.bases import EPS, complete, draw_gaussian, extend, is_invertible, pivoted_root, principal_axes
from pp_bayeslin.twins.kernels import is_known, kernel_matrix
from pp_bayeslin.twins.likelihood import Likelihood, add_drawn
from pp_bayeslin.twins.rows import Rows
from pp_bayeslin.twins.scales import Scales
from pp_bayeslin.twins.weights import Weights


class Process:
    """The prior of f at the rows, and of f* at the new rows."""

    def __init__(self, model: GaussianProcess, rows: Rows, scales: Scales, sd: Any) -> None:
        self.model, self.rows, self.scales, self.size = model, rows, scales, len(rows.y)
        total = self.size + len(rows.new or ())
        require_memory((total, total), 8, f"The twin of a Gaussian process on {total:,} rows", "Use fewer rows.")
        self.likelihood = Likelihood(rows.y, sd, model.noise.cov)
        self.mean, self.cov = self._mean(rows.inputs), self._cov(rows.inputs, rows.inputs)

    def _mean(self, inputs: Inputs) -> Any:
        return double(rounded(self.model._mean_at(inputs, 2)))

    def _cov(self, a: Inputs, b: Inputs) -> Any:
        return kernel_matrix(self.model.kernel, a, b, self.scales)

    def add(self, form: str) -> Any:
        """Add f and the likelihood to the current model, and f* if there are new rows, which is returned."""
        if form == "marginalised":
            return self._add_marginalised()
        if form != "centred" and is_known(self.model.kernel):
            return self._add_in_basis(rotated=form == "function_space")
        self._require_invertible(form)
        if form == "centred":
            f = pm.MvNormal("f", mu=self.mean, cov=double(self.cov), shape=self.size, dims="row")
        else:
            z = pm.Normal("z", mu=double(0), sigma=double(1), shape=self.size)
            f = pm.Deterministic("f", self.mean + pt.linalg.cholesky(self.cov) @ z, dims="row")
        self.likelihood.observe(f)
        return self.add_new_given(f)

    def add_new_given(self, f: Any) -> Any:
        """Add f* | f (GPML 2.19)."""
        if (new := self.rows.new) is None:
            return None
        values, vectors = pt.linalg.eigh(double(self.cov))
        # A component of f that is mostly rounding is not conditioned on. The data say nothing of it either, being
        # far noisier, so it keeps its prior.
        noise = self.likelihood
        least_noise = pt.min(noise.sd) ** 2 if noise.cov is None else double(np.linalg.eigvalsh(noise.cov)[0])
        kept = values > pt.clip(1e-6 * least_noise, 8 * EPS * values[-1], 1e-10 * values[-1])
        whitener = vectors * kept / pt.sqrt(pt.switch(kept, values, 1))
        loadings = double(self._cov(new, self.rows.inputs)) @ whitener
        rest = draw_gaussian(double(self._cov(new, new)) - loadings @ loadings.T, len(new))
        return add_drawn("f_new", self._mean(new) + loadings @ ((f - self.mean) @ whitener) + rest, "new_row")

    def _add_in_basis(self, rotated: bool) -> Any:
        """f = m + Lz, where L has as many columns as K has rank."""
        kernel, new = self.model.kernel, self.rows.new
        features = isinstance(kernel, FeatureKernel)
        root = self._psi(kernel, self.rows.inputs) if features else pivoted_root(self.cov)[0]
        if not root.any():
            raise InputError("the kernel is 0 at every row of X, so there is nothing to sample")
        axes = principal_axes(root) if rotated else np.eye(root.shape[1])
        root = root @ axes
        z = pm.Normal("z", mu=double(0), sigma=double(1), shape=root.shape[1])
        self.likelihood.observe(pm.Deterministic("f", self.mean + double(root) @ z, dims="row"))
        if new is None:
            return None
        if features:
            new_root = self._psi(kernel, new)
        else:
            across = self._cov(self.rows.inputs, new)
            new_root, axes = extend(root, np.block([[self.cov, across], [across.T, self._cov(new, new)]]))
        return add_drawn("f_new", self._mean(new) + double(new_root) @ complete(axes, z), "new_row")

    @staticmethod
    def _psi(kernel: Any, inputs: Inputs) -> Array:
        phi = Design(kernel.model.features, inputs).matrix()
        return Weights(kernel.model.weight_prior(inputs), {}).fixed_times_root(phi)

    def _add_marginalised(self) -> Any:
        """y ~ N(m, K + noise) (GPML 2.30). Afterwards, f and f* are drawn together given y (GPML 2.22)."""
        self.likelihood.observe(self.mean, self.cov)
        cov, new = double(self.cov), self.rows.new
        mean, across, joint = self.mean, cov, cov
        if new is not None:
            extra = double(self._cov(self.rows.inputs, new))
            mean, across = pt.concatenate([mean, self._mean(new)]), pt.concatenate([cov, extra], axis=1)
            joint = pt.concatenate([across, pt.concatenate([extra.T, double(self._cov(new, new))], axis=1)])
        lower = pt.linalg.cholesky(cov + self.likelihood.covariance())
        v = pt.linalg.solve_triangular(lower, across, lower=True)
        misfit = pt.linalg.solve_triangular(lower, double(self.rows.y) - self.mean, lower=True)
        both = mean + misfit @ v + draw_gaussian(joint - v.T @ v, self.size + len(new or ()))
        add_drawn("f", both[: self.size], "row")
        return None if new is None else add_drawn("f_new", both[self.size :], "new_row")

    def _require_invertible(self, form: str) -> None:
        """An unknown scale is tried at the middle and both ends of its prior, or at 1 if that is improper."""
        kernel, inputs = self.model.kernel, self.rows.inputs
        for p in (0.5,) if is_known(kernel) else (0.01, 0.5, 0.99):
            values = {prior: float(prior.quantile(p)) if prior.proper else 1.0 for prior in self.scales}
            if not is_invertible(kernel_matrix(kernel, inputs, inputs, values)):
                where, other = ("", "function_space") if is_known(kernel) else (" for likely scales", "marginalised")
                raise InputError(
                    f"form={form!r} must factor the kernel matrix, which is singular to rounding{where}, and jitter "
                    f"would change the model; use form={other!r}"
                )
