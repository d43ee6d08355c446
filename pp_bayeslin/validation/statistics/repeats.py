"""Draws that recur: a sampler that returns to a point, a resampled population, or chains that are copies."""

from dataclasses import dataclass

import numpy as np

from analytic.arrays import Indices
from analytic.distributions.protocol import Array


@dataclass(frozen=True, eq=False)
class Repeats:
    """How a run's states recur, other than by standing still."""

    #: The lags within which a chain soon comes back to a state. Its autocorrelation accounts for such returns.
    reach: int = 0
    #: For each draw, the number of visits to its state that are too far apart to show in any autocorrelation.
    visits: Array | None = None
    #: Whether chains share their states, or a chain goes through the same succession of states again.
    copies: bool = False


def find_repeats(x: Array, lengths: Indices) -> Repeats:
    """`x` has shape (chain, draw, d), and its draws, taken in order, make up chains of those lengths."""
    rows = x.reshape(-1, x.shape[2])
    state, chain = _numbered(rows), np.repeat(np.arange(len(lengths)), lengths)
    if state.max() + 1 == len(state):
        return Repeats()
    time = np.arange(len(state)) - (np.cumsum(lengths) - lengths)[chain]
    arrives = _arrivals(state, chain, time, int(lengths.max()))
    visits = np.bincount(state[arrives])
    repeats = float(visits @ (visits - 1)) / arrives.sum()
    if repeats < 0.01 or (genuine := 1 - 2 * _by_chance(rows[arrives]) / repeats) <= 0:
        return Repeats()

    order = np.argsort(state, kind="stable")
    order = order[arrives[order]]
    starts = np.cumsum(visits) - visits
    shared, span = (
        np.maximum.reduceat(a[order], starts) - np.minimum.reduceat(a[order], starts) for a in (chain, time)
    )
    far = (shared > 0) | (span > np.median(lengths) / 8)
    pairs = visits * (visits - 1)
    if pairs[far].sum() > pairs.sum() / 2:  # the rest are then near by chance
        far = pairs > 0
    soon = np.where(far, 0, pairs)
    reach = int(soon @ span / soon.sum()) if soon.any() else 0
    others = genuine * np.where(far, visits - 1, 0)
    path = state[arrives]
    successions = np.unique((path[:-1] * len(visits) + path[1:])[far[path[1:]]], return_counts=True)[1]
    retraced = successions @ (successions - 1) > 0.5 * (others @ visits) > 0.1 * len(path)
    # Chains of one draw are a population, which resampling fills with repeats.
    copies = retraced or (lengths.max() > 1 and (others * (shared > 0))[path].mean() > 0.2)
    return Repeats(reach, 1 + others[state].reshape(x.shape[:2]) if others.any() else None, bool(copies))


def _numbered(rows: Array) -> Indices:
    """The same number for the same row. Random odd multipliers hash each row's bits to one word."""
    multipliers = np.random.default_rng(0).integers(1 << 62, size=rows.shape[1], dtype=np.uint64) | np.uint64(1)
    bits = np.ascontiguousarray(rows).view(np.uint64)
    return np.unique((bits ^ (bits >> np.uint64(29))) @ multipliers, return_inverse=True)[1]


def _arrivals(state: Indices, chain: Indices, time: Indices, length: int) -> np.ndarray:
    """Which draws begin a visit. A state that passes from walker to walker, never in two at once, is standing still."""
    arrives = np.concatenate([[True], (state[1:] != state[:-1]) | (time[1:] == 0)])
    order = np.lexsort((time, state))
    before, after = order[:-1], order[1:]
    same, wait = state[before] == state[after], time[after] - time[before]
    crowded = np.isin(state[after], state[after][same & (wait == 0)])
    handed = same & (wait == 1) & ~crowded & (chain[before] != chain[after])
    pairs = np.unique((chain[before] * len(state) + chain[after])[handed], return_counts=True)[1]
    if pairs.max(initial=0) < 0.6 * length:  # or else one chain simply follows another
        arrives[after[handed]] = False
    return arrives


def _by_chance(states: Array) -> float:
    """How often each of these recurs through rounding alone: as often as the grid's step times the density allows."""
    chance = float(len(states))
    centred = states - states.mean(axis=0)
    centred /= np.maximum(np.abs(centred).max(axis=0), 1e-300)
    # Given the earlier columns, each has only this share of its spread left in which to differ.
    room = np.abs(np.linalg.qr(centred, mode="r").diagonal())
    for column, left, whole in zip(states.T, room, np.linalg.norm(centred, axis=0), strict=False):
        values = np.unique(column)
        gaps = np.diff(values)[len(values) // 8 : len(values) - len(values) // 8]
        if len(gaps):
            # The step of floating-point numbers grows with their size, so the coarser half is taken.
            step = max(half.min() for half in np.array_split(gaps, min(2, len(gaps))))
            width = np.subtract(*np.quantile(column, [0.75, 0.25])) * left / whole
            chance *= 0.5 * step / max(width, 0.5 * step)
    return chance
