"""The twins and the NumPy densities of group terms, against SciPy's densities written out."""

import numpy as np
import pytest
import scipy

import analytic as an
import pp_bayeslin as pb
from pp_bayeslin.calibration.replicate import judge
from pp_bayeslin.compat.pymc import interpret
from pp_bayeslin.draws import read_draws
from pp_bayeslin.twins.building import to_predictor
from tests.engine.test_groups import NEW, X, Y, model_of, naive, unknown
from tests.twins.proof import assert_same_moments, implied_moments

COR = np.array([[1, 0.5, -0.2], [0.5, 1, 0.3], [-0.2, 0.3, 1]])


def constrained(twin, u, names):
    """The twin's log density on the line, and some variables, at a point that has the weights first."""
    order = sorted(twin.value_vars, key=lambda value: value.ndim == 0)
    function = interpret(order, [twin.logp(), *twin.replace_rvs_by_values([twin[name] for name in names])])
    sizes = [twin.initial_point()[value.name].size for value in order if value.ndim]
    vectors = np.split(u[: sum(sizes)], np.cumsum(sizes)[:-1])
    return function(*vectors, *u[sum(sizes) :])


@pytest.mark.parametrize("form", ["centred", "non_centred"])
@pytest.mark.parametrize("size", [2, pytest.param(3, marks=pytest.mark.slow)])
def test_twin_and_target_have_the_models_log_density(form, size):
    model, names = unknown(size), ["w", *unknown(size).unknowns]
    target = pb.Target(model, X, Y, form=form)
    u = np.random.default_rng(size).normal(size=target.dim) / 2
    logp, *values = constrained(target.twin, u, names)
    assert logp == pytest.approx(target.logp(u), rel=1e-10)
    point = target.constrain(u)
    np.testing.assert_allclose(np.hstack(values), np.hstack([point[name] for name in names]), atol=1e-12)

    w, sd, cor = point["w"], np.array(values[2 : 2 + size]), np.eye(size)
    cor[np.triu_indices(size, 1)] = cor[np.tril_indices(size, -1)] = values[2 + size :]
    by_level = w[3:].reshape(size, 6).T
    terms = np.column_stack([np.ones(len(X)), X.x, X.z])
    f = terms @ w[:3] + (terms[:, :size] * np.repeat(by_level, 8, axis=0)).sum(1)
    expected = scipy.stats.norm.logpdf(Y, f, values[1]).sum() + scipy.stats.halfnorm.logpdf([values[1], *sd]).sum()
    expected += scipy.stats.norm.logpdf(w[:3], [1, 0, 0], [3, 2, 1]).sum()
    expected += scipy.stats.multivariate_normal(cov=cor * np.outer(sd, sd)).logpdf(by_level).sum()
    expected += np.log(np.linalg.det(cor) / {2: 4 / 3, 3: 3 * np.pi**2 / 16}[size])  # LKJ(2)
    moves = 1e-6 * np.eye(target.dim)
    ahead, behind = (np.column_stack(list(target.constrain(u + side * moves).values())) for side in (1, -1))
    assert logp - np.linalg.slogdet((ahead - behind) / 2e-6)[1] == pytest.approx(expected, abs=1e-6)
    slopes = (target.logp(u + moves) - target.logp(u - moves)) / 2e-6
    np.testing.assert_allclose(target.logp_and_grad(u)[1], slopes, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize(
    "form", ["non_centred", *(pytest.param(x, marks=pytest.mark.slow) for x in ("function_space", "marginalised"))]
)
def test_a_twin_predicts_new_levels_jointly(form):
    sd = np.array([1, 0.5, 2])
    twin = pb.to_pymc(model_of(sd, COR), X, Y, NEW, form)
    _, mean, cov = naive(COR * np.outer(sd, sd), 0.5)
    assert_same_moments(implied_moments(twin, ["f_new"]), an.Normal(mean, cov=cov))


def test_another_samplers_correlations_reach_its_predictions():
    model = unknown(3)
    scales = dict(zip(model.unknowns, [0.5, 1, 0.5, 2, *COR[np.triu_indices(3, 1)]], strict=True))
    found = implied_moments(to_predictor(model, X, Y, NEW[:2], None), ["f_new"], {"w": np.zeros(21), **scales})
    terms = np.column_stack([np.ones(2), NEW.x[:2], NEW.z[:2]]) * [1, 0.5, 2]
    np.testing.assert_allclose(found[1], terms @ COR @ terms.T)


@pytest.mark.slow
def test_calibration_ranks_a_negative_correlation_and_fails_draws_that_lose_its_sign():
    model, name = model_of([1.0, 0.5], an.LKJ(2)), "g_cor[1,x]"
    truth = model.simulate(X, seed=1)
    target = pb.Target(model, X, truth.y, form="non_centred")
    x = target.exact.joint().sample((2, 400), seed=1)
    assert x[..., -1].min() < 0

    def judged(correlations):
        run = read_draws({"w": x[..., :-1], name: correlations}, target.variables, layout="chain,draw")
        return judge(target, truth, run, 0.01, np.random.default_rng(0))

    right = judged(x[..., -1])
    assert name in right.names
    assert right.ranks is not None
    assert judged(np.abs(x[..., -1])).p_value < 0.01 < right.p_value
