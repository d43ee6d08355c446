"""The tape against PyTensor's own evaluation, and the expansion against the tape."""

import numpy as np
import pytensor
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pp_bayeslin.compat.pymc import interpret, pt
from pp_bayeslin.extraction.graph.polynomials import Expansion
from pp_bayeslin.extraction.graph.tape import Replay
from pp_bayeslin.extraction.graph.tracing import Tracer

A = np.random.default_rng(0).normal(size=(8, 8))
#: Each is linear in u, a vector of 8, and anything in the number s.
MAPS = [
    lambda u, s: pt.dot(A, u) * s,
    lambda u, s: u[[0, 0, 3, 2, 7, 7, 1, 4]] / pt.exp(s) - 3,
    lambda u, s: pt.cumsum(u[::-1]) + s * A[0],
    lambda u, s: pt.inc_subtensor(u[[1, 1, 5]], s * u[:3]),
    lambda u, s: pt.set_subtensor(u[2:4], s),
    lambda u, s: pt.concatenate([u.reshape((2, 4)).sum(0), -u[:4]]),
    lambda u, s: pt.switch(s * A[1] > 0, u, pt.sin(s)),
    lambda u, s: pt.linalg.solve_triangular(pt.linalg.cholesky(A @ A.T + pt.exp(s) * np.eye(8)), u, lower=True),
    lambda u, s: pt.linalg.solve_triangular(np.eye(2) + s**2, u.reshape((2, 4)), lower=False).ravel(),
    lambda u, s: pt.dot(pt.linalg.inv(A @ A.T + pt.exp(s) * np.eye(8)), u),
    lambda u, s: pytensor.scan(lambda x, y, r: x + r * y, [u], [u[0]], [s], return_updates=False),
]


@pytest.mark.parametrize("last", range(len(MAPS)))
@settings(max_examples=2, deadline=None, derandomize=True)
@given(first=st.sampled_from(MAPS[:7]))
def test_a_quadratic_is_replayed_and_expanded_exactly(first, last):
    vector, points = pt.vector(shape=(9,)), np.random.default_rng(last).normal(size=(9, 3))
    u, s = vector[:8], vector[8]
    graph = (MAPS[last](first(u, s), s) ** 2 * pt.cosh(s * A[2])).sum()
    evaluate = interpret([vector], graph)
    expected = [float(evaluate(point)) for point in points.T]
    tracer = Tracer(np.zeros(9), {}, np.arange(8))
    tracer.bind(vector, tracer.inputs)
    total = tracer.trace(graph)
    assert Replay(tracer.tape, tracer.inputs, total)(points)[0] == pytest.approx(expected, rel=1e-10)

    i, j, factor, weight = Expansion(tracer.tape, tracer.inputs[:8], A[3]).quadratic(total)
    v, factors = np.vstack([np.ones(3), points[:8] - A[3, :, None]]), Replay(tracer.tape, tracer.inputs[8:], factor)
    assert weight @ (factors(points[8:]) * v[i] * v[j]) == pytest.approx(expected, rel=1e-9)
