import numpy as np
import pytest

import analytic as an


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def posterior():
    rng = np.random.default_rng(1)
    X = rng.normal(size=(12, 4)) + rng.normal(size=(12, 1))
    y = rng.normal(X @ [0.5, -0.3, 0.1, 0.4], 0.4)
    return an.LinearModel(prior=an.Normal(0, sd=0.25), noise_sd=0.4).fit(X, y)


@pytest.fixture
def draws(posterior, rng):
    return rng.multivariate_normal(posterior.mean, posterior.cov, (4, 1000))
