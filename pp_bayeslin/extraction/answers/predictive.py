"""Posterior predictive draws as standard normals, each given the parameters that it was drawn from."""

from __future__ import annotations

import numpy as np
import scipy

from analytic.arrays import Array
from analytic.posteriors.marginal import normal_score
from pp_bayeslin.compat.pymc import pm, pt
from pp_bayeslin.extraction.graph.tape import Replay
from pp_bayeslin.extraction.graph.tracing import Untraceable, Variable
from pp_bayeslin.extraction.traced import Traced


def predictive_scores(traced: Traced, name: str, vectors: Array, predicted: Array) -> Array | None:
    """Both have a column for each draw. None if PyMC has no CDF for that variable."""
    rv, tracer = traced.observed[name], traced.tracer
    value, shape = pt.tensor(dtype=rv.dtype, shape=rv.type.shape), tracer.trace(rv).shape
    ids = tracer.more_inputs(traced.tape.values(tracer.trace(rv)).ravel())
    tracer.bind(value, ids.reshape(shape))

    def evaluate(graph: Variable) -> Array:
        replay = Replay(traced.tape, np.append(tracer.inputs, ids), np.broadcast_to(tracer.trace(graph), shape))
        return replay(np.vstack([vectors, predicted]))

    op = rv.owner.op
    try:
        if isinstance(op, pm.Normal):
            mean, sd = op.dist_params(rv.owner)
            return evaluate((value - mean) / sd)
        if isinstance(op, pm.MvNormal):
            mean, cov = op.dist_params(rv.owner)
            return evaluate(pt.linalg.solve_triangular(pt.linalg.cholesky(cov), value - mean, lower=True, b_ndim=1))
        if isinstance(op, pm.Censored):  # its CDF has steps at the bounds
            return None
        log_cdf = evaluate(pm.logcdf(rv, value, warn_rvs=False))
        if rv.dtype.startswith("float"):
            return np.clip(scipy.special.ndtri_exp(np.minimum(log_cdf, 0)), -8, 8)
        # A count's CDF is uniform once each draw is put at a random place within its own step.
        below, share = (
            np.exp(evaluate(pm.logcdf(rv, value - 1, warn_rvs=False))),
            np.random.default_rng(0).random(log_cdf.shape),
        )
        return normal_score(below + share * (np.exp(log_cdf) - below))
    except (NotImplementedError, Untraceable):
        return None
