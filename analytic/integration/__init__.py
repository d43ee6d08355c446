"""Integration over θ. An integrator knows nothing but `LatentGaussian`, and returns nodes, weights and its error."""
