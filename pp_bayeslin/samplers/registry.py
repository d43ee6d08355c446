"""The table of samplers, and running one."""

import sys
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, redirect_stdout
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from analytic import InputError
from pp_bayeslin.draws import Draws, read_draws
from pp_bayeslin.samplers import user
from pp_bayeslin.samplers.cmdstan import find_cmdstan
from pp_bayeslin.samplers.job import Job, Output, Task

Sampler = str | Callable[..., Any]


@dataclass(frozen=True)
class Entry:
    """The `module` here that has a function of the sampler's name, the `packages` it runs on, and their `extra`."""

    module: str
    packages: tuple[str, ...] = ("pymc", "pytensor")
    extra: str | None = None


SAMPLERS = {
    **dict.fromkeys(("nuts", "hmc", "metropolis", "slice", "demetropolisz"), Entry("pymc_steps")),
    "smc": Entry("pymc_smc"),
    **dict.fromkeys(("advi", "fullrank_advi"), Entry("pymc_advi")),
    "nutpie": Entry("external.nutpie", ("nutpie", "pymc", "pytensor"), "nutpie"),
    "numpyro": Entry("external.jax_nuts", ("numpyro", "jax", "pymc"), "numpyro"),
    "blackjax": Entry("external.jax_nuts", ("blackjax", "jax", "pymc"), "blackjax"),
    "emcee": Entry("external.emcee", ("emcee",), "emcee"),
    "stan": Entry("external.stan", ("cmdstanpy",), "stan"),
    "exact": Entry("independent", ()),
}


def require_sampler(sampler: Sampler) -> None:
    """Raise InputError if the name is unknown, its extra is not installed, or ``module:function`` is not found."""
    if callable(sampler):
        user.require_signature(sampler)
    elif isinstance(sampler, str) and ":" in sampler:
        user.find(sampler)
    elif not isinstance(sampler, str) or sampler not in SAMPLERS:
        raise InputError(
            f"sampler must be one of {', '.join(SAMPLERS)}, or your own function as module:function; it is {sampler!r}"
        )
    elif (entry := SAMPLERS[sampler]).extra and not all(map(find_spec, entry.packages)):
        raise InputError(f"the sampler {sampler} needs an extra: pip install 'pp-bayeslin[{entry.extra}]'")
    elif sampler == "stan":
        find_cmdstan()


def load_sampler(sampler: Sampler) -> Callable[[Task], Output]:
    """The sampler as a function of a task, with its libraries imported."""
    require_sampler(sampler)
    if callable(sampler) or sampler not in SAMPLERS:
        return partial(_run, partial(user.run, sampler if callable(sampler) else user.find(sampler)))
    return partial(_run, getattr(import_module(f"{__package__}.{SAMPLERS[sampler].module}"), sampler))


def _run(function: Callable[[Task], Output], task: Task) -> Output:
    """Arrays that begin with the chains and draws that were asked for are known to be in that order."""
    output = function(task)
    arrays = output.draws.values() if isinstance(output.draws, dict) else [None]
    return replace(output, ordered=all(getattr(x, "shape", ())[:2] == (task.chains, task.draws) for x in arrays))


def quietly(progress: bool) -> AbstractContextManager[Any]:
    """Keep a sampler off standard output, without importing PyMC for one that does not use it."""
    if "pymc" not in sys.modules:
        return redirect_stdout(sys.stderr)
    from pp_bayeslin.compat.pymc import quiet

    return quiet(progress)


def read_output(
    output: Output,
    wanted: Mapping[str, tuple[int, ...]],
    names: Mapping[str, tuple[str, ...]] | None = None,
) -> Draws:
    """The draws of those `wanted` variables that the sampler gave; `names` labels the entries of vectors."""
    layout = "chain,draw" if output.ensemble or output.ordered else None  # chains may outnumber the draws
    draws = read_draws(output.draws, wanted, names=names, layout=layout)
    return replace(
        draws,
        notes=(*output.notes, *draws.notes),
        ensemble=draws.ensemble or output.ensemble,
        divergences=draws.divergences if output.divergences is None else output.divergences,
    )


def run_sampler(
    sampler: Sampler,
    job: Job,
    wanted: Mapping[str, tuple[int, ...]],
    names: Mapping[str, tuple[str, ...]] | None = None,
) -> Draws:
    """Sample a twin. A user's function is called as ``sampler(target, draws=, chains=, seed=)``."""
    function = load_sampler(sampler)
    with quietly(job.progress):
        return read_output(function(job.task()), wanted, names)
