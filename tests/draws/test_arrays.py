import subprocess
import sys
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from numpy.testing import assert_array_equal

from analytic import InputError
from pp_bayeslin.draws import read_draws

W = {"w": (3,)}
BOTH = {"w": (3,), "noise_sd": (), "noise_var": ()}
X = np.random.default_rng(0).normal(size=(4, 50, 3))
S = np.exp(X[..., 0])


@pytest.mark.parametrize(
    "source",
    [X, list(X), X.tolist(), {"w": X}, {"posterior": {"w": X}, "prior": {"w": -X}}, [{"w": chain} for chain in X]],
)
def test_forms_of_one_array(source):
    draws = read_draws(source, W)
    assert_array_equal(draws.values["w"], X)
    assert (draws.divergences, draws.ensemble, draws.notes) == (None, False, ())


def test_reading_an_array_loads_no_heavy_library():
    code = (
        "import sys, numpy; from pp_bayeslin.draws import read_draws; read_draws({'w': numpy.ones((2, 9, 3))}, "
        "{'w': (3,)}); print([m for m in ('arviz', 'xarray', 'pandas', 'matplotlib') if m in sys.modules])"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "[]\n"


def test_values_are_a_read_only_copy():
    source = X.copy()
    draws = read_draws(source, W)
    source[:] = 0
    assert_array_equal(draws.values["w"], X)
    assert not draws.values["w"].flags.writeable
    assert_array_equal(read_draws(draws, W).values["w"], X)


@pytest.mark.parametrize(
    ("shape", "own", "expected"),
    [
        ((50, 3), (3,), (1, 50, 3)),
        ((4, 50), (1,), (4, 50, 1)),
        ((50, 1), (1,), (1, 50, 1)),
        ((50,), (), (1, 50)),
        ((4, 50, 1), (), (4, 50)),
        ((4, 50, 3, 1), (3,), (4, 50, 3)),
        ((4, 50, 4), (4,), (4, 50, 4)),
    ],
)
def test_shapes_that_are_plain(shape, own, expected):
    source = np.arange(np.prod(shape)).reshape(shape)
    assert_array_equal(read_draws(source, {"w": own}).values["w"], source.reshape(expected))


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_every_order_of_axes_is_read_when_stated_and_never_guessed(order):
    layout = ",".join(["chain", "draw", "weight"][axis] for axis in order)
    assert_array_equal(read_draws(X.transpose(order), W, layout=layout).values["w"], X)
    if order != (0, 1, 2):
        with pytest.raises(InputError, match="layout="):
            read_draws(X.transpose(order), W)


def test_a_layout_covers_scalars_and_marks_walkers():
    draws = read_draws({"w": X.T, "noise_sd": S.T}, BOTH, layout="weight, draw, walker")
    assert_array_equal(draws.values["w"], X)
    assert_array_equal(draws.values["noise_sd"], S)
    assert draws.ensemble


def test_pieces_are_joined_in_the_order_given():
    source = {"alpha": X[..., 0], "beta": X[..., 1:], "sigma": S}
    draws = read_draws(source, BOTH, var={"w": ["beta", "alpha"], "noise_sd": "sigma"})
    assert_array_equal(draws.values["w"], X[..., [1, 2, 0]])
    assert_array_equal(draws.values["noise_sd"], S)
    assert draws.notes == ()
    one_chain = read_draws({"alpha": X[0, :, 0], "beta": X[0, :, 1:]}, W, var={"w": ["alpha", "beta"]})
    assert_array_equal(one_chain.values["w"], X[:1])


def test_a_scale_under_another_name_is_pointed_out():
    draws = read_draws({"w": X, "sigma": S}, BOTH)
    assert list(draws.values) == ["w"]
    assert "--var noise_sd=sigma" in draws.notes[0]


def test_bad_numbers_are_passed_on():
    source = np.ma.array(X.copy())
    source[0, 0] = [np.nan, np.inf, 1]
    source[0, 0, 2] = np.ma.masked
    assert_array_equal(read_draws(source, W).values["w"][0, 0], [np.nan, np.inf, np.nan])


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ({"beta": X, "lp": S}, {}, r"Found beta \(3 numbers\), lp.*var=\{'w': 'beta'\}"),
        ({"w": X}, {"var": {"w": "beta"}}, "'beta', which is not there. Found w"),
        ({"beta": X}, {"var": {"beta": "w"}}, "Its name goes first"),
        ({"beta": X}, {"var": "beta"}, "var must map"),
        ({"a": S, "b": S}, {"var": {"w": ["a", "a", "b"]}}, "twice"),
        ({"w": X, "noise_sd": S[:, :40]}, {}, "w has 4 × 50, noise_sd has 4 × 40"),
        ({"w": [X[0], X[1, :40]], "noise_sd": S}, {}, "lengths 50, 40"),
        ([np.array(1.0), []], {}, "lengths 1, 0"),
        (X[..., :2], {}, r"\(4, 50, 2\).*\(chain, draw, 3\)"),
        (X[0, :3], {}, "a row or a column"),
        (X[0].T, {}, "layout='weight,draw'"),
        (X[:, :0], {}, "no draws"),
        (X + 0j, {}, "real numbers"),
        (X.astype(str), {}, "real numbers"),
        (X, {"layout": "chain,chain"}, "not an order of axes"),
        (X, {"layout": "weight,chain,draw"}, "Check the layout"),
        (None, {}, "of type NoneType"),
        ({"prior": {"w": X}}, {}, "no posterior"),
        (np.broadcast_to(0.0, (4, 10**10, 3)), {}, "the limit is 250,000,000"),
    ],
)
def test_refusals_say_what_was_found(source, options, message):
    with pytest.raises(InputError, match=message):
        read_draws(source, BOTH, **options)


@pytest.mark.parametrize(
    ("stored", "expected"),
    [
        (X, 2.0**-53),
        (X.astype("f4"), 2.0**-24),
        (X.astype("f4").astype(float), 2.0**-24),
        (X.astype("f4").astype(str).astype(float), 2.0**-24),
        (X.astype("f2").astype(float), 2.0**-11),
        (np.char.mod("%.6g", X * 1e-9).astype(float), 5e-6),
        (np.char.mod("%.9g", X * 1e30).astype(float), 5e-9),
        (np.round(X * [1, 100, 1], 4), 5e-5),
        (X * [1, 1, 0] + [0, 0, 1], 2.0**-53),
    ],
)
def test_resolution(stored, expected):
    assert read_draws(stored, W).resolution == expected


@given(st.integers(2, 12), st.integers(-200, 200))
def test_resolution_bounds_the_rounding_of_printed_numbers(digits, exponent):
    true = X * 10.0**exponent
    printed = np.char.mod(f"%.{digits}g", true).astype(float)
    worst = np.abs(printed / true - 1).max()
    assert worst <= read_draws(printed, W).resolution < 3 * worst


ARRAYS = hnp.arrays(hnp.scalar_dtypes(), hnp.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=3))
NESTS = st.recursive(
    ARRAYS | st.floats() | st.integers() | st.none(),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from([*BOTH, "posterior", "w[0]", 1]), inner)
    ),
    max_leaves=6,
)


@pytest.mark.filterwarnings("error")
@given(NESTS, st.sampled_from([None, "draw", "weight,draw", "draw,chain"]))
def test_any_object_gives_draws_or_a_clear_error(source, layout):
    try:
        draws = read_draws(source, BOTH, layout=layout)
    except InputError:
        return
    assert all(a.dtype == float and a.shape[2:] == BOTH[name] and a.size for name, a in draws.values.items())
