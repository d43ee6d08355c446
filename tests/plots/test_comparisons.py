import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import stats

import analytic as an
from pp_bayeslin import plots
from pp_bayeslin.draws import to_arviz
from pp_bayeslin.plots.joint import estimated_regions
from pp_bayeslin.validation import validate

COV = np.array([[4.0, 1.6, 0], [1.6, 1, 0], [0, 0, 9]])
EXACT = an.Normal([1, 2, 3], cov=COV, names=["$\\nope$", "b", "c"])
GOOD = np.random.default_rng(0).multivariate_normal([1, 2, 3], COV, (4, 1000))
EVERY = [plots.marginals, plots.pairs, plots.ecdf_differences, plots.errors, plots.convergence]


@pytest.fixture(scope="module")
def good():
    return validate(GOOD, EXACT)


@pytest.fixture(scope="module")
def shifted():
    return validate(GOOD + np.array([0, 0, 0.9]), EXACT)


def lines(ax, label):
    return [line.get_xydata() for line in ax.lines if line.get_label().startswith(label)]


def remarks(axes):
    return " ".join(text.get_text() for ax in np.ravel(axes) for text in ax.texts)


@pytest.mark.parametrize("plot", EVERY)
def test_each_plot_makes_a_labelled_figure_and_shows_names_as_typed(good, plot):
    axes = np.ravel(plot(good))
    axes[0].figure.draw_without_rendering()  # raises if the name is taken for mathtext
    assert all(ax.get_xlabel() for ax in axes)
    assert axes[0].figure.legends or axes[0].get_legend()


def test_marginal_density_and_histogram(good, ax):
    assert plots.marginals(good, "c", ax=ax)[0] is ax
    ((x, density),) = (line.T for line in lines(ax, "exact"))
    assert_allclose(density, stats.norm(3, 3).pdf(x), rtol=3e-3)
    heights, edges, _ = ax.patches[0].get_data()
    assert_allclose(heights * np.diff(edges) * 4000, np.histogram(GOOD[..., 2], edges)[0])


def test_the_worst_coordinate_is_chosen_and_leaves_the_band(good, shifted, ax):
    plots.ecdf_differences(shifted, ax=ax)
    assert ax.get_xlabel() == "exact CDF of c"
    at, difference = lines(ax, "sampled")[0].T
    assert_allclose(difference, stats.norm.cdf(stats.norm.ppf(at) - 0.3) - at, atol=0.025)
    assert lines(ax, "outside")
    assert not any(lines(panel, "outside") for panel in plots.ecdf_differences(good))


def test_ellipses_hold_their_stated_probability(good, ax):
    plots.pairs(good, EXACT.names[:2], ax=ax)
    for curve, prob in zip(lines(ax, "exact"), [0.5, 0.9, 0.99], strict=True):
        d = curve - [1, 2]
        assert_allclose((d @ np.linalg.inv(COV[:2, :2]) * d).sum(axis=1), stats.chi2(2).ppf(prob))


def test_the_pair_with_the_wrong_correlation_is_chosen(ax):
    draws = GOOD.copy()
    draws[..., 1] = draws[:, ::-1, 1]
    plots.pairs(validate(draws, EXACT), ax=ax)
    assert (ax.get_xlabel(), ax.get_ylabel()) == EXACT.names[:2]


def test_estimated_regions_of_a_heavy_tailed_thin_cloud():
    shape, levels = np.array([[1, 0.999e6], [0.999e6, 1e12]]), np.array([0.5, 0.9, 0.99])
    root = np.linalg.cholesky(shape)
    points = stats.multivariate_t(np.zeros(2), df=3).rvs(40_000, random_state=0) @ root.T
    for prob in levels:
        curves = np.hstack(estimated_regions(points, np.array([prob])))
        radius = np.square(np.linalg.solve(root, curves)).sum(axis=0) / 2
        assert stats.f(2, 3).sf(np.median(radius)) == pytest.approx(1 - prob, rel=0.2)


def test_a_student_t_posterior_is_not_drawn_as_a_gaussian(ax):
    x, y = np.arange(6.0), np.array([0.3, 0.8, 2.4, 2.9, 4.4, 4.8])
    exact = an.LinearModel(prior=an.ReferencePrior(), features=an.Polynomial(1)).fit(x, y)
    result = validate(exact.sample((2, 500), seed=1), exact)
    (slope, _), cov = np.polyfit(x, y, 1, cov=True)
    at, density = lines(plots.marginals(result, "x")[0], "exact")[0].T
    assert_allclose(density, stats.t(4, slope, np.sqrt(cov[0, 0])).pdf(at), rtol=3e-3)
    plots.pairs(result, ax=ax)
    assert "estimated from exact draws" in ax.get_legend().get_texts()[1].get_text()
    assert not lines(ax, "exact")
    (scales,) = plots.pairs(validate(to_arviz(exact, draws=200, seed=1), exact), ["x", "noise_var"])
    assert (scales.get_xscale(), scales.get_yscale()) == ("linear", "log")
    assert np.vstack(lines(scales, "50"))[:, 1].min() > 0


def test_errors_and_convergence_show_a_shift(shifted, ax):
    z = lines(plots.errors(shifted, ax=ax), "mean")[0][:, 0]
    assert_allclose(z, [0, 0, 0.3 * np.sqrt(4000)], atol=3)
    n, error = lines(plots.convergence(shifted), "means")[0].T
    for count, value in zip(n.astype(int), error, strict=True):
        off = (GOOD[:, : count // 4].mean(axis=(0, 1)) - [1, 2, 2.1]) / [2, 1, 3]
        assert value == pytest.approx(np.sqrt(np.mean(off**2)))


def test_sampled_bands(good, ax):
    x = np.array([2.0, 0, 1])
    exact = an.LinearModel(prior=an.Normal(0, sd=1), noise_sd=1).fit([1.0], [2.0]).predict_y(x)
    draws = exact.sample((2, 500), seed=0)
    result = validate(draws, exact)
    plots.sampled_bands(result, x, ax=ax)
    assert_allclose(lines(ax, "exact median")[0], [[0, 0], [1, 1], [2, 2]])
    assert_allclose(lines(ax, "sampled")[0][:, 1], np.quantile(draws, 0.025, axis=(0, 1))[[1, 2, 0]])
    with pytest.raises(an.InputError, match="x has 2 values"):
        plots.sampled_bands(result, x[:2], ax=ax)
    with pytest.raises(an.InputError, match="predict_f"):
        plots.sampled_bands(good, ax=ax)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("plot", EVERY)
def test_draws_that_are_not_finite_are_owned_up_to(plot):
    draws = GOOD[:, :100].copy()
    draws[0, 50] = [np.nan, np.inf, -np.inf]
    said = remarks(plot(validate(draws, EXACT)))
    assert "not finite" in said or "cannot be measured" in said


@pytest.mark.parametrize("plot", [plots.marginals, plots.pairs])
def test_draws_out_of_view_are_owned_up_to(plot, ax):
    draws = GOOD.copy()
    draws[0] += 1e6
    assert "25% of draws out of view" in remarks(plot(validate(draws, EXACT), ax=ax))


def test_refusals(good):
    for call, message in [
        (lambda: plots.marginals(GOOD), "what validate"),
        (lambda: plots.marginals(good, ["b", "d"]), "holds d, but"),
        (lambda: plots.marginals(good, ["b", "c"], ax=Figure().add_subplot()), "2 panels"),
        (lambda: plots.errors(good, ax=Figure()), "must be Matplotlib axes"),
        (lambda: plots.pairs(good, ["b"]), "two coordinates"),
        (lambda: plots.ecdf_differences(good, prob=95), "between 0 and 1"),
    ]:
        with pytest.raises(an.InputError, match=message):
            call()
