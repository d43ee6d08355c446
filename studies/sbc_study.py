"""The figures of docs/sbc.md: python studies/sbc_study.py speed | level | power."""

import argparse
import os
import time

import numpy as np
import scipy.signal

import analytic as an
from pp_bayeslin.calibration import sbc
from pp_bayeslin.calibration.study import Plan
from pp_bayeslin.calibration.verdict import conclude

X = np.random.default_rng(0).normal(size=(30, 3))
KNOWN = an.LinearModel(an.Normal(0, sd=1), noise_sd=0.5)
UNKNOWN = an.LinearModel(an.Normal(0, sd=1), noise_sd=an.HalfNormal(1))


def gaussian(rho=0.0, widen=1.0, shift=0.0):
    """An AR(1) chain in equilibrium around the exact posterior, with its sds and its means changed as asked."""

    def sampler(target, draws, chains, seed):
        z = np.random.default_rng(seed).standard_normal((chains, draws, target.dim))
        z[:, 1:] *= np.sqrt(1 - rho**2)
        z = scipy.signal.lfilter([1], [1, -rho], z, axis=1)
        return target.exact.mean + shift * target.exact.sd + widen * z @ target.exact.root.T

    return sampler


def prior(target, draws, chains, seed):
    return np.random.default_rng(seed).standard_normal((chains, draws, target.dim))


def clocks():
    return np.array([time.perf_counter(), sum(os.times()[:4])])


def speed(args):
    """Both sides draw 2 × (500 + 500) on one core. Only `sbc` pays for its first compilation, and for judging."""
    from pp_bayeslin.compat.pymc import pm, quiet
    from pp_bayeslin.twins import to_pymc

    def loop(sampler, count):
        for seed in range(count):
            twin = to_pymc(KNOWN, X, KNOWN.simulate(X, seed=seed).y)
            options = {"cores": 1, "progressbar": False, "compute_convergence_checks": False}
            with quiet():
                pm.sample(500, tune=500, chains=2, model=twin, nuts_sampler=sampler, random_seed=seed, **options)

    def report(label, began, count):
        cost = (clocks() - began) / count
        print(f"{label}: {cost[0]:.3f} s elapsed and {cost[1]:.3f} s of CPU a replicate", flush=True)
        return cost

    peers = {}
    for sampler in ("pymc", "nutpie"):
        loop(sampler, 1)
        began = clocks()
        loop(sampler, args.loops)
        peers[sampler] = report(f"PyMC {pm.__version__}, pm.sample in a loop, {sampler}", began, args.loops)
    for sampler, count in (("nutpie", 200), ("nuts", 20)):
        began = clocks()
        result = sbc(KNOWN, X, sampler=sampler, replicates=count, seed=1)
        cost = report(f"sbc, {sampler}, {count} replicates, {result.verdict}", began, count)
        for peer, theirs in peers.items():
            print("  {:.1f} (elapsed) and {:.1f} (CPU) times as fast as the loop with {}".format(*theirs / cost, peer))


def level(args):
    """Right draws. One pool of replicates is cut into disjoint studies, at each size and alpha."""
    model, sampler = {
        "exact": (KNOWN, "exact"),
        "correlated": (KNOWN, gaussian(rho=0.9)),
        "unknown": (UNKNOWN, "exact"),
    }[args.case]
    pool = list(Plan(model, X, sampler, 1, 500, 2, 1, "centred").run(range(args.pool), 1e-5))
    for size in (20, 200):
        for alpha in (0.01, 0.1):
            studies = [pool[i : i + size] for i in range(0, len(pool) - size + 1, size)]
            verdicts = [conclude(s, alpha, sampler="", seed=1, draws=500, chains=2).verdict for s in studies]
            counts = ", ".join(f"{verdicts.count(v)} {v}" for v in ("pass", "fail", "inconclusive"))
            print(f"{args.case}, {size} replicates, alpha {alpha}: {counts}")


def power(args):
    """Wrong draws, at the default settings."""
    faults = {
        "the prior": prior,
        "sd 20% low": gaussian(widen=0.8),
        "sd 2% low": gaussian(widen=0.98),
        "mean 0.02 sd high": gaussian(shift=0.02),
    }
    for name, sampler in faults.items():
        results = [sbc(KNOWN, X, sampler=sampler, seed=seed) for seed in range(args.studies)]
        failed, by_ranks = sum(r.verdict == "fail" for r in results), sum(bool(r.outside) for r in results)
        print(f"{name}: {failed} of {len(results)} fail, {by_ranks} by their ranks", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=["speed", "level", "power"])
    parser.add_argument("--loops", type=int, default=5, help="speed: calls of pm.sample to time")
    parser.add_argument("--case", choices=["exact", "correlated", "unknown"], default="exact", help="level: the draws")
    parser.add_argument("--pool", type=int, default=4000, help="level: replicates in all")
    parser.add_argument("--studies", type=int, default=5, help="power: studies of each fault")
    arguments = parser.parse_args()
    {"speed": speed, "level": level, "power": power}[arguments.study](arguments)
