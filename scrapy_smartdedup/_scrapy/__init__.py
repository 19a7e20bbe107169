"""Thin adapters between Scrapy and the pure packages."""
