"""Draws from any sampler or file, brought to one form: float64 arrays of shape (chain, draw, ...), by name."""

from pp_bayeslin.draws.export import to_arviz
from pp_bayeslin.draws.reading import Draws, read_draws

__all__ = ["Draws", "read_draws", "to_arviz"]
