"""Live campaigns, on SQLite and, given `--postgres`, on PostgreSQL."""
