"""What runs measured, and what theory says they should."""
