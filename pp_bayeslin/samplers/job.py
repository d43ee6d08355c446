"""What a sampler is asked to do, and what it gives back. A sampler is a function from a `Task` to an `Output`."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from analytic import GaussianProcess, LinearModel
from analytic.arrays import Array
from pp_bayeslin.targets import Target


@dataclass(frozen=True)
class Task:
    """`chains` chains, one after another on one core, each of `tune` warm-up iterations and then `draws` kept ones.

    A sampler that is `assisted` gets help with its start and its units, such as the curvature of the density. That
    serves to check a model, but would be unfair in a race.
    """

    target: Target
    draws: int
    chains: int
    seed: int
    tune: int = 1000
    assisted: bool = False
    progress: bool = False


@dataclass(frozen=True)
class Job:
    """A twin that is already built, with what it was built from."""

    twin: Any
    model: LinearModel | GaussianProcess
    X: Any
    y: Any
    form: str
    draws: int
    chains: int
    seed: int
    progress: bool = False

    def task(self) -> Task:
        target = Target(self.model, self.X, self.y, form=self.form)
        vars(target)["twin"] = self.twin  # it may be compressed, or hold predictions
        return Task(target, self.draws, self.chains, self.seed, assisted=True, progress=self.progress)


@dataclass(frozen=True)
class Output:
    """Draws, in any form that `read_draws` reads, and their cost over all chains: warm-up in, compilation out.

    Attributes
    ----------
    seconds, evaluations, gradients
        The cost so far at each draw; or one total, if a part of the draws cannot be had for a part of the cost.
        Evaluations are of the density, with or without its gradient. A count that is not known is None.
    ordered
        Whether the arrays are known to be (chain, draw, ...).
    """

    draws: Any
    seconds: Array
    evaluations: Array | None = None
    gradients: Array | None = None
    log_evidence: float | None = None
    divergences: int | None = None
    ensemble: bool = False
    notes: tuple[str, ...] = ()
    ordered: bool = False


def running_total(costs: ArrayLike, draws: int) -> Array:
    """From the cost of each iteration, as (chain, warm-up + draws), the cost so far at each of the draws."""
    return np.asarray(costs, dtype=np.float64).sum(0).cumsum()[-draws:]


def hamiltonian(values: Any, seconds: float, steps: ArrayLike, diverged: ArrayLike, draws: int) -> Output:
    """For a sampler that reports each iteration's leapfrog steps, and one time, which is shared out among them."""
    total = running_total(steps, draws)
    divergences = int(np.asarray(diverged)[:, -draws:].sum())
    return Output(values, seconds * total / total[-1], total, total, divergences=divergences)
