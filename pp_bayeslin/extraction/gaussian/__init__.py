"""A model that is Gaussian in all its variables, solved from PyTensor's derivatives."""
