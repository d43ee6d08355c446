"""The answer key for Bayesian regression."""
