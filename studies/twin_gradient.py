"""The cost of a twin's gradient, with its likelihood row by row and compressed.

Run ``OMP_NUM_THREADS=1 python studies/twin_gradient.py``. The exit status is 1 if a ratio is under 50.
"""

import sys
import timeit
from functools import partial

import numpy as np

import analytic as an
from pp_bayeslin.twins import to_pymc

TARGET = 50


def measure(rows, size, noise_sd):
    rng = np.random.default_rng(0)
    X, w = rng.normal(size=(rows, size)), rng.normal(size=size)
    y, model = X @ w + rng.normal(size=rows), an.LinearModel(an.Normal(0, sd=10), noise_sd=noise_sd)
    point, calls = np.r_[[0.0] * len(model.unknowns), w], []
    for compress in (False, True):
        # This is the function that PyMC's NUTS calls at every step.
        function = to_pymc(model, X, y, compress=compress).logp_dlogp_function(ravel_inputs=True)._pytensor_function
        function.trust_input = True
        calls.append(partial(function, point))
    whole, compressed = (float(call()[0]) for call in calls)
    # The two take turns, and the best round of each counts, so that a busy machine favours neither.
    rounds = [[timeit.timeit(call, number=n) / n for call, n in zip(calls, (5, 500), strict=True)] for _ in range(15)]
    return *np.min(rounds, axis=0), abs(compressed / whole - 1)


def main():
    print("| Rows × weights | Noise | Row by row | Compressed | Ratio | Relative difference in log density |")
    print("|---|---|---|---|---|---|")
    ratios = []
    for rows, noise_sd in ((100_000, 1.0), (100_000, an.HalfNormal(2)), (1_000_000, 1.0)):
        slow, fast, difference = measure(rows, 20, noise_sd)
        ratios.append(slow / fast)
        noise = "known" if isinstance(noise_sd, float) else "unknown"
        times = f"{1e6 * slow:,.0f} µs | {1e6 * fast:.1f} µs"
        print(f"| {rows:,} × 20 | {noise} | {times} | {ratios[-1]:,.0f} | {difference:.0e} |")
    return int(min(ratios) < TARGET)


if __name__ == "__main__":
    sys.exit(main())
