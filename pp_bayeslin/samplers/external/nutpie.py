"""nutpie's NUTS, on the twin compiled by Numba."""

from functools import lru_cache
from time import perf_counter, sleep
from typing import Any

import numpy as np
import nutpie as library

from pp_bayeslin.compat.arviz import group
from pp_bayeslin.compat.pymc import pm
from pp_bayeslin.samplers.job import Output, Task, hamiltonian


@lru_cache(maxsize=1)
def _compiled(twin: pm.Model) -> Any:
    compiled = library.compile_pymc_model(twin)
    library.sample(compiled, draws=1, tune=1, chains=1, seed=0, progress_bar=False)  # some of it compiles on first use
    return compiled


def _finished(running: Any) -> bool:
    try:
        return bool(running.is_finished)
    except TimeoutError:  # how nutpie 0.16 says no
        return False


def nutpie(task: Task) -> Output:
    compiled, began = _compiled(task.target.twin), perf_counter()
    options = {"draws": task.draws, "tune": task.tune, "chains": task.chains, "seed": task.seed, "cores": 1}
    running: Any = library.sample(compiled, **options, progress_bar=task.progress, blocking=False)
    try:
        # Waiting would also build ArviZ's container, which can take longer than the sampling.
        while not _finished(running):
            sleep(0.002)
    except BaseException:
        running.cancel()
        raise
    seconds, run = perf_counter() - began, running.wait()
    phases: list[Any] = [group(run, "warmup_sample_stats"), group(run, "sample_stats")]
    steps = np.hstack([phase["n_steps"].to_numpy() for phase in phases])
    return hamiltonian(run, seconds, steps, phases[1]["diverging"].to_numpy(), task.draws)
