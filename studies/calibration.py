"""How often the verdict fails correct draws and catches wrong ones, beside the checks in common use.

    python -m studies.calibration [--runs 1000] [--real-runs 200] [--only REGEX] [--seconds LIMIT] [--out FILE]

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
from pathlib import Path

import numpy as np
from scipy import special, stats

import pp_bayeslin as pb
from pp_bayeslin.validation.statistics.autocorrelation import autocorrelation_time, split_rhat
from studies import calibration_cells as cells
from studies import calibration_kinds as kinds
from studies.calibration_real import REAL

VERSION = 2
EVERY = cells.CORRECT | kinds.CORRECT | cells.WRONG | kinds.WRONG | cells.PLANTED | kinds.OUTSIDE | REAL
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


def judged(made, **more):
    """The verdict on what a cell made."""
    draws, exact, *options = made
    layout = "chain,draw" if isinstance(draws, np.ndarray) else None
    return pb.validate(draws, exact, layout=layout, **(options[0] if options else {}), **more)


def run(name, cell, index):
    result = judged(cell(np.random.default_rng([zlib.crc32(name.encode()), index])))
    plain = name in cells.CORRECT | cells.WRONG | cells.PLANTED or name.startswith("nutpie")
    outcome = {"verdict": result.verdict, "causes": list(result.causes), "peers": peers(result) if plain else []}
    return {"version": VERSION, "cell": name, "run": index, **outcome}


def rate(hits, interval=False):
    text = f"{100 * np.mean(hits):.1f}"
    if interval:
        low, high = stats.binomtest(int(np.sum(hits)), len(hits)).proportion_ci()
        text += f" ({100 * low:.1f}–{100 * high:.1f})"
    return text


def table(names, done, extra=None, with_peers=True):
    """`extra` is a further column: its heading, and whether it counts a run of the named cell."""
    headings = ["Draws", "Runs", "Fail, %", "Pass, %", *(extra or ())[:1], *PEERS * with_peers]
    lines = [headings, ["---"] + ["--:"] * (len(headings) - 1)]
    for name in filter(done.get, names):
        rows = list(done[name].values())
        verdicts = np.array([row["verdict"] for row in rows])
        line = [f"`{name}`" if name in cells.PLANTED else name.replace("*", r"\*"), str(len(rows))]
        line += [rate(verdicts == "fail", True), rate(verdicts == "pass")]
        line += [rate([extra[1](name, row) for row in rows], True)] if extra else []
        lines.append(line + [rate(hits) for hits in zip(*(row["peers"] for row in rows), strict=True) if with_peers])
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def right_cause(name, row):
    return row["causes"][:1] == [name]


def wrong_cause(name, row):
    return row["verdict"] == "fail" and row["causes"] != ["unexplained"]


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
        for name, cell in EVERY.items():
            if not re.search(options.only, name):
                continue
            began = time.monotonic()
            for index in range(options.real_runs if name in REAL else options.runs):
                if index not in done[name] and time.monotonic() - start < options.seconds:
                    done[name][index] = run(name, cell, index)
                    out.write(json.dumps(done[name][index]) + "\n")
            print(f"{name}: {len(done[name])} runs, {time.monotonic() - began:.1f} s", file=sys.stderr)
    for names, options in (
        (cells.CORRECT, {}),
        (kinds.CORRECT, {"with_peers": False}),
        (REAL, {"with_peers": False}),
        (cells.WRONG, {}),
        (kinds.WRONG, {"with_peers": False}),
        (cells.PLANTED, {"extra": ("Right cause, %", right_cause)}),
        (kinds.OUTSIDE, {"extra": ("A cause is named, %", wrong_cause), "with_peers": False}),
    ):
        print(table(names, done, **options))
    if fails := [row for name in kinds.OUTSIDE for row in done[name].values() if row["verdict"] == "fail"]:
        named = rate([wrong_cause("", row) for row in fails], True)
        print(f"Of {len(fails):,} fails outside the list, a cause is named in {named} %.")


if __name__ == "__main__":
    main()
