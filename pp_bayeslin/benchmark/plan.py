"""The runs that a benchmark consists of, each with a key that changes whenever its result might."""

import hashlib
import inspect
import json
import os
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import cloudpickle

from analytic import InputError
from analytic.arrays import whole_number
from pp_bayeslin.benchmark.results import FORMAT_VERSION, Record
from pp_bayeslin.samplers import SAMPLERS, require_sampler, user
from pp_bayeslin.samplers.cmdstan import find_cmdstan
from pp_bayeslin.samplers.registry import Sampler
from pp_bayeslin.targets import Target, get_target


@dataclass(frozen=True)
class Order:
    """One run, ready to travel. `heading` is the start of its record; the target and the sampler are pickled."""

    heading: Record
    target: bytes
    sampler: bytes
    search_path: tuple[str, ...]

    @property
    def pair(self) -> tuple[str, str]:
        """Runs of one pair share whatever is compiled."""
        return self.heading["target"], self.heading["sampler"]

    def is_answered_by(self, record: Record, retry: bool) -> bool:
        """Whether a record with this order's key makes the run needless."""
        if record["verdict"] == "timeout" and self.heading["time_limit"] > (record.get("time_limit") or 0):
            return False
        return not (retry and record["verdict"] in ("crashed", "timeout", "unsupported"))


def plan(targets: Any, samplers: Any, seeds: Any, settings: Mapping[str, Any], time_limit: float) -> list[Order]:
    """Every combination. Whatever can be refused is refused here, before any run."""
    chosen = [target if isinstance(target, Target) else get_target(target) for target in _several(targets, "targets")]
    named = list(samplers.items()) if isinstance(samplers, Mapping) else []
    named = named or [(_name(sampler), sampler) for sampler in _several(samplers, "samplers")]
    numbers = _several(seeds, "seeds") if isinstance(seeds, Iterable) else range(whole_number(seeds, "seeds", 1, 10**5))
    numbers = [whole_number(seed, "each seed", 0, 2**32) for seed in numbers]
    _require_distinct([target.name for target in chosen], "targets", "Give each Target a name=")
    _require_distinct([name for name, _ in named], "samplers", "In Python, a dict gives each function its own name")
    _require_distinct(numbers, "seeds", "One seed gives one result")
    for _, sampler in named:
        require_sampler(sampler)

    orders, path = [], (*map(os.path.abspath, sys.path), os.getcwd())
    entrants = [(str(name), _pickled(sampler), _source_hash(sampler), versions(sampler)) for name, sampler in named]
    for target in chosen:
        pickled = _pickled(target)
        for name, sampler, source, packages in entrants:
            own = {**settings, "form": target.form, "target_hash": target._fingerprint, "sampler_hash": source}
            for seed in numbers:
                heading = {"version": FORMAT_VERSION, "target": target.name, "sampler": name, "seed": seed}
                heading |= {"settings": own, "versions": packages}
                heading |= {"key": _hash(json.dumps(heading, sort_keys=True).encode()), "time_limit": time_limit}
                orders.append(Order(heading, pickled, sampler, path))
    return orders


def versions(sampler: Sampler) -> dict[str, str]:
    """Of this package, and those that the sampler runs on."""
    found = {"python": ".".join(map(str, sys.version_info[:3]))}
    own = SAMPLERS[sampler].packages if isinstance(sampler, str) and sampler in SAMPLERS else ()
    for name in ("pp-bayeslin", "numpy", "scipy", "arviz", *own):
        with suppress(PackageNotFoundError):
            found[name] = version(name)
    if sampler == "stan":
        lines = (find_cmdstan() / "makefile").read_text().splitlines()
        found["cmdstan"] = next((line.split()[-1] for line in lines if line.startswith("CMDSTAN_VERSION")), "unknown")
    return found


def _several(values: Any, argument: str) -> list[Any]:
    items = list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]
    if not items:
        raise InputError(f"{argument} is empty; name at least one")
    return items


def _require_distinct(names: list[Any], argument: str, advice: str) -> None:
    if len(set(names)) < len(names):
        raise InputError(f"{argument} holds {max(names, key=names.count)!r} twice. {advice}")


def _name(sampler: Sampler) -> str:
    return sampler if isinstance(sampler, str) else getattr(sampler, "__name__", type(sampler).__name__)


def _pickled(thing: Any) -> bytes:
    if isinstance(thing, str) and (place := thing.rpartition(":")[0]).endswith(".py"):
        thing = os.path.abspath(place) + thing[len(place) :]  # a cluster's workers start in other folders
    try:
        return cloudpickle.dumps(thing)
    except Exception as error:
        raise InputError(f"{thing!r} cannot be sent to another process: {error}") from None


def _source_hash(sampler: Sampler) -> str:
    """A user's function counts as changed when its file is edited, or a value that it has captured changes."""
    if isinstance(sampler, str) and sampler in SAMPLERS:
        return sampler
    function: Any = user.find(sampler) if isinstance(sampler, str) else sampler
    content = sampler.encode() if isinstance(sampler, str) else _pickled(sampler)
    modules = [user.module_of(sampler)] if isinstance(sampler, str) else []
    for source in (*modules, getattr(function, "func", function)):
        with suppress(TypeError, OSError):
            content += Path(inspect.getfile(source)).read_bytes()
    return _hash(content)


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
