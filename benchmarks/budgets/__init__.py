"""Spending a budget well. See docs/results.md."""
