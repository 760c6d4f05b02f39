"""Logs of past decisions, read and checked."""
