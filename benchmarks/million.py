"""Time and memory per page in a long crawl over 1,000 sites: Scrapy's engine, with no sockets."""

import argparse
import random
import resource
import time
from collections.abc import Iterator

from common import WORDS
from scrapy import Request, Spider
from scrapy.core.downloader.handlers.base import BaseDownloadHandler
from scrapy.crawler import CrawlerProcess
from scrapy.http import HtmlResponse, Response

SITES = 1000


class Simulated(BaseDownloadHandler):
    """Each site is a tree of pages, and one page in ten has a print view."""

    async def download_request(self, request: Request) -> Response:
        pick = random.Random(request.url.partition("?")[0])
        text = ". ".join(" ".join(pick.choices(WORDS, k=9)) for _ in range(5))
        return HtmlResponse(request.url, body=f"<h1>Menu</h1><p>{text}</p>".encode())


class Tree(Spider):
    name = "tree"
    start_urls = [f"http://site{n}.example/item/1" for n in range(SITES)]

    def __init__(self, pages: int) -> None:
        super().__init__()
        self.pages, self.count = pages, 0
        self.mark = self.usage()

    def usage(self) -> tuple[float, int]:
        return time.process_time(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss

    def parse(self, response: Response) -> Iterator[Request]:
        folder, _, last = response.url.partition("?")[0].rpartition("/")
        n = int(last)
        children = [child for child in (2 * n, 2 * n + 1) if child <= self.pages // SITES]
        for target in (1, *children, *[f"{n}?view=print"] * (n % 10 == 0)):
            yield Request(f"{folder}/{target}")
        self.count += 1
        if self.count % (step := self.pages // 10) == 0:
            (began, before), (now, peak) = self.mark, self.usage()
            self.mark = now, peak
            print(
                f"{self.count:9} pages: {(now - began) / step * 1e3:.2f} ms and",
                f"{(peak - before) * 1000 / step:.0f} bytes per page; {peak // 1000} MB",
                flush=True,
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", type=int, nargs="?", default=1_000_000)
    parser.add_argument("--jobdir", help="default: keep the state in memory")
    options = parser.parse_args()
    process = CrawlerProcess(
        {
            "ADDONS": {"scrapy_smartdedup.Addon": 100},
            "CONCURRENT_ITEMS": 1,  # or Scrapy starts a hundred tasks for each page
            "COOKIES_ENABLED": False,
            "DOWNLOAD_HANDLERS": {"http": Simulated, "https": None},
            "JOBDIR": options.jobdir,
            "LOG_LEVEL": "ERROR",
            "REMOTE_CONTROL_ENABLED": False,
            "TELNETCONSOLE_ENABLED": False,
        }
    )
    process.crawl(crawler := process.create_crawler(Tree), pages=options.pages)
    began = time.process_time()
    process.start()
    stats = crawler.stats.get_stats()
    print(
        f"{stats['finish_reason']} in {time.process_time() - began:.0f} s:",
        f"{stats['response_received_count']} pages, {stats['smartdedup/parked']} parked",
    )


if __name__ == "__main__":
    main()
