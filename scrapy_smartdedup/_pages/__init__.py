"""Read a response once: its text, its data and its links. No Scrapy, no Redis."""
