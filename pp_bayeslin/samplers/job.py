"""What a sampler is asked to do."""

from dataclasses import dataclass
from typing import Any

from analytic import GaussianProcess, LinearModel


@dataclass(frozen=True)
class Job:
    """A twin to sample, with what it was built from, for samplers that do not read PyMC models."""

    twin: Any
    model: LinearModel | GaussianProcess
    X: Any
    y: Any
    form: str
    draws: int
    chains: int
    seed: int
    progress: bool = False
