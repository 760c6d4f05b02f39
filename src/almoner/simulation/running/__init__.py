"""Runs of policies on a problem, in threads or on a cluster."""
