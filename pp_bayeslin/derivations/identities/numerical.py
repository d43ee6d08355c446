"""The identities with an integral or a limit in them, and those that tie the library to the book's formulas."""

from dataclasses import replace

import numpy as np

from analytic import GaussianBumps, GaussianProcess, LinearModel, Normal, SquaredExponential
from analytic.arrays import Array
from pp_bayeslin.derivations.identities.examples import Example, Sides


def _two_weights(e: Example) -> Example:
    U = np.array([[0.6, -0.8], [0.8, 0.6]])
    return replace(e, phi=e.phi[:, :2], phi_new=e.phi_new[:, :2], w=e.w[:2], U=U, root_D=e.root_D[:2])


def _bell(x: Array, var: float) -> Array:
    return np.exp(-(x**2) / (2 * var)) / np.sqrt(2 * np.pi * var)


def _grid(e: Example) -> tuple[Array, Array]:
    """Weights on a grid that the prior alone lays out, and likelihood × prior × area at each.

    On a smooth integrand that vanishes at both ends, a plain sum converges faster than any power of the step.
    """
    axis, step = np.linspace(-12, 12, 401, retstep=True)
    z = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    w = z * e.root_D @ e.U.T
    return w, _bell(e.y - w @ e.phi.T, e.noise_var).prod(1) * _bell(z, 1).prod(1) * step**2


def evidence_integral(e: Example) -> Sides:
    e = _two_weights(e)
    return (_grid(e)[1].sum(),), (np.exp(e.model().fit(e.phi, e.y).log_normaliser),)


def predictive_integral(e: Example) -> Sides:
    """The mean and the covariance of f*, and the density of y*, which shows that the shape is Gaussian too."""
    e = _two_weights(e)
    w, mass = _grid(e)
    share, f = mass / mass.sum(), w @ e.phi_new.T
    mean = share @ f
    integrals = mean, (f - mean).T * share @ (f - mean), share @ _bell(e.y_new - f, e.noise_var).prod(1)
    exact = e.model().fit(e.phi, e.y)
    f_new = exact.predict_f(e.phi_new)
    return integrals, (f_new.mean, f_new.cov, np.exp(exact.predict_y(e.phi_new).logpdf(e.y_new)))


def bump_kernel(x: Array, lengthscale: float, count: int) -> Array:
    """K for `count` evenly spaced bumps, whose prior variance shrinks with their spacing."""
    width = lengthscale / np.sqrt(2)
    centres, spacing = np.linspace(x.min() - 6 * width, x.max() + 6 * width, count, retstep=True)
    prior = Normal(0, sd=np.sqrt(spacing / (np.sqrt(np.pi) * width)))
    return LinearModel(prior, noise_sd=1, features=GaussianBumps(centres, width)).as_gp().prior_f(x).cov


def squared_exponential_limit(e: Example) -> Sides:
    x, lengthscale = e.phi.ravel(), float(e.root_D[0])
    limit = GaussianProcess(SquaredExponential(lengthscale=lengthscale, amplitude=1), noise_sd=1)
    return (bump_kernel(x, lengthscale, 200),), (limit.prior_f(x).cov,)


def library_weight_space(e: Example) -> Sides:
    exact, evidence = e.model().fit(e.phi, e.y), e.evidence()
    f_new = exact.predict_f(e.phi_new)
    printed = np.exp(-evidence.square / 2) / np.sqrt((2 * np.pi) ** evidence.dimension * evidence.determinant)
    ours = exact.mean, exact.cov, f_new.mean, f_new.cov, np.exp(exact.log_normaliser)
    return ours, (*e.posterior(), *e.predictive(), printed)


def library_kernel_form(e: Example) -> Sides:
    fits = e.model().fit(e.phi, e.y), e.model().as_gp().fit(e.phi, e.y)
    left, right = ((f.predict_f(e.phi_new).mean, f.predict_f(e.phi_new).cov, f.log_normaliser) for f in fits)
    return left, right
