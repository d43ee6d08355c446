import numpy as np
import pandas as pd
import pytest

import pp_bayeslin as pb


@pytest.mark.parametrize(
    ("terms", "names", "weights"),
    [
        ("C(dose)", ("Intercept", "C(dose)[T.1]", "C(dose)[T.2]"), [10, 10, 50]),
        ("0 + C(dose)", ("C(dose)[0.5]", "C(dose)[1]", "C(dose)[2]"), [10, 20, 60]),
        ("C(dose, Treatment(1))", None, [20, -10, 40]),
        ("C(dose, contr.sum)", None, [30, -20, -10]),
        ("C(dose, levels=[2, 1, 0.5])", None, [60, -40, -50]),
    ],
)
def test_levels_may_mix_whole_numbers_and_fractions(terms, names, weights):
    data = pd.DataFrame({"dose": [0.5, 1, 2] * 2, "y": [9, 19, 59, 11, 21, 61]})
    model, X, y = pb.from_formula(f"y ~ {terms}", data, "flat", 1)
    exact = model.fit(X, y)
    assert names in (None, exact.names)
    np.testing.assert_allclose(exact.mean, weights)
