"""The kernel trick: a linear model's features and prior as a covariance function (GPML 2.12)."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from analytic.arrays import Array
from analytic.distributions.normal import Normal
from analytic.distributions.scales import ScalePrior
from analytic.distributions.spread import row_norms
from analytic.errors import InputError
from analytic.gp.process import GaussianProcess, MeanFunction
from analytic.linear.model import LinearModel
from analytic.models.features import Design
from analytic.models.inputs import Inputs
from analytic.models.kernels import Kernel, Pairs
from analytic.models.unknowns import noise_arguments
from analytic.precision.wide import Number, rounded, widen


@dataclass(frozen=True)
class FeatureKernel(Kernel):
    """k(x, x′) = φ(x)ᵀΣₚφ(x′) = ψ(x)·ψ(x′), for the features and the prior of a linear model."""

    model: LinearModel
    _elementwise = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "_reads_tables", self.model.features.reads_tables)

    def psi(self, X: Any) -> Array:
        """ψ(x) = Σₚ^½φ(x) for each row, with the symmetric root Σₚ^½ = UD^½Uᵀ of the book."""
        phi = self.model.design(X)
        prior = self.model._weight_prior(phi.shape[1])
        if prior.unknown:
            raise InputError("psi needs known scales; fix them with the model's given(...)")
        if prior.dense is None:
            return phi * prior.sd
        u, root_d, _ = scipy.linalg.svd(rounded(prior.dense), full_matrices=False)
        return (phi @ u * root_d) @ u.T

    def _unknown_places(self) -> Iterator[tuple[str, ScalePrior]]:
        assert isinstance(self.model.prior, Normal)
        return (("prior_sd", scale) for scale in self.model.prior._unknown_sd)

    def _given(self, values: Mapping[ScalePrior, float]) -> Kernel:
        return FeatureKernel(self.model.given(**{name: values[p] for name, p in self.model.unknowns.items()}))

    def _error(self, inputs: Inputs, noise_var: Array) -> float:
        design = Design(self.model.features, inputs)
        prior = self.model._prior_of(design.names)
        if prior.dropped is None:
            return prior.error
        return prior.error_given(row_norms(design.block().T / np.sqrt(noise_var)))

    def _coordinates(self, inputs: Inputs, words: int) -> tuple[Number, Any]:
        """LᵀΦᵀ, where any root Σₚ = LLᵀ gives the same kernel. A dense L can cancel, so that product is wide."""
        design = Design(self.model.features, inputs)
        prior = self.model._weight_prior(design.size)
        inner = words if prior.dense is None else max(words, 2)
        return widen(prior.transposed_times(widen(design.block(words=inner).T, inner)), words), prior

    def _evaluate(self, pairs: Pairs) -> Number:
        a, prior = self._coordinates(pairs.a, pairs.words)
        b = a if pairs.b is None or pairs.b is pairs.a else self._coordinates(pairs.b, pairs.words)[0]

        def product(which: Any) -> Number:
            return np.square(a[which]).sum(0)[:, None] if pairs.b is None else a[which].T @ b[which]

        if not prior.unknown:
            return product(slice(None))
        groups = {scale: weights[prior.sd > 0] for scale, weights in prior.unknown.items()}
        known = product(~np.any(list(groups.values()), axis=0))
        return sum((np.square(pairs.number(scale)) * product(which) for scale, which in groups.items()), known)


@dataclass(frozen=True)
class FeatureMean(MeanFunction):
    """m(x) = φ(x)ᵀ × the prior mean of the weights."""

    model: LinearModel

    def __call__(self, X: Any) -> Array:
        return rounded(self._at(Design.inputs_for(self.model.features, X), 2))

    def _at(self, inputs: Inputs, words: int) -> Number:
        design = Design(self.model.features, inputs)
        return widen(design.block(words=words), words) @ self.model._weight_prior(design.size).mean


def as_gp(model: LinearModel) -> GaussianProcess:
    prior = model.prior
    if not isinstance(prior, Normal) or (type(prior) is Normal and np.isinf(prior._given_sd).any()):
        raise InputError(f"the kernel form needs a proper Normal prior on every weight, but prior is {prior!r}")
    centred = type(prior) is Normal and not prior._given_mean.any()
    noise: dict[str, Any] = (
        {model.noise.name: model.noise.prior} if model.noise.prior else noise_arguments(model.noise, {})
    )
    return GaussianProcess(FeatureKernel(model), mean=0.0 if centred else FeatureMean(model), **noise)
