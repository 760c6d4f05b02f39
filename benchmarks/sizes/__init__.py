"""Time and memory, small and large. See docs/limits.md."""
