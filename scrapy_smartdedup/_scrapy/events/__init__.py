"""Hear Scrapy's signals, and tell the user what was decided."""
