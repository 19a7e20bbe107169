"""What a whole crawl costs beside stock Scrapy: CPU time and peak memory, in one run.

The site is served by another process, whose time is not counted. The two crawls run at the same
time, so that both meet the same load.
"""

import argparse
import asyncio
import json
import random
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Callable, Iterator
from typing import NamedTuple

from common import free_port
from scrapy import Request, Spider, signals
from scrapy.crawler import AsyncCrawlerProcess
from scrapy.resolver import CachingThreadedResolver
from twisted.internet import defer

WORDS = ["".join(random.Random(n).choices("bcdfghklmnprstvzaeiou", k=6)) for n in range(5000)]


class Case(NamedTuple):
    links: int  # on a page, of which two are new
    hosts: int = 1
    has_job: bool = False


CASES = {
    "small pages": Case(3),
    "30 links to a page": Case(30),
    "JOBDIR": Case(3, has_job=True),
    "2,000 hosts": Case(3, hosts=2000),
}


def words(subject: object, count: int) -> str:
    return " ".join(random.Random(str(subject)).choices(WORDS, k=count))


def page(host: str, n: int, size: int, links: int) -> bytes:
    """A tree, with a menu and links to pages seen before."""
    targets = [child for child in (2 * n, 2 * n + 1) if child <= size]
    targets += [1 + k * (n // 64 + 1) % n for k in range(links - 2)]
    anchors = "".join(f'<li><a href="/p/{k}">{words(-k, 3)}</a></li>' for k in targets)
    text = "".join(f"<p>{words((host, n, k), 20)}.</p>" for k in range(3))
    return f"<html><body><h1>{words(-n, 3)}</h1>{text}<ul>{anchors}</ul></body></html>".encode()


async def serve(port: int, size: int, page_of: Callable[[str, int], bytes]) -> None:
    """Pages 1 to `size`, by their host and the number that ends their path."""

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            while head := (await reader.readuntil(b"\r\n\r\n")).decode():
                name = head.split()[1].partition("?")[0].rpartition("/")[2]
                host = head.partition("Host: ")[2].partition(":")[0]
                body = page_of(host, int(name)) if name.isdecimal() and int(name) <= size else b""
                close = "" if size > 100 else "Connection: close\r\n"  # or sockets run out
                start = f"HTTP/1.1 {200 if body else 404} -\r\nContent-Type: text/html\r\n{close}"
                writer.write(f"{start}Content-Length: {len(body)}\r\n\r\n".encode() + body)
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()

    server = await asyncio.start_server(answer, "127.0.0.1", port)
    print("ready", flush=True)
    await server.serve_forever()


class Loopback(CachingThreadedResolver):
    def getHostByName(self, name, timeout=()):
        return defer.succeed("127.0.0.1")


class Pages(Spider):
    name = "pages"

    async def start(self) -> AsyncIterator[Request]:
        for n in range(self.hosts):
            yield Request(f"http://site{n}.test:{self.port}/p/1")

    def parse(self, response) -> Iterator[object]:
        yield {"url": response.url, "title": response.css("h1::text").get()}
        for href in response.css("a::attr(href)").getall():
            yield response.follow(href)


def crawl(port: int, hosts: int, settings: dict) -> None:
    process = AsyncCrawlerProcess(
        {
            "LOG_LEVEL": "ERROR",
            "TELNETCONSOLE_ENABLED": False,
            "REMOTE_CONTROL_ENABLED": False,
            "TWISTED_DNS_RESOLVER": Loopback,
            "CONCURRENT_REQUESTS_PER_DOMAIN": 8,
            "DOWNLOAD_DELAY": 0,
            **settings,
        }
    )
    crawler, began = process.create_crawler(Pages), []

    def opened() -> None:
        began.append(time.process_time())

    crawler.signals.connect(opened, signals.spider_opened)
    process.crawl(crawler, port=port, hosts=hosts)
    process.start()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(
        json.dumps(
            [time.process_time() - began[0], peak, crawler.stats.get_value("item_scraped_count")]
        )
    )


def run(*words: object) -> subprocess.Popen[bytes]:
    return subprocess.Popen([sys.executable, __file__, *map(str, words)], stdout=subprocess.PIPE)


def compare(name: str, case: Case, pages: int) -> None:
    with (
        run("--serve", port := free_port(), pages // case.hosts, case.links) as server,
        tempfile.TemporaryDirectory() as folder,
    ):
        try:
            server.stdout.readline()
            crawls = []
            for who, addons in (("stock", {}), ("ours", {"scrapy_smartdedup.Addon": 100})):
                settings = {"ADDONS": addons, "JOBDIR": f"{folder}/{who}" if case.has_job else None}
                crawls.append(run("--crawl", port, case.hosts, json.dumps(settings)))
            results = [json.loads(one.communicate()[0]) for one in crawls]
        finally:
            server.terminate()
    (stock, stock_peak, expected), (ours, peak, items) = results
    assert items == expected, f"{items} items, against {expected}"
    print(
        f"| {name} | {stock / items * 1e3:.2f} ms | {ours / items * 1e3:.2f} ms "
        f"| {ours / stock:.2f}× | {peak / stock_peak:.2f}× |",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=CASES, help=f"of {', '.join(CASES)}")
    parser.add_argument("--pages", type=int, default=20_000)
    parser.add_argument("--serve", nargs=3, type=int, help=argparse.SUPPRESS)
    parser.add_argument("--crawl", nargs=3, type=json.loads, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.serve:
        port, size, links = options.serve
        asyncio.run(serve(port, size, lambda host, n: page(host, n, size, links)))
    elif options.crawl:
        crawl(*options.crawl)
    else:
        print("| Crawl | Stock, per page | Ours | CPU | Peak memory |")
        for name in options.cases:
            compare(name, CASES[name], options.pages)


if __name__ == "__main__":
    main()
