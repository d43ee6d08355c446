"""A solver gives the evidence and the Gaussian at one θ. It chooses its arithmetic, and bounds its rounding errors."""
