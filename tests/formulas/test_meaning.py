"""A formula means what it seems to, or says so."""

import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.interpolate import BSpline

import analytic as an
from pp_bayeslin.formulas import from_formula
from pp_bayeslin.formulas.functions import FROM_R

RNG, ROW = np.random.default_rng(0), np.arange(48)
DATA = pd.DataFrame({"x": RNG.uniform(1, 9, 48), "z": RNG.uniform(2, 9, 48), "y": RNG.normal(size=48)})
DATA = DATA.assign(g=RNG.choice(["a", "b", "c"], 48), b=ROW % 2 == 1, c=ROW % 3 == 0, month=ROW % 12 + 1)
DATA = DATA.assign(code=["1", "2", "10"] * 16, t=pd.date_range("2021-01-01", periods=48, freq="10D"))
DATA = DATA.assign(end=DATA.t + pd.to_timedelta(7 + ROW % 5, "D"))
x, z, b, c = (DATA[name].to_numpy(float) for name in "xzbc")
DAY, YEAR = DATA.t.dt.day_of_year.to_numpy(float), DATA.t.dt.year.to_numpy(float)


def as_file():
    return io.StringIO(DATA.to_csv(index=False).replace("True", "TRUE").replace("False", "FALSE"))


SOURCES = pytest.mark.parametrize("source", [DATA.copy, as_file], ids=["frame", "file"])


def design(terms, data=DATA):
    model, X, _ = from_formula(f"y ~ {terms}", data, "flat", 1.0)
    return model.design(X)


def notes(terms, data=DATA):
    found = from_formula(f"y ~ {terms}", data, "flat", 1.0)[1].attrs["notes"]
    return " ".join(note for note in found if "is a category" not in note)


def fit(formula, data, prior="flat"):
    model, X, y = from_formula(formula, data, prior, 1.0)
    return model.fit(X, y)


@pytest.mark.parametrize(
    ("cause", "all_terms"),
    [
        ("a number beside", ["1/x", "x/2", "2*x", "x + 0*z", "x - 2", "(x-2)^2", "(x+1)^2", "x**(1/2)", "2^x"]),
        ("does not remove the intercept", ["(x-1)^2", "(x - 1)", "(0 + x)", "g*(x-1)", "x:(0 + z)", "x + (-1)"]),
        ("not among the terms", ["x - z", "-x", "1 - x", "(x - z)^2", "x*(1 - x)", "0:x", "log(x) - log(z)"]),
        ("a power is I", ["(x:z)^2", "x^0.5", "x^z", "x/x"]),
        ("but it takes", ["np.log(z, x)", "np.maximum(x, z, y)", "np.exp(x, out=z)", "log(x, base=2)"]),
        ("each comparison in brackets", ["I(x > 1 & b)", "I(b | x > 5)", "I(x > 1 & z < 5)"]),
        ("power is written", ["I(2^x)", "I(x^z)", "I(x^-1)", "I(t.dt.month^t.dt.day)"]),
        ("take true and false", ["I(~x)", "I(~t.dt.month)", "I(b & x)"]),
        (r"write \(x > 1\) & \(x < 5\)", ["I(1 < x < 5)", "I(b and c)", "max(x, 0)"]),
        ("knots must lie", ["bs(x, knots=[3, 60])"]),
        ("'B' is not a level. Did you mean 'b'", ["C(g, Treatment('B'))"]),
        ("scales a category", ["0 + 2:g"]),
        ("outside a group term", ["x || g", "x | g", "x:(1 | g)", "(1 | g):x", "x - (1 | g)"]),
    ],
)
def test_what_would_fit_something_else_is_refused(cause, all_terms):
    for terms in all_terms:
        with pytest.raises(an.InputError, match=cause):
            design(terms)


@pytest.mark.parametrize(
    ("terms", "names"),
    [
        ("x - 1", ["x"]),
        ("-1 + x + -1", ["x"]),
        ("x * z - x - 0", ["Intercept", "z", "x:z"]),
        ("(x + z - z) - y", ["Intercept", "x"]),
        ("0 + b + b:x", ["b", "b:x"]),
    ],
)
def test_removals_and_booleans_keep_their_names(terms, names):
    assert list(fit(f"y ~ {terms}", DATA).names) == names


@SOURCES
def test_arithmetic_is_in_doubles_and_logic_is_on_truths(source):
    expected = {
        "I(t.dt.day_of_year**4)": DAY**4,
        "I(t.dt.year * t.dt.year * t.dt.year)": YEAR**3,
        "np.power(t.dt.year, 4)": YEAR**4,
        "t.dt.year.pow(4)": YEAR**4,
        "I(t.dt.isocalendar().week - 60)": [day.isocalendar().week - 60 for day in DATA.t],
        "I(np.arange(1, 13)[t.dt.month - 1])": [day.month for day in DATA.t],
        "I(end - t)": 7 + ROW % 5,
        "I(x * np.power(10, 20))": x * 1e20,
        "I(np.where(b, 1000, 1)**10)": 1e30**b,
        "I((x > 5) + (z > 5))": 1.0 * (x > 5) + (z > 5),
        "I(-(x > 5))": -1.0 * (x > 5),
        "exp(x > 5)": np.e ** (1.0 * (x > 5)),
        "I(b & c)": b * c,
        "I(b | (x > 5))": np.maximum(b, x > 5),
        "I(b ^ c)": abs(b - c),
        "I(~b)": 1 - b,
        "I(b == 'TRUE')": b,
        "I('12' != month)": ROW % 12 < 11,
        "I(center(x) * center(x))": (x - x.mean()) ** 2,
        "np.where(C(g) == 'a', x, 0)": x * (DATA.g == "a"),
        "poly(t.dt.day_of_year, 4, raw=TRUE)": DAY[:, None] ** [1, 2, 3, 4],
    }
    found = design("0 + " + " + ".join(expected), source())
    np.testing.assert_allclose(found, np.column_stack(list(expected.values())), rtol=1e-13)


WHOLE = st.sampled_from(["t.dt.year", "t.dt.day_of_year", "month", "b", "(x > 5)", "1000"])


@settings(max_examples=25)
@given(st.lists(st.tuples(WHOLE, st.sampled_from("+-*"), st.integers(1, 7)), min_size=1, max_size=3))
def test_whole_numbers_give_what_pythons_exact_integers_do(parts):
    code = "".join(f"{name}**{power} {sign} " for name, sign, power in parts) + "(z > 5)"
    plain, rows = code.replace(".dt", ""), DATA.to_dict("records")
    exact = [float(eval(plain, row)) for row in rows]
    largest = max(float(eval(plain.replace("-", "+"), row)) for row in rows)
    np.testing.assert_allclose(design(f"0 + I({code})")[:, 0], exact, rtol=0, atol=1e-14 * largest)


@SOURCES
def test_levels_are_named_as_the_data_spell_them(source):
    one, two = DATA.code == "1", DATA.code == "2"
    expected = {
        "C(code, Treatment('10'))": [one, two],
        "C(code, Treatment(10))": [one, two],
        "C(code, levels=['10', '2', '1'])": [two, one],
        "C(b, Treatment(True))": [1 - b],
        "C(b, Treatment('TRUE'))": [1 - b],
        "C(b, levels=[True, False])": [1 - b],
    }
    model, _, _ = from_formula("y ~ " + " + ".join(expected), source(), "flat", 1.0)
    np.testing.assert_array_equal(model.design(DATA)[:, 1:].T, np.concatenate(list(expected.values())))


@SOURCES
@pytest.mark.parametrize("terms", ["0 + B", "B/x", "x:B", "B:g", "x + B", "x * B", "0 + g + B", "g + B:g", "0 + x * B"])
def test_a_boolean_gets_a_note_just_where_a_category_would_give_another_model(source, terms):
    ours, as_in_r = (np.linalg.matrix_rank(design(terms.replace("B", one))) for one in ("b", "C(b)"))
    assert ("put it in C()" in notes(terms.replace("B", "b"), source())) == (ours != as_in_r)


@pytest.mark.parametrize(
    "terms", ["S", "0 + S", "0 + S + z", "0 + g + S", "S:g", "0 + S:g", "z * S", "z:S", "0 + S + cr(z, df=3)"]
)
def test_a_spline_gets_a_note_just_where_it_repeats_another_term(terms):
    free, centred = (terms.replace("S", f"cr(x, df=3{more})") for more in ("", ", constraints='center'"))
    is_deficient = np.linalg.matrix_rank(matrix := design(free)) < matrix.shape[1]
    assert ("constraints='center'" in notes(free)) == is_deficient
    matrix = design(centred)
    assert np.linalg.matrix_rank(matrix) == matrix.shape[1]
    assert not notes(centred)


def test_the_advice_for_a_cycle_keeps_january_from_december():
    note = notes("0 + cc(month, df=6)")
    assert "gives 1 and 12 the same value" in note
    advised = f"0 + cc(month, df=6, {note.rpartition('for months, ')[2].rstrip('.')})"
    model, X, _ = from_formula(f"y ~ {advised}", DATA)
    january, december, next_january = model.design(pd.DataFrame({"month": [1, 12, 13]}))
    np.testing.assert_allclose(january, next_january, atol=1e-12)
    assert np.abs(january - december).max() > 0.1
    assert not X.attrs["notes"]


def test_other_doubts_get_a_note():
    assert "not a ratio" in notes("x/z")
    assert "no square" in notes("x * z * x")
    assert "same value in every training row" in notes("I(g == 'B')")
    assert "get no weight" in notes("0 + I(x > 5)")
    assert not notes("g/x + z/g + g * (g + z) + I(x / z)")
    assert not notes("0 + b", DATA.astype({"b": int}))


def test_knots_may_come_in_any_order():
    knots = [*[x.min()] * 4, 3, 6, *[x.max()] * 4]
    expected = BSpline.design_matrix(x, knots, 3).toarray()[:, 1:]
    np.testing.assert_allclose(design("0 + bs(x, knots=[6, 3])"), expected, atol=1e-12)


@pytest.mark.parametrize("name", FROM_R)
def test_the_advice_for_a_function_of_rs_gives_a_design_of_full_rank(name):
    with pytest.raises(an.InputError, match="Write") as refusal:
        design(f"{name}(x)")
    advice = str(refusal.value).partition("Write ")[2].rpartition("as in ")[2].removesuffix(".")
    model, X, _ = from_formula(advice if "~" in advice else f"y ~ {advice}", DATA.assign(x=x.round()))
    assert np.linalg.matrix_rank(model.design(X)) == len(model.features.names()) > 1


@pytest.mark.parametrize(
    "formula",
    ["y ~ scale(x) + t", "scale(y) ~ poly(x, 2) + I(z - z.mean())", "y ~ g * cr(x, df=2, constraints='center')"],
)
def test_an_earlier_posterior_keeps_its_features(formula):
    first = fit(formula, DATA[:24])
    later = DATA[24:].query("g != 'a'")  # so that its first level differs too
    y = pd.concat([DATA.y[:24], later.y])
    y = (y - y[:24].mean()) / y[:24].std() if formula.startswith("scale") else y
    expected = np.linalg.lstsq(first.model.design(DATA.loc[y.index]), y, rcond=None)[0]
    second = fit(formula, later, first)
    assert second.names == first.names
    np.testing.assert_allclose(second.mean, expected, rtol=1e-8)


def test_an_earlier_posterior_keeps_the_order_of_its_weights():
    second = fit("y ~ z + x", DATA[24:], fit("y ~ x + z", DATA[:24]))
    assert second.names == ("Intercept", "x", "z")
    np.testing.assert_allclose(second.mean, np.linalg.lstsq(np.c_[x**0, x, z], DATA.y, rcond=None)[0])


def test_a_level_that_an_earlier_posterior_lacks_must_have_been_listed():
    early, late = DATA.query("g != 'c'"), DATA.query("g == 'c'")
    with pytest.raises(an.InputError, match=r"has the category 'c'.*levels=\['a', 'b', 'c'\]"):
        fit("y ~ g", late, fit("y ~ g", early))
    listed = "y ~ C(g, levels=['a', 'b', 'c'])"
    second = fit(listed, late, fit(listed, early, "normal(0, 1)"))
    np.testing.assert_allclose(second.mean, fit("y ~ g", DATA, "normal(0, 1)").mean)


def test_a_posterior_of_other_weights_is_refused():
    with pytest.raises(an.InputError, match="Use the same terms"):
        fit("y ~ z", DATA, fit("y ~ x", DATA))
    with pytest.raises(an.InputError, match="training rows hold dates"):
        fit("y ~ t", DATA.assign(t=x), fit("y ~ t", DATA))
    plain = an.LinearModel(an.Flat(), noise_sd=1).fit(DATA[["x", "z"]][:24], DATA.y[:24])
    with pytest.raises(an.InputError, match="orders them 'z', 'x'"):
        fit("y ~ 0 + z + x", DATA[24:], plain)
    with pytest.raises(an.InputError, match="takes its meaning from these rows"):
        fit("y ~ 0 + center(x) + z", DATA[24:], plain)
    for prior in (plain, an.Normal(plain.mean, cov=plain.cov)):
        np.testing.assert_allclose(fit("y ~ 0 + x + z", DATA[24:], prior).mean, fit("y ~ 0 + x + z", DATA).mean)


def test_a_number_that_scales_a_term_gets_a_note():
    assert "scales a term by 2" in notes("2:x")
    np.testing.assert_array_equal(design("0 + 2:x")[:, 0], 2 * x)


def test_a_date_compared_with_text_is_told_what_works():
    with pytest.raises(an.InputError, match=r"I\(date.dt.year >= 2000\)"):
        design("I(t >= '2022-01-01')")
    np.testing.assert_array_equal(design("0 + I(t.dt.year >= 2022)")[:, 0], DATA.t >= "2022-01-01")
