"""Unknown scales. Given its scales a model is Gaussian, so they are integrated out: in closed form, or on a grid."""
