"""Scrapy's settings, meta keys and commands mean what they mean without the add-on."""

import hashlib
import threading
import time
from collections import Counter
from contextlib import suppress
from itertools import count

import pytest
from scrapy import FormRequest, Request, signals
from support.crawls import QUIET, command, command_json
from support.sites import Reply, page, prose, redirect, tree

from .harness import Plain, across_stores, as_text, events_of, path_of, record
from .test_spider_styles import download

pytestmark = pytest.mark.engine

NOTES = [f"/note/{n}" for n in range(20)]
AT_ONCE = {"Retry-After": "0"}


def notes(visit):
    return page(prose(visit.target), NOTES if visit.path == "/" else [])


class SignsInAtHome(Plain):
    def parse(self, response):
        if response.css("form"):
            return [FormRequest(self.url("/login"), formdata={"key": "open"})]
        return super().parse(response)


@pytest.mark.parametrize("store", ["redis"])
def test_a_login_may_redirect_to_the_start_url(compare):
    def app(visit):
        if visit.method == "POST":
            return redirect("/", **{"Set-Cookie": "in=1"})
        return notes(visit) if "Cookie" in visit.headers else page("<form></form>")

    compare(lambda: app, SignsInAtHome, items=len(NOTES))


class WholeUrl:
    def fingerprint(self, request):
        return hashlib.sha1(request.url.encode()).digest()


class Tabs(Plain):
    def parse(self, response):
        yield from response.follow_all([f"/note/1#{tab}" for tab in "abcab"], self.item)


@pytest.mark.parametrize("store", ["folder"])
def test_a_projects_fingerprinter_sees_fragments(compare):
    compare(lambda: notes, Tabs, items=3, REQUEST_FINGERPRINTER_CLASS=path_of(WholeUrl))


class Orders(Plain):
    def parse(self, response):
        for status, meta in (("503", {}), ("429", {}), ("503", {"dont_retry": True})):
            form = {"status": status, "once": str(bool(meta))}
            yield FormRequest(self.url("/order"), formdata=form, meta=meta, errback=self.failed)


@pytest.mark.parametrize(("retries", "posts"), [(False, 3), (True, 7)])
def test_a_post_is_sent_again_only_if_scrapy_would(compare, retries, posts):
    def app(visit):
        return Reply("", int(visit.body[7:10]), AT_ONCE) if visit.body else notes(visit)

    _, ours = compare(lambda: app, Orders, items=0, RETRY_ENABLED=retries, clean=False)
    assert sum(visit.method == "POST" for visit in ours.visits) == posts


class InlineFailures(Plain):
    async def item(self, response):
        side = await download(self, Request(response.url.replace("note", "side")))
        yield {"url": response.url, "side": side.status}


def test_a_failed_inline_download_never_reaches_a_callback(compare):
    def make_app():
        tries = Counter()

        def app(visit):
            tries[visit.path] += 1
            is_down = visit.path in ("/side/3", "/side/4") and tries[visit.path] == 1
            return Reply("", 503) if is_down else notes(visit)

        return app

    compare(make_app, InlineFailures, items=len(NOTES), RETRY_ENABLED=False)


class OwnCookie(Plain):
    def parse(self, response):
        options = {"headers": {"Cookie": "in=1"}, "meta": {"dont_merge_cookies": True}}
        yield from response.follow_all(css="a", callback=self.item, **options)


@pytest.mark.parametrize("headers", [{}, AT_ONCE], ids=["plain", "retry-after"])
def test_a_request_that_is_made_again_keeps_its_cookie(serve, crawl, headers):
    def app(visit):
        is_down = visit.path == "/note/15" and site.hits[visit.target] == 1
        return Reply("", 503, headers) if is_down else notes(visit)

    site = serve(app)
    assert len(crawl(site.url(), path_of(OwnCookie), RETRY_ENABLED=False).items) == len(NOTES)
    assert {visit.headers.get("Cookie") for visit in site.visits if visit.path in NOTES} == {"in=1"}


@pytest.mark.parametrize("store", ["redis"])
def test_two_seconds_of_429_with_no_wait_asked_lose_nothing(serve, crawl, stored):
    def app(visit):
        is_limited = len(site.visits) > 4 and visit.at < site.visits[4].at + 2
        return Reply("", 429, AT_ONCE) if is_limited else notes(visit)

    site = serve(app)
    assert len(crawl(site.url(), path_of(Plain), **stored).items) == len(NOTES)


@pytest.mark.parametrize("store", ["folder", "redis"])
def test_what_robots_txt_forbids_uses_no_quota(compare):
    def app(visit):
        if visit.path == "/robots.txt":
            return as_text("User-agent: *\nDisallow: /note/1")
        return notes(visit)

    compare(
        lambda: app,
        Plain,
        items=9,
        ROBOTSTXT_OBEY=True,
        site_quota=10,
        experiments=False,
        clean=False,
    )


class Lazy(Plain):
    """As Scrapy's documentation has it."""

    answered = 0

    async def start(self):
        for n in range(120):
            if self.crawler.engine.needs_backout():
                await self.crawler.signals.wait_for(signals.scheduler_empty)
            record("ahead", n - self.answered)
            yield Request(self.url(f"/note/{n}"))

    def parse(self, response):
        self.answered += 1


def test_a_lazy_start_stays_lazy(compare):
    def app(visit):
        time.sleep(0.03)
        return notes(visit)

    stock, ours = (
        max(event[1] for event in events_of(one.crawl) if event[0] == "ahead")
        for one in compare.both(lambda: app, Lazy, CONCURRENT_REQUESTS_PER_DOMAIN=4)
    )
    assert ours <= stock + 16 < 100


class RotatingProxies:
    """A downloader middleware, so the slot is known only after the request has left the queue."""

    turns = count()

    def process_request(self, request, spider=None):
        request.meta["download_slot"] = f"proxy{next(self.turns) % 8}"


class SlotsByMiddleware(Plain):
    custom_settings = {"DOWNLOADER_MIDDLEWARES": {RotatingProxies: 610}}

    def parse(self, response):
        yield from response.follow_all(NOTES[:16], self.item)


class SlotsByMeta(Plain):
    def parse(self, response):
        for n, target in enumerate(NOTES[:16]):
            yield response.follow(target, self.item, meta={"download_slot": f"proxy{n % 8}"})


@pytest.mark.parametrize(("spider", "store"), across_stores(SlotsByMiddleware, SlotsByMeta))
def test_each_download_slot_has_its_own_concurrency(serve, crawl, spider, stored):
    together = threading.Barrier(8, timeout=8)

    def app(visit):
        if visit.path == "/":  # with no titles, a ninth link might wait for the first eight
            return page(prose("home"), [(note, prose(note, 1)) for note in NOTES])
        with suppress(threading.BrokenBarrierError):
            together.wait()
        return notes(visit)

    options = {"CONCURRENT_REQUESTS_PER_DOMAIN": 1, "experiments": False, **stored}
    assert len(crawl(serve(app).url(), path_of(spider), **options).items) == 16
    assert not together.broken


SPIDER = '''
import scrapy

class Checked(scrapy.Spider):
    name = "follow"

    def parse(self, response):
        """
        @url {url}
        @returns requests 1
        """
        yield from response.follow_all(css="a")
'''


@pytest.mark.slow(runs=0)
def test_scrapy_check_and_fetch_leave_a_stored_job_alone(serve, crawl, tmp_path):
    site, job = serve(tree(200)), str(tmp_path / "job")
    crawl(site.url("/p/1"), JOBDIR=job, CLOSESPIDER_PAGECOUNT=5, clean=False)
    settings = {"ADDONS": {"scrapy_smartdedup.Addon": 100}, "JOBDIR": job, **QUIET}
    lines = [f"{name} = {value!r}" for name, value in settings.items()]
    (tmp_path / "scrapy.cfg").write_text("[settings]\ndefault = own_settings")
    (tmp_path / "own_settings.py").write_text("\n".join([*lines, "SPIDER_MODULES = ['own']"]))
    (tmp_path / "own.py").write_text(SPIDER.format(url=site.url("/p/1")))
    before, site.visits = command_json("status", job), []
    assert "Ran 1 contract" in command("check", module="scrapy", cwd=tmp_path).err
    fetched = command("fetch", "--spider=follow", site.url("/p/2"), module="scrapy", cwd=tmp_path)
    assert prose("127.0.0.1 2") in fetched.out
    assert site.hits == {"/p/1": 1, "/p/2": 1}
    after = command_json("status", job)
    assert (after["queued"], after["seen"]) == (before["queued"], before["seen"])
    assert before["queued"]


class OldAddress(Plain):
    def item(self, response):
        yield from super().item(response)
        if response.url.endswith("/note/3"):
            yield response.follow("/old/3", self.item)


def test_a_retried_redirect_to_a_fetched_page_is_a_duplicate(compare):
    def make_app():
        answers = iter([Reply("", 503)])
        return lambda v: next(answers, redirect("/note/3")) if v.path == "/old/3" else notes(v)

    stock, ours = compare.both(make_app, OldAddress)
    assert stock.items.total() == len(NOTES) + 1
    assert ours.items == Counter(set(stock.items))
