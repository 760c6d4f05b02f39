"""Time in a campaign: its calendar, the periods of its budgets, and the traffic to come."""
