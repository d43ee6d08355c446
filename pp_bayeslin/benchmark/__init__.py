"""Samplers raced against exact answers: accuracy for each gradient and each second."""

from pp_bayeslin.benchmark.grid import bench
from pp_bayeslin.benchmark.leaderboard import Leaderboard

__all__ = ["Leaderboard", "bench"]
