"""Samplers from libraries other than PyMC. Each needs an extra."""
