"""emcee's stretch move, on the NumPy density."""

from time import perf_counter

import emcee as library
import numpy as np

from analytic.arrays import require_memory
from pp_bayeslin.samplers.job import Output, Task


def emcee(task: Task) -> Output:
    """One ensemble, of eight walkers for each chain that was asked for, and at least two for each dimension."""
    target, steps = task.target, task.tune + task.draws
    walkers = max(8 * task.chains, 2 * target.dim + 2)
    require_memory((walkers, steps, target.dim), 8, f"emcee's {walkers:,} walkers", "Use another sampler.")
    sampler = library.EnsembleSampler(walkers, target.dim, target.logp, vectorize=True)
    sampler.random_state = np.random.RandomState(task.seed).get_state()
    costs = [(perf_counter(), target.calls.evaluations)]
    for _ in sampler.sample(target.starts(walkers, seed=task.seed), iterations=steps):
        costs.append((perf_counter(), target.calls.evaluations))
    seconds, evaluations = (np.array(costs[-task.draws :]) - costs[0]).T
    values = target.constrain(sampler.get_chain(discard=task.tune).swapaxes(0, 1))
    return Output(values, seconds, evaluations, np.zeros(task.draws), ensemble=True)
