"""A first campaign file, from a table."""
