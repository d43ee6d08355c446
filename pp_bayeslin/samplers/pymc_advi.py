"""PyMC's mean-field ADVI, run to convergence, so that what is judged is the approximation and not the optimiser."""

from functools import partial
from typing import Any

import numpy as np
import pytensor

from pp_bayeslin.compat.arviz import to_container
from pp_bayeslin.compat.pymc import interpret, pm, pt
from pp_bayeslin.samplers.job import Job
from pp_bayeslin.samplers.start import locate
from pp_bayeslin.twins.density import Density

_STEPS = 30_000


def advi(job: Job) -> tuple[Any, tuple[str, ...]]:
    """Independent draws from the fitted approximation, cut into chains."""
    twin, density = job.twin, Density(job.twin)
    centre, root = locate(density, job.model.unknowns) or (density.start, None)
    sd = np.ones(density.size) if root is None else 1 / np.linalg.norm(np.linalg.inv(root), axis=0)
    with twin:
        inference = pm.ADVI(random_seed=job.seed)
        group = inference.approx.groups[0]
        mean, rho = group.params_dict["mu"], group.params_dict["rho"]
        places = density.point(np.arange(density.size))
        order = np.concatenate([places[name].ravel() for name in group.ordering])
        mean.set_value(centre[order])
        rho.set_value((sd + np.log(-np.expm1(-sd)))[order])  # PyMC's sd is softplus(rho)
        steps = partial(_natural_steps, mean=mean, rho=rho)
        # With score=False, PyMC uses the same random numbers at every step, and the fit runs away.
        inference.fit(_STEPS, obj_optimizer=steps, progressbar=job.progress, score=True)

    draws = np.empty((job.chains * job.draws, density.size))
    z = np.random.default_rng(job.seed).standard_normal(draws.shape)
    draws[:, order] = mean.get_value() + np.logaddexp(0, rho.get_value()) * z
    variables = [*twin.free_RVs, *twin.deterministics]
    values = interpret([density.vector], density.of_vector(twin.replace_rvs_by_values(variables)))
    columns = zip(variables, zip(*map(values, draws), strict=True), strict=True)
    posterior = {x.name: np.reshape(rows, (job.chains, job.draws, *rows[0].shape)) for x, rows in columns}
    return to_container(posterior), ()


def _natural_steps(gradients: list[Any], parameters: list[Any], *, mean: Any, rho: Any) -> dict[Any, Any]:
    """Natural-gradient steps that shrink as 1/t. PyMC's optimisers have one step size, whatever each weight's units."""
    count = pytensor.shared(np.float64(0))
    rate, sd = 2 / (count + 200), pt.softplus(rho)
    updates = {count: count + 1}
    units = {mean: sd, rho: sd / pt.sigmoid(rho) / np.sqrt(2)}
    for parameter, gradient in zip(parameters, gradients, strict=True):
        unit = units[parameter]
        updates[parameter] = parameter - unit * pt.clip(rate * unit * gradient, -0.5, 0.5)
    return updates
