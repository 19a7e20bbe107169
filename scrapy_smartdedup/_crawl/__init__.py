"""The parts of a running crawl, behind the components that Scrapy loads."""
