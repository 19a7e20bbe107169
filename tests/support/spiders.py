"""The spiders of the tests, and the process that runs one."""

import json
import os
import warnings
from importlib import import_module

from scrapy import Request, Spider, signals
from scrapy.crawler import CrawlerProcess
from scrapy.http import HtmlResponse, TextResponse
from scrapy.resolver import CachingThreadedResolver
from twisted.internet import defer

from scrapy_smartdedup import signals as ours


class Loopback(CachingThreadedResolver):
    """Every name is 127.0.0.1, so that one server can be many sites."""

    def getHostByName(self, name, timeout=()):
        return defer.succeed("127.0.0.1")


class Follow(Spider):
    """Follows every link, and yields an item for every page."""

    name = "follow"
    filtered_start = True
    request_options = {}

    async def start(self):
        for url in self.start_urls:
            yield Request(url, dont_filter=not self.filtered_start)

    def parse(self, response, **_):
        yield self.item(response)
        for target in self.targets(response):
            yield response.follow(target, **self.request_options)

    def item(self, response):
        text = response.css("div::text").get() if isinstance(response, HtmlResponse) else None
        return {
            "url": response.url,
            "text": text,
            "repeats": response.meta.get("smart_dedup_repeats"),
        }

    def targets(self, response):
        if isinstance(response, HtmlResponse):
            return [target for target in response.css("a::attr(href)").getall() if target[0] != "#"]
        is_json = isinstance(response, TextResponse) and response.text.startswith("{")
        return filter(None, [response.json().get("next")]) if is_json else []


class WithErrback(Follow):
    @property
    def request_options(self):
        return {"errback": self.failed}

    def failed(self, failure):
        yield {"failed": failure.request.url}


def _write(name, record):
    descriptor = os.open(name, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    os.write(descriptor, json.dumps(record, default=str).encode() + b"\n")
    os.close(descriptor)


def _on_item(item):
    _write("items", dict(item))


def _on_alert(alert):
    _write("alerts", alert._asdict())


def _on_decision(decision, request):
    _write("decisions", {"url": request.url, **decision._asdict()})


def run(spider, settings, arguments):
    """`spider` is a class here, or `module.Class`. A list of `also` settings adds crawlers."""
    warnings.filterwarnings("error", module="scrapy_smartdedup")
    warnings.filterwarnings("error", message=".*smartdedup")
    module, _, name = spider.rpartition(".")
    spider_class = getattr(import_module(module or __name__), name)
    from scrapy.settings import default_settings

    if hasattr(default_settings, "TWISTED_DNS_RESOLVER"):
        del settings["DNS_RESOLVER"]
    process, failures = CrawlerProcess(settings), []
    crawlers = []
    for custom in [spider_class.custom_settings, *arguments.pop("also", [])]:
        crawler = process.create_crawler(type(name, (spider_class,), {"custom_settings": custom}))
        crawler.signals.connect(_on_item, signals.item_scraped)
        crawler.signals.connect(_on_alert, ours.alert_raised)
        if arguments.get("listen"):
            crawler.signals.connect(_on_decision, ours.decision_made)
        process.crawl(crawler, **arguments).addErrback(failures.append)
        crawlers.append(crawler)
    if not failures:
        process.start()
    for failure in failures:
        failure.raiseException()
    for crawler in crawlers:
        _write("stats", crawler.stats.get_stats())
