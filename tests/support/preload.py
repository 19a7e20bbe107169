"""What every crawl imports. None of it installs a reactor."""

import gc
from contextlib import suppress
from importlib import import_module

from scrapy.settings import default_settings

COMPONENTS = ("EXTENSIONS", "DOWNLOADER_MIDDLEWARES", "SPIDER_MIDDLEWARES")
MODULES = """scrapy.crawler scrapy.core.engine scrapy.linkextractors scrapy.pipelines scrapy.spiders
scrapy.core.downloader.handlers.http11 twisted.internet.asyncioreactor scrapy_redis.spiders
scrapy_smartdedup._scrapy.scheduler
scrapy_smartdedup._stores.redis.store scrapy_smartdedup._stores.bloom support.spiders pytest"""

for kind in COMPONENTS:
    for path in getattr(default_settings, kind + "_BASE"):
        import_module(path.rpartition(".")[0])
for name in MODULES.split():
    with suppress(ImportError):
        import_module(name)
gc.freeze()  # so that a forked crawl does not copy all of this as it collects
