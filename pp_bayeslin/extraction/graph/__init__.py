"""A PyTensor graph as NumPy steps, which take thousands of points at once and show where it is quadratic."""
