"""Recrawls: the second day of a shop, a month of it, and the cost of a page.

`month --peers` needs `pip install scrapy-deltafetch`.
"""

import argparse
import json
import sqlite3
import sys
import tempfile
import time
import zlib
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from common import logging  # noqa: F401 (switches the public suffix list off)
from scrapy import Request, Spider
from support.crawls import STOCK, Crawls, command
from support.shop import PER_PAGE, Shop
from support.sites import Sites, prose

from scrapy_smartdedup._pages.rows import Mention
from scrapy_smartdedup._recrawl.content import Content
from scrapy_smartdedup._recrawl.ending import Ending
from scrapy_smartdedup._recrawl.history import Histories
from scrapy_smartdedup._recrawl.links import Source
from scrapy_smartdedup._recrawl.round import Round
from scrapy_smartdedup._recrawl.table import ItemTable, Row, Stored, row_key
from scrapy_smartdedup._recrawl.targets import Answer, Target
from scrapy_smartdedup._settings.config import Config
from scrapy_smartdedup._stores.description import description_of
from scrapy_smartdedup._stores.sqlite.store import STATE_FILE, FolderStore
from scrapy_smartdedup._urls.canonical import UrlParser

SPIDER = "rounds.Products"
UNLIMITED = {"CLOSESPIDER_PAGECOUNT": 0}
TIMER_DAYS = 7


class Products(Spider):
    name = "products"
    fresh: tuple[str, ...] = ()  # what the fixed timer does not fetch today

    def parse(self, response) -> Iterator[object]:
        if "/product/" in response.url:
            yield {"url": response.url, "says": response.css(".price::text, .text::text").getall()}
        for href in response.css("a::attr(href)").getall():
            if href not in self.fresh:
                yield Request(response.urljoin(href))


class AsyncDeltaFetch:
    """scrapy-deltafetch 2.1, with the asynchronous method that today's Scrapy asks for."""

    @classmethod
    def from_crawler(cls, crawler):
        from scrapy_deltafetch import DeltaFetch

        made = cls()
        made.inner, made.crawler = DeltaFetch.from_crawler(crawler), crawler
        return made

    async def process_spider_output(self, response, result):
        outputs = [one async for one in result]
        for one in self.inner.process_spider_output(response, outputs, self.crawler.spider):
            yield one


def paths(done) -> dict[str, list[str]]:
    return {urlsplit(item["url"]).path: item["says"] for item in done.items}


def record_bytes(job: str) -> int:
    """The rounds' journal with its URLs taken out, and the seen set."""
    with closing(sqlite3.connect(Path(job) / STATE_FILE)) as db:
        entries = db.execute("SELECT entry FROM journal WHERE topic LIKE 'rounds %'").fetchall()
        (seen,) = db.execute("SELECT count(*) FROM seen").fetchone()
    with closing(FolderStore(Path(job), None)) as store:
        histories = Histories(store.journal, is_exact=False)
        urls = [one.url for name in histories.names() for _, one in histories[name].items()]
    packed_urls = len(zlib.compress("".join(urls).encode(), 1))
    return round((sum(len(entry) for (entry,) in entries) - packed_urls + 15.5 * seen) / len(urls))


def item_room(job: str) -> float:
    """The bytes of the stored items, for each byte of their JSON."""
    with closing(FolderStore(Path(job), None)) as store:
        stored = sum(8 + len(blob) for _, blob in store.blobs.scan())
    return stored / len(command("items", job).stdout)


def second_day(size: int) -> None:
    print("| Shop | Round 1 | Round 2 | Changes found | Unchanged passed | Page bytes | Items |")
    for name, options in {
        "with `ETag`": {},
        "no `ETag`": {"etags": False},
        "no `ETag`, a clock and a random side column": {"etags": False, "noisy": True},
    }.items():
        with tempfile.TemporaryDirectory() as folder, Sites() as sites, Crawls(folder) as crawl:
            site, job = sites.serve(shop := Shop(size, **options)), f"{folder}/job"
            crawl(site.url(), SPIDER, recrawl=True, JOBDIR=job, **UNLIMITED)
            first, changes = len(site.visits), shop.night()
            done = crawl(site.url(), SPIDER, recrawl=True, JOBDIR=job, **UNLIMITED)
            listed = map(json.loads, command("changes", job, "--json").out.splitlines())
            found = {urlsplit(one["url"]).path: one["change"] for one in listed}.items()
            second = len(site.visits) - first
            print(
                f"| {name} | {first} | {second} ({second / first:.1%}) "
                f"| {len(found & changes.items())} of {len(changes)} "
                f"| {len(paths(done).keys() - changes.keys())} | {record_bytes(job)} "
                f"| {item_room(job):.2f} of their JSON |",
                flush=True,
            )


def month(size: int, days: int, *, has_peers: bool) -> None:
    """A page is fresh if the last item from it says what the shop says after the day's run."""
    print("| Strategy | Requests, against a full crawl | On the dearest day | Fresh pages |")
    for name in ["rounds"] + ["scrapy-deltafetch", f"a timer of {TIMER_DAYS} days"] * has_peers:
        with tempfile.TemporaryDirectory() as folder, Sites() as sites, Crawls(folder) as crawl:
            site = sites.serve(shop := Shop(size))
            known, fetched_on, full, fresh, most, total = {}, {}, 0, [], 0, 0
            settings = {"recrawl": True, "JOBDIR": f"{folder}/job"} if name == "rounds" else STOCK
            if name == "scrapy-deltafetch":
                settings = {
                    **STOCK,
                    "SPIDER_MIDDLEWARES": {"rounds.AsyncDeltaFetch": 100},
                    "DELTAFETCH_ENABLED": True,
                    "DELTAFETCH_DIR": f"{folder}/delta",
                }
            for day in range(days + 1):
                recent = [path for path, on in fetched_on.items() if day - on < TIMER_DAYS]
                arguments = {"fresh": frozenset(recent if "timer" in name else ())}
                items = paths(crawl(site.url(), SPIDER, arguments, **settings, **UNLIMITED))
                known |= items
                fetched_on |= dict.fromkeys(items, day)
                if day == 0:
                    first = len(site.visits)
                else:
                    most = max(most, len(site.visits) / first)
                    total += len(site.visits)
                    full += len(shop.products) + -(-len(shop.products) // PER_PAGE) + 1
                    fresh += [
                        known.get(f"/product/{n}") == [f"{one.price} EUR", prose((n, one.edition))]
                        for n, one in shop.products.items()
                    ]
                shop.night(edited=0.002)
                site.visits.clear()
            shares = (total / full, most, sum(fresh) / len(fresh))
            print(f"| {name} |", *(f"{share:.1%} |" for share in shares), flush=True)


def scale(size: int) -> None:
    """The rounds' own work on one site, with a job folder and without Scrapy."""
    parse, taken = UrlParser().parse, []
    with tempfile.TemporaryDirectory() as folder:
        for number in (1, 2):
            began = time.process_time()
            with closing(FolderStore(Path(folder), description_of(Config()))) as store:
                this = Round(histories := Histories(store.journal), number)
                table = ItemTable(store.blobs)
                for n in range(size):
                    key = n * 0x9E3779B97F4A7C15 % 2**64
                    target = Target("a.test", key, f"http://a.test/product/{n}", "/product/*")
                    price = n + number * (n % 50 == 0)
                    this.linked(
                        target, Source(n // 24 + 1, 1, 3), [Mention(1, price, True, 24)], None
                    )
                    if reason := this.reason(target, None):
                        answer = Answer(200, parse(target.url), Content({1: b"%d" % price}))
                        this.commit(this.visit(target, reason, answer))
                        item = Stored(
                            {"url": target.url, "price": price}, "", None, n + 1, 1, number
                        )
                        table.get([row_key(key)])
                        table.put({row_key(key): Row(target.url, key, number, items=[item])})
                    if n % 100 == 0:
                        histories.sites.sync()
                        store.commit()
                ending = Ending(this)
                ending.to_check()
                ending.finish({}, int, print)
                table.sweep(number, bool, bool, print)
                store.commit()
            taken.append((time.process_time() - began) / size * 1e6)
    print(f"| {size:,} pages | {taken[0]:.0f} µs | {taken[1]:.0f} µs |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["day", "month", "scale"])
    parser.add_argument("--size", type=int, help="products; for `scale`, the most pages")
    parser.add_argument("--days", type=int, default=30)
    parser.add_argument("--peers", action="store_true", help="also run two other strategies")
    options = parser.parse_args()
    if options.what == "day":
        second_day(options.size or 1200)
    elif options.what == "month":
        month(options.size or 600, options.days, has_peers=options.peers)
    else:
        for share in (100, 10, 1):
            scale((options.size or 1_000_000) // share)


if __name__ == "__main__":
    main()
