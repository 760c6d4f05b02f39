"""Whole tables in and out: people, outcomes, cancellations and the log."""
