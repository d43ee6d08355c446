"""Finding every mode of a log density in up to three dimensions, and how wide each is."""

import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from analytic.arrays import Array

LogDensity = Callable[[Array], Array]
#: How far, in log θ, anything is followed from the first guess: 52 powers of ten.
REACH = 120.0
_SCANS = {
    1: np.arange(0, 30, 0.5),
    2: np.array([0, 0.7, 1.4, 2.2, 3, 4, 5, 6.5, 8, 10, 13, 17, 22]),
    3: np.array([0, 1.2, 2.5, 4, 6, 9, 14]),
}
_MOST_STARTS = 8


class Mode(NamedTuple):
    at: Array
    height: float
    widths: Array

    @property
    def log_mass(self) -> float:
        return self.height + float(np.log(self.widths).sum())


def lattice(axes: Sequence[Array]) -> Array:
    """Every combination of the values, a row each, with the last axis running fastest."""
    return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes))


def find_modes(log_density: LogDensity, guesses: Array) -> list[Mode]:
    """The modes by falling mass. Scans around the first row of `guesses` and near the others, then climbs each peak.

    A mode far narrower than the scan still shows, since a log density slopes towards it from far away.
    """
    offsets = np.union1d(-_SCANS[guesses.shape[1]], _SCANS[guesses.shape[1]])
    axes = [np.union1d(first + offsets, _apart(first + offsets, others)) for first, *others in guesses.T]
    points = lattice(axes)
    heights = log_density(points).reshape([len(axis) for axis in axes])
    padded, peaks = np.pad(heights, 1, constant_values=-np.inf), np.isfinite(heights)
    for shift in itertools.product(range(3), repeat=len(axes)):
        peaks &= heights >= padded[tuple(slice(i, i + n) for i, n in zip(shift, heights.shape, strict=True))]
    starts = points[peaks.ravel()][np.argsort(-heights[peaks])[:_MOST_STARTS]]
    modes: list[Mode] = []
    for mode in sorted((_climb(log_density, start, guesses[0]) for start in starts), key=lambda m: -m.log_mass):
        if all((np.abs(mode.at - other.at) > 2 * other.widths).any() for other in modes):
            modes.append(mode)
    return modes


def _apart(scan: Array, guesses: Sequence[float]) -> list[float]:
    return [t for t in guesses if np.abs(scan - t).min() > 0.2]


def _climb(log_density: LogDensity, at: Array, centre: Array) -> Mode:
    """A pattern search, which needs no derivatives and evaluates each round as one batch."""
    moves = lattice([np.array([0.0, -1.0, 1.0])] * len(at))
    along = [np.flatnonzero((np.abs(moves).sum(1) == 1) & (moves[:, i] != 0)) for i in range(len(at))]
    steps = np.full(len(at), 0.5)
    for _ in range(300):
        trials = np.clip(at + moves * steps, centre - REACH, centre + REACH)
        heights = log_density(trials)
        best = int(heights.argmax())
        drops = np.array([2 * heights[0] - heights[pair].sum() for pair in along])
        if heights[best] > heights[0] + 1e-4:
            at = trials[best]
        elif (drops > 0.05).any() and steps.min() > 1e-9:
            steps = np.where(drops > 0.05, steps / 2, steps)
        else:
            break
    # No feature of a density of log θ is wider than about 1, even where its peak is flat.
    return Mode(at, float(heights[0]), steps / np.sqrt(np.maximum(drops, steps**2)))
