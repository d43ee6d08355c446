"""The rows of a sparse design, which are smaller than their summary."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np
import scipy

from analytic.arrays import Array
from analytic.models.features import Design
from analytic.models.noise import Noise
from analytic.solvers.prior import WeightPrior
from analytic.solvers.summary import Summary, summarise

#: The fewest weights for which it pays: if some prior sds are unknown, and otherwise.
_FEWEST = 24, 150


@dataclass(frozen=True, eq=False)
class SparseRows:
    """Blocks of Φ and y, with each row's noise sd. Merging only lengthens the lists, so that a stream stays quick."""

    blocks: tuple[tuple[scipy.sparse.csr_array, Array, Array], ...]
    #: Whether only the sparse solver can take these rows' prior.
    needed: bool = False

    @staticmethod
    def of(design: Design, y: Array, noise: Noise, prior: WeightPrior) -> SparseRows | None:
        """None unless the design is sparse, and the rows' noise and the weights' priors are independent.

        Correlated group terms are the exception: with unknown scales, they have no other solver.
        """
        if noise.cov is not None or prior.dense is not None or prior.times_noise or not len(y):
            return None
        if not (needed := prior.has_varying_blocks) and design.size < _FEWEST[not prior.unknown]:
            return None
        if (phi := design.sparse(1.0 if needed else 0.25 if prior.unknown else 0.1)) is None:
            return None
        return SparseRows(((phi, y.copy(), np.broadcast_to(np.asarray(noise.sd), len(y))),), needed)

    @cached_property
    def whole(self) -> tuple[scipy.sparse.csr_array, Array, Array]:
        phi, y, sd = zip(*self.blocks, strict=True)
        return scipy.sparse.vstack(phi, format="csr"), np.concatenate(y), np.concatenate(sd)

    @property
    def rows(self) -> int:
        return sum(len(y) for _, y, _ in self.blocks)

    @property
    def outgrown(self) -> bool:
        """Whether the rows fill so much memory that their dense summary, which does not grow, would be smaller."""
        held = sum(phi.nnz for phi, _, _ in self.blocks)
        return not self.needed and held > max(2e7, 50 * self.blocks[0][0].shape[1] ** 2)

    def noisier(self, factor: float) -> SparseRows:
        return replace(self, blocks=tuple((phi, y, sd * factor) for phi, y, sd in self.blocks))

    def merge(self, other: SparseRows) -> SparseRows:
        return replace(self, blocks=self.blocks + other.blocks)

    def summary(self) -> Summary:
        parts = (summarise(Design.of_matrix(phi), y, Noise.read(sd), 3) for phi, y, sd in self.blocks)
        return reduce(Summary.merge, parts)
