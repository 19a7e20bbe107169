"""What `watch` costs on a job with very many sites, and `report` and `why` on a long log."""

import argparse
import tempfile
import time
from contextlib import closing, redirect_stdout
from io import StringIO
from pathlib import Path

from many_sites import SHAPE, RedisServers, fill

from scrapy_smartdedup import Decision
from scrapy_smartdedup._cli.main import main as smartdedup
from scrapy_smartdedup._limits.top import SiteCounts
from scrapy_smartdedup._reporting.log import LogWriter, entry_for
from scrapy_smartdedup._reporting.new_pages import NewPages
from scrapy_smartdedup._reporting.progress import FETCHING, Progress, look_at
from scrapy_smartdedup._stores.opening import redis_link
from scrapy_smartdedup._stores.redis.store import RedisStore
from scrapy_smartdedup._stores.sqlite.store import FolderStore
from scrapy_smartdedup._urls.aliases import Aliases
from scrapy_smartdedup._urls.canonical import CachedParser

PAGES = 5000
DECISIONS = 200_000


def per_page() -> float:
    """Seconds of CPU. The crawl has parsed each URL already."""
    parse = CachedParser(Aliases()).parse
    progress, new_pages = Progress(), NewPages(parse)
    urls = [parse(f"https://shop.example/product/{n}?size=m") for n in range(PAGES)]
    began = time.thread_time()
    for url in urls:
        progress.add(FETCHING, "/product/#?size=m", url)
        new_pages.fetched(url.text, "fruitful", "https://shop.example/list?page=7")
    return (time.thread_time() - began) / PAGES


def explain(folder: Path) -> None:
    """A log in which one URL in ten was fetched."""
    log = LogWriter(path := str(folder / "log"))
    for n in range(DECISIONS):
        view = f"?do=view{n % 10}" * bool(n % 10)
        decision = Decision("park", "barren", "/*/#?do=*") if view else Decision("keep", "fruitful")
        log.write(
            entry_for(f"https://shop.example/c{n // 10 % 50}x/{n // 10}{view}", None, decision)
        )
    log.close()
    for words in (["report", "-o", f"{path}.html"], ["why", "https://shop.example/c7x/7"]):
        began = time.thread_time()
        with redirect_stdout(StringIO()):
            assert not smartdedup([*words, path])
        print(f"{words[0]}, {DECISIONS:,} decisions: {time.thread_time() - began:.1f} s of CPU")


def prepare(store, sites) -> None:
    fill(store, [f"q {site}  " for site in sites])
    counts = SiteCounts(store.control)
    for site in sites:
        counts.add("pages", site)
        counts.add("items", site)
    counts.flush()


def look(store) -> float:
    began = time.thread_time()
    assert len(look_at(store, 20).sites) == 20
    return time.thread_time() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sites", type=int, nargs="?", default=100_000)
    sites = [f"site{n}.example" for n in range(parser.parse_args().sites)]
    print(f"A stored crawl pays {per_page() * 1e6:.0f} µs for each page")
    with tempfile.TemporaryDirectory() as folder, RedisServers(Path(folder)) as servers:
        explain(Path(folder))
        with closing(FolderStore(Path(folder, "job"), SHAPE)) as store:
            prepare(store, sites)
            print(f"A look at a folder: {look(store) * 1000:.0f} ms of CPU")
        redis = servers.start("slowlog-log-slower-than 0", "slowlog-max-len 10000")
        with closing(RedisStore(redis_link(redis.url, "job"), SHAPE, ahead=0)) as store:
            prepare(store, sites)
            redis.client.slowlog_reset()
            seconds = look(store)
            times = [call["duration"] / 1000 for call in redis.client.slowlog_get(10_000)]
            print(f"A look at Redis: {seconds * 1000:.0f} ms of CPU; longest call {max(times)} ms")


if __name__ == "__main__":
    main()
