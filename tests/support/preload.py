"""What every crawl imports. None of it installs a reactor."""

from importlib import import_module

for name in (
    "scrapy.crawler scrapy.core.engine scrapy.linkextractors scrapy.downloadermiddlewares.cookies "
    "scrapy.core.downloader.handlers.http11 scrapy_smartdedup._scrapy.scheduler redis pytest "
    "scrapy.extensions.feedexport scrapy.extensions.telnet scrapy.downloadermiddlewares.robotstxt "
    "scrapy.downloadermiddlewares.httpcompression scrapy.spiders scrapy.resolver scrapy.pipelines "
    "twisted.internet.asyncioreactor scrapy_smartdedup._scrapy.traps support.spiders"
).split():
    import_module(name)
