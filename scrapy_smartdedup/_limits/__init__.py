"""Limit whole sites with quotas, rates and bans, and count and alert by site."""
