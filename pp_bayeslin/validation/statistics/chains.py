"""What a run's chains are worth: their memory, whether they move, and whether they are independent."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from analytic.distributions.protocol import Array
from pp_bayeslin.validation.statistics.autocorrelation import autocorrelation_time, memory, split_rhat
from pp_bayeslin.validation.statistics.scores import Columns, Scores

#: Chains with a larger R-hat have not mixed. The usual 1.01 is often exceeded by chance among hundreds of columns.
MIXED = 1.05


@dataclass(frozen=True)
class Mixing:
    """Facts about a whole run, which every comparison shares."""

    chains: int
    length: int
    #: The longest autocorrelation time of any score or its square, and the lags over which correlation is summed.
    slowest: float
    window: int
    rhat: float
    #: The factor by which draws that recur, other than by standing still, inflate a variance.
    repetition: float
    #: Whether chains move in step, and whether they are walkers that were meant to interact.
    coupled: bool
    ensemble: bool
    stuck: tuple[int, ...]

    @property
    def size(self) -> int:
        return self.chains * self.length

    @property
    def copied(self) -> bool:
        return self.coupled or self.repetition > 1.2

    @property
    def mixed(self) -> bool:
        """Whether R-hat is low, or at least no higher than independent draws give in chains this short."""
        return self.rhat**2 <= max(MIXED**2, 1 + 20 / self.length / math.sqrt(self.chains - 0.5))

    @property
    def dof(self) -> float:
        """Degrees of freedom of a standard error: half of what the window gives in theory, as it too is estimated.

        They fall to 1 with the effective sample size, so a run too short to measure its own error is hard to fail.
        """
        dof = self.size / (4 * self.window + 2)
        if not self.ensemble:
            dof = max(dof, (self.chains - 1) / 2)
        return max(dof / (self.chains if self.coupled else self.repetition), 1.0)

    def time(self, series: Array) -> tuple[Array, Array]:
        """Each series' variance and autocorrelation time, with dependence between chains allowed for."""
        variance, tau = autocorrelation_time(series, self.window)
        # Antithetic chains do beat independent draws, but are credited only with what is beyond doubt.
        tau = np.maximum(tau, np.clip(tau + 10 / math.sqrt(self.size), 0.3, 1.0)) * self.repetition
        if self.coupled or self.ensemble:
            pooled_variance, pooled_tau = autocorrelation_time(series.mean(axis=1, keepdims=True))
            tau = np.maximum(tau, self.chains * pooled_variance * pooled_tau / np.maximum(variance, 1e-20))
        return variance, tau


def assess(parts: Sequence[Scores], ensemble: bool) -> Mixing:
    """Measure the run on all its parts at once: a slow weight is also a faint, slow component of y*."""
    chains, length = parts[0].part.draws.shape[:2]
    slowest, remembered, rhat = 1.0, 0, 1.0
    among = 2 * sum(len(scores.marginal) + len(scores.white) for scores in parts)
    for scores in parts:
        pilots = [scores.marginal, scores.white, *([scores.radius] if len(scores.white) else [])]
        for series in (block.values for columns in pilots for block in blocks(columns)):
            # Magnitudes stand in for squares, whose heavy tail would make the largest of many estimates too large.
            both = np.concatenate([series, np.abs(series)])
            slowest = max(slowest, autocorrelation_time(both)[1].max())
            remembered, rhat = max(remembered, memory(both, among)), max(rhat, split_rhat(both).max())
        if (slow := _slowest_direction(scores.white.values)) is not None:
            slowest, remembered = max(slowest, autocorrelation_time(slow)[1][0]), max(remembered, memory(slow, among))
    return Mixing(
        chains,
        length,
        slowest,
        # A memory that the autocorrelation times do not account for is faint, and so longer than can be seen.
        window=max(math.ceil(1.5 * slowest), 4 * remembered if remembered > 4 * slowest else remembered),
        rhat=rhat,
        repetition=max(_repetition(scores) for scores in parts),
        coupled=any(_in_step(scores.white.values) for scores in parts),
        ensemble=ensemble,
        stuck=tuple(sorted({chain for scores in parts for chain in _stuck(scores.marginal.values)})),
    )


def blocks(columns: Columns) -> Iterator[Columns]:
    """A few columns at a time, so that working memory is a small multiple of one block."""
    step = max((1 << 16) // math.prod(columns.values.shape[1:]), 1)
    return (columns[start : start + step] for start in range(0, len(columns), step))


def _slowest_direction(u: Array) -> Array | None:
    """The later draws, along the direction in which the earlier ones drifted most."""
    r, chains, n = u.shape
    batches = min(max(100 // chains, 1), n // 4)
    if r < 2 or batches * chains < 2:
        return None
    means = u[..., : n // 2 // batches * batches].reshape(r, chains * batches, -1).mean(axis=2)
    direction = np.linalg.svd(means - means.mean(axis=1, keepdims=True), full_matrices=False)[0][:, 0]
    return np.tensordot(direction, u[..., n // 2 :], 1)[None]


def _repetition(scores: Scores) -> float:
    """The mean number of separate visits to a draw's state: 4 for four identical chains, and 1 for any Markov chain."""
    x = scores.part.draws[..., scores.free]
    if not x.size or scores.unseen["rounding"]:
        return 1.0
    moved = np.ones(x.shape[:2], bool)
    moved[:, 1:] = (x[:, 1:] != x[:, :-1]).any(axis=2)
    states = np.ascontiguousarray(x[moved][:, :: max(x.shape[2] // 8, 1)])
    # Random odd multipliers hash each row's bits to one word.
    multipliers = np.random.default_rng(0).integers(1 << 62, size=states.shape[1], dtype=np.uint64) | np.uint64(1)
    bits = states.view(np.uint64)
    counts = np.unique((bits ^ (bits >> np.uint64(29))) @ multipliers, return_counts=True)[1]
    repeats = float(counts @ (counts - 1)) / len(states)
    if repeats < 0.01:
        return 1.0
    # Rounded values also recur by chance, as often as the grid's step times the density allows.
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
    return 1 + max(repeats - 2 * chance, 0.0)


def _in_step(u: Array) -> bool:
    """Whether two chains' innovations are correlated, as when they share a random seed."""
    u = u[:8, :512, u.shape[2] // 2 :][..., :2000]
    if not len(u) or u.shape[1] < 2 or u.shape[2] < 8:
        return False
    u = u - u.mean(axis=(1, 2), keepdims=True)
    before, after = u[..., :-1], u[..., 1:]
    slope = (before * after).sum(axis=2, keepdims=True) / np.maximum(np.square(before).sum(2, keepdims=True), 1e-20)
    innovations = after - slope * before
    innovations -= innovations.mean(axis=2, keepdims=True)
    # What autocorrelation is left, as in a chain that oscillates, widens the error of a correlation (Bartlett).
    spectrum = np.square(np.abs(np.fft.rfft(innovations))).mean(axis=1)
    inflation = (np.square(spectrum).mean(axis=1) / np.maximum(spectrum.mean(axis=1) ** 2, 1e-40)).max()
    innovations = np.concatenate(list(innovations), axis=1)
    squares = np.square(innovations)
    products, norms = np.abs(np.triu(innovations @ innovations.T, 1)), np.sqrt(squares.sum(axis=1))
    significant = products > 6 * np.sqrt(inflation * squares @ squares.T) + 1e-9
    return bool((significant & (products > 0.1 * np.outer(norms, norms))).any())


def _stuck(z: Array) -> list[int]:
    """Chains in which a coordinate never moves, or stands still far longer than the run's rate of moving explains."""
    length = z.shape[2]
    if length < 10:
        return []
    stuck = set()
    for moves in z[..., 1:] != z[..., :-1]:
        if moves.all():
            continue
        rate = moves.mean(axis=1).max()
        for chain, row in enumerate(moves):
            longest = np.diff(np.flatnonzero(np.concatenate([[True], row, [True]]))).max()
            if rate == 0 or (longest * rate > 40 and longest > length / 10) or (longest == length and rate > 0.5):
                stuck.add(chain)
    return sorted(stuck)
