"""Checking a formula that is written as a function."""
