"""What the benchmarks share."""

import logging
import os
import random
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

os.environ["TLDEXTRACT_PUBLIC_SUFFIX_LIST_URLS"] = ""

from scrapy import Spider
from scrapy.crawler import Crawler
from scrapy.statscollectors import MemoryStatsCollector
from scrapy.utils.request import RequestFingerprinter

logging.disable(logging.WARNING)  # a dupefilter with no scheduler of ours warns of that

WORDS = "amber birch cedar delta ember fjord grove heron island juniper kelp lagoon".split()
SCRAPY_REDIS = {
    "ADDONS": {},
    "SCHEDULER": "scrapy_redis.scheduler.Scheduler",
    "DUPEFILTER_CLASS": "scrapy_redis.dupefilter.RFPDupeFilter",
    "SCHEDULER_PERSIST": True,
}


def new_urls(count: int, seed: int = 1) -> Iterator[str]:
    """Distinct URLs on 20 hosts: half with a query, and one in ten with an escape."""
    pick = random.Random(seed)
    for n in range(count):
        a, b, c = pick.choices(WORDS, k=3)
        b += "%20%C3%A9" * (n % 10 == 0)
        query = f"?sort={c}&page={n % 97}" * (n % 2)
        yield f"https://www.site{n % 20}.example/{a}/{b}/{seed}{n}{query}"


def page_links(urls: list[str]) -> Iterator[str]:
    """Links as pages give them: nine in ten are menus or recent neighbours."""
    pick, known = random.Random(2), []
    fresh = iter(urls)
    for n in range(len(urls)):
        if n % 10 == 0:
            known.append(next(fresh))
            yield known[-1]
        else:
            yield pick.choice(known[:100] if n % 2 else known[-1000:])


def crawler_with(**settings: Any) -> Crawler:
    """One with no engine, as a dupefilter needs it."""
    crawler = Crawler(Spider, settings)
    crawler.stats = MemoryStatsCollector(crawler)
    crawler.request_fingerprinter = RequestFingerprinter(crawler)
    return crawler


def ours(**settings: Any) -> Any:
    from scrapy_smartdedup import SmartDupeFilter

    return SmartDupeFilter.from_crawler(crawler_with(DUPEFILTER_CLASS=SmartDupeFilter, **settings))


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def start_redis(port: int, folder: str, *flags: str) -> subprocess.Popen[bytes]:
    words = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--dir", folder]
    server = subprocess.Popen([*words, "--save", "", *flags], stdout=subprocess.DEVNULL)
    while server.poll() is None:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                break
        time.sleep(0.05)
    return server


@contextmanager
def own_redis() -> Iterator[str]:
    with (
        tempfile.TemporaryDirectory() as folder,
        start_redis(port := free_port(), folder) as server,
    ):
        try:
            yield f"redis://127.0.0.1:{port}"
        finally:
            server.terminate()
