"""`read_draws`: open the sources, choose the variables, settle their axes, and only then read the numbers."""

import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from math import prod
from types import MappingProxyType
from typing import Any

import numpy as np

from analytic.distributions.protocol import Array
from analytic.errors import InputError
from pp_bayeslin.draws import resolution
from pp_bayeslin.draws.axes import Layout, Shape, settle
from pp_bayeslin.draws.containers import from_object
from pp_bayeslin.draws.naming import Catalogue, Match, reordering
from pp_bayeslin.draws.run import UNNAMED, Run, Stored, check_size, listing

Var = Mapping[str, str | Sequence[str]]


@dataclass(frozen=True, eq=False)
class Draws:
    """Draws under the exact answer's names.

    Attributes
    ----------
    values : mapping of str to ndarray
        Read-only float64 arrays of shape (chain, draw, ...).
    divergences : int or None
        How many transitions diverged after warm-up, if the source says.
    resolution : float
        The largest relative rounding error of the stored numbers: 6e-8 for float32, 5e-6 for six digits.
    ensemble : bool
        Whether the chains are walkers that interact.
    notes : tuple of str
        What the reader did that a user should know, such as leaving out warm-up.
    """

    values: Mapping[str, Array]
    divergences: int | None = None
    resolution: float = 2.0**-53
    ensemble: bool = False
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Choice:
    """How one variable is to be read from one run."""

    what: str
    pieces: list[Stored]
    layouts: list[Layout]
    shape: Shape
    order: list[int] | None


def read_draws(
    source: Any,
    wanted: Mapping[str, Shape],
    *,
    var: Var | None = None,
    layout: str | Sequence[str] | None = None,
    names: Mapping[str, Sequence[str]] | None = None,
) -> Draws:
    """Read those of the wanted variables that a source holds.

    Parameters
    ----------
    source
        An InferenceData, DataTree, Dataset or DataFrame; an array or a dict of arrays; a sampler object of emcee,
        NumPyro or CmdStanPy; or one or more paths of netCDF, CmdStan CSV, .npy, .npz or table files.
    wanted : mapping of str to tuple
        Each variable's name and shape: an exact answer's ``drawable``. A bare array is taken for the first.
    var : mapping, optional
        Our name to theirs, ``{"w": "beta"}``, or to several that are joined in order, ``{"w": ["alpha", "beta"]}``.
    layout : str, optional
        The order of the axes of unlabelled arrays, such as ``"draw,chain,weight"``; ``walker`` in place of ``chain``
        marks an ensemble. Without it they are (chain, draw, ...) or (draw, ...), and a doubtful shape is refused.
    names : mapping of str to sequence of str, optional
        The labels of each variable's entries. Labelled draws are put in this order, and columns so named are found.

    Returns
    -------
    Draws
        NaN and infinite values are kept.

    Raises
    ------
    InputError
        If none of the variables is there, a shape does not fit, a file is damaged, or there are more than 250 million
        numbers to read.

    Examples
    --------
    >>> run = {"alpha": np.zeros((4, 100)), "beta": np.ones((4, 100, 2))}
    >>> read_draws(run, {"w": (3,)}, var={"w": ["alpha", "beta"]}).values["w"].shape
    (4, 100, 3)
    """
    var = _checked(var, wanted)
    stated = None if layout is None else Layout.parse(layout)
    with ExitStack() as files:
        runs = _open(source, files)
        notes = [note for run in runs for note in run.notes]
        choices = [_choose(run, wanted, var, stated, names or {}, notes) for run in runs]
        _check_alike(runs, choices)
        check_size(sum(prod(c.shape) for chosen in choices for c in chosen.values()), listing(r.origin for r in runs))
        values, coarsest = {}, max(run.resolution for run in runs)
        for name in choices[0]:
            arrays, roundings = zip(*(_load(chosen[name]) for chosen in choices), strict=True)
            values[name] = arrays[0] if len(arrays) == 1 else np.concatenate(arrays)
            values[name].flags.writeable = False
            coarsest = max(coarsest, *roundings)
    counts = [run.divergences for run in runs if run.divergences is not None]
    ensemble = any(run.ensemble for run in runs) or bool(stated and stated.ensemble)
    return Draws(
        MappingProxyType(values), sum(counts) if counts else None, coarsest, ensemble, tuple(dict.fromkeys(notes))
    )


def _checked(var: Var | None, wanted: Mapping[str, Shape]) -> Var:
    if not wanted:
        raise InputError("wanted is empty: name at least one variable to read.")
    if var is None:
        return {}
    if not isinstance(var, Mapping):
        raise InputError(f"var must map our names to the sampler's, as in var={{'w': 'beta'}}; got {var!r}.")
    for ours, theirs in var.items():
        if ours not in wanted:
            raise InputError(
                f"var maps {ours!r}, but the exact answer has only {listing(wanted)}. "
                f"Its name goes first and the sampler's second, as in var={{{next(iter(wanted))!r}: 'beta'}}."
            )
        if not (isinstance(theirs, Sequence) and theirs and all(isinstance(name, str) for name in theirs)):
            raise InputError(f"var[{ours!r}] must be a name or a list of names; got {theirs!r}.")
    return var


def _open(source: Any, files: ExitStack) -> list[Run]:
    if isinstance(source, Draws):
        held = {name: Stored(a.shape, a.view, ordered=True) for name, a in source.values.items()}
        return [Run("draws", held, source.divergences, source.ensemble, source.resolution, source.notes)]
    if type(source).__module__.startswith("cmdstanpy."):
        # Version 1 keeps a fit's files in its runset. In version 2, a fit that is not MCMC has a single one.
        fit = getattr(source, "runset", source)
        source = getattr(fit, "csv_files", None) or getattr(fit, "csv_file", source)
    if isinstance(source, str | os.PathLike):
        from pp_bayeslin.draws.files import from_file

        return [from_file(source, files)]
    if hasattr(source, "columns") and hasattr(source, "iloc"):
        from pp_bayeslin.draws.tables import from_frame

        return [from_frame(source, "draws")]
    if isinstance(source, list | tuple) and source and all(_is_run(item) for item in source):
        return [run for item in source for run in _open(item, files)]
    if not (isinstance(source, Mapping | list | tuple) or any(hasattr(source, mark) for mark in _MARKS)):
        raise InputError(
            f"draws is of type {type(source).__name__}. Give an InferenceData or DataTree, an array of shape "
            "(chain, draw, weight), a dict of arrays, a DataFrame, or the paths of files."
        )
    return [from_object(source)]


_MARKS = ("shape", "data_vars", "get_chain", "get_samples")


def _is_run(item: Any) -> bool:
    return isinstance(item, str | os.PathLike | Mapping) or hasattr(item, "columns")


def _choose(
    run: Run,
    wanted: Mapping[str, Shape],
    var: Var,
    stated: Layout | None,
    names: Mapping[str, Sequence[str]],
    notes: list[str],
) -> dict[str, _Choice]:
    catalogue = Catalogue(run)
    chosen: dict[str, _Choice] = {}
    taken: list[str] = []
    for name, own in wanted.items():
        labels = names.get(name)
        match = catalogue.mapped(name, var[name]) if name in var else catalogue.find(name)
        if name not in var and labels and all(label in run.variables for label in labels):
            # A weight may itself be called "w", so a full set of labels comes before the variable's name.
            match = Match(tuple(labels)) if match is None or name in labels else match
        if match is None and UNNAMED in run.variables and name == next(iter(wanted)):
            match = Match((UNNAMED,), run.variables[UNNAMED].labels)
        if match is None:
            continue
        theirs = var.get(name, name)
        what = run.origin if match.keys == (UNNAMED,) else f"{run.origin}: {theirs!r}"
        if match.grid and len(match.grid) > 1 and prod(own) not in match.grid and match.grid != tuple(own):
            raise InputError(f"{what} has shape {match.grid} in each draw, but the exact answer has shape {own}.")
        pieces = [run.variables[key] for key in match.keys]
        layouts, sampled = settle(what, pieces, own, stated)
        order = reordering(what, match.labels, labels)
        if order:
            notes.append(f"The entries of {name} were labelled in another order, and have been matched by name.")
        elif match.labels and labels and tuple(labels) not in (match.labels, _numbered(name, len(labels))):
            pairs = (f"{a} as {b}" for a, b in zip(match.labels, labels, strict=False) if a != b)
            notes.append(f"The entries of {name} have other labels, and were matched by position: {listing(pairs, 4)}.")
        notes += [piece.note for piece in pieces if piece.note]
        taken += [*match.keys, *([theirs] if isinstance(theirs, str) else theirs)]
        chosen[name] = _Choice(what, pieces, layouts, (*sampled, *own), order)
    if not chosen:
        example = catalogue.suggest(wanted) or f"var={{{next(iter(wanted))!r}: ['a', 'b']}}, which joins several"
        raise InputError(
            f"{run.origin} holds no variable named {' or '.join(wanted)}. Found {catalogue.describe()}. "
            f"Say which to use, for example {example}."
        )
    # A scale is drawn either as an sd or as a variance, so the other is not missing.
    stems = {name.removesuffix("_sd").removesuffix("_var") for name in chosen}
    missing = {name: own for name, own in wanted.items() if name.removesuffix("_sd").removesuffix("_var") not in stems}
    if remedy := catalogue.suggest(missing, [*taken, UNNAMED]):
        notes.append(f"No {' or '.join(missing)} was found. If it has another name, map it, for example {remedy}.")
    return chosen


def _numbered(name: str, count: int) -> tuple[str, ...]:
    """The labels of an exact answer that was given no names."""
    return tuple(f"{name}[{i}]" for i in range(count))


def _check_alike(runs: Sequence[Run], choices: Sequence[Mapping[str, _Choice]]) -> None:
    for run, chosen in zip(runs, choices, strict=True):
        if chosen.keys() != choices[0].keys():
            raise InputError(
                f"{runs[0].origin} holds {listing(choices[0])}, but {run.origin} holds {listing(chosen)}. "
                "Files read together must be chains of the same model."
            )
        if len({choice.shape[:2] for choice in chosen.values()}) > 1:
            found = listing(f"{name} has {c.shape[0]} × {c.shape[1]}" for name, c in chosen.items())
            raise InputError(f"{run.origin}: the variables differ in chains × draws: {found}. Give the same of each.")
    lengths = [next(iter(chosen.values())).shape[1] for chosen in choices]
    if len(set(lengths)) > 1:
        found = "; ".join(f"{run.origin} has {length:,} draws" for run, length in zip(runs, lengths, strict=True))
        raise InputError(f"The chains are of unequal length: {found}. Leave out the unfinished ones, or rerun them.")


def _load(choice: _Choice) -> tuple[Array, float]:
    """A copy of the numbers, so that the caller's arrays and the result cannot change one another."""
    values = np.empty((*choice.shape[:2], prod(choice.shape[2:])))
    rounding, start = 0.0, 0
    for piece, layout in zip(choice.pieces, choice.layouts, strict=True):
        array = _real(piece.load(), choice.what)
        rounding = max(rounding, resolution.of_dtype(array.dtype))
        block = layout.arrange(array).reshape(*choice.shape[:2], -1)
        with np.errstate(invalid="ignore", over="ignore"):
            values[:, :, start : start + block.shape[2]] = block
        start += block.shape[2]
    if choice.order:
        values = values[:, :, choice.order]
    return values.reshape(choice.shape), max(rounding, resolution.of_values(values))


def _real(stored: Any, what: str) -> np.ndarray:
    array = np.asarray(stored)
    if array.dtype.kind == "O" and all(isinstance(item, int | float | np.floating) for item in array.flat):
        array = array.astype(float)
    if array.dtype.kind not in "iuf" and array.dtype.name != "bfloat16":
        raise InputError(f"{what} holds values of type {array.dtype}, but draws must be real numbers.")
    return np.where(stored.mask, np.nan, array) if isinstance(stored, np.ma.MaskedArray) else array
