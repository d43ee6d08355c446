"""The engine's time and memory, as ratios to peers in the same run.

    python studies/engine_speed.py [--large]

Each time is the best of several runs, alternating with the peer's. `--large` takes ten times each size that fits in
24 GB; a GP's matrix then has ten times the entries.
"""

import argparse
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import scipy.linalg
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF
from sklearn.linear_model import BayesianRidge

import analytic as an

Job = Callable[[], Any]
rng = np.random.default_rng(0)
model = an.LinearModel(an.Normal(0, sd=10), noise_sd=0.5)


def seconds(job: Job) -> float:
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def megabytes(job: Job) -> float:
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def report(label: str, ours: Job, repeats: int, peer_name: str = "", peer: Job | None = None) -> None:
    times = np.array([(seconds(ours), seconds(peer) if peer else np.nan) for _ in range(repeats)]).min(0)
    against = f"{times[0] / times[1]:.2f} × {peer_name}" if peer else ""
    print(f"| {label} | {times[0]:.2f} s | {against} | {megabytes(ours):.0f} MB | {ours().digits:g} |", flush=True)


def data(rows: int, size: int, condition: float = 1) -> tuple[np.ndarray, np.ndarray]:
    X = rng.standard_normal((rows, size))
    if condition > 1:
        X = X * np.geomspace(1, 1 / condition, size) @ np.linalg.qr(rng.standard_normal((size, size)))[0]
    return X, X @ rng.standard_normal(size) + 0.5 * rng.standard_normal(rows)


def bare(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    factor = scipy.linalg.cho_factor(X.T @ X / 0.25 + np.eye(X.shape[1]) / 100, check_finite=False)
    return scipy.linalg.cho_solve(factor, X.T @ y / 0.25)


def linear_fits(times: int, repeats: int) -> None:
    for rows, size in ((1_000_000 * times, 50), (50_000 * times, 500)):
        X, y = data(rows, size)
        report(f"Fit, {rows:,} × {size}", partial(model.fit, X, y), repeats, "XᵀX and Cholesky", partial(bare, X, y))
    flat = an.LinearModel(an.Flat(), noise_sd=0.5)
    for condition in (1e7, 1e11):
        X, y = data(200_000 * times, 50, condition)
        label = f"Fit, {len(y):,} × 50, condition number {condition:.0e}"
        report(label, partial(flat.fit, X, y), min(repeats, 3), "BayesianRidge", partial(BayesianRidge().fit, X, y))


def gaussian_process(times: int, repeats: int) -> None:
    x, x_new = rng.uniform(0, 10, (int(40 * times**0.5) * 100, 2)), rng.uniform(0, 10, (1000, 2))
    y = np.sin(x).sum(1) + 0.1 * rng.standard_normal(len(x))
    ours, peer = (
        an.GaussianProcess(an.SquaredExponential(), noise_sd=0.1),
        GaussianProcessRegressor(RBF(), alpha=0.01, optimizer=None),
    )
    report(
        f"GP, {len(x):,} rows, sd at 1,000 points",
        lambda: ours.fit(x, y).predict_f(x_new),
        min(repeats, 3),
        "scikit-learn",
        lambda: peer.fit(x, y).predict(x_new, return_std=True),
    )


def no_square_matrix(times: int, repeats: int) -> None:
    X, y = data(200, 50_000 * times)
    report(f"200 rows, {X.shape[1]:,} features, 20 predictions", lambda: model.fit(X, y).predict_f(X[:20] + 1), 1)
    X, y = data(1_000_000 * times, 50)
    exact = model.fit(X[:100_000], y[:100_000])
    report(f"Predictive sd at {len(X):,} points, 50 weights", lambda: exact.predict_y(X), 1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--large", action="store_true")
    large = parser.parse_args().large
    print("| Job | Time | Ratio | Memory beyond the input | Digits claimed |\n|---|---|---|---|---|")
    for jobs in (linear_fits, gaussian_process, no_square_matrix):
        jobs(10 if large else 1, 1 if large else 7)
