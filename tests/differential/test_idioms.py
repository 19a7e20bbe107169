"""Habits of real projects that lean on how Scrapy's scheduler, engine and middlewares work."""

import hashlib
import secrets
from collections import Counter
from pathlib import Path
from urllib.parse import quote, urlsplit

import pytest
from scrapy import FormRequest, Request, signals
from scrapy.downloadermiddlewares.retry import get_retry_request
from scrapy.exceptions import DontCloseSpider
from support.sites import Reply, page, prose, redirect

from .harness import Plain, across_stores, events_of, path_of, record

pytestmark = pytest.mark.engine

SIZE = 40
NOTES = [f"/note/{n}" for n in range(SIZE)]


def site():
    tries = Counter()

    def app(visit):
        tries[visit.target] += 1
        match visit.path.split("/")[1]:
            case "":
                return page(prose("home"), NOTES)
            case "note":
                return page(prose((visit.path, visit.headers["Accept-Language"])))
            case "api":
                return page(prose(visit.query["url"]))
            case "job" | "blocked" if tries[visit.target] < 3:
                return Reply(page("Wait"), 403 if "blocked" in visit.path else 200)
            case "job" | "blocked":
                return page(prose(visit.path))
            case "refresh":
                return f'<meta http-equiv="refresh" content="0; url=/note/{visit.number}">'
            case "moved":
                return redirect(f"/refresh/{visit.number}")
            case "archive":
                return page("No longer sold")
        return None

    return app


class Under(Plain):
    """Asks for as many pages as there are notes, in another folder."""

    def parse(self, response):
        targets = [target.replace("note", self.folder) for target in NOTES]
        yield from response.follow_all(targets, self.item, errback=self.failed)


class Polling(Under):
    folder = "job"

    def again(self, request):
        return request.replace(dont_filter=True)

    def item(self, response):
        return [self.again(response.request)] if "Wait" in response.text else super().item(response)


class RetryingInCallback(Polling):
    def again(self, request):
        return get_retry_request(request, spider=self)


class PollingWithOneRequest(Polling):
    def again(self, request):
        request.dont_filter = True
        return request


class SameRequestAgain:
    def process_response(self, request, response, spider=None):
        request.dont_filter = True
        return request if response.status == 403 else response


class RetryingInMiddleware(Under):
    folder = "blocked"
    custom_settings = {"DOWNLOADER_MIDDLEWARES": {SameRequestAgain: 540}}


class Refreshed(Under):
    folder = "moved"


class ThroughAnApi:
    def process_request(self, request, spider=None):
        if urlsplit(request.url).path.startswith("/note"):
            origin = request.url.partition("/note")[0]
            return request.replace(url=f"{origin}/api?key=1&url={quote(request.url, safe='')}")


class Rewritten(Plain):
    custom_settings = {"DOWNLOADER_MIDDLEWARES": {ThroughAnApi: 610}}


class InBatches(Plain):
    async def start(self):
        self.left = list(NOTES)
        self.crawler.signals.connect(self.feed, signals.spider_idle)
        for request in ():
            yield request

    def feed(self):
        batch, self.left = self.left[:10], self.left[10:]
        for target in batch:
            self.crawler.engine.crawl(Request(self.url(target), self.item))
        if batch:
            raise DontCloseSpider


class Closures(Plain):
    def parse(self, response):
        for n, target in enumerate(NOTES):
            yield response.follow(target, lambda answer, n=n: {"n": n, "url": answer.url})


class ByLanguage:
    def fingerprint(self, request):
        return hashlib.sha1(
            f"{request.url} {request.headers.get('Accept-Language')}".encode()
        ).digest()


class Languages(Plain):
    custom_settings = {"REQUEST_FINGERPRINTER_CLASS": ByLanguage}

    def parse(self, response):
        for language in ("de", "fr", "it", "es", "de"):
            yield from response.follow_all(
                NOTES[:10], self.item, headers={"Accept-Language": language}
            )


class HeadThenGet(Plain):
    def parse(self, response):
        yield from response.follow_all(css="a", callback=self.checked, method="HEAD")

    def checked(self, response):
        yield response.request.replace(method="GET", callback=self.item)


class GetWithBody(Plain):
    """As search servers take their queries."""

    def parse(self, response):
        for n in range(SIZE):
            yield response.follow("/archive", self.item, body=f'{{"from": {n}}}')


class NoHttp(Plain):
    def parse(self, response):
        (folder := Path("..", "files").resolve()).mkdir(exist_ok=True)
        for n in range(SIZE // 2):
            (file := folder / f"{n}.html").write_text(page("The same"))
            yield Request(file.as_uri(), self.item)
            yield Request(f"data:text/html,<div>{n}</div>", self.item)


class Offsite(Plain):
    allowed_domains = ["127.0.0.1"]

    def parse(self, response):
        for target in NOTES:
            far = self.url(target).replace("127.0.0.1", "far.test")
            yield Request(far + "?refused", self.item, errback=self.failed)
            yield Request(far, self.item, meta={"allow_offsite": True})


@pytest.mark.parametrize(
    ("spider", "store"),
    across_stores(
        *(RetryingInMiddleware, Polling, RetryingInCallback, Refreshed, Rewritten, Closures),
        *(InBatches, NoHttp, Languages, HeadThenGet, Offsite, GetWithBody),
        PollingWithOneRequest,
    ),
)
@pytest.mark.slow(runs=7)
def test_nothing_differs(compare, spider):
    compare(site, spider, items=SIZE)


class FallingBack(Plain):
    """What an errback makes passes no spider middleware, and keeps the failed request's `meta`."""

    def failed(self, failure):
        yield failure.request.replace(
            url=failure.request.url.replace("gone", "archive"), errback=None
        )


@pytest.mark.slow(runs=0)
def test_urls_that_an_errback_composes_are_fetched(compare):
    def make_app():
        links = [(f"/gone/{n}", prose(n, 1)) for n in range(100)]
        rest = site()
        return lambda visit: page("", links) if visit.path == "/" else rest(visit)

    compare(make_app, FallingBack, items=100)


class HiddenPrices(Plain):
    def item(self, response):
        yield {
            "name": response.css("h2::text").get(),
            "price": response.css("[data-price]").attrib["data-price"],
        }
        yield from self.parse(response)


@pytest.mark.slow(runs=0)
def test_pages_that_read_the_same_but_give_other_items_are_not_merged(compare):
    def app(visit):
        if visit.path == "/":
            return page("", [(target, prose(target, 1)) for target in NOTES])
        price = 10 * visit.number + "_sml".index(visit.query.get("size", "_"))
        content = f'<h2 data-price="{price}">{prose(visit.path, 1)}</h2>{prose(visit.number)}'
        return page(content, [(f"?size={size}", size.upper()) for size in "sml"])

    compare(lambda: app, HiddenPrices, items=4 * SIZE, ignored_headers=["Referer"])


class Searching(Plain):
    """Reads some notes, and then sends the form of the home page."""

    read = 0

    def parse(self, response):
        self.token = response.css("input::attr(value)").get()
        yield from super().parse(response)

    def item(self, response):
        self.read += 1
        if self.read == SIZE:
            yield FormRequest(
                self.url("/search"), formdata={"token": self.token}, callback=super().item
            )


def test_no_experiment_spoils_the_token_of_a_form(compare):
    def make_app():
        tokens = []

        def app(visit):
            if visit.method == "POST":
                return page("Found") if visit.body.endswith(tokens[-1].encode()) else Reply("", 403)
            if visit.path != "/":
                return page(prose(visit.path))
            tokens.append(secrets.token_hex(16))
            field = f'<input type="hidden" name="token" value="{tokens[-1]}">'
            return page(f'{prose("home")}<form method="post">{field}</form>', NOTES)

        return app

    stock, ours = compare.both(make_app, Searching)
    assert ours.items == stock.items
    assert stock.items.total() == 1


class Archiving:
    """Adds an item for each response, as middlewares that archive pages do."""

    async def process_spider_output_async(self, response, result, spider=None):
        yield {"archived": response.url}
        async for output in result:
            yield output

    def process_spider_output(self, response, result, spider=None):
        yield {"archived": response.url}
        yield from result


def test_no_experiment_reaches_a_spider_middleware(compare):
    compare(site, Plain, items=2 * SIZE + 1, SPIDER_MIDDLEWARES={path_of(Archiving): 500})


class Prioritised(Plain):
    def parse(self, response):
        for n, target in enumerate(NOTES):
            yield response.follow(target, self.item, priority=(n * 7 % SIZE - 20) * 1000)

    def item(self, response):
        record("priority", response.request.priority)


@pytest.mark.parametrize("store", ["memory", "redis"])
def test_priorities_are_kept(compare):
    for outcome in compare(site, Prioritised, items=0, CONCURRENT_REQUESTS=1):
        order = [event[1] for event in events_of(outcome.crawl) if event[0] == "priority"]
        # The first few may leave before the callback has made the rest.
        assert order[5:] == sorted(order[5:], reverse=True)
