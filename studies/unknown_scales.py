"""The time, memory and accuracy of integration over unknown scales.

    python -m studies.unknown_scales [groups] [levels] [nutpie] [many] [units] [--radon FILE]

The radon table (county, floor, log_radon) is that of Gelman and Hill (2006); without it that row is left out.
"""

import argparse
import resource
import time
import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from scipy import integrate, linalg, sparse, stats

import analytic as an
import pp_bayeslin as pb
from analytic.arrays import Array
from studies.engine_speed import seconds
from tests.engine.test_honesty import claimed_and_true_digits


def dummies(levels: Array, values: Array | float = 1.0) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(levels)) * values, (np.arange(len(levels)), levels)))


def whole_answer(model: an.LinearModel | an.GaussianProcess, X: object, y: Array) -> float:
    """The digits, which take every mean and sd to count."""
    return model.fit(X, y).joint().digits


def groups() -> None:
    for count in (290, 2000, 20_000):
        rng, rows = np.random.default_rng(0), 10 * count
        g, x = rng.permutation(rows) % count, rng.normal(size=rows)
        y = 1 + 0.3 * x + 2 * rng.normal(size=count)[g] + rng.normal(size=rows)
        X = sparse.hstack([np.column_stack([np.ones(rows), x]), dummies(g)], format="csr")
        model = an.LinearModel(an.Normal(0, sd=[10, 10] + [an.HalfNormal(5)] * count), noise_sd=an.HalfCauchy(2))
        job = partial(whole_answer, model, X, y)
        digits, peak = job(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
        print(f"{count:,} groups on {rows:,} rows: {seconds(job):.2f} s, {digits} digits, process peak {peak:.0f} MB")


def levels() -> None:
    for noise in (None, 1.0):
        times = []
        for count in (100, 1000):
            rng = np.random.default_rng(0)
            g, x = rng.integers(count, size=20_000), rng.normal(size=20_000)
            table = pd.DataFrame({"g": [f"g{i}" for i in g], "x": x, "y": x + np.sin(g) + rng.normal(size=len(x))})
            times.append(min(seconds(partial(_from_formula, table, noise)) for _ in range(3)))
        known = "known" if noise else "unknown"
        print(
            f"100 and 1,000 levels, {known} noise: {times[0]:.2f} s and {times[1]:.2f} s, {times[1] / times[0]:.1f} ×"
        )


def _from_formula(table: pd.DataFrame, noise: float | None) -> float:
    return whole_answer(*pb.from_formula("y ~ x + g", table, noise_sd=noise))


def against_nutpie(label: str, ours: Callable[[], float], twin: object) -> None:
    import nutpie

    start = time.perf_counter()
    digits, ours_done = ours(), time.perf_counter()
    compiled, compiled_at = nutpie.compile_pymc_model(twin), time.perf_counter()
    sampling = seconds(partial(nutpie.sample, compiled, draws=1000, chains=4, seed=1, progress_bar=False))
    own, compiling = ours_done - start, compiled_at - ours_done
    print(
        f"{label}: {own:.1f} s, {digits} digits; nutpie {compiling:.1f} s to compile and {sampling:.1f} s to sample: "
        f"{own / (compiling + sampling):.2f} ×, or {own / sampling:.2f} × its sampling alone"
    )


def nutpie(radon: str | None) -> None:
    import pymc as pm

    rng = np.random.default_rng(0)
    x = np.sort(rng.uniform(0, 10, 80))
    y = np.sin(x) + 0.2 * rng.normal(size=80)
    for kernel in (an.Matern52, an.SquaredExponential):
        process = an.GaussianProcess(kernel(an.Gamma(2, 1), an.HalfNormal(2)), noise_sd=an.HalfNormal(1))
        against_nutpie(f"{kernel.__name__}, 80 rows", partial(whole_answer, process, x, y), pb.to_pymc(process, x, y))
    if radon is None:
        return
    table = pd.read_csv(radon)
    g, floor, y = pd.factorize(table.county)[0], table.floor.to_numpy(float), table.log_radon.to_numpy()
    X, count = sparse.hstack([np.column_stack([floor**0, floor]), dummies(g), dummies(g, floor)]), g.max() + 1
    sd = [10, 10] + [an.Exponential(1)] * count + [an.Exponential(1)] * count
    with pm.Model() as twin:  # by indexing, as a modeller would write it: our twin's dense design would be slower
        w, tau, z = pm.Normal("w", 0, 10, shape=2), pm.Exponential("tau", 1, shape=2), pm.Normal("z", shape=(count, 2))
        line = (w + tau * z)[g]
        pm.Normal("y", line[:, 0] + line[:, 1] * floor, pm.Exponential("sigma", 1), observed=y)
    model = an.LinearModel(an.Normal(0, sd=sd), noise_sd=an.Exponential(1))
    against_nutpie("Radon's intercepts and slopes", partial(whole_answer, model, X, y), twin)


def many() -> None:
    """A scale for each orthogonal column, and unknown noise. Given the noise, each scale is an integral of its own."""
    for count in (4, 6, 8, 10):
        rng, Q = np.random.default_rng(count), linalg.hadamard(32)[:, 1:count] / 32**0.5
        y = Q @ np.geomspace(0.3, 8, count - 1) + rng.normal(size=32)
        model = an.LinearModel(an.Normal(0, sd=[an.HalfNormal(3) for _ in Q.T]), noise_sd=an.HalfNormal(2))
        start, joint = time.perf_counter(), model.fit(Q, y).joint()
        digits, took, (mean, sd) = joint.digits, time.perf_counter() - start, _nested(Q.T @ y, y @ y, len(y))
        worst = np.abs([joint.mean - mean, joint.sd - sd] / sd).max()
        print(f"{count} unknowns: {took:.1f} s, {digits} digits claimed, worst error {worst:.1e} sd")


def _nested(z: Array, squares: float, rows: int) -> tuple[Array, Array]:
    s, ones = np.linspace(0.3, 3.5, 300)[:, None], np.ones((300, len(z)))

    def terms(t: float) -> Array:
        k, mass = t**2 / (s**2 + t**2), stats.halfnorm(scale=3).pdf(t) * stats.norm(0, np.hypot(s, t)).pdf(z)
        return mass * np.array([ones, k * z, (k * z) ** 2 + k * s**2, t * ones, t**2 * ones])

    total, *given = integrate.quad_vec(terms, 0, 40, epsabs=1e-13)[0]
    p = (
        total.prod(1)
        * (stats.halfnorm(scale=2).pdf(s) * s ** (len(z) - rows) * np.exp((z @ z - squares) / 2 / s**2))[:, 0]
    )
    w, w2, t, t2 = (p @ (x / total) / p.sum() for x in given)
    mean, square = np.hstack([w, p @ s / p.sum(), t]), np.hstack([w2, p @ s**2 / p.sum(), t2])
    return mean, np.sqrt(square - mean**2)


def units() -> None:
    with warnings.catch_warnings(action="error", category=an.AccuracyWarning):
        claimed, true = np.transpose([claimed_and_true_digits(seed) for seed in range(100)])
    print(
        f"{len(true)} problems: {claimed.min()} digits claimed or more, and {(true < claimed).sum()} claims too high; "
        f"the median claim is {np.median(true - claimed):.1f} digits low"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--radon")
    args = parser.parse_args()
    parts = {"groups": groups, "levels": levels, "nutpie": partial(nutpie, args.radon), "many": many, "units": units}
    for name in args.parts or parts:
        parts[name]()
