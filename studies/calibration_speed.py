"""The cost of a verdict: against `az.summary` in the same run, and as the draws grow to a million.

python -m studies.calibration_speed
"""

import time
import tracemalloc

import arviz as az
import numpy as np

import pp_bayeslin as pb
from pp_bayeslin.compat.arviz import to_container
from studies.calibration_cells import gaussian


def seconds(job):
    times = []
    for _ in range(3):
        start = time.process_time()
        job()
        times.append(time.process_time() - start)
    return min(times)


def main():
    rng = np.random.default_rng(0)
    exact = gaussian(rng, 200)
    draws = exact.sample((4, 1000), seed=rng)
    run, narrow = to_container({"w": draws}), exact.mean + 0.9 * (draws - exact.mean)
    peer = seconds(lambda: az.summary(run))
    print(f"4 × 1000 × 200: az.summary (ArviZ {az.__version__}) takes {peer:.2f} s")
    for name, job in {
        "the verdict": lambda: pb.validate(run, exact),
        "the verdict and its table": lambda: pb.validate(run, exact).summary,
        "a fail, its cause and its table": lambda: pb.validate(narrow, exact).summary,
    }.items():
        print(f"  {name}: {seconds(job) / peer:.2f} times that")

    exact = gaussian(rng, 5)
    for size in (10_000, 100_000, 1_000_000):
        draws = exact.sample((4, size // 4), seed=rng)
        cost = seconds(lambda draws=draws: pb.validate(draws, exact))
        tracemalloc.start()
        pb.validate(draws, exact)
        peak = tracemalloc.get_traced_memory()[1] / draws.nbytes
        tracemalloc.stop()
        print(f"{size:,} draws of 5 weights: {1e6 * cost / size:.1f} µs a draw, peak memory {peak:.0f} times the draws")


if __name__ == "__main__":
    main()
