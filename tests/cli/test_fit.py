import io
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy

from pp_bayeslin.files.tables import reader
from pp_bayeslin.formulas import from_formula

FIT = "fit data.csv --formula 'y ~ x + g' --prior 'normal(0, 10)' --noise-sd 0.5"


def test_the_answer_is_the_books(run, data, book):
    phi, mean, cov = book
    fitted = run(f"{FIT} --predict new.csv --output out.csv --json").json
    assert (fitted["version"], fitted["names"]) == (1, ["Intercept", "x", "g[T.b]"])
    np.testing.assert_allclose([fitted["mean"], fitted["sd"]], [mean, np.sqrt(cov.diagonal())], rtol=1e-10)
    evidence = scipy.stats.multivariate_normal(cov=100 * phi @ phi.T + 0.25 * np.eye(40)).logpdf(data.y)
    assert fitted["log_evidence"] == pytest.approx(evidence, rel=1e-9)
    new = np.array([[1, 0.5, 1], [1, 4, 0]])
    variance, written = (new @ cov @ new.T).diagonal(), pd.read_csv("out.csv")
    np.testing.assert_allclose(fitted["predictions"]["f"]["sd"], np.sqrt(variance))
    np.testing.assert_allclose(written[["f_mean", "y_sd"]], np.c_[new @ mean, np.sqrt(variance + 0.25)])
    assert written.g.tolist() == ["b", "'=a"]


def test_the_reference_prior_gives_least_squares_intervals(run, data):
    ols = pytest.importorskip("statsmodels.formula.api").ols("y ~ x", data).fit()
    fitted = run("fit data.csv --formula 'y ~ x' --prior flat --noise-sd jeffreys --json").json
    np.testing.assert_allclose(np.c_[fitted["low"], fitted["high"]], ols.conf_int(), rtol=1e-7)
    assert fitted["log_evidence"] is None


def test_the_defaults_that_are_printed_are_those_used_and_pythons(run, data):
    fitted = run("fit data.csv --formula 'y ~ x + g' --json").json
    assert fitted["defaults"] == ["Intercept", "x", "g[T.b]", "noise_sd"]
    priors = " ".join(shlex.quote(f"--prior={n}={p}") for n, p in zip(fitted["names"], fitted["prior"], strict=True))
    typed = run(f"fit data.csv --formula 'y ~ x + g' {priors} --noise-sd '{fitted['noise_sd']}' --json").json
    assert (typed["mean"], typed["hyper"], typed["defaults"]) == (fitted["mean"], fitted["hyper"], [])
    model, X, y = from_formula("y ~ x + g", data)
    assert model.fit(X, y).mean.tolist() == fitted["mean"]
    shown = run("fit data.csv --formula 'y ~ x + g'").out
    assert all(prior in shown for prior in (*fitted["prior"], fitted["noise_sd"]))
    assert f"{fitted['hyper']['noise_sd']['mean']:.4f}"[:-1] in shown


def test_a_default_that_matters_is_pointed_out(run, data):
    assert "default priors shape" in run("fit data.csv --formula 'y ~ x + I(2 * x)' --noise-sd 1").err
    assert "default priors shape" not in run("fit data.csv --formula 'y ~ x' --noise-sd 1").err


def test_a_moment_that_does_not_exist_is_null(run, data):
    data[:4].to_csv("few.csv")
    outcome = run("fit few.csv --formula 'y ~ x' --prior flat --noise-sd jeffreys --json")
    assert (outcome.status, outcome.json["sd"]) == (0, [None, None])


def test_standard_input(run, data, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(data.to_csv(sep="\t").encode("utf-16"))))
    assert run(FIT.replace("data.csv", "-") + " --json").json["mean"] == run(FIT + " --json").json["mean"]


def test_a_long_file_shows_progress_on_standard_error(run, data, monkeypatch):
    monkeypatch.setattr(reader, "BLOCK_CELLS", 3000)
    pd.concat([data] * 100).to_csv("data.csv", index=False)
    outcome = run(FIT + " --json")
    assert outcome.json["rows"] == 4000
    assert "Reading" in outcome.err


def test_names_stay_text_in_a_terminal(run, data):
    data.rename(columns={"x": "[/red]\x1b[2J:smile:"}).to_csv("data.csv", index=False)
    outcome = run("fit data.csv --formula 'y ~ .' --noise-sd 1")
    assert r"[/red]\x1b[2J:smile:" in outcome.out
    assert "\x1b" not in outcome.out + outcome.err


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("", "name a command"),
        ("fti", "invalid choice"),
        ("fit data.csv", "--formula"),
        ("fit date.csv --formula y~x", "Did you mean 'data.csv'"),
        ("fit . --formula y~x", "cannot read"),
        ("fit data.csv --formula y~z", "no column 'z'"),
        ("fit data.csv --formula y~x --noise-sd -1", "negative"),
        ("fit data.csv --formula y~x --noise-sd nan", "--noise-sd"),
        ("fit data.csv --formula y~x --prior laplace(0,1)", "normal(mean, sd) or flat"),
        ("fit data.csv --formula y~x+I(2*x) --prior flat --noise-sd 1", "flat"),
        ("fit data.csv --formula y~x --output out.csv", "needs --predict"),
        ("fit data.csv --formula y~x --predict new.csv --output data.csv", "would replace"),
        ("fit data.csv --formula y~log(x-0.6) --predict new.csv", "new.csv, row 2"),
        ("fit data.csv --formula I(2*x)~x", "fits the rows exactly"),
        ("fit - --formula y~x --predict -", "both"),
        ("fit data.csv --formula y~x --encoding rot13", "not known"),
    ],
)
def test_bad_input_is_status_2_with_no_traceback(run, data, line, cause):
    before, outcome = Path("data.csv").read_bytes(), run(line)
    assert (outcome.status, outcome.out) == (2, "")
    assert cause in outcome.err
    assert "Traceback" not in outcome.err
    assert run(f"{line} --json").json["status"] == 2
    assert Path("data.csv").read_bytes() == before


def test_predictions_are_written_beside_the_whole_of_each_new_row(run, data):
    Path("new.csv").write_text("id,g,x,y,memo\n007,b,1,-2.5,-1+1\n008,b,,3,\n009,b,2,,\n")
    assert run(f"{FIT} --predict new.csv --drop-missing --output out.csv").status == 0
    written = [line.split(",")[:5] for line in Path("out.csv").read_text().splitlines()]
    assert written == [["id", "g", "x", "y", "memo"], ["007", "b", "1.0", "-2.5", "'-1+1"], ["009", "b", "2.0", "", ""]]


def test_a_model_with_no_column_predicts(run, data):
    predictions = run("fit data.csv --formula 'y ~ 1' --prior flat --noise-sd 1 --predict new.csv --json").json
    assert predictions["predictions"]["f"]["mean"] == pytest.approx([data.y.mean()] * 2)
