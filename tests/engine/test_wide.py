from fractions import Fraction

import mpmath as mp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from analytic.precision.factor import Singular, WideFactor
from analytic.precision.functions import sin_pi
from analytic.precision.wide import gram, rounded, rounding_unit, widen

seeds, words = st.integers(0, 2**32), st.sampled_from([2, 3, 4, 6])


def exactly(x):
    return sum(np.vectorize(Fraction, otypes=[object])(part) for part in x.parts)


def full(rng, shape, count, spread=0):
    """Numbers that use every word."""
    return widen(rng.normal(size=shape) * 10.0 ** rng.integers(-spread, spread + 1, shape[-1]), count) / 3


@given(seeds, words)
def test_operators_match_rational_arithmetic(seed, count):
    rng = np.random.default_rng(seed)
    a, b = full(rng, (8,), count, 30), full(rng, (8,), count, 30)
    x, y = exactly(a), exactly(b)
    for got, expected, size in [(a + b, x + y, abs(x) + abs(y)), (a * b, x * y, x * y), (a / b, x / y, x / y)]:
        assert abs((exactly(got) - expected) / size).max() < rounding_unit(count)


@given(seeds, words)
def test_products_match_rational_arithmetic_whatever_the_units(seed, count):
    rng = np.random.default_rng(seed)
    a = full(rng, (9, 4), count, 40)
    x = exactly(a)
    lengths = np.sqrt((x * x).sum(0).astype(float))
    for got in (gram(a), a.T @ a):
        assert (abs(exactly(got) - x.T @ x) / np.outer(lengths, lengths)).max() < rounding_unit(count)


@given(seeds, words)
def test_products_of_plain_doubles(seed, count):
    rng = np.random.default_rng(seed)
    a = widen(rng.normal(size=(9, 4)) * 10.0 ** rng.integers(-rng.integers(12), 1, (9, 4)), count)
    x = exactly(a)
    for got in (gram(a), a.T @ a):
        assert abs(exactly(got) - x.T @ x).max() < rounding_unit(count) * (x * x).sum()


@pytest.mark.parametrize("count", [2, 3])
def test_long_sums_of_equal_terms_stay_within_the_unit(count):
    a = widen(np.full((9000, 1), 0.1), count) / 7
    expected = 9000 * exactly(a[:1])[0, 0] ** 2
    for got in (gram(a)[0], a.T @ a[:, 0], (a * a).sum(0)):
        assert abs(exactly(got)[0] / expected - 1) < rounding_unit(count)


@pytest.mark.parametrize("count", [2, 3, 4, 6])
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (lambda x: np.exp(-x), lambda x: mp.exp(-x)),
        (np.sqrt, mp.sqrt),
        (np.log1p, mp.log1p),
        (sin_pi, mp.sinpi),
    ],
)
def test_functions_match_mpmath(ours, theirs, count):
    x = widen(np.array([0, 1e-9, 0.3, 1.4, 2, 7.7, 40, 3000]), count) / 3
    with mp.workdps(150):
        for value, got in zip(exactly(x), exactly(ours(x)), strict=True):
            expected = theirs(mp.mpf(value.numerator) / value.denominator)
            assert abs(mp.mpf(got.numerator) / got.denominator - expected) < rounding_unit(count) * max(1, expected)


def test_factor_inverts_a_hilbert_matrix_that_doubles_cannot():
    i = np.arange(20.0)
    factor = WideFactor(1 / widen(i[:, None] + i + 1, 3))  # condition number 1e28
    with mp.workdps(80):
        inverse, log_det = mp.inverse(mp.hilbert(20)), mp.log(mp.det(mp.hilbert(20)))
    expected = [float(inverse[k, k]) for k in range(20)]
    np.testing.assert_allclose(np.square(rounded(factor.inverse_root)).sum(1), expected, rtol=1e-13)
    assert factor.log_det == pytest.approx(float(log_det), rel=1e-14)


def test_factor_names_a_dependent_column():
    a = np.array([[1.0, 2, 3, 1], [0, 1, 1, 5], [4, 1, 5, 2], [2, 2, 4, 9], [7, 0, 7, 1]])
    with pytest.raises(Singular) as caught:
        WideFactor(gram(widen(a, 3)))
    assert caught.value.column == 2
