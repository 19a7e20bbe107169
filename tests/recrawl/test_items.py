"""The table of items stays true, and the pipelines get what is new or changed."""

import csv
import io
import json
import random
import secrets
import time
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from itertools import count
from urllib.parse import urlsplit

import pytest
from scrapy import Request, Spider, signals
from scrapy.exceptions import CloseSpider, DontCloseSpider, DropItem
from support.crawls import command
from support.shop import Shop
from support.sites import Reply, page, prose, redirect

from scrapy_smartdedup.signals import item_changed

from .test_daily import ByRules, Daily, Products, delivered, item_of, still_there

HERE = "recrawl.test_items"


def prices(items):
    return {urlsplit(one["url"]).path: one["price"] for one in items}


def prices_of(shop):
    return {f"/product/{n}": f"{one.price} EUR" for n, one in shop.products.items()}


@pytest.mark.engine
def test_a_fixed_feed_gets_the_table_and_any_other_the_changes(daily_on, tmp_path):
    shop = Shop(20)
    feeds = {
        str(tmp_path / "all.json"): {"format": "json", "overwrite": True},
        str(tmp_path / "log.jsonl"): {"format": "jsonlines"},
    }
    daily = daily_on(shop, FEEDS=feeds)
    daily()
    changes = shop.night(0.1, 0.1, 0.1)
    daily()
    assert prices(json.loads((tmp_path / "all.json").read_text())) == prices_of(shop)
    assert len((tmp_path / "log.jsonl").read_text().splitlines()) == 20 + len(still_there(changes))


@dataclass
class Product:
    sku: int
    price: Decimal
    url: str
    note: str = "=1+1"


class FromListing(Spider):
    name = "listing"

    async def start(self):
        self.crawler.signals.connect(self.heard, item_changed)
        yield Request(self.start_urls[0] + "list?page=1")

    def heard(self, change, key, fields):
        self.logger.info("Heard %s %s %s", change, key, sorted(fields))

    def parse(self, response):
        for row in response.css(".products li"):
            sku, price = int(row.re_first(r"product/(\d+)")), row.re_first(r"(\d+) EUR")
            yield {"sku": sku, "price": Decimal(price), "url": response.url, "note": "=1+1"}
        yield from response.follow_all(css=".pager a")


@pytest.mark.slow(runs=0)
def test_an_item_with_a_key_may_move_to_the_next_page(daily_on, tmp_path):
    shop = Shop(50)
    daily = daily_on(shop, f"{HERE}.FromListing", item_key="sku")
    daily()
    del shop.products[3]
    shop.products[51], old = shop.products[4], shop.products[30].price
    shop.products[30].price += 1
    done, job = daily(), tmp_path / "job"
    assert sorted(one["sku"] for one in done.items) == [30, 51]
    for line in ("new {'sku': 51} []", "changed {'sku': 30} ['price']", "gone {'sku': 3} []"):
        assert f"Heard {line}" in done.log
    lines = map(json.loads, command("changes", job, "--items", "--json").out.splitlines())
    (edit,) = [one for one in lines if one["change"] == "changed"]
    assert edit["fields"] == {"price": {"old": str(old), "new": str(old + 1)}}
    assert f'price: "{old}" -> "{old + 1}"' in command("changes", job, "--items").out
    table = {one["sku"]: one for one in map(json.loads, command("items", job).out.splitlines())}
    assert table.keys() == shop.products.keys()
    assert table[27]["url"].endswith("page=2")
    rows = list(csv.DictReader(io.StringIO(command("items", job, "--csv").out)))
    assert (len(rows), rows[0]["note"]) == (50, "'=1+1")


class AsClass(FromListing):
    def parse(self, response):
        for one in super().parse(response):
            yield Product(**one) if isinstance(one, dict) else one


class Flatten:
    """Returns another object, and not in the order in which the items came."""

    async def process_item(self, item, spider=None):
        from scrapy_smartdedup._scrapy.unstable.internals import sleep

        await sleep(item.sku % 3 / 100)
        if item.sku == 7:
            raise DropItem("Not for sale")
        return {"number": item.sku, "cents": int(100 * item.price), "at": time.time()}


@pytest.mark.engine
def test_the_table_has_items_as_they_left_the_pipelines(daily_on):
    shop = Shop(20)
    settings = {"ITEM_PIPELINES": {f"{HERE}.Flatten": 1}, "item_key": {"Product": "sku"}}
    daily = daily_on(shop, f"{HERE}.AsClass", **settings)
    daily()
    shop.products[5].price += 1
    done = daily()
    assert ([one["number"] for one in done.items], "item_dropped_count" in done.stats) == (
        [5],
        False,
    )
    wanted = {n: 100 * one.price for n, one in shop.products.items() if n != 7}
    assert {one["number"]: one["cents"] for one in daily.table()} == wanted


class Stamping(Products):
    def parse(self, response):
        for one in super().parse(response):
            if isinstance(one, dict):
                one |= {"at": datetime.now(), "day": f"{date.today():%d/%m/%Y}"}
                one |= {"id": {"own": secrets.token_hex(4)}, "run": self.settings["RUN"]}
                one |= {"views": response.css(".views::text").get()}
            yield one


def test_stamps_and_counters_make_no_change(daily_on):
    shop, views = Shop(12, etags=False), count(100)

    def app(visit):
        reply = shop(visit)
        return (
            reply.replace("</h1>", f'</h1><p class="views">{next(views)} views</p>')
            if isinstance(reply, str)
            else reply
        )

    daily = daily_on(app, f"{HERE}.Stamping", ignore_fields=["run"])
    daily(RUN="a")
    changes = shop.night(0, 0.1, 0)
    assert delivered(daily(RUN="b", full_round=True)) == changes == daily.page_changes()


def test_a_value_that_is_new_in_every_run_is_found_to_be_a_stamp(daily_on):
    daily = daily_on(Shop(5), f"{HERE}.Stamping", full_round=True)
    assert [len(daily(RUN=f"run {n}").items) for n in range(4)][1::2] == [5, 0]


class NoItems(Spider):
    name = "none"

    def parse(self, response):
        yield from response.follow_all(css="li a")


def test_small_changes_of_pages_that_yield_no_item(daily_on):
    pairs = [
        ('<p data-price="10">x</p>', '<p data-price="11">x</p>'),
        ("<script>if (a) {var price=10;}</script>", "<script>if (a) {var price=11;}</script>"),
        ("<p>Change -4</p>", "<p>Change +4</p>"),
        ("<p>Unit mW</p>", "<p>Unit MW</p>"),
        ("<select><option>S</select>", "<select><option>S<option>M</select>"),
        ('<p><a href="/1.pdf">Sheet</a></p>', '<p><a href="/2.pdf">Sheet</a></p>'),
        ("<p>Same</p>", "<p>Same</p>"),
    ]
    day, lines = [0], [f"<p>{prose(n, 1)}</p>" for n in range(6)]

    def app(visit):
        if visit.path == "/":
            return page(prose("home"), [f"/product/{n}" for n in range(len(pairs))])
        shuffled = f'<div class="tags">{"".join(random.sample(lines, 6))}</div>'
        return page(prose(-visit.number - 1) + pairs[visit.number % 7][day[0]] + shuffled)

    daily = daily_on(app, f"{HERE}.NoItems")
    daily()
    day[0] = 1
    daily(full_round=True)
    assert daily.page_changes() == {f"/product/{n}": "changed" for n in range(6)}


class Failing:
    @classmethod
    def from_crawler(cls, crawler):
        made = cls()
        made.is_down = crawler.settings.getbool("IS_DOWN")
        return made

    def process_item(self, item, spider=None):
        if self.is_down:
            raise ConnectionError("The database is down")
        return item


def test_items_that_a_pipeline_did_not_take_come_again(daily_on):
    shop = Shop(20)
    daily = daily_on(shop, ITEM_PIPELINES={f"{HERE}.Failing": 1})
    daily()
    before, changes = prices_of(shop), shop.night(0.1, 0.1, 0)
    assert "ConnectionError in a pipeline" in daily(IS_DOWN=True, clean=False).log
    assert prices(daily.table()) == before
    assert delivered(daily()) == changes


class Closing(Products):
    def parse(self, response):
        if self.settings.getbool("STOPS") and response.url.endswith("/product/4"):
            raise CloseSpider
        yield from super().parse(response)


@pytest.mark.engine
def test_a_page_whose_callback_closed_the_spider_comes_again(daily_on):
    shop = Shop(6)
    daily = daily_on(shop, f"{HERE}.Closing")
    daily()
    shop.products[4].price += 1
    daily(STOPS=True, clean=False)
    assert delivered(daily()) == {"/product/4": "changed"}


class WithFiles(Products):
    def parse(self, response):
        for one in super().parse(response):
            yield one | {"file_urls": [one["url"] + ".pdf"]} if isinstance(one, dict) else one


@pytest.mark.engine
def test_an_item_whose_file_failed_comes_again(daily_on, tmp_path):
    shop, down = Shop(4), {"/product/2.pdf"}

    def app(visit):
        return (
            Reply("PDF", 500 if visit.path in down else 200) if "pdf" in visit.path else shop(visit)
        )

    files = {"ITEM_PIPELINES": {"scrapy.pipelines.files.FilesPipeline": 1}}
    daily = daily_on(app, f"{HERE}.WithFiles", FILES_STORE=str(tmp_path / "files"), **files)
    daily(clean=False)
    down.clear()
    assert delivered(daily()).keys() == {"/product/2"}
    assert [len(one["files"]) for one in daily.table()] == [1] * 4


class Mended(ByRules):
    def product(self, response):
        yield item_of(response) | ({} if self.settings.getbool("IS_MENDED") else {"text": None})


def test_a_mended_selector_brings_every_item_though_the_server_says_304(daily_on):
    daily = daily_on(Shop(40, etags="constant"), f"{HERE}.Mended")
    daily()
    assert len(daily(IS_MENDED=True).items) == 40


@pytest.mark.slow(runs=0)
def test_every_page_is_fetched_within_fourteen_rounds_and_not_all_at_once(daily_on):
    shop = Shop(28, etags="constant")
    daily = daily_on(shop, "ByRules", experiments=False)
    daily()
    (edited,) = shop.night(0, 0, 0, edited=1 / 28)
    fetched, found = set(), {}
    for _ in range(14):
        found |= delivered(done := daily())
        fetched |= {one.path for one in daily.site.visits if "If-None-Match" not in one.headers}
        assert len(daily.site.visits) < 31 or found
    assert (found, prices_of(shop).keys() - fetched) == ({edited: "changed"}, set())
    assert "The oldest was last fetched" in done.log


def test_a_rate_drops_no_page_in_redis(serve, crawl, redis):
    daily = Daily(crawl, serve(Shop(40)), {"SMART_DEDUP_REDIS_URL": redis.url}, rate="60/1s")
    assert len(daily().items) == 40


def test_the_http_cache_does_not_answer_a_round(daily_on, tmp_path):
    shop = Shop(12)
    daily = daily_on(shop, HTTPCACHE_ENABLED=True, HTTPCACHE_DIR=str(tmp_path / "cache"))
    daily()
    changes = shop.night(0.1, 0.1, 0.1)
    daily()
    assert daily.changes() == changes


@pytest.mark.parametrize("way", ["redirect", "canonical", "same page"])
def test_an_item_without_a_key_is_carried_over_a_move(daily_on, way):
    has_moved = []

    def app(visit):
        if visit.path == "/":
            folder = "product/new" if has_moved and way != "redirect" else "product"
            return page(prose("home"), [(f"/{folder}/{n}", prose(-n, 1)) for n in range(1, 4)])
        if has_moved and "new" not in visit.path:
            return Reply("", 301, {"Location": f"/product/new/{visit.number}"})
        mark = f'<link rel="canonical" href="/p{visit.number}"><p>{len(has_moved)}</p>'
        return page(f'<p class="text">{prose(visit.number, 4)}</p>' + mark * (way == "canonical"))

    daily = daily_on(app, experiments=False)
    daily()
    has_moved.append(True)
    assert (daily(full_round=True).items, daily.changes()) == ([], {})
    assert sorted(prices(daily.table())) == [f"/product/new/{n}" for n in range(1, 4)]


@pytest.mark.parametrize(
    "outage",
    [Reply(""), page("Back soon"), redirect("/maintenance")],
    ids=["empty", "notice", "redirect"],
)
@pytest.mark.parametrize("is_everywhere", [False, True], ids=["products", "all"])
@pytest.mark.slow(runs=1)
def test_an_outage_with_status_200_changes_nothing(daily_on, outage, is_everywhere):
    shop, is_down = Shop(12), []

    def app(visit):
        if visit.path == "/maintenance":
            return page("Back soon")
        return outage if is_down and (is_everywhere or "product" in visit.path) else shop(visit)

    daily = daily_on(app)
    daily()
    before, changes = prices_of(shop), shop.night(0, 0.25, 0)
    is_down.append(True)
    done = daily()
    assert (done.items, prices(daily.table())) == ([], before)
    assert daily.page_changes() == {}
    assert ("Pages: 0 new, 0 changed, 0 gone" in done.log) == is_everywhere  # or the listing has
    assert "could not be checked" in done.log
    is_down.clear()
    assert delivered(daily()) == changes


@pytest.mark.parametrize("has_closed", [True, False])
def test_a_posting_that_has_left_its_listing_leaves_the_table(daily_on, has_closed):
    listed = [1, 2, 3, 4]

    def app(visit):
        if visit.path == "/":
            return page("", [(f"/product/{n}", prose(-n, 1)) for n in listed])
        is_closed = has_closed and visit.number not in listed
        return page("This has closed" if is_closed else prose(visit.number, 4))

    daily = daily_on(app, experiments=False)
    daily()
    listed.remove(2)
    done = daily()
    assert daily.changes() == {"/product/2": "gone"}
    assert daily.page_changes() == ({"/product/2": "gone"} if has_closed else {})
    assert ("1 no longer linked" in done.log) != has_closed
    listed.append(2)
    daily()
    assert daily.changes() == {"/product/2": "new"}


class InTwoPhases(Spider):
    name = "phases"
    is_second = False

    async def start(self):
        self.crawler.signals.connect(self.idle, signals.spider_idle)
        yield {"url": "http://a.test/from-start", "change": None}
        yield Request(self.start_urls[0] + "product/1")

    def idle(self):
        if not self.is_second:
            self.is_second = True
            self.crawler.engine.crawl(Request(self.start_urls[0] + "product/2"))
            raise DontCloseSpider

    def parse(self, response):
        yield item_of(response)


@pytest.mark.engine
def test_what_a_spider_asks_for_when_it_is_idle_belongs_to_the_round(daily_on):
    daily = daily_on(Shop(2), f"{HERE}.InTwoPhases")
    assert len(daily().items) == 3
    done = daily()
    assert (done.items, len(daily.table())) == ([], 3)
    assert "Round 2: 3 items, 0 new, 0 changed, 0 gone" in done.log


class WithShared(ByRules):
    def product(self, response):
        item = {**item_of(response), "change": None}
        yield Request(response.urljoin("/"), self.maker, cb_kwargs=item, dont_filter=True)

    def maker(self, response, **item):
        yield item


def test_many_items_that_end_on_one_page(daily_on):
    shop = Shop(10)
    daily = daily_on(shop, f"{HERE}.WithShared")
    daily()
    changes = shop.night(0.1, 0.1, 0.1)
    assert delivered(daily()).keys() == still_there(changes).keys()
    assert prices(daily.table()) == prices_of(shop)
