"""A category of many levels gives a sparse design, which is formulaic's dense one."""

import formulaic
import numpy as np
import pandas as pd
import pytest
import scipy.sparse

from analytic import InputError
from pp_bayeslin import from_formula

RNG, LEVELS = np.random.default_rng(0), [f"g{i:03}" for i in range(120)]
DATA = pd.DataFrame(RNG.normal(size=(480, 3)), columns=["x", "z", "y"])
DATA = DATA.assign(g=RNG.permutation(LEVELS * 4), h=RNG.choice(["a", "b", "c"], 480))


@pytest.mark.parametrize(
    ("terms", "is_sparse"),
    [
        ("x + g", True),
        ("0 + g + 2:x", True),
        ("g * h", True),
        ("h:g:x + z", True),
        ("C(g, Treatment('g050')) * poly(x, 2)", True),
        ("bs(x, df=4):C(g, Treatment('g119'))", True),
        ("g + I(x**3)", True),
        ("g + bs(x, df=4, include_intercept=True)", False),
        ("C(g, contr.sum)", False),
        ("x + h", False),
    ],
)
def test_the_design_and_the_default_priors_are_those_of_the_dense_matrix(terms, is_sparse):
    model, X, y = from_formula(f"y ~ {terms}", DATA)
    expected = formulaic.model_matrix(terms, DATA)
    assert scipy.sparse.issparse(model.features.design(X, "X")) == is_sparse
    assert model.features.names() == tuple(expected.columns)
    np.testing.assert_allclose(model.design(X), expected, rtol=1e-13, atol=1e-15)
    np.testing.assert_array_equal(model.features(X[:1]), model.features(X)[:1])
    if "Intercept" in expected:
        with np.errstate(divide="ignore"):
            widths = 2.5 * y.std() / expected.std().to_numpy()
        np.testing.assert_allclose(np.array(model.prior.sd)[widths < np.inf], widths[widths < np.inf], rtol=0.005)


def test_the_posterior_is_least_squares():
    model, X, y = from_formula("y ~ x + g", DATA, "flat", 1.0)
    exact, design = model.fit(X, y), formulaic.model_matrix("x + g", DATA).to_numpy(float)
    weights = np.linalg.lstsq(design, y, rcond=None)[0]
    np.testing.assert_allclose(exact.mean, weights, atol=1e-10)
    np.testing.assert_allclose(exact.predict_f(DATA[:5]).mean, design[:5] @ weights, atol=1e-10)


def test_an_overflow_is_located():
    huge = DATA.copy()
    huge.loc[7, ["x", "z"]] = 1e200
    with pytest.raises(InputError, match="row 7: 'x:z' overflows"):
        from_formula("y ~ g + x:z", huge)
