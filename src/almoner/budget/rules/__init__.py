"""What may be spent: caps on budgets, and parity between groups."""
