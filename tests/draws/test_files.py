import bz2
import gzip
import io
import lzma
import pickle
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from analytic import InputError
from pp_bayeslin.compat.arviz import to_container
from pp_bayeslin.draws import read_draws

W = {"w": (3,)}
X = np.random.default_rng(0).normal(size=(2, 10, 3))


def stan(chain=0, warmup=0, thin=1, marker=True, method="sample"):
    """A file in CmdStan's form. Warm-up rows hold 99 and are all divergent; so is the first draw."""
    rows = [f"-1,{int(i == 0)}," + ",".join(map(repr, row)) for i, row in enumerate(X[chain].tolist())]
    settings = f"# method = {method}\n#  num_samples = {10 * thin}\n#  num_warmup = {warmup * thin}\n#  thin = {thin}"
    head = ["# stan_version_major = 2", settings, f"#  save_warmup = {'true' if warmup else 'false'}"]
    body = ["lp__,divergent__,w.1,w.2,w.3", *["-1,1,99,99,99"] * warmup, *["# Adaptation terminated"] * marker, *rows]
    return "\n".join([*head, *body, "# Elapsed Time: 0.1 seconds", ""])


def table(columns=("w[0]", "w[1]", "w[2]"), chain="chain", draw="draw"):
    frame = pd.DataFrame(X.reshape(-1, 3), columns=list(columns))
    return frame.assign(**{chain: np.repeat([1, 2], 10), draw: np.tile(np.arange(10), 2)})


def saved(save, *arrays, **named):
    buffer = io.BytesIO()
    save(buffer, *arrays, **named)
    return buffer.getvalue()


@pytest.fixture
def file(tmp_path):
    def write(content, name="draws"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


@pytest.mark.parametrize(("warmup", "thin", "marker"), [(0, 1, True), (7, 1, True), (7, 3, True), (7, 3, False)])
def test_stan_chains_lose_their_warm_up(file, warmup, thin, marker):
    first = file(stan(0, warmup, thin, marker).replace("\n", "\r\n"), "1.csv")
    second = file(gzip.compress(stan(1, warmup, thin, marker).encode()), "2.csv.gz")
    draws = read_draws([first, str(second)], W)
    assert_array_equal(draws.values["w"], X)
    assert draws.divergences == 2
    assert len(draws.notes) == bool(warmup)


def test_stan_variational_output_starts_with_its_mean(file):
    assert_array_equal(read_draws(file(stan(marker=False, method="variational")), W).values["w"], X[:1, 1:])


def test_a_stan_file_cut_anywhere_before_its_last_draw_is_refused(file):
    text = stan(warmup=3)
    for end in range(text.index("lp__") - 20, text.index("# Elapsed")):
        with pytest.raises(InputError, match="truncated"):
            read_draws(file(text[:end]), W)


def test_real_stan_chains_with_saved_warm_up(reference):
    paths = sorted((reference / "cmdstan").glob("sblrc_warmup_*.csv"))
    draws = read_draws(paths, {"w": (5,), "noise_sd": ()}, var={"w": "beta", "noise_sd": "sigma"})
    expected = np.array([pd.read_csv(path, comment="#", dtype=str).astype(float)[1000:] for path in paths])
    assert_array_equal(draws.values["w"], expected[..., 7:12])
    assert draws.values["noise_sd"].mean() == pytest.approx(1.04, abs=0.01)
    assert (draws.resolution, draws.divergences) == (5e-6, 0)
    with pytest.raises(InputError, match="--var w=beta"):
        read_draws(paths, {"w": (5,)})


def test_real_stan_thinning_precision_and_arrays(reference):
    folder = reference / "cmdstan"
    thinned = read_draws(folder / "bernoulli_warmup_thin10.csv", {"theta": ()}).values["theta"]
    assert_array_equal(thinned[0], pd.read_csv(folder / "bernoulli_warmup_thin10.csv", comment="#")["theta"][100:])
    assert read_draws(sorted(folder.glob("logistic*")), {"beta": (2,)}).resolution == 2.0**-53
    y = read_draws(folder / "multidim_nowarmup.csv", {"y_rep": (5, 4, 3)}).values["y_rep"]
    frame = pd.read_csv(folder / "multidim_nowarmup.csv", comment="#")
    for i, j, k in np.ndindex(5, 4, 3):
        assert_array_equal(y[0, :, i, j, k], frame[f"y_rep.{i + 1}.{j + 1}.{k + 1}"])
    with pytest.raises(InputError, match=r"shape \(5, 4, 3\)"):
        read_draws(folder / "multidim_nowarmup.csv", {"y_rep": (3, 4, 5)})


@pytest.mark.parametrize(
    "content",
    [
        saved(np.save, X),
        saved(np.save, np.asfortranarray(X)),
        saved(np.savez, X),
        saved(np.savez_compressed, w=X, z=[{}]),
    ],
    ids=["npy", "fortran", "npz", "named"],
)
def test_numpy_files(file, content):
    assert_array_equal(read_draws(file(content), W).values["w"], X)


def test_one_numpy_file_for_each_chain(file):
    first, second, short = (file(saved(np.save, x), f"{i}.npy") for i, x in enumerate([X[0], X[1], X[1, :8]]))
    assert_array_equal(read_draws([first, second], W).values["w"], X)
    draws = read_draws([first, short], W)
    assert_array_equal(draws.values["w"][0], np.concatenate([X[0], X[1, :8]]))
    assert draws.lengths == (10, 8)


class Opens:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return open, (self.path, "w")


def test_nothing_is_unpickled(file, tmp_path):
    objects = np.full((2, 10, 3), Opens(tmp_path / "ran"))
    for content in (saved(np.save, objects), saved(np.savez, w=objects), pickle.dumps(objects)):
        with pytest.raises(InputError, match="pickle"):
            read_draws(file(content), W)
    assert not (tmp_path / "ran").exists()


def test_too_many_draws_are_refused_from_the_header(file):
    header = {"descr": "<f8", "fortran_order": False, "shape": (4, 10**9, 3)}
    with pytest.raises(InputError, match="12,000,000,000 numbers"):
        read_draws(file(saved(np.lib.format.write_array_header_1_0, header)), W)


@pytest.mark.parametrize(
    "columns",
    [
        ("w[0]", "w[1]", "w[2]"),
        ("w[1]", "w[2]", "w[3]"),
        ("w.1", "w.2", "w.3"),
        ("w.1.", "w.2.", "w.3."),
        ("w[a]", "w[b c]", "w[w]"),
        ("a", "b c", "w"),
    ],
)
@pytest.mark.parametrize("counters", [("chain", "draw"), (".chain", ".iteration")])
def test_tables_in_any_order_of_rows_and_columns(file, columns, counters):
    frame = table(columns, *counters).sample(frac=1, random_state=0).iloc[:, [2, 4, 0, 3, 1]]
    for source in (frame, frame.set_index(list(counters)), file(frame.to_csv())):
        assert_array_equal(read_draws(source, W, names={"w": ("a", "b c", "w")}).values["w"], X)


def test_columns_sort_by_number_and_not_by_letter():
    frame = pd.DataFrame({f"beta[{i}]": [i, i] for i in range(1, 13)}).sort_index(axis=1)
    assert_array_equal(read_draws(frame, {"w": (12,)}, var={"w": "beta"}).values["w"][0, 0], np.arange(1, 13))


def test_a_weight_named_like_a_counter():
    draws = read_draws(table(("a", "step", "iter")), W, names={"w": ("a", "step", "iter")})
    assert_array_equal(draws.values["w"], X)


@pytest.mark.parametrize(
    "content",
    [
        table().to_csv(sep=";", decimal=",", index=False).encode("utf-16"),
        gzip.compress(table().to_csv(sep="\t").encode()),
        saved(lambda buffer: table().to_parquet(buffer)),
    ],
    ids=["semicolons", "gzip", "parquet"],
)
def test_tables_as_people_save_them(file, content):
    assert_array_equal(read_draws(file(content), W).values["w"], X)


def test_tables_without_names_or_chains(file):
    for content in (saved(np.savetxt, X[0]), pd.DataFrame(X[0]).to_csv(), table()[:10].iloc[:, :3].to_csv(index=False)):
        draws = read_draws(file(content), W)
        assert_array_equal(draws.values["w"], X[:1])
        assert "one chain" in draws.notes[-1]
    assert_array_equal(read_draws(file(saved(np.savetxt, X[0].T)), W, layout="weight,draw").values["w"], X[:1])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (stan() + stan(), "a file of its own"),
        (stan(method="optimize"), "holds no draws"),
        (stan().replace("-1,0,", "-1,o,", 1), "line 10, column 'divergent__'"),
        (saved(np.save, X)[:-8], "truncated"),
        (saved(np.savez, w=X)[:-30], "truncated"),
        (table().drop(columns="chain").to_csv(), "Add a column named chain"),
        (table(("w[1]", "w[2]", "w[4]")).to_csv(), "without gaps"),
        (table(("a", "b", "c")).to_csv(), "--var w=a,b,c"),
        (table().drop(columns="w[2]").to_csv(), "2 numbers in each draw, but the exact answer has 3"),
        (table().assign(**{"w[2]": "text"}).to_csv(), "not numbers"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 60 else "",
)
def test_refusals_say_what_was_found(file, content, message):
    with pytest.raises(InputError, match=message):
        read_draws(file(content), W)


def zipped(content):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("out/draws.csv", content)
        archive.writestr("__MACOSX/._draws.csv", "")
    return buffer.getvalue()


PACKINGS = [bytes, gzip.compress, lambda content: bz2.compress(content, 5), lzma.compress, zipped]
CONTENTS = {
    "stan": stan(warmup=5).encode(),
    "stan from PowerShell": stan(warmup=5).replace("\n", "\r\n").encode("utf-16"),
    "table": table()[:10].to_csv().encode(),
    "npy": saved(np.save, X[0]),
    "npz": saved(np.savez, w=X[0]),
}


@pytest.mark.parametrize("pack", PACKINGS)
@pytest.mark.parametrize("form", CONTENTS)
def test_a_format_is_recognised_however_it_arrives(file, monkeypatch, form, pack):
    """Read as a plain table, Stan's file would keep its warm-up, and right draws would fail."""
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(pack(CONTENTS[form]))))
    for source in (file(pack(CONTENTS[form])), "-"):
        assert_array_equal(read_draws(source, W).values["w"], X[:1])


def test_labels_that_are_matched_by_position_are_shown(file):
    path = file(table(["w[b_age]", "w[b_dose]", "w[b_1]"]).to_csv())
    assert "b_age as 1, b_dose as age" in read_draws(path, W, names={"w": ["1", "age", "dose"]}).notes[-1]


def test_reading_an_array_file_needs_no_pandas(file):
    script = (
        "import sys, pp_bayeslin.draws as d; d.read_draws(sys.argv[1], {'w': (3,)}); print('pandas' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script, file(CONTENTS["npy"])]).strip() == b"False"


def test_paths_that_are_not_files(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        read_draws(tmp_path / "absent.nc", W)
    with pytest.raises(InputError, match="is a folder"):
        read_draws(tmp_path, W)


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    path = tmp_path_factory.mktemp("fuzz") / "sample"
    to_container({"w": X}).to_netcdf(str(path), engine="h5netcdf")
    return path, {
        "netcdf": path.read_bytes(),
        "stan": stan(warmup=2).encode(),
        "gzip": gzip.compress(stan().encode()),
        "table": table().to_csv().encode(),
        "npy": saved(np.save, X),
        "npz": saved(np.savez_compressed, w=X, diverging=X[..., 0] > 0),
    }


def test_truncated_netcdf(samples, file):
    with pytest.raises(InputError, match="truncated"):
        read_draws(file(samples[1]["netcdf"][:-100]), W)


PATCHES = st.binary(max_size=3) | st.sampled_from([b",", b"\n", b"#", b"[", b"9" * 30, b"nan", b"-", b'"'])


@pytest.mark.parametrize("kind", ["netcdf", "stan", "gzip", "table", "npy", "npz"])
@settings(max_examples=40)
@given(edits=st.lists(st.tuples(st.integers(0, 999), st.integers(0, 3), PATCHES), min_size=1, max_size=3))
def test_a_damaged_file_gives_draws_or_a_clear_error(samples, kind, edits):
    path, contents = samples
    content = bytearray(contents[kind])
    for place, length, patch in edits:
        start = len(content) * place**2 // 10**6  # most often near the start, where headers are
        content[start : start + length] = patch
    path.write_bytes(content)
    try:
        values = read_draws(path, W).values["w"]
    except InputError as error:
        message = str(error)
    else:
        message = str(path) if values.shape[2:] == (3,) and values.dtype == float else "malformed draws"
    assert str(path) in message
