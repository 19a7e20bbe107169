"""The longest time for which a crawl that parks many requests keeps the reactor from running.

Each page of the site links to a hundred views of itself. A timer ticks every 10 ms, and a stall is
the time between two ticks. The end begins when the queue is empty: the second pass, the audit, then
the closing. Stock Scrapy has no such end. It fetches the real pages first, and is timed on the next
thousand, while as many requests wait in its queue.
"""

import argparse
import asyncio
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Iterator
from itertools import pairwise

from common import free_port, own_redis
from cost import serve, words
from scrapy import Request, Spider, signals
from scrapy.crawler import AsyncCrawlerProcess

VIEWS = 100
TICK = 0.01
STOCK_PAGES = 1000


def page(n: int, size: int) -> bytes:
    views = "".join(f'<a href="/p/{n}?order={k}&amp;from={n}">{k}</a> ' for k in range(VIEWS))
    children = (child for child in (2 * n, 2 * n + 1) if child <= size)
    links = "".join(f'<li><a href="/p/{k}">{words(-k, 3)}</a></li>' for k in children)
    return f"<h1>{words(-n, 3)}</h1><p>{words(n, 60)}.</p><ul>{links}</ul><p>{views}</p>".encode()


class Pages(Spider):
    name = "pages"

    async def start(self) -> AsyncIterator[Request]:
        self.ticks, self.titles = [], set()
        self.tick()
        yield Request(f"http://127.0.0.1:{self.port}/p/1")

    def tick(self) -> None:
        if not self.is_ending():
            self.ticks.clear()
        self.ticks.append(time.monotonic())
        asyncio.get_running_loop().call_later(TICK, self.tick)

    def is_ending(self) -> bool:
        return self.crawler.stats.get_value("smartdedup/release/probe") is not None

    def parse(self, response) -> Iterator[object]:
        if (title := response.css("h1::text").get()) not in self.titles:
            self.titles.add(title)
            yield {"title": title}
        yield from response.follow_all(css="a")


class StockPages(Pages):
    def is_ending(self) -> bool:
        return len(self.titles) >= self.settings.getint("CLOSESPIDER_PAGECOUNT") - STOCK_PAGES

    def parse(self, response) -> Iterator[object]:
        for output in super().parse(response):
            if isinstance(output, Request) and "?" not in output.url:
                output.priority = 1
            yield output


def crawl(port: int, settings: dict) -> None:
    process = AsyncCrawlerProcess(
        {
            "ADDONS": {"scrapy_smartdedup.Addon": 100},
            "LOG_LEVEL": "ERROR",
            "TELNETCONSOLE_ENABLED": False,
            "REMOTE_CONTROL_ENABLED": False,
            "CONCURRENT_REQUESTS_PER_DOMAIN": 8,
            "DOWNLOAD_DELAY": 0,
            **settings,
        }
    )
    crawler = process.create_crawler(Pages if process.settings["ADDONS"] else StockPages)

    def stopped() -> None:
        spider, stat = crawler.spider, crawler.stats.get_value
        stalls = [after - before for before, after in pairwise([*spider.ticks, time.monotonic()])]
        queued = stat("scheduler/enqueued") - stat("scheduler/dequeued")
        counts = f"{stat('item_scraped_count'):,} | {stat('smartdedup/parked', queued):,}"
        print(f"{counts} | {max(stalls):.2f} s | {stalls[-1]:.2f} s |", flush=True)

    crawler.signals.connect(stopped, signals.engine_stopped)
    process.crawl(crawler, port=port)
    process.start()


def compare(size: int) -> None:
    port, command = free_port(), [sys.executable, __file__]
    serving = [*command, "--serve", str(port), "--size", str(size)]
    with (
        subprocess.Popen(serving, stdout=subprocess.PIPE) as server,
        tempfile.TemporaryDirectory() as folder,
        own_redis() as url,
    ):
        try:
            server.stdout.readline()
            print("| Store | Items | Parked | Longest stall at the end | Closing |")
            stores = {
                "stock Scrapy": {"ADDONS": {}, "CLOSESPIDER_PAGECOUNT": size + STOCK_PAGES},
                "memory": {},
                "JOBDIR": {"JOBDIR": folder},
                "Redis": {"SMART_DEDUP_REDIS_URL": url},
            }
            for name, settings in stores.items():
                print(f"| {name} | ", end="", flush=True)
                subprocess.run([*command, "--crawl", str(port), json.dumps(settings)], check=True)
        finally:
            server.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=605, help="pages of the site")
    parser.add_argument("--serve", type=int, help=argparse.SUPPRESS)
    parser.add_argument("--crawl", nargs=2, type=json.loads, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.serve:
        asyncio.run(serve(options.serve, options.size, lambda _, n: page(n, options.size)))
    elif options.crawl:
        crawl(*options.crawl)
    else:
        compare(options.size)


if __name__ == "__main__":
    main()
