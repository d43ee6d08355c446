"""What the code in a formula can call: formulaic's transforms, with limits, and a few of our own."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
from formulaic.transforms import TRANSFORMS, stateful_transform

from analytic.arrays import whole_number
from analytic.errors import InputError
from analytic.models.features import MOST_DEGREE
from pp_bayeslin.formulas.categories import Category, meaning

#: The most basis functions of one spline.
MOST_DF = 1_000
#: What formulaic keeps for one call of a transform: a mean, knots, recurrence coefficients.
State = dict[str, Any]


@stateful_transform
def _poly(x: np.ndarray, degree: int = 1, raw: bool = False, _state: State | None = None) -> object:
    whole_number(degree, "degree", 1, MOST_DEGREE)
    if not raw and not _state and degree >= (distinct := len(np.unique(x))):
        raise InputError(f"degree must be below the number of distinct values, which is {distinct}")
    return TRANSFORMS["poly"](x, degree, raw, _state=_state)


def _checked(spline: Any) -> Callable[..., object]:
    def checked(x: np.ndarray, *placed: object, _state: State, **named: object) -> object:
        options = inspect.signature(spline).bind(x, *placed, **named).arguments
        del options["x"]
        if options.get("df") is not None:
            whole_number(options["df"], "df", 1, MOST_DF)
        whole_number(options.get("degree", 0), "degree", 0, MOST_DEGREE)
        if np.ndim(knots := options.get("knots", 0)):
            options["knots"] = np.sort(np.asarray(knots, float))  # formulaic's bs takes them in the order given
        basis = spline(x, **options, _state=_state)
        if (np.diff(_state["knots"]) < 0).any():
            raise InputError(f"its knots must lie from {_state['lower_bound']:g} to {_state['upper_bound']:g}")
        _state["has_bounds"] = None not in (options.get("lower_bound"), options.get("upper_bound"))
        return basis

    return stateful_transform(checked)


def _double(value: Any) -> Any:
    """Python's own integers are exact, and may count something, so they stay as they are."""
    dtype = getattr(value, "dtype", None)
    return value.astype(float) if dtype is not None and dtype.kind in "biuf" and dtype != np.float64 else value


def _times(left: Any, right: Any) -> object:
    """A product of truths is a truth."""
    return left * right if is_logical(left) and is_logical(right) else _double(left) * _double(right)


def is_logical(value: object) -> bool:
    return getattr(value, "dtype", np.dtype(float)).kind == "b"


def _truth(value: Any) -> object:
    """A column of true and false reaches the code as 1 and 0."""
    if not np.isin(value, (0, 1)).all():
        raise InputError("&, |, ^ and ~ take true and false, or 1 and 0. A power is written **")
    return value == 1


def _equals(value: Any, label: str) -> object:
    """A file's TRUE and 10 reach the code as numbers, and may still be named as the file spells them."""
    is_numeric = getattr(value, "dtype", np.dtype(object)).kind in "biuf"
    return value == (number if is_numeric and (number := meaning(label)) is not None else label)


FUNCTIONS: dict[str, object] = {
    **{name: function for name, function in TRANSFORMS.items() if name != "hashed"},
    **{name: _checked(TRANSFORMS[name]) for name in ("bs", "cr", "cs", "cc")},
    **{name: getattr(np, name) for name in ("sin", "cos", "tan", "sqrt", "log1p", "pi")},
    "C": Category,
    "poly": _poly,
    "exp10": lambda x: 10.0**x,  # formulaic 1.2 has x**10 under this name
    "_double": _double,
    "_equals": _equals,
    "_times": _times,
    "_truth": _truth,
}
#: What to write in place of a function of R's or Bambi's.
FROM_R = {
    "c": "a list, as in bs(x, knots=[3, 5])",
    "cut": "C(np.digitize(x, [3, 5]))",
    "factor": "C(x)",
    "ifelse": "np.where(x > 5, x, 0)",
    "mean": "I(x - x.mean())",
    "ns": "cr(x, df=4, constraints='center')",
    "offset": "it into the response, as in I(y - z) ~ x",
    "pmax": "np.maximum(x, 5)",
    "pmin": "np.minimum(x, 5)",
    "relevel": "C(g, Treatment('b'))",
    "s": "bs(x, df=6)",
    "sd": "I(x / x.std())",
}
