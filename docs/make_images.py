"""Rebuild the pictures in docs/images: python docs/make_images.py"""

import io
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

import pp_bayeslin as pb
from pp_bayeslin.plots import canvas

FOLDER = Path(__file__).parent / "images"


def save(figure: Figure, name: str) -> None:
    png = io.BytesIO()
    figure.savefig(png, dpi=110)
    Image.open(png).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE).save(FOLDER / name, optimize=True)


def verdict() -> Figure:
    """A correct sampler above a mean-field one. The headings are the verdicts that their draws get."""
    rng = np.random.default_rng(1)
    x = rng.uniform(0, 4, 30)
    model = pb.LinearModel(prior=pb.Normal(0, sd=10), noise_sd=0.5, features=pb.Polynomial(1))
    fitted = model.fit(x, 1 + 2 * x + rng.normal(0, 0.5, 30))
    exact = pb.Normal(fitted.mean, cov=fitted.cov, names=["intercept", "slope"])
    figure = Figure(figsize=(11.5, 7), layout="constrained")
    runs = exact.sample((4, 1000), seed=1), pb.testing.wrong_draws("mean_field", exact, seed=1)
    for row, draws in zip(figure.subfigures(2, hspace=0.04), runs, strict=True):
        result = pb.validate(draws, exact)
        axes = row.subplots(1, 3)
        pb.plots.pairs(result, ax=axes[0])
        pb.plots.marginals(result, "slope", ax=axes[1])
        pb.plots.ecdf_differences(result, "slope", ax=axes[2])
        heading = "   ".join([result.verdict.upper(), *result.causes, f"(R-hat {result.summary['r_hat'].max():.2f})"])
        colour = canvas.GREEN if result.verdict == "pass" else canvas.VERMILION
        row.suptitle(heading, x=0.01, ha="left", fontsize=18, fontweight="bold", color=colour)
    return figure


def teaching() -> Figure:
    X, y, grid = [-5, 2, 5], [-5.5, 0.4, 4.6], np.linspace(-7, 7, 150)
    line = pb.LinearModel(prior=pb.Normal(0, sd=1), noise_sd=1, features=pb.Polynomial(1))
    curve = pb.GaussianProcess(kernel=pb.SquaredExponential(lengthscale=2.5, amplitude=3), noise_sd=0.3)
    figure = Figure(figsize=(12.5, 4.4), layout="constrained")
    axes = figure.subplots(1, 3)
    pb.plots.weight_space(line, X, y, ax=axes[0]).set_title("weight_space")
    pb.plots.predictive_bands(line.fit(X, y), grid, data=(X, y), ax=axes[1]).set_title("predictive_bands")
    pb.plots.function_draws(curve.fit(X, y), grid, data=(X, y), seed=1, ax=axes[2]).set_title("function_draws")
    return figure


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    save(verdict(), "verdict.png")
    save(teaching(), "teaching.png")
