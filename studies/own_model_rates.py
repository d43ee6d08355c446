"""The verdict's error rates on users' own PyMC models: python -m studies.own_model_rates [--runs N] [MODEL ...]"""

import argparse
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from scipy.stats import binomtest

import pp_bayeslin as pb
from analytic.arrays import Array
from pp_bayeslin.compat.pymc import pm

#: Rubin (1981).
EFFECTS, ERRORS = np.array([28.0, 8, -3, 7, -1, 1, 18, 12]), np.array([15.0, 10, 16, 11, 9, 11, 10, 18])
SCHOOLS = ["Choate", "Deerfield", "Andover", "Exeter", "Hotchkiss", "Lawrenceville", "St. Paul's", "Mt. Hermon"]
SHIFT = 0.15


def eight_schools(centred: bool = True) -> Any:
    with pm.Model(coords={"school": SCHOOLS}) as model:
        mu, tau = pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5)
        if centred:
            theta = pm.Normal("theta", mu, tau, dims="school")
        else:
            theta = pm.Deterministic("theta", mu + tau * pm.Normal("z", dims="school"), dims="school")
        pm.Normal("y", theta, ERRORS, observed=EFFECTS, dims="school")
    return model


def line(slope: Callable[[], Any] = lambda: pm.Normal("slope", 0, 20)) -> Any:
    x = np.linspace(0, 1, 50)
    with pm.Model() as model:
        mean, y = pm.Normal("intercept", 0, 20) + slope() * x, np.random.default_rng(0).normal(1 + 2 * x, 0.5)
        pm.Normal("y", mean, pm.HalfCauchy("sigma", 10), observed=y)
    return model


def anova() -> Any:
    rng, group = np.random.default_rng(0), np.arange(60) % 6
    with pm.Model() as model:
        effect = pm.ZeroSumNormal("effect", pm.HalfNormal("tau", 2), shape=6)
        mean, y = pm.Normal("mu", 0, 10) + effect[group], rng.normal(3 + rng.normal(size=6)[group])
        pm.Normal("y", mean, pm.HalfNormal("sigma", 2), observed=y)
    return model


#: Each model, and the scale that is moved.
MODELS: dict[str, tuple[Callable[[], Any], str]] = {
    "half-Cauchy noise": (line, "sigma"),
    "log-normal slope": (lambda: line(lambda: pm.LogNormal("slope", 0, 1)), "sigma"),
    "zero-sum ANOVA": (anova, "tau"),
    "eight schools, centred": (eight_schools, "tau"),
}


def _percent(verdicts: list[str], verdict: str) -> str:
    test = binomtest(verdicts.count(verdict), len(verdicts))
    return "{:.1f} ({:.1f}–{:.1f})".format(*(100 * share for share in (test.statistic, *test.proportion_ci())))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=list(MODELS), metavar="MODEL", help=", ".join(MODELS))
    parser.add_argument("--runs", type=int, default=200, help="of exact draws; a fifth as many have a scale moved")
    args = parser.parse_args()
    print("| Model | Exact draws fail, % | Pass, % | Moved scale fails, % |\n| --- | --: | --: | --: |")
    for name in args.models:
        build, scale = MODELS[name]
        exact: Any = pb.exact_from_pymc(build())
        right, moved = [], []
        for seed in range(args.runs):
            draws: Mapping[str, Array] = exact.draws((4, 1000), seed=seed)
            right.append(pb.validate(draws, exact).verdict)
            if seed % 5 == 0:
                moved.append(pb.validate({**draws, scale: draws[scale] + SHIFT * exact[scale].sd}, exact).verdict)
        cells = _percent(right, "fail"), _percent(right, "pass"), _percent(moved, "fail")
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
