"""PyMC's own NUTS. It is always named, since PyMC 6 would otherwise hand over to nutpie."""

from typing import Any

import numpy as np
from pymc.step_methods.hmc.quadpotential import QuadPotentialFull

from pp_bayeslin.compat.pymc import pm
from pp_bayeslin.samplers.job import Job
from pp_bayeslin.samplers.start import locate
from pp_bayeslin.twins.bases import is_invertible
from pp_bayeslin.twins.density import Density


def nuts(job: Job) -> tuple[Any, tuple[str, ...]]:
    """With a dense mass matrix from the twin's curvature; where that varies, as in a funnel, with PyMC's defaults.

    The default diagonal matrix cannot mix on raw, collinear predictors such as Longley's. The mass matrix changes
    how fast NUTS mixes, never what it converges to.
    """
    options: dict[str, Any] = {"tune": 1000, "init": "jitter+adapt_diag"}
    note = "NUTS ran with PyMC's default settings."
    if job.form == "marginalised" or set(job.model.unknowns) <= {"noise_sd", "noise_var"}:
        density = Density(job.twin)
        found = locate(density, job.model.unknowns)
        if found and is_invertible(cov := found[1] @ found[1].T):
            rng = np.random.default_rng(job.seed)
            # Chains start apart, so that R-hat means something.
            starts = [density.point(found[0] + found[1] @ rng.uniform(-2, 2, len(cov))) for _ in range(job.chains)]
            step = pm.NUTS(
                job.twin.value_vars, potential=QuadPotentialFull(cov), model=job.twin, initial_point=starts[0]
            )
            options = {"tune": 500, "step": step, "initvals": starts}
            note = "NUTS used a dense mass matrix, from the curvature of the twin's log density."
    run = pm.sample(
        job.draws,
        chains=job.chains,
        cores=1,
        model=job.twin,
        nuts_sampler="pymc",
        random_seed=job.seed,
        progressbar=job.progress,
        compute_convergence_checks=False,
        **options,
    )
    return run, (note,)
