"""Adaptive mode: learn from pages which links are worth following. No Scrapy, no Redis."""
