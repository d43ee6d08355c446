"""Whatever differs between PyMC 5 with ArviZ 0 and PyMC 6 with ArviZ 1. Nothing outside asks for a version."""
