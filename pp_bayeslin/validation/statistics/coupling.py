"""Whether chains are independent of one another. Series have shape (k, chain, draw)."""

import math

import numpy as np
from scipy import special

from analytic.distributions.protocol import Array

#: Of many series, this many are looked at together.
_MOST = 16
_LEVEL = 1e-4


def interact(series: Array) -> bool:
    """Whether the average over chains moves more, or less, than that of independent chains would.

    At each time scale, the changes between neighbouring batches add up over independent chains as squares do. Walkers
    that swap places move their average too little at short scales, and chains that are driven together too much.
    """
    _, chains, n = series.shape
    # Warm-up moves all chains together, so a run that can spare its first half does.
    means = series[:: math.ceil(len(series) / _MOST), :, n // 2 if n > 200 else 0 :]
    # A few steps can give only weak evidence, and many chains lose little by being taken for walkers.
    level = 0.02 if n <= 64 <= chains else _LEVEL
    while chains > 1 and (n := means.shape[2]) >= 2:
        earlier, later = means[..., : n - 1 : 2], means[..., 1::2]
        changes = (later - earlier)[..., :2000].T
        own, together = np.square(changes).sum(axis=2), np.square(changes.sum(axis=1)).sum(axis=1)
        gram = changes @ changes.mT if chains < changes.shape[2] else changes.mT @ changes
        # The difference is a sum of products of two chains, whose variance this is if each chain's sign is arbitrary.
        variance = 2 * (np.square(gram).sum() - np.square(own).sum())
        if variance > 1e-20 and abs(math.log(ratio := max(together.sum() / own.sum(), 1e-9))) > 0.2:
            dof = 2 * own.sum() ** 2 / variance / _bartlett(changes.T).max()
            if special.chdtr(dof, dof * ratio) < level or special.chdtrc(dof, dof * ratio) < _LEVEL:
                return True
        means, level = (earlier + later) / 2, _LEVEL
    return False


def in_step(u: Array) -> bool:
    """Whether two chains' innovations are correlated, as when they share a random seed."""
    u = u[:8, :512, u.shape[2] // 2 :][..., :2000]
    if not len(u) or u.shape[1] < 2 or u.shape[2] < 8:
        return False
    u = u - u.mean(axis=(1, 2), keepdims=True)
    before, after = u[..., :-1], u[..., 1:]
    slope = (before * after).sum(axis=2, keepdims=True) / np.maximum(np.square(before).sum(2, keepdims=True), 1e-20)
    innovations = after - slope * before
    innovations -= innovations.mean(axis=2, keepdims=True)
    inflation = _bartlett(innovations).max()
    innovations = np.concatenate(list(innovations), axis=1)
    squares = np.square(innovations)
    products, norms = np.abs(np.triu(innovations @ innovations.T, 1)), np.sqrt(squares.sum(axis=1))
    significant = products > 6 * np.sqrt(inflation * squares @ squares.T) + 1e-9
    return bool((significant & (products > 0.1 * np.outer(norms, norms))).any())


def _bartlett(series: Array) -> Array:
    """The factor by which autocorrelation, as in a chain that oscillates, widens the variance of a sum of products."""
    spectrum = np.square(np.abs(np.fft.rfft(series))).mean(axis=1)
    return np.maximum(np.square(spectrum).mean(axis=1) / np.maximum(spectrum.mean(axis=1) ** 2, 1e-40), 1)
