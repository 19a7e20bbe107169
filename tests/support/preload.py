"""What every crawl imports. None of it installs a reactor."""

from importlib import import_module

for name in (
    "scrapy.crawler scrapy.core.engine scrapy.linkextractors scrapy.downloadermiddlewares.cookies "
    "scrapy.core.downloader.handlers.http11 scrapy_smartdedup._scrapy.scheduler redis pytest"
).split():
    import_module(name)
