"""Each kind of model together with its data, as a `LatentGaussian`."""
