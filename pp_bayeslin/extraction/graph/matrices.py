"""Products, factors and solves on a tape. Small ones are spelled out entry by entry, and large ones go to LAPACK."""

from collections.abc import Callable

import numpy as np
import scipy

from analytic.arrays import Array, Indices
from pp_bayeslin.extraction.graph.tape import ONE, ZERO, Tape

#: Up to this size, arithmetic across all the points beats a call to LAPACK for each.
_SMALL = 6
#: The most multiplications that a product of two varying matrices is spelled out with.
_MOST_SPELLED = 300_000


def product(tape: Tape, a: Indices, b: Indices) -> Indices:
    (rows, inner), columns = a.shape, b.shape[1]
    if tape.known(a).all() and tape.known(b).all():
        return tape.constant(tape.values(a) @ tape.values(b))
    if tape.known(b).all():
        return product(tape, b.T, a.T).T
    i, k = np.nonzero(a != ZERO)
    targets = i[:, None] * columns + np.arange(columns)
    if tape.known(a).all():
        return tape.linear(targets, b[k], tape.values(a[i, k])[:, None], rows * columns).reshape(rows, columns)
    if targets.size > _MOST_SPELLED and min(rows, columns, inner) > _SMALL:
        return tape.opaque(np.matmul, [a, b], (rows, columns), 2.0 * rows * inner * columns)
    terms = tape.entrywise("multiply", a[i, k][:, None], b[k])
    return tape.linear(targets, terms, 1.0, rows * columns).reshape(rows, columns)


def cholesky(tape: Tape, a: Indices) -> Indices:
    """The lower factor, from the lower triangle; NaN where there is none."""
    size, lower = len(a), np.full(a.shape, ZERO)
    if size > _SMALL:
        return np.tril(tape.opaque(_each(_factor), [np.tril(a)], a.shape, size**3 / 6 + 5e4))
    for j in range(size):
        rest = tape.entrywise("subtract", a[j:, j], product(tape, lower[j:, :j], lower[j, :j, None])[:, 0])
        lower[j, j] = tape.entrywise(np.sqrt, rest[0])
        lower[j + 1 :, j] = tape.entrywise("divide", rest[1:], lower[j, j])
    return lower


def solve_lower(tape: Tape, lower: Indices, b: Indices, *, linear: bool) -> Indices:
    """L⁻¹B. If it must be seen to be `linear` in B, it goes through L's inverse."""
    size, lower = len(lower), np.tril(lower)
    if size <= _SMALL:
        x = np.full(b.shape, ZERO)
        for j in range(size):
            rest = tape.entrywise("subtract", b[j], product(tape, lower[j, None, :j], x[:j])[0])
            x[j] = tape.entrywise("divide", rest, lower[j, j])
        return x
    if linear:
        return product(tape, np.tril(solve_lower(tape, lower, ONE * np.eye(size, dtype=int), linear=False)), b)
    return tape.opaque(_each(_substitute), [lower, b], b.shape, size * b.size + 5e4)


def _each(function: Callable[..., Array]) -> Callable[..., Array]:
    return lambda *stacks: np.array([function(*matrices) for matrices in zip(*stacks, strict=True)])


def _factor(a: Array) -> Array:
    lower, failed = scipy.linalg.lapack.dpotrf(a, lower=True)
    return lower * np.nan if failed else lower


def _substitute(lower: Array, b: Array) -> Array:
    return scipy.linalg.blas.dtrsm(1.0, lower, b, lower=True)
