"""What has happened in a campaign, as events that are only ever added."""
