"""The equations of Rasmussen and Williams, *Gaussian Processes for Machine Learning* (GPML), section 2.1.

The solvers compute through these functions. Each runs unchanged on doubles and on numbers with more digits; which it
gets, and how many digits survive, is the solvers' business. Four habits differ from the book's page.

- Φ is n × N, a row per observation.
- The prior is written w = m + Lu, where Σₚ = LLᵀ and u is standard normal. So Σₚ is never inverted, and may be
  singular. In u the book's A becomes LᵀAL, and that is the A below.
- The rows come divided by the noise sd, so `gram` is σ⁻²ΦᵀΦ and `correlation` is σ⁻²Φᵀ(y − Φm).
- No inverse is formed. A and C come factored, and ``A.solve(b)`` is A⁻¹b.
"""

import math

import numpy as np

from analytic.arrays import Array
from analytic.precision.factor import Factor
from analytic.precision.wide import Number

LOG_2PI = math.log(2 * math.pi)


def log_normal(misfit: Number, log_det: Number, n: int) -> Number:
    """log N(y; μ, Σ) in n dimensions, from the misfit (y − μ)ᵀΣ⁻¹(y − μ) and log |Σ| (A.4)."""
    return -(misfit + log_det + n * LOG_2PI) / 2


# The weight-space view


def log_likelihood(residual: Array, log_noise: float) -> Array:
    """log N(y; Φw, σ²I) (2.3), for each column (y − Φw)/σ of `residual`. `log_noise` is n log σ."""
    return log_normal(np.square(residual).sum(0), 2 * log_noise, len(residual))


def weights(m: Number, L: Number, u: Number) -> Number:
    """w ~ N(m, Σₚ) (2.4), from a standard normal u."""
    return L @ u + m


def log_posterior_gradient(L: Number, correlation: Number, identity: Number, u: Number) -> Number:
    """The gradient of the exponent in 2.7, where `correlation` is σ⁻²Φᵀ(y − Φw) at this u."""
    return L.T @ correlation - identity @ u


def posterior_precision(gram: Number, L: Number, identity: Number) -> Number:
    """A = σ⁻²ΦᵀΦ + Σₚ⁻¹ (2.8). `identity` has a 0 for each weight whose prior is flat."""
    return L.T @ gram @ L + identity


def posterior_mean(A: Factor, L: Number, correlation: Number) -> Number:
    """w̄ = σ⁻²A⁻¹Φᵀy (2.8), as a value of u."""
    return A.solve(L.T @ correlation)


def posterior_root(A: Factor, L: Number) -> Number:
    """A matrix S such that SSᵀ is the covariance of w (2.8). Each variance is then a sum of squares."""
    return L @ A.inverse_root


def log_evidence(misfit: Number, log_det_A: Number, log_noise: Number, n: int) -> Number:
    """log p(y) (2.6), from the least value of |y − Φw|²/σ² + |u|², and |K + σ²I| = σ²ⁿ|A| (A.10)."""
    return log_normal(misfit, log_det_A + 2 * log_noise, n)


def predictive(phi_new: Number, w_mean: Number, w_root: Number) -> tuple[Number, Number]:
    """f* ~ N(Φ*w̄, Φ*A⁻¹Φ*ᵀ) (2.9 and 2.11): the mean, and a root of the covariance."""
    return phi_new @ w_mean, phi_new @ w_root


# The function-space view


def psi(phi: Number, L: Number) -> Number:
    """ψ = Lᵀφ for each row (after 2.12). Any root of Σₚ gives the same kernel; the book takes the symmetric one."""
    return phi @ L


def kernel(psi_a: Number, psi_b: Number) -> Number:
    """k(x, x′) = φ(x)ᵀΣₚφ(x′) = ψ(x)·ψ(x′), between two sets of rows (after 2.12)."""
    return psi_a @ psi_b.T


def observed_covariance(K: Number, noise_cov: Number) -> Number:
    """C = K + σ²I, the covariance of y (2.12)."""
    return K + noise_cov


def kernel_coefficients(C: Factor, residual: Number) -> Number:
    """α = (K + σ²I)⁻¹y (2.12), for y less its prior mean."""
    return C.solve(residual)


def kernel_mean(prior_mean: Number, k_new: Number, alpha: Number) -> Number:
    """k*ᵀ(K + σ²I)⁻¹y (2.12), with a column of `k_new` for each new input."""
    return prior_mean + alpha @ k_new


def kernel_variance(prior_var: Number, k_new: Number, C: Factor) -> Number:
    """k(x*, x*) − k*ᵀ(K + σ²I)⁻¹k* (2.12), for each new input on its own."""
    return prior_var - C.quadratic(k_new, diagonal=True)


def kernel_covariance(prior_cov: Number, k_new: Number, C: Factor) -> Number:
    """K** − K*ᵀ(K + σ²I)⁻¹K* (2.12), for the new inputs jointly."""
    return prior_cov - C.quadratic(k_new, diagonal=False)


def kernel_log_evidence(C: Factor, residual: Number, alpha: Number) -> Number:
    """log N(y; 0, K + σ²I) (2.6, which is 2.30 for a process)."""
    return log_normal(residual @ alpha, C.log_det, len(residual))
