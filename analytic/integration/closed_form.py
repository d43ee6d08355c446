"""Unknown noise in closed form. Under w | σ² ~ N(m, σ²V), one Gaussian fit at σ = 1 gives everything."""

import math
from collections.abc import Sequence

import numpy as np
import scipy

from analytic.arrays import Array
from analytic.distributions.scales import InverseGamma
from analytic.errors import InputError
from analytic.integration.integral import Integral
from analytic.integration.rules import Rule
from analytic.latent import Conjugacy, Unknown
from analytic.precision.digits import count_digits


class ClosedForm(Integral):
    """σ² | y ~ InverseGamma(a + n/2, b + misfit/2), where each flat weight takes one from n."""

    error = far = 0.0

    def __init__(self, unknown: Unknown, form: Conjugacy) -> None:
        self.unknowns, self.shape, self.scale = (unknown,), form.shape + form.rows / 2, form.scale + form.misfit / 2
        if self.shape <= 0 or self.scale <= form.misfit_error:
            cause = "there are no more rows than flat weights" if self.shape <= 0 else "the model fits y exactly"
            raise InputError(f"the posterior is improper under p(σ²) ∝ 1/σ²: {cause}. Use NormalInverseGamma.")
        self._digits, self._density = count_digits(form.misfit_error / self.scale), InverseGamma(self.shape, self.scale)
        from_prior = form.shape * math.log(form.scale) - math.lgamma(form.shape) if form.shape else 0.0
        self.log_normaliser = (
            form.log_constant + from_prior + math.lgamma(self.shape) - self.shape * math.log(self.scale)
        )

    @property
    def digits(self) -> float:
        return self._digits

    def moments(self, axis: int, power: float) -> tuple[float, float]:
        a = self.shape
        if a <= power:
            return math.inf, math.inf
        mean = self.scale**power / scipy.special.poch(a - power, power)
        if a <= 2 * power:
            return mean, math.inf
        if power == 1:
            return mean, mean / math.sqrt(a - 2)
        # E[σ²]/E[σ]² = (a − 1)·Γ(a − 1)²/Γ(a − ½)², which nears 1 as a grows; its series then avoids the cancellation.
        b = a - 1
        series = 1 / (4 * b) - 1 / (96 * b**3) + 1 / (320 * b**5) - 17 / (7168 * b**7)
        log_ratio = series if b > 30 else math.log(b / scipy.special.poch(b, 0.5) ** 2)
        return mean, mean * math.sqrt(math.expm1(log_ratio))

    def uniforms(self, theta: Array, keep: Sequence[int]) -> Array:
        with np.errstate(divide="ignore"):
            return scipy.special.gammaincc(self.shape, self.scale / np.maximum(theta, 0))

    def quantile(self, p: Array, axis: int) -> Array:
        return self._density.quantile(p)

    def logpdf(self, theta: Array, keep: Sequence[int]) -> Array:
        return self._density.logpdf(theta[..., 0])

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        return self._density.sample((count, 1), seed=rng)

    @property
    def finest(self) -> Rule:
        """The σ² at which the Gaussian has the Student-t's location and scale matrix."""
        return Rule(np.array([[self.scale / self.shape]]), np.ones(1))
