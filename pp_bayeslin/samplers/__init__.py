"""Samplers by name, behind one entry point."""

from pp_bayeslin.samplers.job import Job
from pp_bayeslin.samplers.registry import SAMPLERS, run_sampler

__all__ = ["SAMPLERS", "Job", "run_sampler"]
