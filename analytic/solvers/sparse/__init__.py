"""Grouped, crossed and banded structure, solved without an N × N matrix."""
