"""Equivalence without sampling: log joint − exact log posterior is the log evidence, at every point."""

import numpy as np
import pytest
import scipy
from pytensor.graph.replace import clone_replace

import analytic as an
from pp_bayeslin.compat.pymc import ancestors, double, interpret, pm, pt
from pp_bayeslin.extraction import exact_from_pymc

X = np.random.default_rng(1).normal(size=(9, 3)) * [1, 10, 0.1]
Y = X @ [1, -0.2, 3] + np.random.default_rng(2).normal(size=9)
X_NEW = np.random.default_rng(3).normal(size=(4, 3))


def quick(cases, *names):
    """Every case by name, of which only those named are in the quick suite."""
    return [pytest.param(name, marks=() if name in names else pytest.mark.slow) for name in cases]


def evaluator(twin, names=()):
    """The log joint and some named variables, from the free variables' own, untransformed, values."""
    logp = twin.logp(jacobian=False)
    function = interpret(twin.value_vars, [logp, *twin.replace_rvs_by_values([twin[name] for name in names])])
    transforms = {}
    for variable in twin.free_RVs:
        if (transform := twin.rvs_to_transforms[variable]) is not None:
            value = variable.type()
            transforms[variable.name] = interpret([value], transform.forward(value, *variable.owner.inputs))

    def evaluate(point):
        named = (twin.values_to_rvs[value].name for value in twin.value_vars)
        return function(*(transforms.get(name, np.asarray)(point[name]) for name in named))

    return evaluate


def affine_map(evaluate, name, size, scales):
    """(a, B) such that the first named variable is a + Bv, where v is the free variable `name`."""
    offset, *columns = (evaluate(scales | {name: v})[1] for v in np.vstack([np.zeros(size), np.eye(size)]))
    return offset, (np.array(columns) - offset).T


def gaps(twin, exact, latent="w"):
    """log joint − log Jacobian − exact log posterior − log evidence, at five draws from the exact posterior."""
    unknowns = list(exact.model.unknowns)
    free = [variable for variable in twin.free_RVs if variable.name not in unknowns]
    joint = exact.joint([latent, *unknowns] if free else unknowns)
    evaluate, found = evaluator(twin, [latent] if free else []), []
    for x in joint.sample(5, seed=0):
        size = len(x) - len(unknowns)
        point, log_jacobian = dict(zip(list(joint.variables)[bool(free) :], x[size:], strict=True)), 0.0
        if free:
            offset, slope = affine_map(evaluate, free[0].name, free[0].type.shape[0], point)
            point[free[0].name] = np.linalg.lstsq(slope, x[:size] - offset)[0]
            log_jacobian = np.log(scipy.linalg.svdvals(slope)).sum()
        found.append(evaluate(point)[0] - log_jacobian - joint.logpdf(x) - exact.log_normaliser)
    return np.abs(found)


def implied_moments(twin, names, scales=None, free=None):
    """The posterior mean and covariance of what PyMC would draw for these names, found without sampling.

    They are linear in the free variable and in fresh standard normals, so each is moved along its axes in turn.
    """
    stacked = pt.concatenate([twin[name] for name in names])
    fresh = [
        x
        for x in ancestors([stacked], blockers=twin.free_RVs)
        if x.owner and isinstance(x.owner.op, pm.Normal) and x not in twin.free_RVs and hasattr(x, "dtype")
    ]
    sources = {x: an.Normal(np.zeros(x.type.shape), sd=1) for x in fresh}
    sources |= {x: free or exact_from_pymc(twin) for x in twin.free_RVs if scales is None}
    inputs = {x: x.type() for x in sources}
    fixed = {twin[name]: double(value) for name, value in (scales or {}).items()}
    function = interpret(list(inputs.values()), clone_replace(stacked, inputs | fixed))
    centre = [source.mean for source in sources.values()]
    mean = function(*centre)
    root = [
        function(*centre[:i], source.mean + axis, *centre[i + 1 :]) - mean
        for i, source in enumerate(sources.values())
        for axis in source.root.T
    ]
    return mean, np.transpose(root) @ root


def assert_same_moments(moments, exact, within=1e-7):
    mean, cov = moments
    unit = np.where(exact.sd > 0, exact.sd, 1)
    assert np.abs((mean - exact.mean) / unit).max() < within
    assert np.abs((cov - exact.cov) / unit / unit[:, None]).max() < within
