"""Arithmetic, kept out of the models' sight: extra precision, factorisations, and the count of correct digits."""
