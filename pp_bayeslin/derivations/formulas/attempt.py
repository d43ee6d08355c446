"""Calling somebody's function on one problem, and reading what comes back."""

from __future__ import annotations

import io
import traceback
import warnings
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from analytic.arrays import Array
from pp_bayeslin.derivations.formulas.problems import Outputs, Problem

#: `inv` is good to about 1e-12 on these problems, and an error of 0.01% is 1e-4.
TOLERANCE = 1e-6
_WORDS = {"mean": "the mean", "cov": "the covariance", "log_evidence": "the log evidence"}


class _Unreadable(Exception):
    """What was returned is not of the form that was asked for."""


@dataclass(frozen=True)
class Attempt:
    """`fault` is None, "raised", "wrong_shape", "not_finite" or "wrong_value"; `errors` has one for each output."""

    problem: Problem
    fault: str | None
    message: str = ""
    got: Outputs = field(default_factory=dict)
    errors: dict[str, float] = field(default_factory=dict)
    printed: str = ""
    single_precision: bool = False


def error(name: str, got: Array, expected: Outputs) -> float:
    """The largest error of any entry, relative to its own size or, where that is near 0, to its sd."""
    floor: Any = 1.0
    if name != "log_evidence":
        sd = np.sqrt(np.abs(expected["cov"].diagonal()))  # a slip can make a variance negative
        floor = sd if name == "mean" else np.outer(sd, sd)
    # An sd is 0 at a new row of zeros, where rounding alone must not count.
    scale = np.maximum(np.abs(expected[name]), np.maximum(floor, 1e-6))
    with np.errstate(all="ignore"):
        return float(np.nan_to_num(np.max(np.abs(got - expected[name]) / scale), nan=np.inf, posinf=np.inf))


def attempt(fn: Callable[..., Any], quantity: str, layout: str, problem: Problem) -> Attempt:
    expected, printed = problem.expected(quantity), io.StringIO()
    arguments = problem.arguments(quantity, layout).values()
    # It is called hundreds of times. What it prints on the counterexample is shown, once.
    with warnings.catch_warnings(), np.errstate(all="ignore"), redirect_stdout(printed):
        warnings.simplefilter("ignore")
        try:
            returned = fn(*arguments)
        except (Exception, SystemExit) as raised:
            return Attempt(problem, "raised", _describe(raised), printed=printed.getvalue())
    try:
        parts = _split(returned, expected)
        got = {name: _numbers(name, part, expected[name].shape) for name, part in parts.items()}
    except _Unreadable as unreadable:
        return Attempt(problem, "wrong_shape", str(unreadable), printed=printed.getvalue())
    errors = {name: error(name, got[name], expected) for name in expected}
    single = any("float32" in str(getattr(part, "dtype", "")) for part in parts.values())
    fault, message = ("wrong_value" if max(errors.values()) > TOLERANCE else None), ""
    if broken := [_WORDS[name] for name in got if not np.isfinite(got[name]).all()]:
        fault, message = "not_finite", f"There is a NaN, an infinity or a complex number in {' and '.join(broken)}."
    return Attempt(problem, fault, message, got, errors, printed.getvalue(), single)


def _describe(raised: BaseException) -> str:
    what = traceback.format_exception_only(raised)[-1].strip()
    frames = traceback.extract_tb(raised.__traceback__)[1:]
    if not frames:
        return f"It raised {what}"
    own = [frame for frame in frames if frame.filename == frames[0].filename][-1]  # not a line deep inside NumPy
    return f"Line {own.lineno} of {own.name}{f', `{own.line}`,' if own.line else ''} raised {what}"


def _split(returned: Any, expected: Outputs) -> dict[str, Any]:
    wanted = "one number" if len(expected) == 1 else "a pair (mean, cov)"
    if returned is None:
        raise _Unreadable(f"It returned None, but must return {wanted}. Is a `return` missing?")
    if len(expected) == 1:
        return {"log_evidence": returned}
    if isinstance(returned, tuple | list) and len(returned) == 2:
        return dict(zip(expected, returned, strict=True))
    what = f"a {type(returned).__name__}"
    if isinstance(returned, tuple | list):
        what += f" of length {len(returned)}"
    elif isinstance(returned, np.ndarray):
        what = f"one array of shape {returned.shape}"
    raise _Unreadable(f"It returned {what}, but must return {wanted}.")


def _numbers(name: str, value: Any, shape: tuple[int, ...]) -> Array:
    """A vector may be a row or a column, and a single number may be wrapped in any number of brackets."""
    what = _WORDS[name].capitalize()
    try:
        if value is None or np.asarray(value).dtype.kind in "USb":
            raise TypeError
        values = np.array(value, dtype=complex)
    except Exception:  # the conversion runs the value's own code
        raise _Unreadable(f"{what} must be made of numbers, but this {type(value).__name__} is not.") from None
    if np.ma.isMaskedArray(value):
        values[np.ma.getmaskarray(value)] = np.nan
    if values.squeeze().shape != tuple(size for size in shape if size != 1):
        hint = ""
        if name == "cov" and values.size == shape[0]:
            hint = " Return the whole matrix, not only the variances on its diagonal."
        elif name == "mean" and values.shape == shape * 2:
            hint = " Are the mean and the covariance swapped, or was a column broadcast against a row?"
        wanted = f"have shape {shape}" if shape else "be one number"
        raise _Unreadable(f"{what} has shape {values.shape}, but must {wanted}.{hint}")
    # sqrtm and eig can leave an imaginary part that is only rounding.
    real = np.abs(values.imag) <= 1e-9 * (1 + np.abs(values.real))
    return np.where(real, values.real, np.nan).reshape(shape)
