"""The process in which runs are made. It reads pickled orders from its parent, and answers in JSON lines."""

import hashlib
import json
import os
import pickle
import platform
import random
import sys
import traceback
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

from analytic import InputError
from pp_bayeslin.benchmark.measures import Truth, measure
from pp_bayeslin.benchmark.plan import Order, versions
from pp_bayeslin.benchmark.results import Record
from pp_bayeslin.files.output import for_json
from pp_bayeslin.samplers import SAMPLERS
from pp_bayeslin.samplers.job import Output, Task
from pp_bayeslin.samplers.registry import load_sampler, quietly, read_output
from pp_bayeslin.targets import Target
from pp_bayeslin.validation import validate

_unpickled = lru_cache(maxsize=1)(pickle.loads)  # one object for all seeds, so that what is compiled for it is kept


@lru_cache(maxsize=1)
def _truth(target: Target) -> Truth:
    return Truth.of(target.exact.joint(list(target.variables)))


def make_run(order: Order, clock: Callable[[str], None]) -> Record:
    """The rest of the order's record. The parent is told when to "start" and "stop" the time limit."""
    sys.path += [folder for folder in order.search_path if folder not in sys.path]
    target, sampler, settings = _unpickled(order.target), pickle.loads(order.sampler), order.heading["settings"]
    function = load_sampler(sampler)
    # Targets get unrelated streams, so that one unlucky seed does not fail a sampler on all of them.
    seed = int(np.random.default_rng([order.heading["seed"], zlib.crc32(target.name.encode())]).integers(2**30))
    # A sampler that uses a global generator must not depend on which runs this process made before.
    np.random.seed(seed)  # noqa: NPY002
    random.seed(seed)
    clock("start")
    began = perf_counter()
    try:
        with quietly(progress=False):
            output = function(Task(target, settings["draws"], settings["chains"], seed, settings["tune"]))
    except InputError as refusal:
        if not (isinstance(sampler, str) and sampler in SAMPLERS):
            raise
        return {"verdict": "unsupported", "error": str(refusal)}
    record = {"compile_seconds": max(perf_counter() - began - output.seconds[-1], 0.0), "sampler_seed": seed}
    clock("stop")
    return _judge(target, output, settings["alpha"]) | record | {"versions": versions(sampler), "hardware": _hardware()}


def _judge(target: Target, output: Output, alpha: float) -> Record:
    draws = read_output(output, target.variables)
    if absent := [name for name in target.variables if name not in draws.values]:
        raise InputError(f"the sampler gave no draws of {', '.join(absent)}")
    result = validate(draws, target.exact, alpha)
    points = result.parts[0].unweighted.draws
    record: Record = {
        "verdict": result.verdict,
        "causes": result.causes,
        "explanation": result.explanation,
        "p_value": result.p_value,
        "divergences": draws.divergences,
        "draws_shape": points.shape,
        "draws_hash": hashlib.sha256(points.tobytes()).hexdigest()[:16],
    }
    if output.log_evidence is not None:
        record["log_evidence_error"] = output.log_evidence - target.exact.log_evidence
    return record | measure(points, _truth(target), output)


@cache
def _hardware() -> str:
    name = platform.processor() or platform.machine()
    with suppress(OSError, IndexError):
        name = Path("/proc/cpuinfo").read_text().split("model name")[1].split(":", 1)[1].splitlines()[0].strip()
    return f"{name}, {os.cpu_count()} cores"


def _short(value: float) -> float:
    """Counts in full, and other numbers to six digits."""
    return int(value) if value.is_integer() and abs(value) < 2**53 else float(f"{value:.6g}")


def main() -> None:
    # The pipes to the parent are moved out of the reach of a sampler that prints, or reads its input.
    orders, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)

    def send(message: Any) -> None:
        print(json.dumps(for_json(message, _short)), file=answers, flush=True)

    while orders.peek(1):
        order = pickle.load(orders)
        try:
            send(make_run(order, send))
        except BaseException as error:
            where = "".join(traceback.format_tb(error.__traceback__)[-4:])
            send({"verdict": "crashed", "error": f"{type(error).__name__}: {error}"[:1000], "traceback": where})


if __name__ == "__main__":
    main()
