"""CPU time of `request_seen` beside Scrapy's own dupefilter: the best of three rounds.

Given a file of URLs, it takes the new ones from there.
"""

import sys
import time
from itertools import islice
from pathlib import Path

from common import crawler_with, new_urls, ours, page_links
from scrapy import Request
from scrapy.dupefilters import RFPDupeFilter

COUNT = 40_000


def microseconds(dupefilter, urls: list[str]) -> float:
    requests = [Request(url) for url in urls]  # Scrapy caches a fingerprint by its request
    seen = dupefilter.request_seen
    began = time.process_time()
    for request in requests:
        seen(request)
    return (time.process_time() - began) / len(urls) * 1e6


def main() -> None:
    makers = {"RFPDupeFilter": lambda: RFPDupeFilter.from_crawler(crawler_with())}
    for mode in ("simple", "adaptive", "smart", "strict"):
        makers[mode] = lambda mode=mode: ours(SMART_DEDUP_MODE=mode)
    fresh = list(new_urls(COUNT))
    if sys.argv[1:]:
        with Path(sys.argv[1]).open() as file:
            fresh = [line.strip() for line in islice(file, COUNT)]
    for title, urls in (("new URLs", fresh), ("90% repeats", [*page_links(fresh)])):
        rounds = [
            {name: microseconds(make(), urls) for name, make in makers.items()} for _ in "123"
        ]
        best = {name: min(times[name] for times in rounds) for name in makers}
        for name, taken in best.items():
            print(f"{title:12} {name:14} {taken:6.1f} µs {best['RFPDupeFilter'] / taken:5.1f}×")


if __name__ == "__main__":
    main()
