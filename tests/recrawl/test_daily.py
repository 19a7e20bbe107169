"""A spider that is run every day, on a shop that changes overnight."""

import json
import time
from contextlib import closing
from urllib.parse import urlsplit

import pytest
from scrapy import Request, Spider
from scrapy.linkextractors import LinkExtractor
from scrapy.spiders import CrawlSpider, Rule, SitemapSpider
from support.crawls import address, command
from support.shop import Shop
from support.sites import Reply, page, prose, wait_for

from scrapy_smartdedup import signals
from scrapy_smartdedup._recrawl.numbering import rounds_of
from scrapy_smartdedup._recrawl.table import ItemTable
from scrapy_smartdedup._stores.opening import look_in


def item_of(response, **more):
    change, price = response.meta.get("smart_dedup_change"), response.css(".price::text").get()
    text = response.css(".text::text").get()
    return {"url": response.url, "change": change, "price": price, "text": text, **more}


class Products(Spider):
    """Follows every link, related products too."""

    name = "products"

    def parse(self, response):
        if "/product/" in response.url:
            yield item_of(response)
        yield from response.follow_all(css="a")


class Listening(Products):
    async def start(self):
        self.crawler.signals.connect(self.heard, signals.page_changed)
        yield Request(self.start_urls[0])

    def heard(self, url, change):
        self.logger.info("Heard %s %s", change, urlsplit(url).path)


class ByRules(CrawlSpider):
    name = "products"
    rules = [Rule(LinkExtractor("/list")), Rule(LinkExtractor("/product/"), "product")]

    def product(self, response):
        yield item_of(response)


class Daily:
    def __init__(self, crawl, site, store, spider="Products", **settings):
        self.site, self.store = site, store
        spider = spider if "." in spider else f"recrawl.test_daily.{spider}"
        self.start = lambda **more: crawl.start(
            site.url(), spider, recrawl=True, **{"round_gap": 0, **store, **settings, **more}
        )

    def __call__(self, *, clean=True, **settings):
        self.site.visits.clear()
        return self.start(**settings).wait(clean=clean)

    def _read(self, read):
        with closing(look_in(address(self.store))) as store:
            return list(read(ItemTable(store.blobs), rounds_of(store)[-1]["round"]))

    def table(self):
        return [one.fields for one in self._read(lambda table, _: table.current())]

    def changes(self):
        """What the last round made of each item, by the path of its page."""
        found = self._read(ItemTable.changes)
        return {urlsplit(one.item.get("url") or one.url).path: one.change for one in found}

    def page_changes(self, *words):
        lines = command("changes", address(self.store), "--json", *words).out.splitlines()
        found = {urlsplit(one["url"]).path: one["change"] for one in map(json.loads, lines)}
        return {path: change for path, change in found.items() if path.startswith("/product/")}


def delivered(*crawls):
    return {urlsplit(item["url"]).path: item["change"] for one in crawls for item in one.items}


def still_there(changes):
    return {path: change for path, change in changes.items() if change != "gone"}


@pytest.fixture
def folder(tmp_path):
    return {"JOBDIR": str(tmp_path / "job")}


@pytest.mark.engine
@pytest.mark.slow(runs=1)
def test_the_second_day_brings_the_changes_and_no_more(serve, crawl, lasting_store):
    shop = Shop(100)
    daily = Daily(crawl, serve(shop), lasting_store, "Listening")
    assert delivered(daily()) == {f"/product/{n}": "new" for n in shop.products}
    changes = shop.night(0.03, 0.03, 0.02)
    done = daily()
    assert (daily.changes(), delivered(done)) == (changes, still_there(changes))
    assert daily.page_changes() == changes
    assert all(f"Heard {change} {path}\n" in done.log for path, change in changes.items())
    assert len(daily.site.visits) < 45
    assert "Round 2: 101 items, 3 new, 3 changed, 2 gone" in done.log
    assert (delivered(daily()), daily.changes()) == ({}, {})
    assert daily.page_changes("--since", "2") == changes
    assert len(daily.page_changes("--since", "1d")) == 103


@pytest.mark.parametrize(
    ("options", "spider", "settings"),
    [
        ({"etags": False, "noisy": True, "removal": "page"}, "Products", {}),
        ({"etags": "constant", "removal": "redirect"}, "ByRules", {}),
        ({"etags": False, "noisy": True, "removal": "410"}, "ByRules", {"mode": "simple"}),
    ],
    ids=["noise and a soft 404", "a lying ETag and a redirect", "simple mode"],
)
@pytest.mark.slow(runs=1)
def test_on_sites_that_do_not_help(serve, crawl, folder, options, spider, settings):
    shop = Shop(100, **options)
    daily = Daily(crawl, serve(shop), folder, spider, **settings)
    daily()
    changes = shop.night(0.03, 0.03, 0.02)
    done = daily()
    assert (daily.changes(), delivered(done)) == (changes, still_there(changes))
    assert len(daily.site.visits) < 50


def test_changes_that_no_listing_shows_are_sampled_and_then_fetched(serve, crawl, folder):
    shop = Shop(60)
    daily = Daily(crawl, serve(shop), folder)
    daily()
    changes = shop.night(0, 0, 0, edited=0.9)
    assert delivered(daily()) == daily.changes() == changes


def test_a_page_is_fetched_once_it_is_old(serve, crawl, folder):
    shop = Shop(40)
    daily = Daily(crawl, serve(shop), folder)
    daily()
    shop.products[7].edition += 1
    time.sleep(1)
    assert delivered(daily(revisit_after={"/product/7$": 0.5})) == {"/product/7": "changed"}


@pytest.mark.parametrize("outage", [Reply("", 500), Reply("", 404)], ids=["500", "404"])
@pytest.mark.slow(runs=1)
def test_an_outage_makes_nothing_gone(serve, crawl, folder, outage):
    shop = Shop(30)
    daily = Daily(crawl, serve(shop), folder, RETRY_TIMES=0, experiments=False)
    daily()
    daily.site.app = lambda visit: shop(visit) if visit.path == "/" else outage
    assert "could not be checked" in daily(clean=False).log
    assert daily.changes() == {}
    daily.site.app, changes = shop, shop.night(0.1, 0.1, 0.1)
    daily()
    assert daily.changes() == changes


def test_a_quota_makes_nothing_gone_and_is_for_each_round(serve, crawl, folder):
    daily = Daily(crawl, serve(Shop(60)), folder, experiments=False)
    daily(site_quota=100)
    daily(site_quota=2)
    assert (len(daily.site.visits), daily.changes()) == (2, {})


@pytest.mark.engine
@pytest.mark.slow(runs=1)
def test_a_killed_round_goes_on_as_the_same_round(serve, crawl, lasting_store):
    shop = Shop(70)
    daily = Daily(crawl, serve(shop), lasting_store)
    daily()
    changes = shop.night(0.1, 0.2, 0.05)
    daily.site.app = lambda visit: time.sleep(0.05) or shop(visit)
    doomed = daily.start(CONCURRENT_REQUESTS=2)
    wait_for(lambda: len(doomed.items) > 5)
    doomed.kill()
    assert "gone" not in daily.changes().values()
    done = daily()
    assert "Round 2:" in done.log
    assert daily.changes() == changes
    assert delivered(doomed, done) == still_there(changes)


def test_workers_share_a_round(serve, crawl, redis):
    shop, arrived = Shop(70), []

    def app(visit):
        # Neither may end the round before the other has joined.
        if visit.path == "/" and "Referer" not in visit.headers:
            arrived.append(visit)
            wait_for(lambda: len(arrived) % 2 == 0)
        return shop(visit)

    daily = Daily(crawl, serve(app), {"SMART_DEDUP_REDIS_URL": redis.url}, experiments=False)
    for number in (1, 2):
        changes = shop.night(0.1, 0.1, 0.05)
        team = [one.wait() for one in [daily.start(), daily.start()]]
        assert all(f"Round {number}:" in one.log for one in team)
    assert daily.changes() == changes
    assert delivered(*team) == still_there(changes)


class InParts(Spider):
    """The listing gives the name, the product the price, and a further page the stock."""

    name = "parts"

    def parse(self, response):
        for link in response.css(".products a"):
            yield response.follow(link, self.product, cb_kwargs={"name": link.css("::text").get()})
        yield from response.follow_all(css="a[href*=list]")

    def product(self, response, name):
        item = item_of(response, name=name)
        yield Request(
            response.url.replace("product", "stock"),
            self.stock,
            meta={"item": {**item, "change": None}},
        )

    def stock(self, response):
        yield {**response.meta["item"], "stock": response.css("div::text").get()}


def test_an_item_of_several_requests_comes_out_whole(serve, crawl, folder):
    shop = Shop(30)
    site = serve(lambda v: page(f"Stock {v.number}") if "stock" in v.path else shop(v))
    daily = Daily(crawl, site, folder, "InParts")
    daily()
    changes = shop.night(0.1, 0.1, 0)
    done = daily()
    assert delivered(done).keys() == changes.keys()
    for item in done.items:
        n = int(item["url"].rpartition("/")[2])
        whole = (prose(-n, 1)[:20], f"{shop.products[n].price} EUR", f"Stock {n}")
        assert (item["name"], item["price"], item["stock"]) == whole


class FromSitemap(SitemapSpider):
    name = "sitemap"

    def __init__(self, start_urls):
        super().__init__()
        self.sitemap_urls = [start_urls[0] + "map.xml"]

    def parse(self, response):
        yield item_of(response)


@pytest.mark.parametrize("is_honest", [True, False], ids=["lastmod", "always now"])
@pytest.mark.slow(runs=1)
def test_a_sitemap(serve, crawl, folder, is_honest):
    shop = Shop(150)

    def app(visit):
        if visit.path != "/map.xml":
            return shop(visit)
        entries = "".join(
            f"<url><loc>{site.url(f'/product/{n}')}</loc>"
            f"<lastmod>2026-01-{1 + one.edition if is_honest else shop.day:02}</lastmod></url>"
            for n, one in shop.products.items()
        )
        return Reply(f"<urlset>{entries}</urlset>", headers={"Content-Type": "text/xml"})

    daily = Daily(crawl, site := serve(app), folder, "FromSitemap")
    daily()
    changes = shop.night(0.03, 0, 0.02, edited=0.05 * is_honest)
    assert (delivered(daily()), daily.changes()) == (still_there(changes), changes)
    assert len(site.visits) < (60 if is_honest else 100)


@pytest.mark.slow(runs=0)
def test_a_trap_is_not_paid_for_again(serve, crawl, folder):
    shop = Shop(50)
    sorts = "".join(f'<a href="/sorted?by={by}">{by}</a>' for by in prose(0, 12).split())

    def app(visit):
        if visit.path == "/sorted":
            return shop.frame(shop.listing(1))
        return (
            shop.frame(shop.listing(1) + f"<p>{sorts}</p>")
            if visit.target == "/list?page=1"
            else shop(visit)
        )

    daily = Daily(crawl, serve(app), folder)
    paid = [
        sum("sorted" in visit.path for visit in daily() and daily.site.visits) for _ in range(2)
    ]
    assert 4 * paid[1] < paid[0]


def test_a_finished_plain_job_can_be_switched_to_rounds(serve, crawl, folder):
    daily = Daily(crawl, serve(Shop(20)), folder)
    crawl(daily.site.url(), "recrawl.test_daily.Products", site_quota=40, **folder)
    assert "has no rounds" in command("changes", folder["JOBDIR"], status=2).err
    assert (len(daily(site_quota=40).items), len(daily().items)) == (20, 0)
    assert "the rounds 1 to 2" in command("changes", folder["JOBDIR"], "--since", "9", status=2).err


def test_a_made_up_address_that_breaks_the_server_is_no_failure(serve, crawl, folder):
    shop, broken = Shop(20), []

    def app(visit):
        if (visit.number or 0) > 1000:
            broken.append(visit)
            raise ConnectionAbortedError
        return shop(visit)

    done = Daily(crawl, serve(app), folder)(clean=False)
    assert broken
    assert "failed for good" not in done.log


def test_rounds_need_a_store(serve, crawl):
    site = serve(Shop(1))
    assert "set JOBDIR" in crawl(site.url(), recrawl=True, clean=False).log.splitlines()[-1]
    assert not site.visits


@pytest.mark.slow(runs=0)
def test_a_clock_that_ticks_too_late_to_be_found_as_noise(serve, crawl, folder):
    shop = Shop(100, etags=False)

    def app(visit):
        second = len(daily.site.visits) // (90 if shop.day == 1 else 2) % 60
        reply = shop(visit)
        footer = f"<footer>Day {shop.day}. Made at 09:15:{second:02}</footer></body>"
        return reply.replace("</body>", footer) if isinstance(reply, str) else reply

    daily = Daily(crawl, serve(app), folder)
    daily()
    changes = shop.night(0.03, 0.03, 0.02)
    assert delivered(daily()) == still_there(changes)
    assert delivered(daily(revisit_after="0.001s")) == {}
