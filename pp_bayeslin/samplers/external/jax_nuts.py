"""NumPyro's and BlackJAX's NUTS, called directly on the twin's density: PyMC's wrappers hide the cost of warm-up."""

from collections.abc import Callable
from functools import lru_cache
from time import perf_counter
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree
from pymc.sampling.jax import get_jaxified_graph

from pp_bayeslin.extraction.density import Density
from pp_bayeslin.samplers.job import Output, Task, hamiltonian


def numpyro(task: Task) -> Output:
    return _sample(task, _numpyro_chain)


def blackjax(task: Task) -> Output:
    return _sample(task, _blackjax_chain)


def _numpyro_chain(logp: Any, key: Any, start: Any, tune: int, draws: int) -> tuple[Any, Any, Any]:
    """The kept points, and each iteration's leapfrog steps and divergence."""
    from numpyro.infer import NUTS

    kernel = NUTS(potential_fn=lambda u: -logp(u))

    def advance(state: Any, _: None) -> Any:
        state = kernel.sample(state, (), {})
        return state, (state.z, state.num_steps, state.diverging)

    points, steps, diverged = jax.lax.scan(advance, kernel.init(key, tune, start), length=tune + draws)[1]
    return points[tune:], steps, diverged


def _blackjax_chain(logp: Any, key: Any, start: Any, tune: int, draws: int) -> tuple[Any, Any, Any]:
    from blackjax import nuts, window_adaptation

    first, second = jax.random.split(key)
    (state, tuned), warm_up = window_adaptation(nuts, logp).run(first, start, num_steps=tune)
    kernel = nuts(logp, **tuned)

    def advance(state: Any, key: Any) -> Any:
        state, info = kernel.step(key, state)
        return state, (state.position, info.num_integration_steps, info.is_divergent)

    points, steps, diverged = jax.lax.scan(advance, state, jax.random.split(second, draws))[1]
    return points, jnp.concatenate([warm_up.info.num_integration_steps, steps]), diverged


@lru_cache(maxsize=1)
def _compiled(twin: Any, chain: Callable[..., Any], tune: int, draws: int) -> tuple[Any, int]:
    """A function from a key and a start to one chain of the twin's variables, and the length of a start."""
    variables = [*twin.free_RVs, *twin.deterministics]
    density = get_jaxified_graph(twin.value_vars, [twin.logp()])
    named = get_jaxified_graph(twin.value_vars, twin.replace_rvs_by_values(variables))
    shapes = Density(twin).shapes
    flat, split = ravel_pytree([np.zeros(shapes[twin.values_to_rvs[value].name]) for value in twin.value_vars])

    def run(key: Any, start: Any) -> Any:
        points, steps, diverged = chain(lambda u: density(*split(u))[0], key, start, tune, draws)
        values = jax.vmap(lambda u: named(*split(u)))(points)
        return {x.name: value for x, value in zip(variables, values, strict=True)}, steps, diverged

    return jax.jit(run).lower(jax.random.key(0), flat).compile(), len(flat)


def _sample(task: Task, chain: Callable[..., Any]) -> Output:
    run, size = _compiled(task.target.twin, chain, task.tune, task.draws)
    keys = list(jax.random.split(jax.random.key(task.seed), task.chains))
    starts = np.random.default_rng(task.seed).uniform(-2, 2, (task.chains, size))
    began = perf_counter()
    chains = [jax.block_until_ready(run(key, start)) for key, start in zip(keys, starts, strict=True)]
    seconds = perf_counter() - began
    values, steps, diverged = jax.tree.map(lambda *parts: np.stack(parts), *chains)
    return hamiltonian(values, seconds, steps, diverged, task.draws)
