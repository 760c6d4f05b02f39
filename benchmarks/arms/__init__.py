"""Policies without a context."""
