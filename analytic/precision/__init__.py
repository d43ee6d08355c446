"""Arithmetic, kept out of the models' sight: extra precision, factorisations, and the count of correct digits."""

import analytic.precision.functions  # noqa: F401  (teaches wide arrays exp, log1p and sqrt)
