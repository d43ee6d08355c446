"""A model says what is assumed: its inputs, features, kernel, priors and noise."""
