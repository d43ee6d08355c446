"""What the harness adds to a grid of NUTS runs: `pp-bayeslin bench` against a bare loop of `pm.sample`.

Both are new processes on one core, with the same targets and the same seeds, and so the same leapfrog steps. The
harness also judges and measures every run, and writes it to a file. A first, short pass fills the compiler's cache.

    python benchmarks/harness_overhead.py [--targets A,B] [--seeds N] [--repeats N]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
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
    parser.add_argument("--repeats", type=int, default=2)
    args = parser.parse_args()
    harness(args.targets, "--seeds", "1", "--draws", "10", "--tune", "10")
    for _ in range(args.repeats):
        with_harness, runs = harness(args.targets, "--seeds", args.seeds)
        bare = seconds("-c", BARE, json.dumps(runs))
        added = with_harness / bare - 1
        print(f"{len(runs)} runs: bare {bare:.1f} s, harness {with_harness:.1f} s, {added:+.1%}", flush=True)


if __name__ == "__main__":
    main()
