"""The design of a formula with a category of many levels, as a sparse matrix.

formulaic's own sparse output makes a matrix for each column, so it is asked only which factors each term multiplies.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy.sparse
from formulaic import ModelSpec
from formulaic.transforms.contrasts import UNSET, TreatmentContrasts

from pp_bayeslin.formulas.factors import LearnedFactor

#: A design is kept dense unless it has this many columns for each entry that a row stores.
_SAVING = 16


@dataclass(frozen=True)
class _Coded:
    """A factor within one term."""

    factor: LearnedFactor
    #: The place of a category's reference level, if it has no column.
    base: int | None = None

    @property
    def width(self) -> int:
        return self.factor.width - (self.base is not None)

    def entries(self, rows: pd.DataFrame, label: str) -> tuple[np.ndarray, np.ndarray]:
        """Each row's columns, and its values in them."""
        values = self.factor.evaluate(rows, label)[0]
        if self.factor.levels is None:
            return np.broadcast_to(np.arange(self.width), values.shape), values
        places, base = values.astype(int), self.width if self.base is None else self.base
        return np.maximum(places - (places >= base), 0), places != base


@dataclass(frozen=True)
class SparsePlan:
    #: Each group of columns is a number times a product of factors, the first of which varies fastest.
    products: list[tuple[float, list[_Coded]]]
    width: int

    @staticmethod
    def of(spec: ModelSpec, factors: Mapping[str, LearnedFactor]) -> SparsePlan | None:
        """None if little is saved, or if some columns are neither indicators nor a factor's own values."""
        products = []
        for part in (part for _, parts, _ in spec.structure or () for part in parts):
            coded = []
            for scoped in part.factors:
                factor, base = factors[scoped.factor.expr], None
                if factor.levels is not None:
                    contrasts = spec.encoder_state[scoped.factor.expr][1]["contrasts"].contrasts
                    if type(contrasts) is not TreatmentContrasts:
                        return None
                    if scoped.reduced:
                        base = 0 if contrasts.base is UNSET else factor.levels.index(contrasts.base)
                coded.append(_Coded(factor, base))
            products.append((part.scale, coded))
        widths = [math.prod(one.width for one in coded) for _, coded in products]
        plan = SparsePlan(products, len(spec.column_names))
        return plan if all(widths) and sum(widths) == plan.width >= _SAVING * plan.row_entries else None

    @property
    def row_entries(self) -> int:
        return sum(math.prod(one.width for one in coded if not one.factor.levels) for _, coded in self.products)

    @np.errstate(over="ignore", invalid="ignore")
    def design(self, rows: pd.DataFrame, label: str) -> scipy.sparse.csr_array:
        n, start, all_columns, all_values = len(rows), 0, [], []
        for scale, coded in self.products:
            columns, values, stride = np.full((n, 1), start), np.full((n, 1), float(scale)), 1
            for one in coded:
                own_columns, own_values = one.entries(rows, label)
                columns = (stride * own_columns[:, :, None] + columns[:, None]).reshape(n, -1)
                values = (own_values[:, :, None] * values[:, None]).reshape(n, -1)
                stride *= one.width
            all_columns.append(columns)
            all_values.append(values)
            start += stride
        stored = np.hstack(all_values).ravel(), np.hstack(all_columns).ravel(), np.arange(n + 1) * self.row_entries
        design = scipy.sparse.csr_array(stored, (n, self.width))
        design.eliminate_zeros()
        return design
