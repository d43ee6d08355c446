"""Solvers for thousands of θ at once, in doubles, as integration needs them."""
