"""The table of samplers, and running one."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from importlib import import_module
from typing import Any

from analytic import InputError
from pp_bayeslin.draws import Draws, read_draws
from pp_bayeslin.samplers.job import Job

#: Each name's module and function. The function takes a `Job`, and returns what `read_draws` reads, and notes.
SAMPLERS = {"nuts": ("pymc_nuts", "nuts"), "advi": ("pymc_advi", "advi")}


def run_sampler(
    sampler: str | Callable[..., Any],
    job: Job,
    wanted: Mapping[str, tuple[int, ...]],
    names: Mapping[str, tuple[str, ...]] | None = None,
) -> Draws:
    """The draws of those `wanted` variables that the sampler gives; `names` labels the entries of vectors.

    A callable is called as ``sampler(twin, draws=, chains=, seed=)``.
    """
    from pp_bayeslin.compat.pymc import quiet

    if not callable(sampler) and not (isinstance(sampler, str) and sampler in SAMPLERS):
        raise InputError(f"sampler must be a function or one of {', '.join(SAMPLERS)}, but it is {sampler!r}")
    with quiet(job.progress):
        if callable(sampler):
            run, notes = sampler(job.twin, draws=job.draws, chains=job.chains, seed=job.seed), ()
        else:
            module, function = SAMPLERS[sampler]
            run, notes = getattr(import_module(f"{__package__}.{module}"), function)(job)
    draws = read_draws(run, wanted, names=names)
    return replace(draws, notes=(*notes, *draws.notes))
