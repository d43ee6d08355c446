"""Tables that read, but may not mean what they seem to: each gets a note, whose advice works."""

import ast
import io
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from analytic import InputError
from pp_bayeslin import from_formula, load_dataset
from pp_bayeslin.files.tables import reader
from tests.files.test_tables import read

RNG = np.random.default_rng(0)
SITES = pd.DataFrame({"x": RNG.uniform(1, 30, 24).round(2), "y": RNG.normal(20, 2, 24).round(2)})
MONTHS = pd.date_range("2022-01", periods=30, freq="MS")


def notes(table):
    return " ".join(table.attrs["notes"])


def advice(message):
    name, value = re.search(r"in Python, (\w+)=(.*?)\)", message).groups()
    return {name: ast.literal_eval(value)}


def with_row(table, at, row):
    return pd.concat([table[:at], row.to_frame().T, table[at:]]).to_csv(index=False)


@given(st.integers(0, 24), st.sampled_from(["sum", "mean"]))
def test_a_summary_is_found_at_any_place(at, statistic):
    table = read(with_row(SITES, at, SITES.agg(statistic).round(4)))
    assert f"row {at + 2} holds the {statistic} of the other rows" in notes(table)
    assert len(table) == 25


@pytest.mark.parametrize("statistics", [["sum"], ["mean"], ["mean", "std"], ["sum", "mean", "std", "max"]])
@pytest.mark.parametrize("below", ["", "\nSource: the lab\n"])
def test_the_advice_leaves_a_footer_of_summaries_out(statistics, below):
    text = pd.concat([SITES, SITES.agg(statistics).round(2)]).to_csv(index=False) + below
    table = read(text, **advice(notes(read(text))))
    assert (table.to_dict("list"), notes(table)) == (SITES.to_dict("list"), "")


def test_a_summary_can_be_kept_in_silence():
    assert notes(read(with_row(SITES, 24, SITES.sum()), skip_footer=0)) == ""


def test_subtotals():
    parts = [part for group in (SITES[:8], SITES[8:]) for part in (group, group.agg(["sum"]))]
    assert "row 10 holds the sum of the rows above it" in notes(read(pd.concat(parts).to_csv(index=False)))


def test_a_total_of_unrounded_values_in_some_columns_only():
    exact = pd.DataFrame(np.random.default_rng(1).uniform(1, 30, (24, 4)))
    total = exact.sum().where([True, True, False, False], [0, 0, np.nan, 7.7])
    assert "holds the sum" in notes(read("a,b,c,d\n" + with_row(exact.round(1), 24, total.round(1)).partition("\n")[2]))


@pytest.mark.parametrize(("at", "statistic"), [(2500, "sum"), (3000, "mean")])
def test_a_summary_in_a_later_block(monkeypatch, at, statistic):
    monkeypatch.setattr(reader, "BLOCK_CELLS", 1400)
    table = pd.DataFrame(np.random.default_rng(2).gamma(3, size=(3000, 2)).round(3), columns=["x", "y"])
    assert f"row {at + 2} holds the {statistic}" in notes(read(with_row(table, at, table.agg(statistic))))


def test_a_frame_with_margins_is_noted_by_its_label():
    _, X, _ = from_formula("y ~ x", pd.concat([SITES, SITES.agg(["sum"]).set_axis(["All"])]), noise_sd=1)
    assert "row All holds the sum" in notes(X)


@pytest.mark.parametrize("name", ["stackloss", "longley", "mauna_loa"])
def test_real_tables_get_no_note(name):
    assert notes(read(load_dataset(name).to_csv(index=False))) == ""


@pytest.mark.parametrize("rows", [5, 7, 12, 101])
@pytest.mark.parametrize("ends", [(0, 1), (-1, 2), (1, 0)])
def test_a_grid_without_noise_is_no_summary(rows, ends):
    x = np.linspace(*ends, rows)
    assert notes(read(pd.DataFrame({"x": x, "y": np.pi * x, "one": np.e}).to_csv(index=False))) == ""


@pytest.mark.parametrize(
    "text",
    [
        "x y z\n1\t2.5\t3\n4\t5\t6\n",
        "x\ty\tz\n1 2.5 3\n4 5 6\n",
        "x\ty z\n1\t2.5 3\n4\t5 6\n",
        "x\ty z\n1\t\t2.5 3\n4 \t5\t6\n",
        "Trial\n\nx\ty\tz\n1\t\t2.5\t3\n4\t5\t\t6\n",
        "x\ty z\n1 2,5\t3\n4\t5,0 6\n",
    ],
)
def test_tabs_and_spaces_mixed(text):
    assert read(text).to_dict("list") == {"x": [1, 4], "y": [2.5, 5], "z": [3, 6]}


def test_a_header_that_is_one_name_short_unless_a_space_splits_it():
    text = "year\tpeople count\n1950\t900\t30\n1951\t907\t31\n"
    with pytest.raises(InputError, match="--sep tab") as refusal:
        read(text)
    assert list(read(text, **advice(str(refusal.value)))) == ["year", "people", "count"]
    assert list(read(text, sep="tab")) == ["year", "people count"]


@pytest.mark.parametrize("rows", [(2, 5, 9), (51, 52, 53), (3, 1, 2)])
def test_the_row_names_of_a_subset_or_a_sorted_frame(rows):
    table = read("x\tbody mass\n" + "".join(f"{row}\t{i}\t{i + 0.5}\n" for i, row in enumerate(rows)))
    assert table.to_dict("list") == {"x": [0, 1, 2], "body mass": [0.5, 1.5, 2.5]}
    assert "--sep space" in notes(table)


def test_a_decimal_comma_is_not_advised_where_another_column_would_refuse_it():
    note = notes(read("x,y\n1.200,1.5\n981,2.5\n"))
    assert "marks thousands" in note
    assert "--decimal" not in note


@pytest.mark.parametrize(
    ("text", "names", "noted"),
    [
        ("x\tbody mass\n1\t5\t6\n2\t7\t8\n", ["x", "body mass"], True),
        ("body mass\ty\n1.5 2.5\t5\n2.5 3\t6\n", ["body", "mass", "y"], True),
        ("body mass\ty\n1 234\t5\n2 345\t6\n", ["body mass", "y"], True),
        ("start time\ty\n2024-01-13 10:00\t5\n2024-01-14 10:00\t6\n", ["start time", "y"], False),
        ("when\ty\n2024-01-13 10:00\t\n2024-01-14 10:00\t\n", ["when", "y"], False),
        ("\tbody mass\ty\n0\t5\t6\n1\t7\t8\n", ["body mass", "y"], False),
    ],
)
def test_spaces_inside_the_cells_of_a_table_with_tabs(text, names, noted):
    table = read(text)
    assert (list(table), "--sep space" in notes(table)) == (names, noted)


@pytest.mark.parametrize("form", ["%b-%y", "%b %y", "%b-%Y", "%m/%Y", "%m.%Y", "%Y/%m", "%YM%m", "%Y%m", "%Y%m%d"])
def test_what_looks_like_dates_is_read_so_on_request(form):
    cells = list(MONTHS.strftime(form))
    text = "t,y\n" + "".join(f"{cell},195811{i % 2}\n" for i, cell in enumerate(cells))
    table = read(text)
    assert table.t.tolist() == [float(cell) if cell.replace(".", "").isdigit() else cell for cell in cells]
    dated = read(text, **advice(notes(table)))
    assert (dated.t.tolist(), dated.y.tolist()) == (list(MONTHS), table.y.tolist())


def test_two_formats_and_an_order_together():
    table = read("a,b,c\nJan-24,20240101,01/02/2024\n", dates=["%b-%y", "%Y%m%d", "month-first"])
    assert table.iloc[0].tolist() == [pd.Timestamp(2024, 1, day) for day in (1, 1, 2)]


@pytest.mark.parametrize("parquet", [False, True])
def test_dates_stored_as_whole_numbers(parquet):
    frame = pd.DataFrame({"t": MONTHS.strftime("%Y%m%d").astype(int), "y": np.sin(range(30))})

    def rows(**options):
        return from_formula("y ~ t", io.BytesIO(frame.to_parquet()) if parquet else frame, noise_sd=1, **options)[1]

    assert rows().t.tolist() == frame.t.tolist()
    assert rows(**advice(notes(rows()))).t.tolist() == list(MONTHS)


@pytest.mark.parametrize("form", ["%b-%y", "%m/%Y"])
def test_months_that_are_refused_as_a_category_get_the_advice(form):
    with pytest.raises(InputError, match=f"--dates {form}"):
        from_formula("y ~ t", pd.DataFrame({"t": MONTHS.strftime(form), "y": np.sin(range(30))}))


@pytest.mark.parametrize(
    ("text", "form", "cause"),
    [
        ("t\nJan-24\nFeb-24\nMrz-24\n", "%b-%y", "row 4.*not a date"),
        ("t\n20240115\n20240116\n2024117\n", "%Y%m%d", "row 4.*not a date"),
        ("t\nJan-24\nFeb-58\n", "%b-%y", "row 3.*this century or the last"),
        ("t\n1\n", "dayfirst", "dates must be"),
        ("t\n1\n", "%Y", "a year and a month"),
        ("t\n1\n", "%Y%m%Q", "dates must be"),
    ],
)
def test_a_cell_or_a_format_that_does_not_fit(text, form, cause):
    with pytest.raises(InputError, match=cause):
        read(text, dates=form)


@pytest.mark.parametrize("cells", ["20241315 20249999", "12345678 20240115", "abc-24 xyz-25", "13/2024 14/2024"])
def test_codes_that_are_no_dates_get_no_note(cells):
    assert notes(read("t,y\n" + "".join(f"{cell},1\n" for cell in cells.split()))) == ""


@pytest.mark.parametrize("text", ["x,y\n1.200,1\n981,2\n", "x\ty\n1.200\t1\n981\t2\n", "x;y\n1,200;1\n981;2\n"])
def test_thousands_that_read_as_decimals(text):
    table = read(text)
    assert table.x.tolist() == [1.2, 981]
    table = read(text, **advice(notes(table)))
    assert table.x.tolist() == [1200, 981]


@pytest.mark.parametrize("cells", ["1.200 9.810", "1.200 981 0.125", "1.200 981 1.25", "1.200 1981", "1.200 0"])
def test_decimals_that_cannot_be_thousands_get_no_note(cells):
    assert notes(read("x,y\n" + "".join(f"{cell},1\n" for cell in cells.split()))) == ""
