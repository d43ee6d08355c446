"""Draws held in memory: arrays, dicts, xarray and ArviZ containers, and samplers' own objects.

Containers are recognised by what they offer, so that reading an array imports none of their libraries.
"""

from collections.abc import Mapping
from dataclasses import replace
from operator import length_hint
from typing import Any

import numpy as np

from analytic.errors import InputError
from pp_bayeslin.draws.run import UNNAMED, Run, Stored, listing

# In order of precedence. Prior and warm-up groups hold variables of the same names, and are never read.
GROUPS = ("posterior", "posterior_predictive", "predictions")
_DIVERGENCES = ("diverging", "divergent__", "divergent")


def from_object(source: Any, origin: str = "draws") -> Run:
    """List what an object holds."""
    if hasattr(source, "get_chain"):
        return _from_emcee(source, origin)
    if hasattr(source, "get_samples") and hasattr(source, "get_extra_fields"):
        stats = source.get_extra_fields()
        samples = source.get_samples(group_by_chain=True)
        variables = {name: replace(_stored(array, origin), ordered=True) for name, array in samples.items()}
        return Run(origin, variables, count_divergences(stats))
    if hasattr(source, "data_vars") or callable(getattr(source, "groups", None)):
        return from_groups(_groups(source), origin)
    if isinstance(source, Mapping):
        nested = any(isinstance(source.get(name), Mapping) for name in (*GROUPS, "prior"))
        return from_groups(source if nested else {"posterior": source}, origin)
    return Run(origin, {UNNAMED: _stored(source, origin)})


def from_groups(groups: Mapping[str, Any], origin: str) -> Run:
    """List the variables of groups that are each a Dataset or a dict of arrays."""
    searched = [name for name in GROUPS if isinstance(groups.get(name), Mapping)]
    if not searched:
        raise InputError(
            f"{origin} has no {', '.join(GROUPS[:-1])} or {GROUPS[-1]} group; its groups are {listing(groups)}. "
            "Prior and warm-up draws are not searched: to check such a group, pass the group itself."
        )
    variables: dict[str, Stored] = {}
    for group in searched:
        for key, array in groups[group].items():
            name, stored = str(key), _stored(array, f"{origin}: {key!r}")
            if name in variables:
                note = f"{name} is in more than one group. var={{{name!r}: '{group}/{name}'}} reads the one in {group}."
                variables[name] = replace(variables[name], note=note)
                name = f"{group}/{name}"
            variables[name] = stored
    attrs = getattr(groups[searched[0]], "attrs", {})
    ensemble = str(attrs.get("inference_library")) == "emcee" or "walker" in getattr(groups[searched[0]], "dims", ())
    return Run(origin, variables, count_divergences(groups.get("sample_stats", groups[searched[0]])), ensemble)


def from_walkers(shape: tuple[int, ...], load: Any, origin: str) -> Run:
    """emcee's (step, walker, parameter) array."""
    walkers = Stored((shape[1], shape[0], *shape[2:]), lambda: np.swapaxes(load(), 0, 1), ordered=True)
    note = (
        "Every stored step of the walkers was read, burn-in too if it was kept. To leave it out, pass "
        "sampler.get_chain(discard=...) with layout='draw,walker'."
    )
    return Run(origin, {UNNAMED: walkers}, ensemble=True, notes=(note,))


def _from_emcee(sampler: Any, origin: str) -> Run:
    if not getattr(sampler, "iteration", 1):
        raise InputError(f"{origin}: the sampler holds no steps. Run it first.")
    chain = sampler.get_chain()
    return from_walkers(chain.shape, lambda: chain, origin)


def _groups(source: Any) -> dict[str, Any]:
    from pp_bayeslin.compat.arviz import group

    if hasattr(source, "data_vars") and not getattr(source, "children", None):
        return {"posterior": source.to_dataset() if hasattr(source, "children") else source}
    return {name: group(source, name) for name in source}


def count_divergences(stats: Any) -> int | None:
    """The divergent transitions, under any sampler's name for them; None if they are not recorded."""
    if isinstance(stats, Mapping):
        for name in _DIVERGENCES:
            if name in stats and (flags := np.asarray(stats[name])).dtype.kind in "biuf":
                return int(np.count_nonzero(flags > 0))
    return None


def _stored(array: Any, what: str) -> Stored:
    if hasattr(array, "dims") and hasattr(array, "coords"):
        return _labelled(array)
    if not hasattr(array, "shape"):
        try:
            array = np.asarray(array)
        except ValueError:
            lengths = [length_hint(chain, 1) for chain in array]
            raise InputError(
                f"{what} is not rectangular: its parts have lengths {listing(lengths)}. "
                "Chains must be of equal length, and every draw of the same size."
            ) from None
    return Stored(tuple(array.shape), lambda: array)


def _labelled(array: Any) -> Stored:
    if "sample" in array.dims and "draw" not in array.dims:
        array = _unstacked(array)
    for theirs, ours in (("walker", "chain"), ("step", "draw")):
        if theirs in array.dims and ours not in array.dims:
            array = array.drop_vars(ours, errors="ignore").rename({theirs: ours})
    if "draw" not in array.dims:
        return Stored(array.shape, array.to_numpy)
    own = [dim for dim in array.dims if dim not in ("chain", "draw")]
    labels = None
    if len(own) == 1 and own[0] in array.coords and array[own[0]].dtype.kind in "OUST":
        labels = tuple(v.decode(errors="replace") if isinstance(v, bytes) else str(v) for v in array[own[0]].values)
    shape = tuple(array.sizes.get(dim, 1) for dim in ("chain", "draw", *own))
    order = [array.dims.index(dim) for dim in ("chain", "draw", *own) if dim in array.dims]
    return Stored(shape, lambda: array.to_numpy().transpose(order).reshape(shape), ordered=True, labels=labels)


def _unstacked(array: Any) -> Any:
    """Undo `az.extract`. A random subset of the draws no longer fills whole chains, and stays one sequence."""
    index = array.indexes.get("sample")
    if index is not None and set(index.names) == {"chain", "draw"} and index.is_unique:
        chains, draws = index.remove_unused_levels().levshape
        if chains * draws == len(index):
            return array.sortby("sample").unstack("sample")
    return array.drop_vars(["sample", "chain", "draw"], errors="ignore").rename(sample="draw")
