"""The named targets. To add one, write a function that gives (model, X, y), and say in its docstring why it is hard."""

import zlib
from collections.abc import Callable
from functools import cache
from importlib.resources import files
from importlib.util import find_spec
from typing import Any

import numpy as np
from numpy.random import RandomState

import analytic as an
from analytic.arrays import Array
from pp_bayeslin.targets.target import Target

Regression = tuple[an.LinearModel | an.GaussianProcess, Any, Any]
_Recipe = Callable[[RandomState], Regression]
_RECIPES: dict[str, tuple[_Recipe, str]] = {}


def _target(form: str = "centred") -> Callable[[_Recipe], _Recipe]:
    def register(recipe: _Recipe) -> _Recipe:
        _RECIPES[recipe.__name__] = recipe, form
        return recipe

    return register


def _orthonormal(rng: RandomState, rows: int, columns: int) -> Array:
    q, r = np.linalg.qr(rng.standard_normal((rows, columns)))
    return q * np.sign(r.diagonal())  # LAPACK's signs are arbitrary


def _simulated(rng: RandomState, X: Array, prior_sd: Any, noise_sd: float = 1.0, size: Any = 1.0) -> Regression:
    y = X @ (size * rng.standard_normal(X.shape[1])) + noise_sd * rng.standard_normal(len(X))
    return an.LinearModel(prior=an.Normal(0, sd=prior_sd), noise_sd=noise_sd), X, y


@_target()
def isotropic(rng: RandomState) -> Regression:
    """Nothing: ten independent weights with one sd. A sampler that fails here has a bug."""
    return _simulated(rng, _orthonormal(rng, 40, 10), 10)


@_target()
def correlated(rng: RandomState) -> Regression:
    """Five pairs of weights, each correlated at -0.95, which mean-field and one-at-a-time methods miss."""
    predictors = np.kron(np.eye(5), [[1, 0.95], [0.95, 1]])
    return _simulated(rng, 3 * _orthonormal(rng, 40, 10) @ np.linalg.cholesky(predictors).T, 100)


@_target()
def badly_scaled(rng: RandomState) -> Regression:
    """Independent weights with sds from 0.01 to 100: easy once each scale is learned."""
    sd = np.logspace(-2, 2, 10)
    return _simulated(rng, _orthonormal(rng, 40, 10) / sd, 10 * sd, size=sd)


@_target()
def ill_conditioned(rng: RandomState) -> Regression:
    """A covariance with condition number 1e6 along random axes, which no diagonal mass matrix mends."""
    precisions = np.logspace(-2, 4, 10) - 1 / 100**2  # the prior supplies the rest
    return _simulated(rng, _orthonormal(rng, 40, 10) * np.sqrt(precisions) @ _orthonormal(rng, 10, 10), 100)


@_target()
def high_dimensional(rng: RandomState) -> Regression:
    """1000 weights: the typical set is a thin shell, and a small bias in each adds up."""
    return _simulated(rng, rng.standard_normal((1000, 1000)) / np.sqrt(1000), 1)


@_target()
def wide(rng: RandomState) -> Regression:
    """50 features and 15 rows: the data pin down 15 directions, and leave 35 to the prior."""
    return _simulated(rng, rng.standard_normal((15, 50)), 1, noise_sd=0.5)


@_target()
def polynomial(rng: RandomState) -> Regression:
    """Raw powers of x up to the fifth, on 0 to 5: badly scaled and nearly collinear at once."""
    x = np.linspace(0, 5, 40)
    model = an.LinearModel(prior=an.Normal(0, sd=10), noise_sd=0.3, features=an.Polynomial(5))
    return model, x, np.sin(x) + 0.3 * rng.standard_normal(40)


@_target()
def longley(rng: RandomState) -> Regression:
    """Longley's 1967 data in raw units, with a flat prior: sds from 0.03 to 900,000, and a correlation of -0.9997."""
    model = an.LinearModel(prior=an.Flat(), noise_sd=305)
    if find_spec("pandas") is None:  # the same numbers, without the columns' names
        rows = np.genfromtxt(
            (files("pp_bayeslin.files") / "datasets/longley.csv").read_text().splitlines(), delimiter=","
        )[1:]
        return model, np.column_stack([np.ones(len(rows)), rows[:, 1:]]), rows[:, 0]
    from pp_bayeslin.files import load_dataset

    table = load_dataset("longley")
    X = table.drop(columns="totemp")
    X.insert(0, "Intercept", 1.0)
    return model, X, table["totemp"]


@_target("non_centred")
def latent_gp(rng: RandomState) -> Regression:
    """A Gaussian process's values at 30 inputs, whitened by the prior: the data fix a few directions tightly."""
    x = np.sort(rng.uniform(0, 10, 30))
    model = an.GaussianProcess(kernel=an.Matern52(lengthscale=2, amplitude=1), noise_sd=0.2)
    return model, x, np.sin(x) + 0.2 * rng.standard_normal(30)


@_target()
def unknown_noise(rng: RandomState) -> Regression:
    """Three weights and the noise from 9 rows: heavy tails, and a spread that changes with the noise."""
    _, X, y = _simulated(rng, rng.standard_normal((9, 3)), 10)
    return an.LinearModel(prior=an.Normal(0, sd=10), noise_sd=an.HalfCauchy(2.5)), X, y


def _eight_schools() -> Regression:
    """Rubin (1981), with the priors of posteriordb. The weights are the mean and each school's departure from it."""
    effects, errors = [28, 8, -3, 7, -1, 1, 18, 12], [15, 10, 16, 11, 9, 11, 10, 18]
    sd: list[Any] = [5, *[an.HalfCauchy(5)] * 8]
    model = an.LinearModel(prior=an.Normal(0, sd=sd), noise_sd=errors)
    return model, np.column_stack([np.ones(8), np.eye(8)]), effects


@_target()
def eight_schools_centred(rng: RandomState) -> Regression:
    """Rubin's eight schools as a funnel, whose neck no one step size can enter."""
    return _eight_schools()


@_target("non_centred")
def eight_schools_non_centred(rng: RandomState) -> Regression:
    """The same posterior with the funnel transformed away; only a skewed scale is left."""
    return _eight_schools()


@_target()
def two_modes(rng: RandomState) -> Regression:
    """Prior and data conflict: either the weight is far out, or the noise is large. Each mode needs its true share."""
    scatter = rng.standard_normal(12)
    model = an.LinearModel(prior=an.Normal(0, sd=1), noise_sd=an.HalfCauchy(2.5))
    return model, np.ones((12, 1)), 8.5 + 0.3 * (scatter - scatter.mean()) / scatter.std()


#: Each target's name, and what makes it hard.
TARGETS = {name: recipe.__doc__ or "" for name, (recipe, _) in _RECIPES.items()}


def get_target(name: str) -> Target:
    """A target of the catalogue, by name. Its data are the same every time.

    Examples
    --------
    >>> get_target("eight_schools_centred")
    Target('eight_schools_centred', form='centred', variables={'w': (9,), 'prior_sd': ()})
    """
    spelt = str(name).replace("-", "_").replace("centered", "centred").replace("noncentred", "non_centred")
    if spelt not in _RECIPES:
        from pp_bayeslin.files.wording import quoted, suggestion

        hint = suggestion(name, _RECIPES)
        raise an.InputError(f"there is no target {quoted(name)}.{hint} The targets are {', '.join(_RECIPES)}")
    return Target(*_regression(spelt), name=spelt, form=_RECIPES[spelt][1], difficulty=TARGETS[spelt])


@cache
def _regression(name: str) -> Regression:
    # NumPy keeps RandomState's stream for good, as it does not Generator's; exported data must stay valid.
    return _RECIPES[name][0](RandomState(zlib.crc32(name.encode())))
