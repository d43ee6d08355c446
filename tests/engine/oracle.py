"""The book's formulas, written naively in 120-digit arithmetic. Nothing here calls the engine."""

from typing import NamedTuple

import mpmath as mp
import numpy as np

DIGITS = 120


class Answer(NamedTuple):
    mean: np.ndarray
    sd: np.ndarray
    cov: np.ndarray


def matrix(a):
    return a if isinstance(a, mp.matrix) else mp.matrix(np.asarray(a, dtype=float).tolist())


def floats(m):
    return np.array(m.tolist(), dtype=float)


def answer(mean, cov):
    return Answer(floats(mean)[:, 0], np.array([float(mp.sqrt(abs(cov[i, i]))) for i in range(cov.rows)]), floats(cov))


def variances(sd, size):
    return mp.diag([mp.mpf(float(s)) ** 2 for s in np.broadcast_to(sd, size)])


def powers(x, degree):
    with mp.workdps(DIGITS):
        return mp.matrix([[mp.mpf(float(value)) ** k for k in range(degree + 1)] for value in x])


def condition(prior_mean, prior_cov, cross, c, residual):
    inverse = mp.inverse(c)
    evidence = -((residual.T * inverse * residual)[0] + mp.log(mp.det(c)) + c.rows * mp.log(2 * mp.pi)) / 2
    return prior_mean + cross * inverse * residual, prior_cov - cross * inverse * cross.T, float(evidence)


def linear(phi, y, phi_new, *, mean=0.0, sd=None, cov=None, noise_sd=None, noise_cov=None):
    """The weights, f* and the log evidence, by conditioning the joint Gaussian of w and y."""
    with mp.workdps(DIGITS):
        phi, phi_new = matrix(phi), matrix(phi_new)
        m = matrix(np.broadcast_to(mean, phi.cols))
        s = variances(sd, phi.cols) if cov is None else matrix(cov)
        noise = variances(noise_sd, phi.rows) if noise_cov is None else matrix(noise_cov)
        w, v, evidence = condition(m, s, s * phi.T, phi * s * phi.T + noise, matrix(y) - phi * m)
        return answer(w, v), answer(phi_new * w, phi_new * v * phi_new.T), evidence


def process(k, x, y, x_new, noise_sd):
    """f* and the log evidence, for a kernel that is a function of two lists of numbers."""
    with mp.workdps(DIGITS):
        a, b = (matrix(np.reshape(z, (len(z), -1))).tolist() for z in (x, x_new))

        def table(rows, columns):
            return mp.matrix([[k(p, q) for q in columns] for p in rows])

        c = table(a, a) + variances(noise_sd, len(a))
        mean, cov, evidence = condition(mp.zeros(len(b), 1), table(b, b), table(b, a), c, matrix(y))
        return answer(mean, cov), evidence


def digits(error):
    return -np.log10(max(float(np.max(error)), 1e-17))


def correct_digits(got, expected):
    """Digits in the worst sd, and in the worst mean relative to the larger of itself and its sd."""
    free = expected.sd > 0
    assert (got.sd[~free] == 0).all()
    mean_error = np.abs(got.mean - expected.mean)[free] / np.maximum(np.abs(expected.mean), expected.sd)[free]
    return min(digits(mean_error), digits(np.abs(got.sd[free] / expected.sd[free] - 1)))


def evidence_digits(got, expected):
    return digits(abs(got - expected) / max(1, abs(expected)))


def cov_digits(got, expected):
    return digits(np.abs(got.cov - expected.cov) / np.outer(expected.sd, expected.sd))
