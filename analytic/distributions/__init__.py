"""Distributions: the Gaussian, the priors on scales, and the protocol that validators rely on."""
