"""A ledger on SQLite or PostgreSQL."""
