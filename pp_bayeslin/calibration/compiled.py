"""PyMC's NUTS and nutpie on a twin whose y can be changed, so that it is compiled once for all replicates."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow

from analytic.arrays import Array
from pp_bayeslin.compat.pymc import pm
from pp_bayeslin.draws import Draws, read_draws
from pp_bayeslin.samplers.job import Task
from pp_bayeslin.targets import Target
from pp_bayeslin.twins import to_pymc

#: No scale can have this name, since it is not an identifier.
_DATA = "y (replicate)"


def _with_data(target: Target) -> tuple[Any, Any]:
    """A twin of its own, which observes a variable in place of a constant; and that variable."""
    twin = to_pymc(target.model, target.X, target.y, form=target.form)
    with twin:
        data = pm.Data(_DATA, np.array(target.y))
    twin.rvs_to_values[twin["y"]] = data
    return twin, data


def _draws(task: Task, values: dict[str, Array], divergences: int) -> Draws:
    shaped = {
        name: values[name].reshape(task.chains, task.draws, *size) for name, size in task.target.variables.items()
    }
    return replace(read_draws(shaped, task.target.variables, layout="chain,draw"), divergences=divergences)


def nutpie(first: Target) -> Callable[[Task], Draws]:
    import nutpie as library

    compiled = library.compile_pymc_model(_with_data(first)[0])

    def sample(task: Task) -> Draws:
        # nutpie ignores pm.set_data. Its raw tables are read, since ArviZ's container costs more than the sampling.
        options: dict[str, Any] = {"draws": task.draws, "tune": task.tune, "chains": task.chains, "seed": task.seed}
        options |= {"cores": 1, "progress_bar": False, "save_warmup": False, "return_raw_trace": True}
        run: Any = library.sample(compiled.with_data(**{_DATA: np.array(task.target.y)}), **options)
        points, stats = run.get_arrow_trace()

        def column(tables: Any, name: str) -> Array:
            kept = (table.slice(table.num_rows - task.draws).column(name) for table in tables)
            return np.array([_flattened(pyarrow.array(values)) for values in kept])

        values = {name: column(points, name) for name in task.target.variables}
        return _draws(task, values, int(column(stats, "diverging").sum()))

    return sample


def _flattened(values: Any) -> Array:
    return (values.flatten() if hasattr(values, "flatten") else values).to_numpy(zero_copy_only=False)


def nuts(first: Target) -> Callable[[Task], Draws]:
    """As `pm.sample` runs it by default: a jittered start, and a diagonal mass matrix that adapts."""
    twin, data = _with_data(first)
    centre, names = twin.initial_point(), list(first.variables)
    density = twin.logp_dlogp_function(ravel_inputs=True, initial_point=centre)
    density.trust_input = True
    named = twin.compile_fn(
        twin.replace_rvs_by_values([twin[name] for name in names]), inputs=twin.value_vars, on_unused_input="ignore"
    )

    def sample(task: Task) -> Draws:
        data.set_value(np.array(task.target.y))
        rows, divergences = [], 0
        for rng in np.random.default_rng(task.seed).spawn(task.chains):
            point = {name: np.asarray(x + rng.uniform(-1, 1, x.shape)) for name, x in centre.items()}
            step = pm.NUTS(twin.value_vars, model=twin, logp_dlogp_func=density, initial_point=point, rng=rng)
            for _ in range(task.tune):
                point = step.step(point)[0]
            step.stop_tuning()
            for _ in range(task.draws):
                point, stats = step.step(point)
                divergences += stats[0]["diverging"]
                rows.append([np.array(value) for value in named(point)])
        return _draws(task, dict(zip(names, map(np.array, zip(*rows, strict=True)), strict=True)), int(divergences))

    return sample
