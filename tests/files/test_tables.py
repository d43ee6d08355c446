import csv
import gzip
import io
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from xopen import xopen

from analytic import InputError
from pp_bayeslin.files import load_dataset, read_table
from pp_bayeslin.files.tables import lines, reader

ROWS = [["größe", "body mass", "site", "y"], ["1.5", "-20", "café", "1234.25"], ["2.25", "3e2", "far east", "7"]]
ROWS += [["0.125", "4", "café", "-0.5"]]
EXPECTED = {
    "größe": [1.5, 2.25, 0.125],
    "body mass": [-20, 300, 4],
    "site": ["café", "far east", "café"],
    "y": [1234.25, 7, -0.5],
}


def joined(sep=",", end="\n", rows=ROWS):
    return "".join(sep.join(row) + end for row in rows)


def read(text, /, **options):
    return read_table(io.BytesIO(text if isinstance(text, bytes) else text.encode()), **options)


def as_r_writes(sep, corner):
    header = sep.join(corner + [f'"{name}"' for name in ROWS[0]])
    body = [sep.join([f'"{i}"', a, b, f'"{c}"', d]) for i, (a, b, c, d) in enumerate(ROWS[1:], 1)]
    return "\n".join([header, *body])


def saved(write):
    file = io.BytesIO()
    write(pd.DataFrame(EXPECTED), file)
    return file.getvalue()


FORMS = {
    "commas": joined(),
    "decimal commas": joined(";").replace(".", ","),
    "semicolons and points": joined(";"),
    "tabs and decimal commas": joined("\t").replace(".", ","),
    "bars": joined("|"),
    "sep line": "sep=;\n" + joined(";"),
    "byte-order mark": joined().encode("utf-8-sig"),
    "utf-16": joined("\t", "\r\n").encode("utf-16"),
    "big-endian utf-16": ("\ufeff" + joined()).encode("utf-16-be"),
    "windows-1252": joined().encode("cp1252"),
    "carriage returns": joined(end="\r"),
    "decomposed accents": joined().replace("é", "e\u0301").replace("ö", "o\u0308"),
    "title": "Trial 7, final\n\n" + joined() + "\n\n",
    "padded title": "Trial 7,,,\nYear,2020,,\n,,,\n" + joined() + ",,,\n",
    "footnote": joined() + "\nSource: the lab\n",
    "comments": '# a "remark\n' + joined() + "# done\n",
    "commented header": "# " + joined(),
    "empty row inside": joined().replace("7\n", "7\n\n"),
    "spaces around cells": joined(" , ", " \n"),
    "trailing separators": joined(end=",\n"),
    "units row": joined(rows=[ROWS[0], ["cm", "kg", "", "1/s"], *ROWS[1:]]),
    "write.csv": as_r_writes(",", ['""']),
    "write.table": as_r_writes(" ", []),
    "thousands": joined().replace("1234.25", '"1,234.25"'),
    "german thousands": joined(";").replace(".", ",").replace("1234", "1.234"),
    "minus signs": joined().replace("-", "−"),
    "gzip": gzip.compress(joined().encode()),
    "xlsx": saved(lambda frame, file: frame.to_excel(file, index=False, startrow=2, startcol=1)),
    "parquet": saved(lambda frame, file: frame.to_parquet(file)),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_table(form):
    assert read(FORMS[form]).to_dict("list") == EXPECTED


@pytest.mark.parametrize("name", ["diabetes", "mauna_loa_co2_monthly"])
def test_real_tables_as_a_german_spreadsheet_saves_them(reference, name):
    text = (reference / "real" / f"{name}.csv").read_text()
    header, *rows = csv.reader(text.splitlines())
    table = read(("Titel\n\n" + text.replace(",", ";").replace(".", ",")).encode("utf-16"))
    assert list(table) == header
    assert table.to_numpy().tolist() == [[float(cell) for cell in row] for row in rows]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x\n1,5\n2,5\n", {"x": [1.5, 2.5]}),
        ("x\n1.234\n2.500\n", {"x": [1.234, 2.5]}),
        ("x,y\n1,2\n3,4\n5,6\nSource: NOAA, 2020\n", {"x": [1, 3, 5], "y": [2, 4, 6]}),
        ("body mass\n1\n", {"body mass": [1]}),
        ("city\nNew York\nSan Jose\n", {"city": ["New York", "San Jose"]}),
        ("1,2\n3,4\n", {"V1": [1, 3], "V2": [2, 4]}),
        (",0,1\n0,5,6\n1,7,8\n", {"0": [5, 7], "1": [6, 8]}),
        ("land,1990,2000\nA,5,6\nB,7,8\n", None),
        ("id,x\n#1,2\n#2,3\n", {"id": ["#1", "#2"], "x": [2, 3]}),
        ("a;b\n1.234;0,5\n2.000;1,5\n", {"a": [1234, 2000], "b": [0.5, 1.5]}),
        ("g,ok\nNone,TRUE\nlow,false\n", {"g": ["None", "low"], "ok": [1, 0]}),
        ('g,x\n"two\nlines",1\nb,2\n', {"g": ["two\nlines", "b"], "x": [1, 2]}),
    ],
)
def test_small_and_odd_tables(text, expected):
    if expected is None:  # numbers for names look like data, so the reader says what it did and how to change it
        assert "--header-row 1" in read(text).attrs["notes"][0]
        assert list(read(text, header_row=1)) == ["land", "1990", "2000"]
    else:
        assert read(text).to_dict("list") == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,y\n1,2\n3,4o\n5,6\n", "row 3, column 'y': '4o' is not a number"),
        ("x,y\n1o,2\n3,4\n5,6\n", "row 2, column 'x': '1o' is not a number"),
        ("Title\n\nx,y\n1,2\n\n3,4\n5,#DIV/0!\n", "row 7, column 'y'"),
        ("x\ty\n1.5\t2\n2,5\t3\n3.5\t4\n", "row 3, column 'x'.*decimal mark"),
        ("x,y,x\n1,2,3\n", "repeated header.*'x'"),
        ("x,y,z\n1,2,3\n4,5\n6,7,8\n", "row 3 has 2 cells"),
        ("x,y\n1,2\n3,4,5\n6,7\n8,9\n", "row 3 has 3 cells"),
        ("x,y\n1,5,2\n3,5,4\n1,7,9\n", "row 2 has 3 cells"),
        ('x,g\n1,a\n2,"b\n3,a\n4,b\n', "row 3.*quotation"),
        ("d,y\n2020-01-30,1\n2020-02-30,2\n2020-03-30,3\n", "row 3, column 'd'.*not a date"),
        ("d,y\n13/01/2020,1\n14/01/2020,2\n01/15/2020,3\n", "row 4, column 'd'.*not a date"),
        ("x,y\n", "no rows"),
        ("", "is empty"),
        (b"PK\x03\x04 broken", "not a readable .xlsx"),
        (FORMS["parquet"][:-9], "not a readable Parquet"),
        (FORMS["gzip"][:-9], "cannot read"),
        (b"\xd0\xcf\x11\xe0", "save it as .xlsx"),
    ],
)
def test_a_fault_is_located(text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize(
    ("text", "flag", "option", "first_column"),
    [
        ("a;b\n1.234;1\n2.500;2\n", "--decimal", {"decimal": ","}, [1234, 2500]),
        ("a\tb\n1,234\t1\n2,500\t2\n", "--decimal", {"decimal": ","}, [1.234, 2.5]),
        ("a,b\n01/02/2024,1\n", "--dates", {"dates": "day-first"}, [pd.Timestamp(2024, 2, 1)]),
        ("a,b\n01/02/2024,1\n", "--dates", {"dates": "month-first"}, [pd.Timestamp(2024, 1, 2)]),
        ("a,b\nu,1\nv,2\nTotal,3\n", "--skip-footer", {"skip_footer": 1}, ["u", "v"]),
        ("a,b\nu,1\nv,2\nTotal,3\n", "--skip-footer", {"skip_footer": 0}, ["u", "v", "Total"]),
        ("a,b\n1,1\n2,2\n3x,3\n", "text=", {"text": ["a"]}, ["1", "2", "3x"]),
        ("a,b\n1,2\n".encode("utf-16-le"), "--encoding", {"encoding": "utf-16-le"}, [1]),
    ],
)
def test_the_option_that_a_message_names_settles_the_file(text, flag, option, first_column):
    with pytest.raises(InputError, match=flag):
        read(text)
    assert read(text, **option)["a"].tolist() == first_column


def test_a_workbook_with_two_tables_needs_a_sheet():
    def write(frame, file):
        with pd.ExcelWriter(file) as book:
            frame.to_excel(book, sheet_name="old", index=False)
            frame.assign(y=1.234).to_excel(book, sheet_name="new", index=False)

    with pytest.raises(InputError, match="--sheet"):
        read(saved(write))
    assert read(saved(write), sheet="new")["y"].tolist() == [1.234] * 3


@pytest.mark.parametrize(
    "cell",
    ["2024-03-14", "2024/3/14", "14.03.2024", "3/14/24", "14-Mar-24", '"March 14, 2024"', "2024-03-14T02:00+02:00"],
)
def test_dates(cell):
    assert read(f"d,y\n{cell},1\n")["d"].tolist() == [pd.Timestamp(2024, 3, 14)]


def test_an_empty_row_in_a_lone_column_is_a_missing_value():
    np.testing.assert_array_equal(read("x\n\n1\n\n2\n\n")["x"], [1, np.nan, 2])


def test_the_names_wanted_tell_a_wide_title_from_the_header():
    assert read("Growth, spring\nx,y\n1,2\n3,4\n", columns=["y"]).to_dict("list") == {"y": [2, 4]}


def test_nan_and_infinity_are_kept_for_the_validator():
    table = read("a,b\nnan,inf\n1,-inf\n,2\nNA,NA\n")
    np.testing.assert_array_equal(table, [[np.nan, np.inf], [1, -np.inf], [np.nan, 2], [np.nan, np.nan]])


@given(st.lists(st.tuples(st.integers(-(10**25), 10**25), st.integers(-300, 280)), min_size=1), st.sampled_from(".,"))
def test_numbers_are_rounded_correctly(numbers, mark):
    text = "x;y\n" + "".join(f"{digits}{mark}5e{power};0\n" for digits, power in numbers)
    assert read(text)["x"].tolist() == [float(Fraction(f"{digits}.5e{power}")) for digits, power in numbers]


PIECES = [
    *',,;;\t|"  \n\n\n\r#.-',
    "1",
    "2,5",
    "1.234",
    "x",
    "y",
    "NA",
    "1/2/2020",
    "é",
    "\0",
    "sep=",
    "Total",
    "1e999",
    "true",
]
PIECES += ["0000-01-01", "31 Feb 99", "2020-01-01 25:00", "\ufeff", "inf", "٣", "\u3000"]


@settings(max_examples=400)
@given(st.lists(st.sampled_from(PIECES), max_size=40).map("".join) | st.binary())
def test_any_file_gives_a_table_or_a_clear_error(text):
    try:
        table = read(text)
    except InputError as error:
        assert "the table" in str(error)  # noqa: PT017
    else:
        assert table.columns.is_unique
        assert len(table)


@settings(max_examples=60)
@given(st.sampled_from(["xlsx", "parquet", "gzip"]), st.floats(0, 0.999), st.binary(max_size=3))
def test_a_damaged_binary_file_gives_a_table_or_a_clear_error(form, where, damage):
    at = int(where * len(FORMS[form]))
    try:
        assert len(read(FORMS[form][:at] + damage + FORMS[form][at + len(damage) :]))
    except InputError as error:
        assert "the table" in str(error)  # noqa: PT017


ODD_LINES = ["", ",,", " , , ", "# no,1,2", "#7,1,2", "note", "note,,", "a,1", 'a, "1",2', '"a,b",1,2', '"a\nb",1,2']
ODD_LINES += ["a,,", "a,x,2", '"a,1,2', 'a"b,1,2', "Total,1,2", "Note: a,1,2", "a,1,2,", '"a""b" ,1,2']


@settings(max_examples=40)
@given(st.dictionaries(st.integers(480, 799), st.sampled_from(ODD_LINES), max_size=2), st.sampled_from(ODD_LINES))
def test_the_quick_way_through_plain_lines_changes_nothing(odd, last):
    text = "g,x,y\n" + "".join(odd.get(i, f"g{i % 3},{i},{i / 8}") + "\n" for i in range(800)) + last

    def outcome(**patches):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(reader, "BLOCK_CELLS", 300)
            for name, value in patches.items():
                patch.setattr(lines, name, value)
            try:
                table = read(text)
            except InputError as error:
                return str(error).partition(" is not")[0]
            return table.to_csv(), table.attrs

    assert outcome() == outcome(_split_plain=lambda *arguments: None)


def test_the_shipped_tables_are_statsmodels():
    datasets = pytest.importorskip("statsmodels.datasets")
    for name in ("stackloss", "longley"):
        np.testing.assert_array_equal(load_dataset(name), getattr(datasets, name).load_pandas().data)
    monthly = datasets.co2.load_pandas().data["co2"].resample("MS").mean().dropna()
    np.testing.assert_allclose(load_dataset("mauna_loa")["co2"], monthly, atol=1e-6, rtol=0)
    assert "Keeling" in load_dataset("mauna_loa").attrs["credit"]
    with pytest.raises(InputError, match="Did you mean 'longley'"):
        load_dataset("longly")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('x,picks\n1.234,"1,2"\n2.345,"2,3"\n', "'1.234' is ambiguous"),
        ("x;version\n1,234;1.2\n2,345;1.3\n", "'1,234' is ambiguous"),
        ("x,y\nl.5,O.2\n2,3\n3,4\n", "row 2, column 'x'"),
        ("x,y\n?,?\n2,3\n3,4\n", "row 2, column 'x'"),
        ("x,y\n<5,<5\n2,3\n3,4\n", "row 2, column 'x'"),
        ("g,x,y\na,ND,ND\na,2,3\nb,3,4\n", "row 2, column 'x'"),
        ("x,y\nTRUE,1\nFLASE,2\nFALSE,3\n", "row 3, column 'x': 'FLASE' is not true or false"),
        ("g,x\na,1\nb,3\nTotal,4\nMean,2\nSD,1\n", "row 4.*--skip-footer 3"),
        ("g,x\na,1\nb,3\nTotal (kg),4\n", "--skip-footer 1"),
        ("g,x\na,1\nb,3\nAll,4\n", "--skip-footer 1"),
        ("x,y\n24-03-14,1\n24-03-15,2\n", "needs four digits"),
        ("x,y\n15/03/99,1\n15/03/58,2\n", "row 3.*this century or the last"),
        ("x,y\n15-Mar-99,1\n15-Mar-58,2\n", "row 3.*this century or the last"),
    ],
)
def test_what_could_be_misread_is_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


@pytest.mark.parametrize("labels", [["a", "min", "max"], ["a", "mean", "mean"], ["a", "mean", "b"], ["few", "all"]])
def test_categories_that_sound_like_summaries_are_data(labels):
    assert read("g,x\n" + "".join(f"{label},1\n" for label in labels)).g.tolist() == labels


@pytest.mark.parametrize("form", ["14/03/{}", "14-Mar-{}", "14.03.{} 10:30"])
def test_a_short_year_has_one_century_in_every_form(form):
    frame = read("d,y\n" + "".join(f"{form.format(year)},1\n" for year in (70, 24)))
    assert frame.d.dt.year.tolist() == [1970, 2024]
    assert "read as 1970-03-14" in frame.attrs["notes"][0]


@pytest.mark.parametrize("dtype", ["float64", "float32", "Float32"])
@pytest.mark.parametrize("save", ["to_csv", "to_parquet"])
def test_a_number_marks_a_missing_value_however_it_is_stored(save, dtype):
    file = io.BytesIO()
    getattr(pd.DataFrame({"x": [1, -999, -99.99], "y": [-999, 2, 3]}).astype({"x": dtype}), save)(file, index=False)
    frame = read(file.getvalue(), missing=["-999", "-99.990e0"])
    assert frame.isna().to_dict("list") == {"x": [False, True, True], "y": [True, False, False]}


@pytest.mark.parametrize("compression", ["zip", "xz", {"method": "bz2", "compresslevel": 1}])
def test_compressed_as_pandas_does_it(compression):
    content = saved(lambda frame, file: frame.to_csv(file, index=False, compression=compression))
    assert read(content).to_dict("list") == EXPECTED


def test_zstandard_and_a_name_that_misleads(tmp_path):
    with xopen(tmp_path / "packed.csv", "wb", format="zst", threads=0) as file:
        file.write(joined().encode())
    (tmp_path / "plain.csv.gz").write_bytes(joined().encode())
    assert [read_table(path).to_dict("list") for path in tmp_path.iterdir()] == [EXPECTED] * 2


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", ["año", "t (°C)", "price €", "m² ± ‰ ½", "Århus", "ÿþ§¤"])
def test_a_few_odd_letters_do_not_pass_for_another_script(name, encoding):
    assert list(read(f"y,{name}\n1,2\n".encode(encoding))) == ["y", name]


@pytest.mark.parametrize(("encoding", "at"), [("cp1252", 2**20 + 9), ("utf-8", 2**20 - 1)])
def test_the_first_accent_may_come_late_or_straddle_two_blocks(encoding, at):
    start = "x,g\n" + f"1,{'a' * 997}\n" * 1048 + "2,"
    assert read((start.ljust(at, "a") + "é\n").encode(encoding)).g.iloc[-1].endswith("aé")


def test_a_late_cell_in_windows_1252_does_not_spoil_a_file_that_began_in_utf_8():
    table = read(("x,remark\n1,é\n" + f"2,{'a' * 999}\n" * 1100).encode() + "3,é\n".encode("cp1252"))
    assert (table.x.sum(), table.remark.iloc[-1]) == (2204, "é")
    assert "Windows-1252" in table.attrs["notes"][0]


@pytest.mark.parametrize("name", ["BZh", "BZh9", "PK", "PAR1"])
def test_text_may_start_as_another_format_does(name):
    assert read(f"{name},y\n1,2\n").to_dict("list") == {name: [1], "y": [2]}


def test_other_encodings_are_pointed_to_the_option():
    assert "--encoding" in read("x,вес\n1,2\n".encode("cp1251")).attrs["notes"][0]
    assert list(read("x,вес\n1,2\n".encode("cp1251"), encoding="cp1251")) == ["x", "вес"]
    with pytest.raises(InputError, match="not utf-8 text"):
        read(b"\xef\xbb\xbfx,caf\xe9\n1,2\n")


def test_columns_aligned_with_tabs_and_spaces():
    assert read("x\ty z\n1\t\t2 3\n4 \t5\t6\n", sep="space").to_dict("list") == {"x": [1, 4], "y": [2, 5], "z": [3, 6]}


def test_a_footer_does_not_hide_the_separator_of_a_short_table():
    assert read("g,x,y\nb,2,3\na,3,4\nprovisional\n").y.tolist() == [3, 4]
