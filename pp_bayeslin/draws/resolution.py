"""How coarsely draws were stored, so that rounding is not held against the sampler."""

import numpy as np

from analytic.distributions.protocol import Array

_ROWS = 256
# A double that is within a few ulps of a 13-digit decimal may be so by chance.
_MOST_DIGITS = 12
# The significands of float32, float16 and bfloat16.
_BITS = (24, 11, 8)


def of_dtype(dtype: np.dtype) -> float:
    """The largest relative rounding error of a type, once its values are held as float64."""
    return float(max(np.finfo(dtype).eps if dtype.kind == "f" else 0.0, np.finfo(float).eps)) / 2


def of_values(values: Array) -> float:
    """The largest relative rounding error that the numbers of a (chain, draw, ...) array show, or 0 if none.

    Each coordinate is judged alone, since with a fixed number of decimals a small one keeps fewer digits than a large
    one. A coordinate that never moves is left out: that it is exactly 1 says nothing of how it was stored. Nor
    does one that is 1 but for the last bits, as the diagonal of a computed correlation matrix is.

    Examples
    --------
    >>> of_values(np.array([[1.25431, 1.31007, 0.998214]]))
    5e-06
    """
    chains, draws = values.shape[:2]
    rows = np.linspace(0, chains * draws - 1, min(_ROWS, chains * draws)).astype(int)
    x = values[rows // draws, rows % draws].reshape(len(rows), -1)
    finite = np.isfinite(x)
    low, high = np.where(finite, x, np.inf).min(axis=0), np.where(finite, x, -np.inf).max(axis=0)
    moves = high - low > 32 * np.finfo(float).eps * np.abs(high)
    x = np.where(finite, x, 0.0)[:, moves]
    return max(_binary(x), _decimal(x))


def _binary(x: Array) -> float:
    significand = np.frexp(x)[0]
    fits = [bits for bits in _BITS if (np.ldexp(significand, bits) % 1 == 0).all(axis=0).any()]
    return 2.0 ** -min(fits) if fits else 0.0


def _decimal(x: Array) -> float:
    size = np.where(np.abs(x) < 1e-300, 1.0, np.abs(x))
    leading = size / 10.0 ** np.floor(np.log10(size))
    resolution = 0.0
    for digits in range(_MOST_DIGITS, 0, -1):
        scaled = leading * 10.0 ** (digits - 1)
        short = (np.abs(scaled - np.rint(scaled)) <= 8 * np.finfo(float).eps * scaled).all(axis=0)
        if not short.any():
            break
        x, leading = x[:, short], leading[:, short]
        resolution = max(resolution, float(f"5e-{digits}"))
        if digits == 9 and _printed_from_float32(x):
            resolution = 2.0**-24
    return resolution


def _printed_from_float32(x: Array) -> bool:
    """A float32 is printed with up to 9 digits, of which only 7 mean anything."""
    with np.errstate(over="ignore"):
        reprinted = x[:32].astype(np.float32).astype(str).astype(float)
    return bool(np.isclose(reprinted, x[:32], rtol=1e-14, atol=0).all(axis=0).any())
