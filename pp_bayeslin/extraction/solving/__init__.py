"""A traced model as a `LatentGaussian`: the Gaussian block, the unknowns θ, and where the mass of θ lies."""
