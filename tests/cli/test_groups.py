import shlex

import numpy as np
import pandas as pd
import pytest

FIT = "fit data.csv --formula 'y ~ x + (x | g)' --noise-sd 0.5 --prior 'x|g=normal(0, 0.2)'"


def test_the_table_sums_up_the_groups_and_the_json_has_every_level(run, data):
    pd.DataFrame({"x": [1, 1], "g": ["b", "B"]}).to_csv("other.csv", index=False)
    shown = run(f"{FIT} --predict other.csv")
    lines = [line.split()[0] for line in shown.out.splitlines() if line.strip()]
    assert lines[2:6] == ["Intercept", "x", "1|g_sd", "g_cor[1,x]"]
    assert "1|g" in lines
    assert "1|g[" not in shown.out
    assert "1 new level of 'g' ('B')" in " ".join(shown.err.split())
    fitted = run(f"{FIT} --json").json
    assert fitted["defaults"] == ["Intercept", "x", "1|g_sd", "g_cor[1,x]"]
    assert [group["first"] for group in fitted["groups"]] == [2, 4]
    assert (fitted["names"][5], fitted["prior"][5]) == ("x|g[b]", "normal(0, 0.2)")
    printed = [f"1|g={fitted['prior'][2]}", f"g_cor={fitted['hyper']['g_cor[1,x]']['prior']}"]
    again = run(f"{FIT} --json " + " ".join(shlex.quote(f"--prior={prior}") for prior in printed)).json
    assert again["defaults"] == ["Intercept", "x"]
    np.testing.assert_array_equal(again["sd"], fitted["sd"])


@pytest.mark.slow
def test_the_sleep_study_needs_nothing_but_its_formula(run, reference):
    pytest.importorskip("nutpie")
    data = shlex.quote(str(reference / "real" / "sleepstudy.csv"))
    line = f"check {data} --formula 'Reaction ~ Days + (Days | Subject)' --sampler nutpie --seed 1 --json"
    assert run(line).json["verdict"] == "pass"
