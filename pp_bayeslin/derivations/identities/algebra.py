"""The identities that need only + − × ÷, so that they run in floating point and in fractions alike."""

from dataclasses import replace
from functools import reduce
from operator import mul

import numpy as np

from pp_bayeslin.derivations.identities.arithmetic import Density, det, eye, inv, minimise
from pp_bayeslin.derivations.identities.examples import Example, Sides


def likelihood(e: Example) -> Sides:
    rows = [Density((y - phi @ e.w) ** 2 / e.noise_var, e.noise_var, 1) for phi, y in zip(e.phi, e.y, strict=True)]
    return reduce(mul, rows).parts(), e.likelihood(e.w).parts()


def completing_the_square(e: Example) -> Sides:
    misfit, mean = e.y - e.phi @ e.w, e.posterior()[0]
    exponent = misfit @ misfit / e.noise_var + e.w @ inv(e.prior_cov) @ e.w
    completed = (e.w - mean) @ e.A @ (e.w - mean) + e.y @ e.y / e.noise_var - mean @ e.A @ mean
    return (exponent,), (completed,)


def bayes_rule(e: Example) -> Sides:
    return (e.likelihood(e.w) * e.prior(e.w) / e.evidence()).parts(), Density.normal(e.w, *e.posterior()).parts()


def map_is_mean(e: Example) -> Sides:
    return (minimise(lambda w: (e.likelihood(w) * e.prior(w)).square, e.w),), (e.posterior()[0],)


def mean_is_ridge(e: Example) -> Sides:
    tau = e.root_D[0]
    penalty, isotropic = e.noise_var / tau**2, replace(e, root_D=np.full(len(e.w), tau))
    ridge = minimise(lambda w: ((e.y - e.phi @ w) ** 2).sum() + penalty * (w @ w), e.w)
    return (isotropic.posterior()[0],), (ridge,)


def predictive_ratio(e: Example) -> Sides:
    together = replace(e, phi=np.vstack([e.phi, e.phi_new]), y=np.concatenate([e.y, e.y_new]))
    mean, cov = e.predictive()
    predictive = Density.normal(e.y_new, mean, cov + e.noise_var * eye(len(mean)))
    return (together.evidence() / e.evidence()).parts(), predictive.parts()


def kernel_form(e: Example) -> Sides:
    K, k_new = e.phi @ e.prior_cov @ e.phi.T, e.phi @ e.prior_cov @ e.phi_new.T
    gain = k_new.T @ inv(K + e.noise_var * eye(len(K)))
    return e.predictive(), (gain @ e.y, e.phi_new @ e.prior_cov @ e.phi_new.T - gain @ k_new)


def inversion_lemma(e: Example) -> Sides:
    across = e.phi @ e.prior_cov
    return (inv(e.A),), (e.prior_cov - across.T @ inv(across @ e.phi.T + e.noise_var * eye(len(e.y))) @ across,)


def determinant_lemma(e: Example) -> Sides:
    return (e.evidence().determinant,), (e.noise_var ** len(e.y) * det(e.prior_cov) * det(e.A),)


def kernel_trick(e: Example) -> Sides:
    root = e.U * e.root_D @ e.U.T
    products = np.array([[(root @ a) @ (root @ b) for b in e.phi_new] for a in e.phi])
    return (e.phi @ e.prior_cov @ e.phi_new.T,), (products,)


def sequential_is_batch(e: Example) -> Sides:
    """Each row conditions the last posterior, with no matrix inverted; the one-step predictives give the evidence."""
    mean, cov, steps = 0 * e.w, e.prior_cov, []
    for phi, y in zip(e.phi, e.y, strict=True):
        surprise, variance = y - phi @ mean, phi @ cov @ phi + e.noise_var
        gain = cov @ phi / variance
        mean, cov = mean + gain * surprise, cov - np.outer(gain, gain) * variance
        steps.append(Density(surprise**2 / variance, variance, 1))
    return (mean, cov, *reduce(mul, steps).parts()), (*e.posterior(), *e.evidence().parts())
