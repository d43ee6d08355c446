"""The sparse solver against dense linear algebra."""

import pickle
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse, stats

import analytic as an
from analytic.models.features import Design
from analytic.solvers.sparse.factor import SparseFactor
from analytic.solvers.sparse.ordering import Ordering
from analytic.solvers.sparse.solution import SparseSolution
from analytic.solvers.sparse.weights import SparseWeights
from analytic.solvers.summary import summarise
from analytic.solvers.weight_space import Solution
from tests.engine import oracle


def dummies(levels, count, values=1.0):
    return sparse.csr_array((np.ones(len(levels)) * values, (np.arange(len(levels)), levels)), (len(levels), count))


def design(kind, rng, size=160):
    rows = 6 * size
    x, g = rng.normal(size=rows), rng.integers(size // 2, size=rows)
    if kind == "grouped":
        parts = [dummies(g, size // 2), dummies(g, size // 2, x)]
    elif kind == "crossed":
        parts = [dummies(g, size // 2), dummies(rng.integers(size // 2, size=rows), size // 2)]
    else:
        knot, share = rng.integers(size - 1, size=rows), rng.random(rows)
        parts = [dummies(knot, size, 1 - share) + dummies(knot + 1, size, share)]
    X = sparse.hstack([np.column_stack([np.ones(rows), 2000 + 5 * x]), *parts], format="csr")
    return X, X @ np.append([3, 0.2], rng.normal(size=size)) + rng.normal(size=rows)


@given(st.integers(0, 2**32), st.integers(1, 90), st.sampled_from([0.01, 0.05, 0.5]))
def test_the_factor_of_any_pattern(seed, size, density):
    rng = np.random.default_rng(seed)
    b = rng.normal(size=(size, size)) * (rng.random((size, size)) < density)
    matrices = np.array([k * b @ b.T + np.eye(size) for k in (1, 7)])
    ordering, (i, j) = Ordering(sparse.csr_array(matrices[0])), np.nonzero(matrices[0])
    values, x = np.zeros((ordering.slots, 2)), rng.normal(size=(size, 2))
    values[ordering.slot(i, j)] = matrices[:, i, j].T
    factor, inverses = SparseFactor(ordering, values), np.linalg.inv(matrices)
    assert_allclose(factor.log_det, np.linalg.slogdet(matrices)[1], atol=1e-10)
    assert_allclose(factor.solve(x), np.einsum("kij,jk->ik", inverses, x), atol=1e-10)
    assert_allclose(factor.inverse[ordering.slot(i, j)], inverses[:, i, j].T, atol=1e-11)
    assert_allclose(np.square(factor.whiten(x)).sum(0), np.einsum("ik,kij,jk->k", x, matrices, x))
    assert_allclose(factor.colour(factor.whiten(x)), x, atol=1e-10)


@pytest.mark.parametrize("kind", ["grouped", "crossed", "banded"])
def test_known_scales_match_the_naive_formula(kind):
    rng = np.random.default_rng(0)
    (X, y), sd = design(kind, rng), np.array([np.inf, 3, 0, *rng.uniform(0.5, 2, 159)])
    noise, mean, free = rng.uniform(0.5, 2, len(y)), rng.normal(size=162), sd > 0
    model = an.LinearModel(an.Normal(mean, sd=sd), noise_sd=noise)
    stacked = np.vstack([X.toarray()[:, free] / noise[:, None], np.diag(1 / sd[free])])
    root = np.linalg.inv(np.linalg.qr(stacked, mode="r"))
    w, cov = mean.copy(), np.zeros((162, 162))
    w[free] += np.linalg.lstsq(stacked, np.append((y - X @ mean) / noise, np.zeros(161)))[0]
    cov[np.ix_(free, free)] = root @ root.T
    X_new = np.vstack([X[:3].toarray(), rng.normal(size=162), np.eye(162)[5] - np.eye(162)[40]])
    chunks = [(X[i : i + 400], y[i : i + 400]) for i in range(0, len(y), 400)]
    wide = Solution(
        summarise(Design.of_matrix(X), y, model.noise, 3), model.weight_prior(X)
    )  # held to mpmath elsewhere
    for exact in (model.fit(X, y), model.fit(X.toarray(), y), pickle.loads(pickle.dumps(model.fit(chunks)))):
        assert isinstance(exact._latent.solve(np.zeros(0)), SparseSolution)
        assert oracle.correct_digits(exact, wide) >= exact.digits >= 9
        assert_allclose(exact.mean, w, atol=1e-8)
        assert_allclose(exact.cov, cov, atol=1e-9)
        assert_allclose(exact.predict_f(X_new).mean, X_new @ w, atol=1e-8)
        assert_allclose(exact.predict_f(X_new).var, np.diag(X_new @ cov @ X_new.T), rtol=1e-8)
    point = exact.sample(1, seed=1)[0]
    joint = stats.norm(X @ point, noise).logpdf(y).sum() + stats.norm(mean, sd).logpdf(point)[free][1:].sum()
    assert joint - exact.logpdf(point) == pytest.approx(exact.log_normaliser, abs=1e-7)
    assert exact.effective_parameters == pytest.approx(np.square(stacked[: len(y)] @ root).sum())


def test_a_design_that_doubles_cannot_solve_takes_the_dense_route():
    X, y = design("grouped", np.random.default_rng(1))
    assert an.LinearModel(an.Normal(0, sd=1e7), noise_sd=1).fit(X, y).digits >= 10
    with pytest.raises(an.InputError, match="rank-deficient"):
        an.LinearModel(an.Flat(), noise_sd=1).fit(X, y)


@pytest.mark.parametrize("kind", ["grouped", "crossed"])
def test_unknown_scales_match_the_dense_route(kind, monkeypatch):
    X, y = design(kind, np.random.default_rng(2), 30)
    model = an.LinearModel(an.Normal(0.1, sd=[np.inf, 3] + [an.HalfCauchy(1)] * 30), noise_sd=an.HalfCauchy(1))
    quick = model.fit(X, y)
    monkeypatch.setattr("analytic.solvers.sparse.rows._FEWEST", (100, 100))
    dense = model.fit(X, y)
    assert isinstance(quick._latent.solver, SparseWeights) and not isinstance(dense._latent.solver, SparseWeights)  # noqa: PT018
    assert oracle.correct_digits(quick.joint(), dense.joint()) >= quick.digits >= 6
    assert_allclose(quick.predict_y(X[:3]).cov, dense.predict_y(X[:3]).cov, rtol=1e-6)
    assert quick.empirical_bayes() == pytest.approx(dense.empirical_bayes(), rel=1e-5)
    x = dense.joint().sample(200, seed=0)
    assert_allclose(quick.joint().logpdf(x), dense.joint().logpdf(x), atol=1e-6)


def test_nothing_square_is_formed():
    X, y = design("grouped", np.random.default_rng(3), 6000)
    tracemalloc.start()
    exact = an.LinearModel(an.Normal(0, sd=[100, 100] + [1] * 6000), noise_sd=1).fit(X, y)
    z = exact.whiten(exact.sample(20, seed=1))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert z.var() == pytest.approx(1, abs=0.02)
    assert peak < 6000**2 * 8 / 4


def test_a_sparse_matrix_is_checked():
    with pytest.raises(an.InputError, match="NaN at row 1, column 2"):
        an.LinearModel(an.Flat(), noise_sd=1).fit(sparse.csr_array([[1, 0, 0], [0, 0, np.nan]]), [1, 2])
