"""The use made of a campaign's limits, for each period and each key."""
