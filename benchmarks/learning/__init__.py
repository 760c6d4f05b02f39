"""The default campaign where the truth is no fixed straight line."""
