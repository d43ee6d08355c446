"""Unknown scales on the whole real line, by Stan's transforms: the logarithm, or the logit between two bounds."""

from collections.abc import Callable, Mapping

import numpy as np
import scipy

import analytic as an
from analytic.arrays import Array
from analytic.distributions.correlations import Correlation
from analytic.distributions.scales import ScalePrior

#: d log p(θ) / d log θ, for the priors without an upper bound.
_SLOPES: dict[type, Callable[..., Array | float]] = {
    an.HalfNormal: lambda x, sd: -((x / sd) ** 2),
    an.HalfCauchy: lambda x, scale: -2 / (1 + (scale / x) ** 2),
    an.HalfStudentT: lambda x, df, scale: -(df + 1) / (1 + df * (scale / x) ** 2),
    an.Exponential: lambda x, rate: -rate * x,
    an.Gamma: lambda x, shape, rate: shape - 1 - rate * x,
    an.InverseGamma: lambda x, shape, scale: scale / x - shape - 1,
    an.LogNormal: lambda x, log_mean, log_sd: (log_mean - np.log(x)) / log_sd**2 - 1,
    an.HalfFlat: lambda x: 0.0,
    an.Jeffreys: lambda x: -1.0,
}


class Scales:
    """The priors of a model's unknowns, as a density of their unconstrained values t, along the last axis.

    In a correlation's place, t has the logit of the partial correlation.
    """

    def __init__(self, unknowns: Mapping[str, ScalePrior]) -> None:
        for name, prior in unknowns.items():
            if type(prior) not in (*_SLOPES, an.Uniform, Correlation):
                raise an.InputError(f"the prior of {name}, {prior!r}, has no gradient; use one of the package's priors")
        self.names, self.priors = tuple(unknowns), tuple(unknowns.values())
        self._parameters = [prior.parameters for prior in self.priors]
        self._matrices = list(dict.fromkeys(prior.matrix for prior in self.priors if isinstance(prior, Correlation)))
        self._shapes = {m.entries[pair]: shape for m in self._matrices for pair, shape in m.shapes.items()}
        self.positive = np.array([prior not in self._shapes for prior in self.priors], bool)

    def __len__(self) -> int:
        return len(self.names)

    def values(self, t: Array) -> Array:
        """θ(t)."""
        theta = np.exp(t)
        for i, prior in enumerate(self.priors):
            if isinstance(prior, an.Uniform):
                theta[..., i] = prior.low + (prior.high - prior.low) * scipy.special.expit(t[..., i])
        for matrix in self._matrices:
            partials = {entry: np.tanh(t[..., self.priors.index(entry)] / 2) for entry in matrix.entries.values()}
            for entry, value in matrix.from_partials(partials).items():
                theta[..., self.priors.index(entry)] = value
        return theta

    def complete(self, t: Array, theta: Array, by_log_theta: Array) -> tuple[Array, Array]:
        """The log prior of t, Jacobian included; and the whole gradient in t, given that of the rest in log θ.

        For a correlation, the gradient of the rest is in t itself.
        """
        total, gradient = np.zeros(t.shape[:-1]), np.empty(t.shape)
        for i, prior in enumerate(self.priors):
            x, rest = theta[..., i], by_log_theta[..., i]
            if prior in self._shapes:
                gradient[..., i] = rest - self._shapes[prior] * np.tanh(t[..., i] / 2)
            elif isinstance(prior, an.Uniform):
                up, down = scipy.special.expit(t[..., i]), scipy.special.expit(-t[..., i])
                total += np.log(up * down)
                gradient[..., i] = down - up + rest / x * (prior.high - prior.low) * up * down
            else:
                total += prior.logpdf(x) + t[..., i]
                gradient[..., i] = _SLOPES[type(prior)](x, **self._parameters[i]) + 1 + rest
        for matrix in self._matrices:
            total += matrix.logpdf_on_line(dict(zip(self.priors, np.moveaxis(t, -1, 0), strict=True)))
        return total, gradient
