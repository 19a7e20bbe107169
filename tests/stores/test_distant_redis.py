"""Crawls whose Redis answers late: they do not wait for it, and they miss nothing."""

import json
import threading

import pytest
from scrapy import signals
from scrapy.settings import default_settings
from support.crawls import ADDON, QUIET, command
from support.sites import page, prose, redirect, tree, wait_for
from support.spiders import Follow

from scrapy_smartdedup._stores.redis.connection import RedisConnection


@pytest.fixture
def distant(redis_servers):
    return redis_servers.proxy(redis_servers.start(), round_trip=0.01).url


class CountsWaits:
    """Counts the calls to Redis from the reactor's thread, while pages are arriving."""

    @classmethod
    def from_crawler(cls, crawler):
        call, stats = RedisConnection.call, crawler.stats

        def counted(*args, **options):
            if threading.current_thread() is threading.main_thread():
                pages = stats.get_value("item_scraped_count", 0)
                stats.inc_value("waits/between" if 0 < pages < 120 else "waits/at the ends")
            return call(*args, **options)

        RedisConnection.call = counted
        return cls()


@pytest.mark.parametrize(
    "settings",
    [{}, {"rate": "20/1s", "site_quota": 1000}, {"mode": "smart", "seen": "bloom"}],
    ids=["default", "rate and quota", "patterns"],
)
@pytest.mark.slow(runs=1)
def test_the_reactor_does_not_wait_for_redis(serve, crawl, distant, settings):
    names = ["about", "blog/archive", "cart", "docs/api/index", "events", "faq"]

    def app(visit):
        host = int(visit.host.partition(".")[0][1:])
        links = [*(f"/{name}" for name in names), f"/item/{len(visit.path)}"]
        return page(
            prose(visit.host + visit.path), [*links, site.url("/", f"s{(host + 1) % 20}.test")]
        )

    site, counter = serve(app), {f"{__name__}.CountsWaits": 1}
    done = crawl(site.url("/", "s0.test"), redis_url=distant, EXTENSIONS=counter, **settings)
    assert len(done.pages) >= 160
    assert "waits/between" not in done.stats
    assert done.stats["waits/at the ends"]


class NotesDrops(Follow):
    async def start(self):
        self.crawler.signals.connect(self.dropped, signals.request_dropped)
        async for request in super().start():
            yield request

    def dropped(self, request):
        self.crawler.stats.inc_value("dropped")


def test_a_duplicate_that_is_found_later_is_reported_as_any_other(serve, crawl, distant, tmp_path):
    def app(visit):
        if visit.path.startswith("/old/"):
            return redirect(f"/p/{visit.number}")
        # Other spellings are new to this worker, so only the store knows them.
        links = [f"/p/{n}{tail}" for tail in ("", "?utm_source=x") for n in range(1, 9)]
        return page(prose(visit.path), [*links, "/old/3", "/old/50"] if visit.path == "/" else [])

    def outcome(name, **store):
        site, log = serve(app), tmp_path / name
        done = crawl(
            site.url(), f"{__name__}.NotesDrops", log=str(log), log_duplicates=True, **store
        )
        rules = sorted(json.loads(line)["rule"] for line in log.read_text().splitlines())
        names = "dropped dupefilter/filtered smartdedup/drop/duplicate scheduler/enqueued".split()
        return sorted(done.pages), rules.count("duplicate"), [done.stats[name] for name in names]

    pages, logged, counts = outcome("later", redis_url=distant)
    assert (pages, logged, counts) == outcome("at once")
    assert ("/p/50" in pages, logged) == (True, 9)


def test_a_url_that_stands_for_its_pattern_is_a_duplicate_in_the_next_run(serve, crawl, distant):
    site = serve(lambda _: page("", ["/item/1", "/item/2"]))
    options = {"mode": "smart", "redis_url": distant, "arguments": {"filtered_start": False}}
    runs = [crawl(site.url(), **options) for _ in range(2)]
    assert (runs[1].pages, runs[1].stats["smartdedup/drop/duplicate"]) == (["/"], 1)
    assert runs[1].stats["smartdedup/drop/pattern"] == 1


@pytest.mark.engine
def test_kill_9_loses_no_item(serve, crawl, distant, tmp_path):
    site, feed = serve(tree(120)), tmp_path / "items.jsonl"
    options = {"redis_url": distant, "lease": 1, "FEEDS": {str(feed): {"format": "jsonlines"}}}
    for goal in (30, 70):
        doomed = crawl.start(site.url("/p/1"), **options)
        wait_for(lambda goal=goal: len(site.visits) >= goal)
        doomed.kill()
    crawl(site.url("/p/1"), **options)
    assert len({json.loads(line)["url"] for line in feed.read_text().splitlines()}) == 120


@pytest.mark.engine
@pytest.mark.parametrize("loop", ["select", "none"])
@pytest.mark.slow(runs=1)
def test_answers_arrive_without_the_asyncio_reactor(serve, distant, tmp_path, loop):
    if loop == "none" and not hasattr(default_settings, "TWISTED_REACTOR_ENABLED"):
        loop = "asyncio"  # older versions of Scrapy need a reactor
    chosen = {
        "select": {"TWISTED_REACTOR": "twisted.internet.selectreactor.SelectReactor"},
        "none": {"TWISTED_REACTOR_ENABLED": False},
        "asyncio": {},
    }
    site = serve(tree(15))
    settings = {**ADDON, **QUIET, "SMART_DEDUP_REDIS_URL": distant, **chosen[loop]}
    (tmp_path / "spider.py").write_text(
        "from support import spiders\n"
        "class One(spiders.Follow):\n"
        f"    start_urls = [{site.url('/p/1')!r}]\n"
    )
    flags = [f"-s{name}={json.dumps(v) if name == 'ADDONS' else v}" for name, v in settings.items()]
    done = command("runspider", tmp_path / "spider.py", *flags, module="scrapy")
    assert "'item_scraped_count': 15" in done.err
    assert "'finish_reason': 'finished'" in done.err
