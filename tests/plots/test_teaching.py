import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import analytic as an
from pp_bayeslin import plots
from tests.plots.test_comparisons import lines

X, Y = np.array([-5.0, 2, 5, 6]), np.array([-5.5, 0.4, 4.6, 5])
GRID = np.linspace(7, -7, 15)
LINE = an.LinearModel(prior=an.Normal([0.5, 0], sd=[1, 2]), noise_sd=0.7, features=an.Polynomial(1))
GP = an.GaussianProcess(kernel=an.SquaredExponential(lengthscale=2, amplitude=3), noise_sd=0.5)


def squared_radii(curves, mean, cov):
    return [((curve - mean) @ np.linalg.inv(cov) * (curve - mean)).sum(axis=1) for curve in curves]


@pytest.mark.parametrize(("degree", "both"), [(1, [0, 1]), (2, [2, 0])])
def test_contours_lie_at_one_and_two_sds_by_the_books_formulas(ax, degree, both):
    noise = np.array([0.5, 1, 2, 1])
    model = an.LinearModel(prior=an.Normal(0.5, sd=2), noise_sd=noise, features=an.Polynomial(degree))
    assert plots.weight_space(model, X, Y, weights=both, ax=ax) is ax
    phi, identity = np.vander(X, degree + 1, increasing=True) / noise[:, None], np.eye(degree + 1)
    prior, data = (identity / 4, np.full(degree + 1, 0.5 / 4)), (phi.T @ phi, phi.T @ (Y / noise))
    posterior = (prior[0] + data[0], prior[1] + data[1])
    for role, (precision, shift) in {"prior": prior, "likelihood": data, "posterior": posterior}.items():
        cov = np.linalg.inv(precision)
        inner, outer = squared_radii(lines(ax, role), (cov @ shift)[both], cov[np.ix_(both, both)])
        assert_allclose(inner, 1)
        assert_allclose(outer, 4)


def test_one_row_gives_a_ridge(ax):
    plots.weight_space(LINE, X[:1], Y[:1], show="likelihood", ax=ax)
    ends = np.array([[line.get_xy1(), line.get_xy2()] for line in ax.lines])
    assert_allclose(np.sort((ends @ [1, X[0]] - Y[0]) / 0.7, axis=0), [[-2, -2], [-1, -1], [1, 1], [2, 2]])


def test_flat_priors(ax):
    plots.weight_space(an.LinearModel(prior=an.Flat(), noise_sd=1, features=an.Polynomial(1)), X, Y, ax=ax)
    assert ax.get_legend().get_texts()[0].get_text() == "prior: flat"
    half = an.LinearModel(prior=an.Normal(0, sd=[np.inf, 3]), noise_sd=1, features=an.Polynomial(1))
    ridge = plots.weight_space(half, X, Y, show="prior").lines
    assert sorted(line.get_xy1()[1] for line in ridge) == sorted(line.get_xy2()[1] for line in ridge) == [-6, -3, 3, 6]


def test_bands_by_the_kernel_formula(ax):
    plots.predictive_bands(GP.fit(X, Y), GRID, data=(X, Y), ax=ax)

    def kernel(a, b):
        return 9 * np.exp(-((a[:, None] - b) ** 2) / 8)

    for band, noise_var in zip(ax.collections, [0.25, 0], strict=True):
        x, height = band.get_paths()[0].vertices.T
        gain = np.linalg.solve(kernel(X, X) + 0.25 * np.eye(4), kernel(X, x)).T
        sd = np.sqrt(9 - (gain * kernel(x, X)).sum(axis=1) + noise_var)
        assert_allclose(np.abs(height - gain @ Y), 1.959964 * sd, rtol=1e-6)
    assert_allclose(lines(ax, "mean")[0][:, 0], GRID[::-1])
    assert_allclose(lines(ax, "data")[0], np.column_stack([X, Y]))


def test_frames_label_the_axes_and_a_title_clears_the_legend(ax):
    frame = pd.DataFrame({"one": 1.0, "$\\nope$": X})
    exact = an.LinearModel(prior=an.Normal(0, sd=1), noise_sd=1).fit(frame, Y)
    plots.predictive_bands(exact, frame, data=(frame, pd.Series(Y, name="cost")), along="$\\nope$", ax=ax)
    title = ax.set_title("A title")
    ax.figure.draw_without_rendering()
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("$\\nope$", "cost")
    assert not title.get_window_extent().overlaps(ax.get_legend().get_window_extent())


@pytest.mark.parametrize("source", [LINE, LINE.fit(X, Y), LINE.as_gp(), LINE.as_gp().fit(X, Y)], ids=type)
def test_draws_of_a_line_are_lines_with_the_right_spread(ax, source):
    plots.function_draws(source, GRID, count=150, seed=0, ax=ax)
    f = np.array([line.get_ydata() for line in ax.lines[:150]])
    assert_allclose(np.diff(f, 2), 0, atol=1e-5)
    phi, precision = np.vander(X, 2, increasing=True), np.diag([1, 0.25])
    cov = np.linalg.inv(precision + hasattr(source, "predict_f") * phi.T @ phi / 0.49)
    assert (f[:, 1] - f[:, 0]).std() == pytest.approx(np.sqrt(cov[1, 1]), rel=0.2)


def test_unknown_noise_gives_students_bands():
    model = an.LinearModel(prior=an.ReferencePrior(), features=an.Polynomial(1))
    x, height = plots.predictive_bands(model.fit(X, Y), GRID, show="f").collections[0].get_paths()[0].vertices.T
    fit, cov = np.polyfit(X, Y, 1, cov=True)
    rows = np.vander(x, 2)
    assert_allclose(np.abs(height - rows @ fit), stats.t(2).ppf(0.975) * np.sqrt((rows @ cov * rows).sum(1)), rtol=1e-6)
    legend = plots.weight_space(model, X, Y, show="posterior").get_legend()
    assert "estimated" in legend.get_texts()[0].get_text()


def test_the_seed_fixes_the_functions():
    first, again, other = (plots.function_draws(GP, GRID, seed=seed).lines[0].get_ydata() for seed in (1, 1, 2))
    assert (first == again).all()
    assert (first != other).all()


def test_refusals(ax):
    by_row = an.LinearModel(prior=an.Normal(0, sd=1), noise_sd=[1, 2, 3, 4]).fit(X, Y)
    unknown = an.LinearModel(prior=an.Normal(0, sd=1), noise_sd=an.HalfNormal(1), features=an.Polynomial(1))
    for call, message in [
        (lambda: plots.weight_space(GP, X, Y), "must be a LinearModel"),
        (lambda: plots.weight_space(LINE, X, Y, weights=(0, 2)), "two of Intercept, x"),
        (lambda: plots.weight_space(LINE, X, Y, show="evidence"), "one or more of"),
        (lambda: plots.weight_space(unknown, X, Y), "show='posterior'"),
        (lambda: plots.predictive_bands(LINE, GRID), "model.fit"),
        (lambda: plots.predictive_bands(by_row, GRID), "show='f'"),
        (lambda: plots.predictive_bands(LINE.fit(X, Y), np.ones((3, 2))), "along="),
        (lambda: plots.function_draws(LINE, GRID, data=(X, Y[:2]), ax=ax), "must agree"),
        (lambda: plots.function_draws(LINE, GRID, count=0), "count"),
    ]:
        with pytest.raises(an.InputError, match=message):
            call()
