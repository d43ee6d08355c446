"""The cost of a verdict on very many groups: python -m studies.verdict_at_scale [GROUPS]"""

import sys
import tempfile
from pathlib import Path
from time import process_time

import numpy as np
import pandas as pd

import pp_bayeslin as pb


def main(groups: int = 20_000) -> None:
    rng, rows, clock = np.random.default_rng(0), 10 * groups, [process_time()]

    def lap(what: str) -> None:
        clock.append(process_time())
        print(f"{what}: {clock[-1] - clock[-2]:.1f} s", flush=True)

    table = pd.DataFrame({"g": np.arange(rows) % groups, "x": rng.normal(size=rows)})
    table["y"] = rng.normal(1 + 2 * table.x + rng.normal(0, 0.7, groups)[table.g])
    model, X, y = pb.from_formula("y ~ x + (1 | g)", table)
    exact = model.fit(X, y)
    lap("The exact answer")
    draws = exact.joint().sample((4, 1000), seed=1)
    lap("4 × 1000 exact draws")
    result = pb.validate(draws, exact)
    lap("The verdict")
    print(result)
    lap("Its table")
    with tempfile.TemporaryDirectory() as folder:
        pb.write_report(result, Path(folder, "report.html"))
    lap("Its report")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
