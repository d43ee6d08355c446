"""The evidence against a set of draws, from arrays of scores that are N(0, 1) when the draws are right."""
