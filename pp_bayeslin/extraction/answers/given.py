"""What can still be said of a model with too many unknowns: its Gaussian block, given each draw's own θ."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from analytic.arrays import Array
from pp_bayeslin.extraction.answers.base import WithBlock
from pp_bayeslin.extraction.answers.reading import as_columns
from pp_bayeslin.extraction.solving.block import Block


class GivenTheRest(WithBlock):
    """It can show that draws are wrong, but never that they are right.

    Attributes
    ----------
    not_judged, count
        The variables outside the block, and how many numbers they hold.
    reason
        Why there is no whole answer.
    """

    def __init__(self, block: Block, reason: str) -> None:
        self._block, self._traced, self.reason = block, block.traced, reason
        self.not_judged, self.count = block.traced.holders(block.rest), len(block.rest)

    @property
    def drawable(self) -> Mapping[str, tuple[int, ...]]:
        """The free variables, and the deterministics from which a missing one could be recovered."""
        degree, variables = self._block.expansion.degree, self._traced.variables
        linear = [name for name, ids in variables.items() if self._is_short(name) and degree[ids].max() == 1]
        return self._shapes({*self._traced.free, *linear})

    @property
    def labels(self) -> Mapping[str, tuple[str, ...]]:
        return {name: self._traced.labels(name, shape) for name, shape in self.drawable.items()}

    @property
    def whitened(self) -> tuple[str, ...]:
        """A label for each column of `whiten`."""
        return tuple(self._traced.input_labels[place] for place in self._block.places)

    def whiten(self, values: Mapping[str, ArrayLike]) -> Array:
        """The block as independent standard normals, along the last axis; NaN for a draw that is out of bounds."""
        columns, leading = as_columns(values, self.drawable)
        return np.reshape(self._block.whiten(self._read(columns))[0].T, (*leading, self._block.size))

    def __repr__(self) -> str:
        return f"GivenTheRest\nGaussian given the rest: {', '.join(self.closed_form)}\nNo whole answer: {self.reason}"
