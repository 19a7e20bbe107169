"""Use or patch what is private in Scrapy. No other folder does."""
