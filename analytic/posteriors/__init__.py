"""Posteriors, made of a `LatentGaussian` and an `Integral`, whichever solver and integrator made those."""
