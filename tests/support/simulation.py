"""Crawl a site of `support.sites` through Scrapy's engine, with no sockets.

The crawl runs in a fork of the test's own process, so the site and the spider may be closures.
"""

import asyncio
import logging
import multiprocessing
import pickle
import random
import tempfile
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlsplit

from scrapy import Request, Spider, signals
from scrapy.crawler import CrawlerProcess
from scrapy.http import Headers, HtmlResponse, TextResponse
from scrapy.responsetypes import responsetypes

from scrapy_smartdedup import signals as ours
from support.crawls import ADDON, BREADTH_FIRST, QUIET, named
from support.sites import Reply, Visit, as_reply

ORIGIN = "http://a.test"
_SAVES_TIME = ("COOKIES_ENABLED", "METAREFRESH_ENABLED", "REFERER_ENABLED", "MEMUSAGE_ENABLED")


def follow_everything(response):
    """A spider yields URLs or requests to fetch, and dicts as items."""
    if isinstance(response, HtmlResponse):
        yield from (href for href in response.xpath("//a/@href").getall() if href[:1] != "#")
    elif isinstance(response, TextResponse) and response.text[:1] == "{":
        yield from filter(None, [response.json().get("next")])


def first_blocks(response):
    """Yields the text that `support.sites.page` was given."""
    text = response.xpath("//div/text()").get() if isinstance(response, HtmlResponse) else None
    yield {"url": response.url, "text": text}
    yield from follow_everything(response)


def whole_pages(response):
    if isinstance(response, HtmlResponse):
        yield {"url": response.url, "text": " ".join(response.xpath("//text()").getall())}
    yield from follow_everything(response)


def target_of(url):
    parts = urlsplit(url)
    return parts.path + "?" * bool(parts.query) + parts.query


class Handler:
    """Answers the requests that are in flight in a seeded random order."""

    lazy = False

    @classmethod
    def from_crawler(cls, crawler):
        handler = cls()
        handler.crawler = crawler
        return handler

    async def download_request(self, request):
        spider = self.crawler.spider
        for _ in range(spider.random.randrange(4)):
            await asyncio.sleep(0)
        headers = {"Host": urlsplit(request.url).netloc, **request.headers.to_unicode_dict()}
        visit = Visit(target_of(request.url), request.method, headers, request.body)
        spider.seen.requests.append(visit.target)
        try:
            reply = as_reply(spider.app(visit))
        except (LookupError, TypeError, ValueError):  # as a server would, for a made-up address
            reply = Reply("", 500)
        headers = Headers({"Content-Type": "text/html; charset=utf-8", **reply.headers})
        body = reply.body.encode() if isinstance(reply.body, str) else reply.body
        kind = responsetypes.from_args(headers=headers, url=request.url, body=body)
        return kind(request.url, status=reply.status, headers=headers, body=body)

    async def close(self):
        pass


class Simulated(Spider):
    name = "simulated"

    async def start(self):
        for target in self.starts:
            yield Request(ORIGIN + target)

    def parse(self, response, **_):
        self.seen.pages.append(target_of(response.url))
        for output in self.outputs(response):
            if isinstance(output, str):
                is_rooted = output[:1] == "/" and output[1:2] != "/" and "/." not in output
                output = Request(ORIGIN + output) if is_rooted else response.follow(output)
            yield output


def _crawl(folder, settings, arguments, report):
    logging.root.handlers.clear()  # pytest's would format every record
    random.seed(arguments["random"].random())  # which draws the samples of parked requests
    seen = SimpleNamespace(requests=[], pages=[], items=[], decisions=[])

    def on_item(item):
        seen.items.append(item)

    def on_decision(decision, request):
        seen.decisions.append((target_of(request.url), decision))

    process = CrawlerProcess({**settings, "LOG_FILE": str(folder / "log")})
    crawler = process.create_crawler(Simulated)
    crawler.signals.connect(on_item, signals.item_scraped)
    if arguments["listen"]:
        crawler.signals.connect(on_decision, ours.decision_made)
    process.crawl(crawler, seen=seen, **arguments)
    process.start(install_signal_handlers=False)
    seen.stats, seen.report = crawler.stats.get_stats(), report and report(crawler)
    (folder / "result").write_bytes(pickle.dumps(seen))


def simulate(
    app,
    spider=follow_everything,
    *,
    start="/",
    budget=3000,
    depth_first=False,
    width=8,
    seed=0,
    listen=False,
    report=None,
    clean=True,
    **settings,
):
    """Return what the site and the spider saw. `report` is given the crawler, in its process."""
    import_module("support.preload")
    settings = {
        **QUIET,
        **ADDON,
        **({} if depth_first else BREADTH_FIRST),
        "CLOSESPIDER_PAGECOUNT": budget,
        "CONCURRENT_ITEMS": 1,
        "CONCURRENT_REQUESTS_PER_DOMAIN": width,
        "CONCURRENT_REQUESTS": width,
        "DOWNLOAD_HANDLERS": {"http": Handler, "https": None},
        "LOG_LEVEL": "INFO",
        **dict.fromkeys(_SAVES_TIME, False),
        **named(settings),
    }
    starts = [start] if isinstance(start, str) else start
    arguments = {"app": app, "outputs": spider, "starts": starts, "listen": listen}
    arguments["random"] = random.Random(seed)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        fork = multiprocessing.get_context("fork")
        process = fork.Process(target=_crawl, args=[folder, settings, arguments, report])
        process.start()
        process.join(150)
        process.kill()
        log = (folder / "log").read_text()
        assert (folder / "result").exists(), log[-4000:]
        done = pickle.loads((folder / "result").read_bytes())
    assert not (clean and "Traceback" in log), log[log.find("Traceback") - 300 :][:4000]
    done.log, done.targets = log, set(done.pages)
    done.ended = done.stats.get("finish_reason") == "finished"
    return done
