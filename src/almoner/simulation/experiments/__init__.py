"""Experiment files, and the policies that are compared by default."""
