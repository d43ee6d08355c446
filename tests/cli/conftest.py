import json
import shlex
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

from pp_bayeslin.cli import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out, parse_constant=lambda name: pytest.fail(f"{name} is not JSON"))


@pytest.fixture
def data(tmp_path, monkeypatch):
    """A table, saved as data.csv in the working folder, beside new.csv."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(3, 1, 40), "g": rng.choice(["=a", "b"], 40)})
    table["y"] = 1 + 2 * table.x + (table.g == "b") + rng.normal(0, 0.5, 40)
    monkeypatch.chdir(tmp_path)
    table.to_csv("data.csv", index=False)
    (tmp_path / "new.csv").write_text("g;x\nb;0,5\n=a;4\n")
    return table


@pytest.fixture
def run(capfd, monkeypatch):
    monkeypatch.delenv("PP_BAYESLIN_TRACEBACK", raising=False)
    monkeypatch.delenv("COLUMNS", raising=False)

    def run(line):
        return Outcome(main(shlex.split(line)), *capfd.readouterr())

    return run


@pytest.fixture
def book(data):
    """GPML 2.8 as printed, for 'y ~ x + g', a prior sd of 10 and a noise sd of 0.5: Φ, the mean, the covariance."""
    phi = np.c_[np.ones(len(data)), data.x, data.g == "b"]
    cov = np.linalg.inv(phi.T @ phi / 0.25 + np.eye(3) / 100)
    return phi, cov @ phi.T @ data.y.to_numpy() / 0.25, cov
