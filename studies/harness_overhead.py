"""What the harness adds to a grid of NUTS runs: `pp-bayeslin bench` against a bare loop of `pm.sample`.

Both are new processes on one core, with the same targets and the same seeds, and so the same leapfrog steps. The
harness also judges and measures every run, and writes it to a file. A first, short pass fills the compiler's cache.
The two run side by side, on two cores, so that drift in a shared machine's speed falls on both.

    python studies/harness_overhead.py [--targets A,B] [--seeds N] [--repeats N]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from time import perf_counter

BARE = """
import json, sys
import pymc as pm
from pp_bayeslin.targets import get_target

twins = {}
for name, seed in json.loads(sys.argv[1]):
    if name not in twins:
        twins[name] = get_target(name).twin
    pm.sample(1000, tune=1000, chains=4, cores=1, model=twins[name], nuts_sampler="pymc", init="jitter+adapt_diag",
              random_seed=seed, progressbar=False, compute_convergence_checks=False)
"""


def seconds(*words: str) -> float:
    environment = os.environ | dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"), "1")
    began = perf_counter()
    subprocess.run([sys.executable, *words], env=environment, check=True, capture_output=True)
    return perf_counter() - began


def harness(targets: str, *options: str) -> tuple[float, list[tuple[str, int]]]:
    """Its seconds, and the seed that it gave each run."""
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "results.jsonl")
        words = ["-m", "pp_bayeslin", "bench", "--targets", targets, "--samplers", "nuts", "--workers", "1"]
        took = seconds(*words, "--out", str(out), *options)
        return took, [(run["target"], run["sampler_seed"]) for run in map(json.loads, out.read_text().splitlines())]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--targets", default="correlated,badly_scaled,eight_schools_centred")
    parser.add_argument("--seeds", default="3")
    parser.add_argument("--repeats", type=int, default=4)
    args = parser.parse_args()
    runs = harness(args.targets, "--seeds", args.seeds, "--draws", "10", "--tune", "10")[1]
    totals = [0.0, 0.0]
    for _ in range(args.repeats):
        with ThreadPoolExecutor() as pool:
            bare = pool.submit(seconds, "-c", BARE, json.dumps(runs))
            pair = harness(args.targets, "--seeds", args.seeds)[0], bare.result()
        totals = [total + took for total, took in zip(totals, pair, strict=True)]
        print(
            f"{len(runs)} runs: harness {pair[0]:.1f} s, bare {pair[1]:.1f} s, {pair[0] / pair[1] - 1:+.1%}", flush=True
        )
    print(f"In all: {totals[0] / totals[1] - 1:+.1%}")


if __name__ == "__main__":
    main()
