"""The prior mean of a Gaussian process."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from analytic.arrays import Array, Table, finite
from analytic.errors import InputError
from analytic.models.inputs import Inputs
from analytic.precision.wide import Number

Mean = float | Callable[[Table], ArrayLike]


class MeanFunction(ABC):
    """A mean function that can be evaluated in extra precision."""

    @abstractmethod
    def __call__(self, X: Table) -> Array: ...

    @abstractmethod
    def _at(self, inputs: Inputs, words: int) -> Number: ...


def mean_at(mean: Mean, inputs: Inputs, words: int) -> Number:
    if isinstance(mean, MeanFunction):
        return mean._at(inputs, max(words, 2))
    values = finite(inputs.passed_to(mean, "mean") if callable(mean) else mean, "the output of mean")
    if values.shape not in ((), (len(inputs),), (len(inputs), 1)):
        raise InputError(f"mean must return a value for each of the {len(inputs)} rows, not shape {values.shape}")
    return np.broadcast_to(values.ravel(), len(inputs))
