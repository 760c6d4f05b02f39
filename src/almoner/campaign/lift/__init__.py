"""What a live campaign has gained over its holdout, and how it has gone over time."""
