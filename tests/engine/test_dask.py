import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import analytic as an

da = pytest.importorskip("dask.array")
dd = pytest.importorskip("dask.dataframe")

CLUSTER = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
rng = np.random.default_rng(0)
X = 1e6 + rng.normal(size=(700, 3))
y = X @ [1, -2, 1] + rng.normal(size=700)
model = an.LinearModel(an.Normal(0, sd=1e4), noise_sd=1, features=an.Polynomial(1))


def assert_as_in_memory(exact, inputs=X):
    expected = model.fit(inputs, y)
    assert exact.rows == 700
    assert_allclose(
        [*exact.mean, *exact.sd, exact.log_evidence], [*expected.mean, *expected.sd, expected.log_evidence], rtol=1e-12
    )


def test_arrays_in_any_chunks():
    assert_as_in_memory(model.fit(da.from_array(X, (100, 2)), da.from_array(y, 260)))
    assert_as_in_memory(model.fit(da.from_array(X[:, 0], 150), da.from_array(y, 700)), X[:, 0])


def test_frames_keep_their_names_and_may_have_empty_partitions():
    table = pd.DataFrame(np.vstack([np.column_stack([X, y]), np.zeros((300, 4))]), columns=[*"abcy"])
    frame = dd.from_pandas(table, npartitions=5)
    frame = frame[frame.a > 0]
    exact = model.fit(frame[[*"abc"]], frame.y)
    assert exact.names == ("Intercept", "a", "b", "c")
    assert_as_in_memory(exact)
    assert_as_in_memory(model.fit(frame[[*"abc"]].to_dask_array(), frame.y.to_dask_array()))


def test_a_bad_block_is_named():
    with pytest.raises(ValueError, match=r"y contains NaN .* within one block"):
        model.fit(da.from_array(X, 100), da.from_array(np.where(np.arange(700) == 450, np.nan, y), 100))


@pytest.mark.slow
def test_a_cluster_gives_the_same_answer_though_a_worker_dies(tmp_path):
    from dask.distributed import Client, LocalCluster

    def die_once(block, block_id=None, marker=str(tmp_path / "died"), parent=os.getpid()):  # noqa: B008
        if block_id[0] == 4 and os.getpid() != parent and not Path(marker).exists():
            Path(marker).touch()
            os._exit(1)
        return block

    with LocalCluster(**CLUSTER) as cluster, Client(cluster):
        fragile = da.from_array(X, (100, 3)).map_blocks(die_once, meta=X[:0])
        assert_as_in_memory(model.fit(fragile, da.from_array(y, 100)))
    assert (tmp_path / "died").exists()


def shuffled(step):
    rng = np.random.default_rng(1)
    table = pd.DataFrame({"k": rng.integers(0, 50, 8000), "x": rng.normal(size=8000)})
    frame = dd.from_pandas(table.assign(y=2 * table.x), 6)
    if step == "merge":
        return frame.merge(dd.from_pandas(pd.DataFrame({"k": range(50)}), 6), on="k", broadcast=False)
    return frame.set_index("k") if step == "set_index" else frame.sort_values("k").reset_index(drop=True)


def assert_rows_stay_paired(frame):
    line = an.LinearModel(an.Flat(), noise_sd=1)
    both = frame[["x", "y"]].to_dask_array(lengths=True)
    for exact in (line.fit(frame[["x"]], frame["y"]), line.fit(both[:, :1], both[:, 1])):
        assert exact.mean[0] == pytest.approx(2, rel=1e-12)
    for X, y in ((frame[["x"]].to_dask_array(), frame.y.to_dask_array()), (frame[["x"]], frame.y.values)):
        with pytest.raises(an.InputError, match=r"columns of one Dask frame, .* or cut both from one array"):
            line.fit(X, y)
    with pytest.raises(an.InputError, match="compute the frame"):
        line.loo(frame[["x"]], frame.y)


@pytest.mark.parametrize("step", ["set_index", "merge", "sort_values"])
def test_rows_stay_paired_after_a_shuffle(step):
    assert_rows_stay_paired(shuffled(step))


@pytest.mark.slow
def test_rows_stay_paired_after_a_shuffle_on_a_cluster():
    from dask.distributed import Client, LocalCluster

    with LocalCluster(**CLUSTER) as cluster, Client(cluster):
        for step in ("set_index", "merge", "sort_values"):
            assert_rows_stay_paired(shuffled(step))
