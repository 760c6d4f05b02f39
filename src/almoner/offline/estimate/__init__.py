"""What a policy is worth, estimated from a log."""
