"""A policy as a few rules that people can read."""
