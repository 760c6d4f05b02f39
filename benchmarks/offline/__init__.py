"""Answers from logs. See docs/offline.md."""
