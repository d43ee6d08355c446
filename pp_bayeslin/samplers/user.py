"""A user's sampler: ``f(target, draws, chains, seed)``, which returns all its draws, or yields them one by one."""

import hashlib
import inspect
import os
import sys
from collections.abc import Callable, Iterator
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from itertools import islice
from operator import attrgetter
from pathlib import Path
from time import perf_counter
from types import ModuleType
from typing import Any

import numpy as np

from analytic import InputError
from pp_bayeslin.samplers.job import Output, Task


def find(name: str) -> Callable[..., Any]:
    """The function of ``module:function`` or ``path/file.py:function``. The current folder is searched too."""
    place, _, attribute = name.rpartition(":")
    module = module_or_refuse(name, f"the sampler {name}")
    try:
        function = attrgetter(attribute)(module)
    except AttributeError:
        raise InputError(f"{place} has no function {attribute!r}; a sampler is given as module:function") from None
    require_signature(function)
    return function


def module_or_refuse(name: str, purpose: str) -> ModuleType:
    try:
        return module_of(name)
    except (Exception, SystemExit) as error:
        place = name.rpartition(":")[0]
        raise InputError(f"cannot import {place!r} for {purpose}: {type(error).__name__}: {error}") from error


def module_of(sampler: str) -> ModuleType:
    place = sampler.rpartition(":")[0]
    path = Path(place).resolve()
    folder = str(path.parent) if place.endswith(".py") else os.getcwd()
    if folder not in sys.path:
        sys.path.append(folder)  # last, so that no file there stands in for a library
    if not place.endswith(".py"):
        return import_module(place)
    # The name follows the contents, so that a file which has been edited is read again.
    name = "_sampler_" + hashlib.sha256(os.fsencode(path) + path.read_bytes()).hexdigest()[:16]
    if name not in sys.modules:
        spec: Any = spec_from_file_location(name, path)
        sys.modules[name] = module = module_from_spec(spec)
        try:
            exec(compile(path.read_bytes(), path, "exec"), vars(module))  # cached bytecode misses a quick edit
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def require_signature(function: Any) -> None:
    try:
        inspect.signature(function).bind(None, draws=1, chains=1, seed=1)
    except TypeError as error:
        raise InputError(f"a sampler must be a function of (target, draws, chains, seed), but: {error}") from None
    except ValueError:  # compiled code may not say what it takes
        pass


def run(function: Callable[..., Any], task: Task) -> Output:
    """A bare array holds unconstrained points. Anything else holds named variables, as `validate` reads them."""
    target, calls, began = task.target, task.target.calls, perf_counter()
    before = np.array([began, calls.evaluations, calls.gradients])
    costs = []
    result = function(target, draws=task.draws, chains=task.chains, seed=task.seed)
    if isinstance(result, Iterator):
        points = []
        for point in islice(result, task.draws):
            points.append(np.array(point))  # a copy, since a sampler may move its points in place
            costs.append((perf_counter(), calls.evaluations, calls.gradients))
        if {point.shape for point in points} != {(task.chains, target.dim)}:
            raise InputError(
                f"the sampler must yield arrays of shape (chains, target.dim) = {task.chains, target.dim}, "
                f"but it yielded {sorted({point.shape for point in points}) or 'nothing'}"
            )
        result = np.stack(points, axis=1)
    else:
        costs.append((perf_counter(), calls.evaluations, calls.gradients))
    if result is None:
        raise InputError("the sampler returned None; it must return its draws, or yield them")
    if isinstance(result, list) or hasattr(result, "__array_namespace__"):
        result = _named(np.asarray(result), task)
    seconds, evaluations, gradients = (np.array(costs) - before).T
    return Output(result, seconds, evaluations, gradients) if evaluations[-1] else Output(result, seconds)


def _named(points: Any, task: Task) -> dict[str, Any]:
    dim, swapped = task.target.dim, task.chains != task.draws and points.shape[:2] == (task.draws, task.chains)
    if points.ndim != 3 or points.shape[2] != dim or swapped:
        raise InputError(
            f"the sampler must return an array of shape (chains, draws, target.dim) = {task.chains, task.draws, dim}, "
            f"but it returned {points.shape}"
        )
    # The type is kept, since the verdict allows for the rounding of single precision.
    kind = points.dtype if points.dtype.kind == "f" else float
    return {name: values.astype(kind) for name, values in task.target.constrain(points).items()}
