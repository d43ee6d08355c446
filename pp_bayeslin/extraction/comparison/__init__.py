"""Whether somebody's PyMC model has the density of an exact answer."""
