"""The tape's entries as polynomials in some of its inputs, u, with coefficients that depend on the others, θ.

This is algebra, not differencing: what comes out quadratic is quadratic everywhere. Each term keeps its constant
factor apart from its factor in θ, so sums over the rows of the data are done once and not for each θ. A multilevel
model's precision comes out as ZᵀZ times a handful of numbers such as τ²/σ², with its pattern of zeros.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy

from analytic.arrays import Array, Indices, Sparse
from pp_bayeslin.extraction.graph.tape import ONE, ZERO, Step, Tape

#: The degree of anything that is not a polynomial of degree 2 or less.
CURVED = 3
#: A linear function of θ with more entries than this is expanded too, since it probably has one for each row.
_LONG = 32
_COLUMNS = 2**31


def degrees(tape: Tape, steps: Sequence[int], block: Indices) -> Indices:
    """The degree in the block's inputs of every entry that those steps make."""
    found = np.zeros(tape.size, np.int8)
    found[block] = 1
    for step in (tape.steps[position] for position in steps):
        given = [found[x] for x in step.inputs]
        if any(x.any() for x in given):
            found[step.start : step.start + step.count] = np.minimum(_degree(step, given), CURVED)
    return found


def _degree(step: Step, given: Sequence[Indices]) -> Indices | int:
    if step.kind == "linear":
        return np.maximum.reduceat(given[0][step.matrix.indices], step.matrix.indptr[:-1])
    if step.kind in ("add", "subtract"):
        return np.maximum(given[0], given[1])
    if step.kind == "multiply":
        return given[0] + given[1]
    if step.kind == "divide":
        return given[0] + CURVED * given[1]
    if step.kind == "switch":
        return CURVED * given[0] + np.maximum(given[1], given[2])
    return CURVED * np.maximum.reduce(given) if step.kind == "entrywise" else CURVED


class Terms(NamedTuple):
    """Polynomials, one for each row: the sum of weight × factor(θ) × the column's variable. Factors are ids.

    Column 0 stands for 1 and column i for uᵢ. Later columns stand for products of two linear polynomials.
    """

    row: Indices
    factor: Indices
    column: Indices
    weight: Array

    def take(self, which: Indices) -> Terms:
        return Terms(self.row[which], self.factor[which], self.column[which], self.weight[which])

    def table(self, count: int) -> tuple[Sparse, Indices, Indices]:
        """The weights as a matrix, and the factor and the column that each of its columns stands for."""
        keys, where = np.unique(self.factor * _COLUMNS + self.column, return_inverse=True)
        return scipy.sparse.csr_array((self.weight, (self.row, where)), (count, len(keys))), *np.divmod(keys, _COLUMNS)


def _joined(parts: Sequence[Terms]) -> Terms:
    nothing = Terms(np.zeros(0, int), np.zeros(0, int), np.zeros(0, int), np.zeros(0))
    return Terms(*map(np.concatenate, zip(nothing, *parts, strict=True)))


def _from_table(matrix: Sparse, factor: Indices, column: Indices) -> Terms:
    entries = scipy.sparse.coo_array(matrix)
    terms = Terms(entries.row.astype(int), factor[entries.col], column[entries.col], entries.data)
    return terms.take(np.flatnonzero(terms.weight))


class Quadratic(NamedTuple):
    """The sum of weight × factor(θ) × vᵢvⱼ, where v = (1, u) and i ≥ j."""

    i: Indices
    j: Indices
    factor: Indices
    weight: Array


class Expansion:
    """Polynomials in u = block − base. A base near the posterior keeps large means from cancelling later."""

    def __init__(self, tape: Tape, block: Indices, base: Array) -> None:
        self._tape, self._block, self._base = tape, block, base
        self.degree = degrees(tape, range(len(tape.steps)), block)
        self._tables: dict[int, tuple[Sparse, Indices, Indices]] = {}
        self._products: list[tuple[int, Indices, Indices]] = []
        self._columns = 1 + len(block)

    def linear(self, ids: Indices) -> tuple[Indices, Indices, Indices]:
        """Entries of degree 1 or 0, as the row, the column and the id of each coefficient that is not always 0."""
        terms = self._collected(self._expanded(ids.ravel()))
        return (
            terms.row,
            terms.column,
            self._tape.entrywise("multiply", terms.factor, self._tape.constant(terms.weight)),
        )

    def quadratic(self, total: Indices) -> Quadratic:
        terms = self._expanded(total.reshape(1))
        plain = terms.take(np.flatnonzero(terms.column <= len(self._block)))
        parts = [Quadratic(plain.column, np.zeros_like(plain.column), plain.factor, plain.weight)]
        for first, left, right in self._products:
            used = terms.take(np.flatnonzero((terms.column >= first) & (terms.column < first + len(left))))
            if len(rows := used.column - first):
                parts.append(self._gram(self._terms(left[rows]), self._terms(right[rows]), used))
        return Quadratic(*map(np.concatenate, zip(*parts, strict=True)))

    def _gram(self, left: Terms, right: Terms, weights: Terms) -> Quadratic:
        """The sum over the rows of left × right × that row's weight and factor."""
        count, (left, right) = len(weights.row), (self._shortest(x) for x in (left, right))
        left = self._scaled(left._replace(weight=left.weight * weights.weight[left.row]), weights.factor)
        (a, a_factor, a_column), (b, b_factor, b_column) = left.table(count), right.table(count)
        pairs = float(np.diff(a.indptr).astype(float) @ np.diff(b.indptr))
        (a_used, a_where), (b_used, b_where) = (np.unique(x.column, return_inverse=True) for x in (left, right))
        if min(pairs, a.shape[1] * b.shape[1]) > 1e4 + 10 * (len(a_used) * len(b_used) + len(left.row)):
            # Every entry varies with θ in its own way, as a Gaussian process's factor does, so BLAS does it best.
            tensors = [
                self._tape.linear(x.row * len(used) + where, x.factor, x.weight, count * len(used)).reshape(count, -1)
                for x, used, where in ((left, a_used, a_where), (right, b_used, b_where))
            ]
            shape = len(a_used), len(b_used)
            factor = self._tape.opaque(_crossed, tensors, shape, 1.0 * count * shape[0] * shape[1]).ravel()
            (i, j), weight = (x.ravel() for x in np.meshgrid(a_used, b_used, indexing="ij")), np.ones(len(factor))
        else:
            dense = pairs > 0.02 * count * a.shape[1] * b.shape[1]
            gram = scipy.sparse.coo_array(a.toarray().T @ b.toarray() if dense else a.T @ b)
            factor = self._tape.entrywise("multiply", *np.sort([a_factor[gram.row], b_factor[gram.col]], axis=0))
            i, j, weight = a_column[gram.row], b_column[gram.col], gram.data
        return Quadratic(np.maximum(i, j), np.minimum(i, j), factor, weight)

    def _collected(self, terms: Terms) -> Terms:
        """One term for each row and column, whose factor does the adding up."""
        keys, where = np.unique(terms.row * _COLUMNS + terms.column, return_inverse=True)
        row, column = np.divmod(keys, _COLUMNS)
        return Terms(row, self._tape.linear(where, terms.factor, terms.weight, len(keys)), column, np.ones(len(keys)))

    def _shortest(self, terms: Terms) -> Terms:
        """Collected, if that leaves fewer distinct terms to multiply."""
        kinds, cells = (len(np.unique(x * _COLUMNS + terms.column)) for x in (terms.factor, terms.row))
        return self._collected(terms) if cells < kinds else terms

    def _expanded(self, ids: Indices) -> Terms:
        for position in self._tape.needed(ids, self._is_due):
            step = self._tape.steps[position]
            self._tables[position] = self._of_step(step).table(step.count)
        return self._terms(ids)

    def _is_due(self, position: int) -> bool:
        step = self._tape.steps[position]
        if (
            position in self._tables
            or step.kind in ("constant", "entrywise", "opaque")
            or step.start >= len(self.degree)
        ):
            return False
        return bool(self.degree[step.start : step.start + step.count].any()) or self._is_long(step)

    def _is_long(self, step: Step) -> bool:
        """Whether the step is linear in what varies, and long."""
        scales = step.kind in ("multiply", "divide") and any(
            self._tape.known(x).all() for x in step.inputs[step.kind == "divide" :]
        )
        return step.count > _LONG and (scales or step.kind in ("linear", "add", "subtract"))

    def _plain(self, rows: Indices, ids: Indices) -> Terms:
        """Entries that are free of u, each as one term."""
        fixed = self._tape.known(ids)
        terms = Terms(
            rows, np.where(fixed, ONE, ids), np.zeros_like(rows), np.where(fixed, self._tape.values(ids), 1.0)
        )
        return terms.take(np.flatnonzero(terms.weight))

    def _terms(self, ids: Indices, rows: Indices | None = None) -> Terms:
        rows, owners, parts = np.arange(len(ids)) if rows is None else rows, self._tape.owners(ids), []
        for position in self._tape.sources(ids):
            own = owners == position
            if position in self._tables:
                matrix, factor, column = self._tables[position]
                terms = _from_table(matrix[ids[own] - self._tape.steps[position].start], factor, column)
                parts.append(terms._replace(row=rows[own][terms.row]))
            else:
                parts.append(self._plain(rows[own], ids[own]))
        return _joined(parts)

    def _scaled(self, terms: Terms, by: Indices) -> Terms:
        """Each row times an entry that is free of u."""
        by = by[terms.row]
        fixed = self._tape.known(by)
        factor = self._tape.entrywise("multiply", terms.factor, np.where(fixed, ONE, by))
        return Terms(terms.row, factor, terms.column, terms.weight * np.where(fixed, self._tape.values(by), 1.0))

    def _of_step(self, step: Step) -> Terms:
        degree, apply = self.degree[step.ids], self._tape.entrywise
        is_open = (degree < CURVED) & ((degree > 0) | self._is_long(step))
        rows, free = np.flatnonzero(is_open), np.flatnonzero(~is_open & (degree == 0))
        parts = [self._plain(free, step.start + free)]
        if step.kind == "input":
            places, ones = self._block - step.start, np.ones(len(self._block), int)
            parts += [
                Terms(places, ONE * ones, 0 * ones, self._base),
                Terms(places, ONE * ones, ones.cumsum(), 1.0 * ones),
            ]
        elif step.kind == "linear":
            matrix, factor, column = self._terms(step.inputs[0]).table(len(step.inputs[0]))
            sums = step.matrix[rows] @ matrix
            # A coefficient of which cancellation leaves only rounding, as in the sum of a zero-sum vector, is 0.
            real = abs(sums) > 4e-15 * (abs(step.matrix[rows]) @ abs(matrix)).multiply(column > 0)
            terms = _from_table(sums.multiply(real), factor, column)
            parts.append(terms._replace(row=rows[terms.row]))
        elif step.kind in ("add", "subtract"):
            first, second = (self._terms(x[rows], rows) for x in step.inputs)
            parts += [first, second if step.kind == "add" else second._replace(weight=-second.weight)]
        elif step.kind == "divide":
            by = apply("divide", np.array(ONE), np.where(is_open, step.inputs[1], ONE))
            parts.append(self._scaled(self._terms(step.inputs[0][rows], rows), by))
        elif step.kind == "multiply":
            parts += self._of_product(rows, *step.inputs)
        else:
            parts += self._of_switch(rows, *step.inputs)
        return _joined(parts)

    def _of_product(self, rows: Indices, a: Indices, b: Indices) -> list[Terms]:
        swap = (self.degree[a] < self.degree[b]) | self._tape.known(a)
        a, b = np.where(swap, b, a), np.where(swap, a, b)
        both, rows = rows[self.degree[b[rows]] > 0], rows[self.degree[b[rows]] == 0]
        columns = self._columns + np.arange(len(both))
        if len(both):
            self._products.append((self._columns, a[both], b[both]))
            self._columns += len(both)
        return [
            self._scaled(self._terms(a[rows], rows), b),
            Terms(both, np.full(len(both), ONE), columns, np.ones(len(both))),
        ]

    def _of_switch(self, rows: Indices, condition: Indices, *branches: Indices) -> list[Terms]:
        """A branch that is free of u is often −∞, so it is chosen and not multiplied by 0."""
        apply, zero, one = self._tape.entrywise, np.array(ZERO), np.array(ONE)
        condition = np.where(self.degree[condition] == 0, condition, ZERO)
        free = apply("switch", condition, *(np.where(self.degree[x] == 0, x, ZERO) for x in branches))
        parts = [self._plain(rows, free[rows])]
        for branch, choice in zip(branches, ((one, zero), (zero, one)), strict=True):
            own = rows[self.degree[branch[rows]] > 0]
            parts.append(self._scaled(self._terms(branch[own], own), apply("switch", condition, *choice)))
        return parts


def _crossed(a: Array, b: Array) -> Array:
    return np.ascontiguousarray(a).swapaxes(1, 2) @ np.ascontiguousarray(b)
