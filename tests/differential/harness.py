"""Run one spider on one site with and without the add-on, and hold the two crawls together."""

import json
from collections import Counter
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

import pytest
from scrapy import Spider
from support.crawls import STOCK
from support.sites import Reply

STORES = ("memory", "folder", "redis")


def across_stores(*cases):
    """Give the cases the stores in turn, which costs a third of trying each with each."""
    return [
        pytest.param(case, store, id=f"{getattr(case, '__name__', case)}-{store}")
        for case, store in zip(cases, cycle(STORES))
    ]


def path_of(thing):
    return f"{thing.__module__}.{thing.__name__}"


def as_json(value):
    return Reply(json.dumps(value), headers={"Content-Type": "application/json"})


def as_xml(text):
    return Reply(text, headers={"Content-Type": "text/xml"})


def as_text(text):
    return Reply(text, headers={"Content-Type": "text/plain"})


def record(*event):
    """From a crawl's process. It is no item, as items change what the add-on does."""
    with Path("events").open("a") as file:
        print(json.dumps(event), file=file)


def events_of(crawl):
    file = crawl.folder / "events"
    return (
        [tuple(json.loads(line)) for line in file.read_text().splitlines()] if file.exists() else []
    )


class CallRecorder:
    """A spider middleware. It sees no output, so `DuplicateMiddleware` stays on beside it."""

    def process_spider_input(self, response, spider=None):
        callback = getattr(response.request.callback, "__name__", "parse")
        if callback != "_withheld":  # a page that is fetched again, and is still behind its wall
            record("callback", callback, response.url, response.status)


class Plain(Spider):
    """The home page links to the items."""

    name = "plain"

    def url(self, target):
        return self.start_urls[0] + target.removeprefix("/")

    def parse(self, response):
        yield from response.follow_all(css="a", callback=self.item, errback=self.failed)

    def item(self, response):
        yield {"url": response.url, "text": response.css("div::text").get()}

    def failed(self, failure):
        record("errback", failure.request.url, failure.type.__name__)


class Outcome(NamedTuple):
    crawl: object
    visits: list

    @property
    def items(self):
        return Counter(json.dumps(item, sort_keys=True) for item in self.crawl.items)

    @property
    def events(self):
        return Counter(events_of(self.crawl))

    def requests(self, ignored_headers=()):
        """What the server saw."""
        return Counter(
            (one.method, one.target, one.body, *sorted(headers))
            for one in self.visits
            for headers in [
                (pair for pair in one.headers.items() if pair[0] not in ignored_headers)
            ]
        )


class Comparison:
    def __init__(self, serve, crawl, store):
        self._serve, self._crawl, self._store = serve, crawl, store

    def both(self, make_app, spider, *, arguments=None, clean=True, **settings):
        """The stock crawl and ours. `make_app` is called for each, as a site may keep state."""
        site, outcomes = self._serve(None), []
        settings.setdefault("SPIDER_MIDDLEWARES", {})[path_of(CallRecorder)] = 990
        for own in (STOCK, self._store):
            site.app, site.visits = make_app(), []
            done = self._crawl(
                site.url(), path_of(spider), arguments, clean=clean, **settings | own
            )
            outcomes.append(Outcome(done, site.visits))
        return outcomes

    def __call__(self, make_app, spider, *, items, ignored_headers=(), **settings):
        """Stock Scrapy gets that many items, and the add-on changes nothing but for experiments."""
        stock, ours = self.both(make_app, spider, **settings)
        assert stock.items.total() == items, stock.crawl.log[-3000:]
        assert_same(stock, ours, ignored_headers)
        return stock, ours


def _differences(stock, ours):
    lost, added = stock - ours, ours - stock
    return f"lost {lost.total()}: {[*lost][:3]}; added {added.total()}: {[*added][:3]}"


def assert_same(stock, ours, ignored_headers=()):
    for part in ("items", "events"):
        expected, found = getattr(stock, part), getattr(ours, part)
        if expected != found:
            pytest.fail(f"{part}: {_differences(expected, found)}\n{ours.crawl.log[-2500:]}")
    expected, found = stock.requests(ignored_headers), ours.requests(ignored_headers)
    added, message = found - expected, _differences(expected, found)
    assert not expected - found, message
    assert all(method == "GET" for method, *_ in added), message
    assert added.total() <= ours.crawl.stats.get("smartdedup/experiments", 0), message
    names = ["finish_reason", "log_count/ERROR"]
    if not any(name.startswith("smartdedup/park/") for name in ours.crawl.stats):
        names.append("dupefilter/filtered")  # a duplicate may stand in for a parked request
    for name in names:
        assert ours.crawl.stats.get(name) == stock.crawl.stats.get(name), (name, ours.crawl.log)
