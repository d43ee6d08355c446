"""How many dependent draws make one independent draw. Series have shape (k, chain, draw)."""

import math

import numpy as np
from scipy import fft

from analytic.distributions.protocol import Array

#: Longer runs are averaged in batches first. This many batches still fix a variance to about 2%.
_ENOUGH = 1 << 15


def autocorrelation_time(series: Array, window: int = 0) -> tuple[Array, Array]:
    """Each series' variance, and the τ for which the mean of its N draws has that variance times τ / N.

    This is Geyer's (1992) initial positive sequence, as in ArviZ, for many series in one FFT. Every chain is centred
    on the grand mean, so chains that disagree raise τ. Geyer's sum stops where it first meets noise, and so misses a
    faint, slow component; if the sum over `window` lags is larger, that is returned instead.
    """
    k, chains, n = series.shape
    centred = series - series.mean(axis=(1, 2), keepdims=True)
    variance = np.einsum("kcn,kcn->k", centred, centred) / (chains * n)
    batch = max(min(chains * n // _ENOUGH, n // 64), 1)
    if batch > 1:
        n, window = n // batch, math.ceil(window / batch)
        centred = centred[..., : n * batch].reshape(k, chains, n, batch).mean(axis=3)
    if n == 1:
        return variance, np.ones(k)

    size = fft.next_fast_len(2 * n, real=True)
    spectrum = fft.rfft(centred.astype(np.float32), size)
    power = (np.square(spectrum.real) + np.square(spectrum.imag)).sum(axis=1)
    autocovariance = fft.irfft(power, size)[:, : n + n % 2].astype(float) / (chains * n)

    def total(sums: Array, lags: Array | int) -> Array:
        # Centring removes from the sum the share of all pairs of draws that the window covers.
        covered = (1 + lags * (2 - (lags + 1) / n)) / (chains * n)
        return (2 * sums - autocovariance[:, 0]) / np.maximum(1 - covered, 0.5)

    pairs = autocovariance[:, ::2] + autocovariance[:, 1::2]
    initial = np.logical_and.accumulate(pairs > 0, axis=1)
    long_run = total((pairs * initial).sum(axis=1), np.clip(2 * initial.sum(axis=1) - 1, 0, n - 1))
    if window:
        lags = min(window | 1, n - 1)
        long_run = np.maximum(long_run, total(autocovariance[:, : lags + 1].sum(axis=1), lags))
    return variance, np.divide(batch * long_run, variance, out=np.ones(k), where=variance > 1e-20)


def memory(series: Array, among: int) -> int:
    """The longest batch whose neighbouring means are clearly correlated in some series, or 0.

    Averaging removes fast noise, so this sees slow components that the autocorrelation of single draws hides.
    `among` is how many series are looked at in all, and sets how clear the correlation must be.
    """
    means = series - series.mean(axis=(1, 2), keepdims=True)
    threshold = math.sqrt(2 * math.log(20 * among))
    batch, longest = 1, 0
    while (n := means.shape[2]) >= 2 and (pairs := means.shape[1] * (n - 1)) >= 12:
        lagged = np.einsum("kcn,kcn->k", means[..., 1:], means[..., :-1]) / pairs
        variance = np.einsum("kcn,kcn->k", means, means) / means[0].size
        if (lagged * math.sqrt(pairs) > threshold * variance + 1e-20).any():
            longest = batch
        means, batch = (means[..., : n - 1 : 2] + means[..., 1::2]) / 2, 2 * batch
    return longest


def split_rhat(series: Array) -> Array:
    """R-hat over half chains. On normal scores it needs no rank normalisation."""
    half = series.shape[2] // 2
    if half < 2:
        return np.ones(len(series))
    halves = np.concatenate([series[..., :half], series[..., -half:]], axis=1)
    within, between = halves.var(axis=2, ddof=1).mean(axis=1), halves.mean(axis=2).var(axis=1, ddof=1)
    return np.sqrt(1 - 1 / half + between / np.maximum(within, 1e-20))
