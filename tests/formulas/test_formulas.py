import io
import json
import pickle

import formulaic
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import analytic as an
from pp_bayeslin.files.tables import Dialect, reader, spool
from pp_bayeslin.formulas import features, from_formula, regression

RNG = np.random.default_rng(0)
DATA = pd.DataFrame({"x": RNG.uniform(1, 9, 60), "z": RNG.normal(size=60), "y": RNG.normal(size=60)})
DATA = DATA.assign(g=RNG.choice(["a", "b", "c"], 60), k=RNG.choice([2, 10, 30], 60))


def design(formula, data=DATA, at=None, **options):
    model, X, _ = from_formula(formula, data, "normal(0, 1)", 1.0, **options)
    return pd.DataFrame(model.design(X if at is None else at), columns=model.features.names())


@pytest.mark.parametrize(
    "terms",
    [
        "x * g + z",
        "0 + g + x:g",
        "(x + z + g)**2",
        "C(k) + C(g, contr.sum) + 2:z",
        "C(g, Treatment('b')):center(x) + scale(z)",
        "C(k, levels=[30, 2, 10]) + np.log(x)",
        "poly(x, 3) + poly(z, 2, raw=True) + I(x**4)",
        "bs(x, df=6) + cr(z, df=4):g",
        "{x > 5} + C(z > 0)",
        "1",
    ],
)
def test_the_design_is_formulaics_at_training_rows_and_new_ones(terms):
    theirs, new = formulaic.model_matrix(terms, DATA), DATA.iloc[[7, 3], ::-1]
    ours = design(f"y ~ {terms}")
    assert list(ours) == list(theirs)
    np.testing.assert_allclose(ours, theirs.astype(float), atol=1e-12)
    np.testing.assert_allclose(design(f"y ~ {terms}", at=new), ours.iloc[[7, 3]], atol=1e-12)


def test_a_summary_keeps_its_training_value():
    new = design("y ~ 0 + I((x - x.mean()) / np.std(x))", at=pd.DataFrame({"x": [0.0, 1.0]}))
    np.testing.assert_allclose(new.iloc[:, 0], (np.arange(2) - DATA.x.mean()) / DATA.x.std(ddof=0))
    knots = "y ~ bs(x, knots=np.quantile(x, [0.3, 0.6]))"
    np.testing.assert_allclose(design(knots, at=DATA[:3]), design(knots)[:3])


def test_whole_numbers_do_not_overflow():
    np.testing.assert_allclose(design("y ~ 0 + I(k**20) + exp10(z)"), np.c_[DATA.k**20.0, 10**DATA.z])


@pytest.mark.parametrize(
    "name", ["body mass", "class", "C", "log", "np", "µ", "体重", "a.b", "1st", 'a"b', "it's", "_use0"]
)
def test_any_name_serves(name):
    data = DATA[["x", "g", "y"]].rename(columns={"x": name})
    np.testing.assert_allclose(design("y ~ . - g", data)[name], DATA.x)
    expected = design("y ~ center(log(x)) + C(g)")
    np.testing.assert_allclose(design(f"y ~ center(log(Q({name!r}))) + C(g)", data), expected)
    np.testing.assert_allclose(design(f"y ~ center(log(`{name}`)) + C(g)", data), expected)


def test_names_and_cells_are_never_run(tmp_path):
    code = f"open({str(tmp_path / 'ran')!r}, 'w')"
    data = pd.DataFrame(
        {code: DATA.x, f"`+{{{code}}}+`": np.where(DATA.z > 0, code, "{0}"), "log(y)": DATA.z, "y": DATA.x}
    )
    np.testing.assert_allclose(design("y ~ .", data).iloc[:, 1:], np.c_[DATA.x, DATA.z <= 0, DATA.z])
    assert not list(tmp_path.iterdir())


def test_dates_are_days_since_the_first_training_day():
    text = "d,y\n2024-03-01,1\n2024-02-28,2\n2024-03-02 12:00,3\n"
    assert design("y ~ d + I(d.dt.month)", io.StringIO(text)).iloc[:, 1:].values.tolist() == [[2, 3], [0, 2], [3.5, 3]]
    for later in ("2025-02-28", pd.Timestamp("2025-02-28 01:00", tz="Europe/Paris")):
        assert design("y ~ d", io.StringIO(text), at=pd.DataFrame({"d": [later]}))["d"].tolist() == [366]


def test_categories_agree_between_files_and_frames():
    from_file = design("y ~ C(k)", io.StringIO(DATA.to_csv()), at=pd.DataFrame({"k": [30.0, 2.0]}))
    assert from_file.to_dict("list") == {"Intercept": [1, 1], "C(k)[T.10]": [0, 0], "C(k)[T.30]": [1, 0]}
    ordered = DATA.assign(g=pd.Categorical(DATA.g, ["c", "unused", "b", "a"]))
    assert list(design("y ~ g", ordered)) == ["Intercept", "g[T.b]", "g[T.a]"]


def test_missing_rows_are_refused_or_counted():
    text = "x,unused,y\n1,,2\n,oops,3\n3,1,NA\n4,2,5\n"
    with pytest.raises(an.InputError, match=r"row 3, column 'x' is missing.*--drop-missing"):
        from_formula("y ~ x", io.StringIO(text))
    _, X, y = from_formula("y ~ x", io.StringIO(text), drop_missing=True)
    assert (X.x.tolist(), y.tolist()) == ([1, 4], [2, 5])
    assert "Dropped 2 of 4 rows" in X.attrs["notes"][0]


WIDE = pd.DataFrame(RNG.normal(size=(3, 40))).add_prefix("v").assign(y=1.0)
MANY = pd.DataFrame({"a": np.arange(200), "b": np.arange(200), "y": 1.0})


@pytest.mark.parametrize(
    ("formula", "data", "cause"),
    [
        ("y ~ xx", DATA, "no column 'xx'. Did you mean 'x'"),
        ("y ~ . - kk", DATA, "no column 'kk'"),
        ("y ~ log(id)", DATA, "no column 'id'"),
        ("y ~ lgo(x)", DATA, "Did you mean 'log'"),
        ("y ~ a b", DATA.rename(columns={"x": "a b"}), "backticks: `a b`"),
        ("x + z", DATA, "one response"),
        ("y + x ~ z", DATA, "one response"),
        ("g ~ x", DATA, "response 'g' must be one column of numbers"),
        ("y ~ 0", DATA, "no weights"),
        ("y ~ log(z)", DATA, r"row \d+: 'log\(z\)' is NaN, where 'z' is -"),
        ("y ~ np.cumsum(x)", DATA, "depends on the other rows"),
        ("y ~ C(g, levels=['a', 'b'])", DATA, r"row \d+: .* has the category 'c', which is not among"),
        ("y ~ x", DATA.assign(x=[*map(str, DATA.x[:59]), "1.o"]), "row 59, column 'x': '1.o' is not a number"),
        ("y ~ x", DATA.assign(x=[f"{x:.2f} kg" for x in DATA.x]), "looks like numbers"),
        ("y ~ k", DATA.astype({"k": str}), "whole numbers stored as text"),
        ("y ~ x", DATA.assign(x=np.inf), "infinity"),
        ("y ~ x", DATA.assign(x=DATA.x * 1e-300, y=DATA.y * 1e100), "change their units"),
        ("y ~ x", DATA.to_numpy(), "must be a DataFrame"),
        ("y ~ poly(k, 3)", DATA, "distinct values, which is 3"),
        ("y - z ~ x", DATA, "Arithmetic goes inside I"),
        ("y ~ x + x^2", DATA, "a power is I"),
        ("y ~ log(x)**2", DATA, "a power is I"),
        ("y ~ x + x:x", DATA, "a power is I"),
        ("y ~ I(x^2)", DATA, "a power is written"),
        ("y ~ x + y", DATA, "both sides"),
        ("y ~ log(x, z)", DATA, "takes one"),
        ("y ~ factor(g)", DATA, "Write C"),
        ("y ~ .", DATA.assign(name=[f"plot-{i}" for i in range(1000, 1060)]), "'name' has 60 different texts"),
        ("y ~ poly(x, 10**9)", DATA, "degree must be a whole number from 1 to 100"),
        ("y ~ bs(x, df=10**9)", DATA, "df must be a whole number from 1 to 1,000"),
        ("y ~ (.)**5", WIDE, "limit is 10,000"),
        ("y ~ " + "*".join(WIDE.columns[:40]), WIDE, "limit is 10,000"),
        ("y ~ (x + z)**999999999", DATA, "limit is 200,000"),
        ("y ~ C(a):C(b)", MANY, "40,000 columns"),
    ],
)
def test_refusals(formula, data, cause):
    with pytest.raises(an.InputError, match=cause):
        from_formula(formula, data)


@pytest.mark.parametrize(
    ("new", "cause"),
    [
        (pd.DataFrame({"x": [5], "g": ["B"]}), "X_new, row 0: 'g' has the category 'B'.*Did you mean 'b'"),
        (pd.DataFrame({"x": [5]}), "X_new has no column 'g'"),
        (pd.DataFrame({"x": ["five"], "g": ["a"]}), "training rows hold numbers"),
        (pd.DataFrame({"x": [50], "g": ["a"]}), "extrapolation='extend'"),
        (np.ones((1, 2)), "must be a DataFrame"),
    ],
)
def test_refusals_at_new_rows(new, cause):
    model, X, y = from_formula("y ~ bs(x, df=4) + g", DATA, noise_sd=1)
    with pytest.raises(an.InputError, match=cause):
        model.fit(X, y).predict_f(new)


PIECES = [*"xzgk10.+-*:/^()`{}[]|~, ", "**", "C(", "poly(", "log(", "I(", "%in%", "2", "'a'", "x + g"]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=7).map("".join))
def test_any_formula_gives_a_design_or_a_clear_error(terms):
    try:
        assert np.isfinite(design("y ~ " + terms, DATA[:12]).to_numpy()).all()
    except an.InputError as error:
        assert len(str(error)) > 20  # noqa: PT017


def test_a_model_can_be_sent_to_another_process():
    model, X, _ = from_formula("y ~ poly(x, 2) * C(g, contr.sum)", DATA)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model.features))(X[:2]), model.design(X[:2]))


@pytest.mark.parametrize("terms", ["poly(x, 10, raw=True)", " + ".join(f"I(x**{k})" for k in range(1, 11))])
def test_raw_powers_keep_their_digits(reference, terms):
    certified = json.loads((reference / "nist" / "certified.json").read_text())["Filip"]
    model, X, y = from_formula(f"y ~ {terms}", reference / "nist" / "Filip.csv", "flat", 1.0)
    np.testing.assert_allclose(model.fit(X, y).mean, np.array(certified["estimates"], float), rtol=1e-12)


@pytest.mark.parametrize("form", ["csv", "parquet"])
@pytest.mark.parametrize("noise_sd", [0.5, None])
def test_a_streamed_file_gives_the_answer_in_memory(tmp_path, monkeypatch, form, noise_sd):
    rng = np.random.default_rng(2)
    # Sorted, so that no one block has every level, the whole range, or the earliest date.
    data = pd.DataFrame({"x": np.sort(rng.gamma(2, size=900)), "g": np.repeat(["c", "a", "b"], 300)})
    data = data.assign(z=rng.normal(size=900), y=rng.normal(size=900), d=pd.date_range("2020", periods=900)[::-1])
    getattr(data, f"to_{form}")(path := tmp_path / "data", index=False)
    formula = "scale(y) ~ bs(x, df=5) + poly(z, 2) * g + center(x):z + d"
    model, X, y = from_formula(formula, data, noise_sd=noise_sd)
    whole = model.fit(X, y)

    for module, name in [(reader, "BLOCK_CELLS"), (spool, "IN_MEMORY"), (regression, "MOST_IN_MEMORY")]:
        monkeypatch.setattr(module, name, 500)
    monkeypatch.setattr(features, "BLOCK_ENTRIES", 1500)
    steps = []
    with regression.open_regression(formula, path, None, noise_sd, Dialect(), False, lambda *s: steps.append(s)) as r:
        streamed = r.fit()
    assert sum(task == "Fitting" for task, _ in steps) > 8
    assert streamed.names == whole.names
    np.testing.assert_allclose([streamed.mean, streamed.sd], [whole.mean, whole.sd], rtol=1e-8)
    np.testing.assert_allclose(streamed.log_evidence, whole.log_evidence, rtol=1e-10)
    np.testing.assert_allclose(streamed.predict_f(X[:3]).mean, whole.predict_f(X[:3]).mean, rtol=1e-8)


def test_a_header_that_starts_like_a_comment():
    X = from_formula("y ~ `# of cars`", io.StringIO("# of cars,y\n1,2\n2,3\n4,3\n"))[1]
    assert X["# of cars"].tolist() == [1, 2, 4]


def test_numbers_as_categories_keep_their_order_under_decimal_commas():
    text = "dose;y\n10,5;1\n2,5;2\n0,125;3\n"
    commas, points = (design("y ~ C(dose)", io.StringIO(each)) for each in (text, text.replace(",", ".")))
    assert list(commas) == ["Intercept", "C(dose)[T.2.5]", "C(dose)[T.10.5]"]
    assert commas.equals(points)
