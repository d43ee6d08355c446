"""Gaussian predictives, of the function values f* and of new observations y* = f* + ε."""

import numpy as np

from analytic.arrays import Array, frozen
from analytic.distributions.normal import Computed, Moments
from analytic.distributions.spread import Spread, SumSpread
from analytic.labels import Labels


class Predictive(Computed):
    """The joint distribution at new inputs: a `Normal` over the variable ``"f_new"`` or ``"y_new"``.

    Attributes
    ----------
    noisy : bool
        Whether this is y* rather than f*.
    latent : Predictive
        The predictive of f* at the same inputs.
    noise_var : array or None
        The noise variance at each new input; None if the model does not say.
    """

    noisy: bool
    latent: "Predictive"
    noise_var: Array | None

    def __init__(
        self, f: Moments, noise_sd: Array | float | None, *, noisy: bool = False, rows: Labels | None = None
    ) -> None:
        sd = np.broadcast_to(0.0 if noise_sd is None else noise_sd, f.mean.shape)
        moments = f._replace(spread=SumSpread(f.spread, Spread(sd))) if noisy else f
        super().__init__(moments, None, {"y_new" if noisy else "f_new": f.mean.shape})
        self._set(noisy=noisy, noise_var=None if noise_sd is None else frozen(sd**2))
        self._set(latent=Predictive(f, noise_sd, rows=rows) if noisy else self)
        self._labels = rows
