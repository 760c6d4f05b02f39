"""Ways to set the prices that spread a budget over the horizon."""
