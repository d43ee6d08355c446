"""How often the verdict fails correct draws and catches wrong ones, beside the checks in common use.

    python studies/calibration.py [--runs 1000] [--real-runs 200] [--only REGEX] [--seconds LIMIT] [--out FILE]

Each run is appended to --out as it ends, and the same command does only what is missing. Delete that file after
changing the validator. The tables go to standard output.
"""

import argparse
import json
import re
import sys
import tempfile
import time
import zlib
from collections import defaultdict
from functools import cache, partial
from pathlib import Path

import numpy as np
from calibration_cells import CORRECT, PLANTED, WRONG, schools, schools_model
from scipy import special, stats

import analytic as an
import pp_bayeslin as pb
from pp_bayeslin.validation.statistics.autocorrelation import autocorrelation_time, split_rhat

VERSION = 1
PEERS = ("10% tolerance", "some z > 3", "KS", "R-hat > 1.01")


def peers(result):
    """Whether each common check rejects. They get normal scores, and so suffer nothing from units or heavy tails."""
    z = np.concatenate([part.distribution.normal_scores(part.draws) for part in result.parts], axis=2)
    if not np.isfinite(z).all():
        return [True] * len(PEERS)
    z = np.ascontiguousarray(np.moveaxis(z, 2, 0))
    mean, (variance, tau), size = z.mean(axis=(1, 2)), autocorrelation_time(z), z[0].size
    distance = np.abs(special.ndtr(np.sort(z.reshape(len(z), -1))) - (np.arange(size) + 0.5) / size).max() + 0.5 / size
    return [
        bool(max(np.abs(mean).max(), np.abs(np.sqrt(variance) - 1).max()) > 0.1),
        bool((mean**2 > 9 * variance * tau / size).any()),
        bool(special.kolmogorov(np.sqrt(size) * distance) * len(z) < 0.01),  # Bonferroni over the coordinates
        bool(max(split_rhat(z).max(), split_rhat(np.abs(z)).max()) > 1.01),
    ]


@cache
def compiled(name):
    import nutpie

    if name == "regression":
        rng = np.random.default_rng(0)
        X = rng.normal(size=(50, 5)) + 0.7 * rng.normal(size=(50, 1))
        model, y = an.LinearModel(prior=an.Normal(0, sd=2), noise_sd=0.5), rng.normal(X.sum(axis=1), 0.5)
        return nutpie.compile_pymc_model(pb.to_pymc(model, X, y)), model.fit(X, y)
    return nutpie.compile_pymc_model(pb.to_pymc(*schools_model(), form=name)), schools()


def nuts(rng, name):
    import nutpie

    model, exact = compiled(name)
    return nutpie.sample(model, seed=int(rng.integers(1 << 31)), chains=4, cores=1, progress_bar=False), exact


REAL = {
    "nutpie, 5 weights": partial(nuts, name="regression"),
    "nutpie, eight schools, non-centred": partial(nuts, name="non_centred"),
    "nutpie, eight schools, centred": partial(nuts, name="centred"),
}


def run(name, cell, index):
    draws, exact = cell(np.random.default_rng([zlib.crc32(name.encode()), index]))
    result = pb.validate(draws, exact, layout="chain,draw" if isinstance(draws, np.ndarray) else None)
    outcome = {"verdict": result.verdict, "cause": next(iter(result.causes), None), "peers": peers(result)}
    return {"version": VERSION, "cell": name, "run": index, **outcome}


def rate(hits, interval=False):
    text = f"{100 * np.mean(hits):.1f}"
    if interval:
        low, high = stats.binomtest(int(np.sum(hits)), len(hits)).proportion_ci()
        text += f" ({100 * low:.1f}–{100 * high:.1f})"
    return text


def table(names, done, causes=False):
    headings = ["Draws", "Runs", "Fail, %", "Pass, %", *(["Right cause, %"] if causes else []), *PEERS]
    lines = [headings, ["---"] + ["--:"] * (len(headings) - 1)]
    for name in filter(done.get, names):
        rows = list(done[name].values())
        verdicts = np.array([row["verdict"] for row in rows])
        line = [f"`{name}`" if causes else name.replace("*", r"\*"), str(len(rows))]
        line += [rate(verdicts == "fail", True), rate(verdicts == "pass")]
        line += [rate([row["cause"] == name for row in rows], True)] if causes else []
        lines.append(line + [rate(hits) for hits in zip(*(row["peers"] for row in rows), strict=True)])
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=1000, help="runs in each simulated cell")
    parser.add_argument("--real-runs", type=int, default=200, help="runs of each real sampler")
    parser.add_argument("--only", default="", help="run only the cells whose name this regular expression finds")
    parser.add_argument("--seconds", type=float, default=np.inf, help="stop after this long")
    parser.add_argument("--out", type=Path, default=Path(tempfile.gettempdir()) / "pp_bayeslin_calibration.jsonl")
    options, start = parser.parse_args(), time.monotonic()

    done = defaultdict(dict)
    text = options.out.read_text() if options.out.exists() else ""
    for line in text.splitlines():
        if line.endswith("}") and (row := json.loads(line))["version"] == VERSION:  # a killed run may leave half a line
            done[row["cell"]][row["run"]] = row
    with options.out.open("a", buffering=1) as out:
        out.write("\n")
        for name, cell in (CORRECT | WRONG | PLANTED | REAL).items():
            if not re.search(options.only, name):
                continue
            began = time.monotonic()
            for index in range(options.real_runs if name in REAL else options.runs):
                if index not in done[name] and time.monotonic() - start < options.seconds:
                    done[name][index] = run(name, cell, index)
                    out.write(json.dumps(done[name][index]) + "\n")
            print(f"{name}: {len(done[name])} runs, {time.monotonic() - began:.0f} s", file=sys.stderr)
    print(table(CORRECT, done), table(REAL, done), table(WRONG, done), table(PLANTED, done, causes=True), sep="\n")


if __name__ == "__main__":
    main()
