"""What linear models and Gaussian processes share: their unknown scales, and simulation from the prior."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from analytic.arrays import Array, finite
from analytic.distributions.scales import ScalePrior
from analytic.errors import InputError
from analytic.models.noise import Noise

MOST_UNKNOWNS = 3
_RESERVED = ("w", "f", "y", "f_new", "y_new", "noise_sd", "noise_var")


def name_unknowns(noise: Noise, places: Iterable[tuple[str, ScalePrior]]) -> dict[str, ScalePrior]:
    """Name each distinct prior after its first place, the noise first; a second `amplitude` is `amplitude_2`."""
    unknowns = {noise.name: noise.prior} if noise.prior else {}
    seen: Counter[str] = Counter()
    for place, prior in places:
        if any(prior is other for other in unknowns.values()):
            continue
        if prior.name is None:
            seen[place] += 1
        name = prior.name or place + f"_{seen[place]}" * (seen[place] > 1)
        if name in unknowns or name in _RESERVED:
            raise InputError(f"the name {name!r} of {prior!r} is taken; give it another with name=")
        unknowns[name] = prior
    if len(unknowns) > MOST_UNKNOWNS:
        raise InputError(
            f"the model has {len(unknowns)} unknown scales ({', '.join(unknowns)}), but at most {MOST_UNKNOWNS} can be "
            "integrated out. Fix some, or use one prior object in several places to make them one unknown."
        )
    return unknowns


def read_scales(unknowns: Mapping[str, ScalePrior], scales: Mapping[str, Any]) -> dict[ScalePrior, float]:
    """Values for all of a model's unknowns, given by name. The model that takes them checks their signs."""
    if set(scales) != set(unknowns):
        raise InputError(f"give a value for each of the model's unknowns, {list(unknowns)}; got {list(scales)}")
    return {unknowns[name]: float(finite(value, name, 0)) for name, value in scales.items()}


def draw_scales(unknowns: Mapping[str, ScalePrior], rng: np.random.Generator) -> dict[str, float]:
    return {name: float(prior.sample(seed=rng)) for name, prior in unknowns.items()}


def noise_arguments(noise: Noise, values: Mapping[ScalePrior, float], factor: float = 1.0) -> dict[str, Any]:
    """The constructor's argument for this noise once its unknown has a value, with each sd times a factor."""
    if noise.cov is not None:
        return {"noise_cov": noise.cov * factor**2}
    sd: Any = noise.sd_given(values[noise.prior]) if noise.prior else noise.sd
    return {"noise_sd": factor * sd}


@dataclass(frozen=True, eq=False)
class Simulation:
    """One draw from a model's prior: the weights (None for a GP), f, y, and the unknown scales by name."""

    w: Array | None
    f: Array
    y: Array
    scales: Mapping[str, float] = field(default_factory=dict)
