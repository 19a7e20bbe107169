"""Limits on whole sites: quotas, rates, bans, the top list and alerts."""
