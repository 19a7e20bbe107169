"""What Scrapy loads: a thin adapter to a file."""
