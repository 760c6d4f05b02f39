"""A campaign run on a randomised log."""
