"""What linear models and Gaussian processes share: their noise, their unknown scales, and how they read rows."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from analytic.arrays import Array, Table, finite, frozen
from analytic.distributions.base import Immutable
from analytic.distributions.correlations import Correlation, CorrelationMatrix
from analytic.distributions.scales import ScalePrior
from analytic.errors import InputError
from analytic.latent import MOST_UNKNOWNS
from analytic.models.inputs import Inputs, Layout, read_targets
from analytic.models.noise import Noise

_RESERVED = ("w", "f", "y", "f_new", "y_new", "noise_sd", "noise_var")
_FEWER_CORRELATIONS = " Each correlation counts as one, and uncorrelated group terms, as in (x || g), have none."


class Model(Immutable, ABC):
    noise: Noise
    #: The unknown correlation matrices, whose entries are among the `unknowns` but are not independent.
    correlations: tuple[CorrelationMatrix, ...] = ()

    def __init__(self, noise: Noise, places: Iterable[tuple[str, ScalePrior]]) -> None:
        """Name each distinct prior after its first place, the noise first; a second `amplitude` is `amplitude_2`."""
        self._set(noise=noise)
        self._unknowns = unknowns = {noise.name: noise.prior} if noise.prior else {}
        seen: Counter[str] = Counter()
        for place, prior in places:
            if any(prior is other for other in unknowns.values()):
                continue
            seen[place] += prior.name is None
            name = prior.name or place + f"_{seen[place]}" * (seen[place] > 1)
            if name in unknowns or name in _RESERVED:
                raise InputError(f"the name {name!r} of {prior!r} is taken; give it another with name=")
            unknowns[name] = prior
            if len(unknowns) > MOST_UNKNOWNS:
                raise InputError(
                    f"the model has more than {MOST_UNKNOWNS} unknown scales ({', '.join(unknowns)}), but at most "
                    f"{MOST_UNKNOWNS} can be integrated out. Fix some, or use one prior object in several places to "
                    "make them one unknown." + _FEWER_CORRELATIONS * bool(self.correlations)
                )

    @property
    def unknowns(self) -> Mapping[str, ScalePrior]:
        """The prior of each unknown scale, by name."""
        return dict(self._unknowns)

    @property
    @abstractmethod
    def _reads_tables(self) -> bool: ...

    def _values(self, scales: Mapping[str, float]) -> dict[ScalePrior, float]:
        """Values for all the unknowns, given by name. The model that takes them checks their signs."""
        if set(scales) != set(self._unknowns):
            raise InputError(f"give a value for each of the model's unknowns, {[*self._unknowns]}; got {[*scales]}")
        return {self._unknowns[name]: float(finite(value, name, 0)) for name, value in scales.items()}

    def _draw_scales(self, rng: np.random.Generator, shape: tuple[int, ...] = ()) -> dict[str, Any]:
        """Floats, or arrays of that shape."""
        drawn = {p: p.sample(shape, seed=rng) for p in self._unknowns.values() if not isinstance(p, Correlation)}
        for matrix in self.correlations:
            drawn |= matrix.sample(shape, rng)
        return {name: frozen(drawn[p]) if shape else float(drawn[p]) for name, p in self._unknowns.items()}

    def _require_known(self, what: str, *, noise_only: bool = False) -> None:
        if self.noise.prior or (self._unknowns and not noise_only):
            raise InputError(f"{what} needs known scales; fix {', '.join(self._unknowns)} with model.given(...)")


def read_inputs(model: Model, X: Table, name: str = "X", like: Layout | None = None) -> Inputs:
    return Inputs(X, name, like, table=model._reads_tables)


def read_rows(model: Model, X: Table, y: ArrayLike | None) -> tuple[Inputs, Array]:
    """X and y, checked against each other and against the model's noise. Every user of a model reads them so."""
    if hasattr(X, "__dask_graph__") and hasattr(y, "__dask_graph__"):  # computed apart, their rows may not stay paired
        raise InputError("only LinearModel.fit takes Dask collections; compute the frame, and take X and y from that")
    inputs = read_inputs(model, X)
    targets = read_targets(y, inputs)
    model.noise.require_fits(inputs)
    return inputs, targets


@dataclass(frozen=True, eq=False)
class Simulation:
    """A draw from a model's prior: the weights (None for a GP), f, y, and the unknown scales by name.

    If many were asked for, each of these has their `size` as its leading shape.
    """

    w: Array | None
    f: Array
    y: Array
    scales: Mapping[str, Any] = field(default_factory=dict)
