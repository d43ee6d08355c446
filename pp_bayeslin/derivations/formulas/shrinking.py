"""The smallest counterexample, in numbers that can be worked by hand."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain, product

import numpy as np

from analytic.arrays import Array
from pp_bayeslin.derivations.formulas.problems import Problem

_MOST_TRIES = 200


def smallest(fails: Callable[[Problem], bool], known: Problem) -> Problem:
    """The first round problem that `fails`, or else `known`, made simpler for as long as it still does."""
    best = next(filter(fails, _round_problems(known)), known)
    simpler = _simpler(best)
    for _ in range(_MOST_TRIES):
        if (candidate := next(simpler, None)) is None:
            break
        if fails(candidate):
            best, simpler = candidate, _simpler(candidate)
    return best


def _simpler(p: Problem) -> Iterator[Problem]:
    cost = _cost(p)
    return (q for q in _changes(p) if _cost(q) < cost and np.linalg.eigvalsh(q.prior_cov)[0] > 0.05)


def _round_problems(known: Problem) -> Iterator[Problem]:
    rng = np.random.default_rng(0)
    for n, size, m in sorted(product((1, 2, 3), (1, 2, 3), (1, 2)), key=sum):
        if n + size + m > sum(known.shape):
            return
        for noise_sd in (2.0, 1.0, 0.5):
            X, X_new, y = (rng.choice([1, 2, 3, -1], shape).astype(float) for shape in ((n, size), (m, size), n))
            yield Problem(X, y, np.diag(np.arange(1.0, size + 1)) + 1, noise_sd, X_new)


def _changes(p: Problem) -> Iterator[Problem]:
    n, size, m = p.shape
    yield replace(p, X=p.X.round() + 0.0, y=p.y.round() + 0.0, X_new=p.X_new.round() + 0.0)
    for i in sorted({0, n // 2, n - 1} if n > 1 else ()):
        yield replace(p, X=np.delete(p.X, i, 0), y=np.delete(p.y, i))
    for j in range(size if size > 1 else 0):
        prior_cov = np.delete(np.delete(p.prior_cov, j, 0), j, 1)
        yield Problem(np.delete(p.X, j, 1), p.y, prior_cov, p.noise_sd, np.delete(p.X_new, j, 1))
    for i in range(m if m > 1 else 0):
        yield replace(p, X_new=np.delete(p.X_new, i, 0))
    for noise_sd in (1.0, 2.0, 0.5, round(p.noise_sd, 1)):
        yield replace(p, noise_sd=noise_sd)
    eye = np.eye(size)
    for prior_cov in chain((eye, 2 * eye, eye * np.arange(1, size + 1), eye + 1), _rounded(p.prior_cov)):
        yield replace(p, prior_cov=prior_cov)
    for name in ("X", "y", "X_new"):
        for values in _plainer(getattr(p, name)):
            yield replace(p, **{name: values})  # type: ignore[arg-type]


def _rounded(values: Array) -> Iterator[Array]:
    return (values.round(digits) + 0.0 for digits in (0, 1, 2))


def _plainer(values: Array) -> Iterator[Array]:
    yield np.ones_like(values)
    yield from _rounded(values)
    for index, value in product(np.ndindex(values.shape), (1.0, 0.0, 2.0)):
        changed = values.copy()
        changed[index] = value
        if changed.reshape(len(values), -1).any(axis=1).all():  # a row of zeros teaches nothing
            yield changed


def _cost(p: Problem) -> tuple[int, float]:
    """Sizes first, then the labour of the arithmetic."""
    values = np.concatenate([p.X.ravel(), p.y, p.prior_cov.ravel(), [p.noise_sd], p.X_new.ravel()])
    decimals = sum(values != values.round(digits) for digits in (0, 1, 2))
    return sum(p.shape), float(np.sum(10 * decimals + np.abs(np.abs(values) - 1) * (values != 0) + (values < 0)))
