"""Crawl the example site with stock Scrapy and in each mode, with two workers, or on two days."""

import argparse
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from example.pages import REAL
from example.site import Site, serving

PROJECT = Path(__file__).parent.parent
PAGE_LIMIT = 2000


def start_crawl(site: Site, spider: str = "pages", **settings: object) -> subprocess.Popen[bytes]:
    command = [sys.executable, "-m", "scrapy", "crawl", spider, "-a", f"url={site.url}"]
    for name, value in {
        "LOG_LEVEL": "ERROR",
        "CLOSESPIDER_PAGECOUNT": PAGE_LIMIT,
        **settings,
    }.items():
        command += ["-s", f"{name}={value}"]
    return subprocess.Popen(command, cwd=PROJECT)


def show(name: str, site: Site, *crawls: subprocess.Popen[bytes]) -> None:
    if any([crawl.wait() for crawl in crawls]):  # noqa: C419
        sys.exit(f"The crawl with {name} failed.")
    fetched = site.served.total()
    found = REAL & {urlsplit(target).path for target in site.served}
    ending = "by itself" if fetched < PAGE_LIMIT else "at the limit"
    print(f"{name:14}{fetched:>14}{f'{len(found)} of {len(REAL)}':>18}  {ending}", flush=True)


@contextmanager
def own_redis() -> Iterator[str]:
    if not shutil.which("redis-server"):
        sys.exit("Install redis-server, or name a running Redis with --redis-url.")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--dir", folder]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as server:
            try:
                while server.poll() is None and not _answers(port):
                    time.sleep(0.05)
                yield f"redis://127.0.0.1:{port}"
            finally:
                server.terminate()


def _answers(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def share(redis_url: str) -> None:
    with serving() as site:
        job = {
            "SMART_DEDUP_REDIS_URL": redis_url,
            "SMART_DEDUP_REDIS_PREFIX": f"demo-{time.time()}",
        }
        show("two workers", site, start_crawl(site, **job), start_crawl(site, **job))
        again = [target for target, hits in site.served.items() if hits > 1]
        print(f"Fetched by both: {', '.join(again) or 'nothing'} (each worker has its own start).")


def two_days() -> None:
    with serving() as site, tempfile.TemporaryDirectory() as job:
        for site.day in (1, 2):
            site.served.clear()
            if start_crawl(site, "products", JOBDIR=job, SMART_DEDUP_RECRAWL=True).wait():
                sys.exit("The crawl failed.")
            print(f"Day {site.day}: {site.served.total()} pages fetched", flush=True)
        command = [sys.executable, "-m", "scrapy_smartdedup"]
        print("`smartdedup changes --items` then lists:", flush=True)
        subprocess.run([*command, "changes", job, "--items"], check=True)
        table = subprocess.check_output([*command, "items", job, "--csv"], encoding="utf-8")
        header, *rows = table.splitlines()
        print(f"`smartdedup items --csv` has all {len(rows)} items, and ends with:")
        print(*(row[:100] for row in [header, *rows[-3:]]), sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--two-workers", action="store_true")
    parser.add_argument("--two-days", action="store_true")
    parser.add_argument("--redis-url", help="default: start a redis-server for the run")
    options = parser.parse_args()
    if options.two_days:
        return two_days()
    print(f"{'Crawl':14}{'Pages fetched':>14}{'Real pages found':>18}  Ended", flush=True)
    if options.redis_url:
        share(options.redis_url)
    elif options.two_workers:
        with own_redis() as url:
            share(url)
    else:
        with serving() as site:
            show("stock Scrapy", site, start_crawl(site, ADDONS="{}"))
        for mode in ("adaptive", "simple", "smart", "strict"):
            with serving() as site:
                show(mode, site, start_crawl(site, SMART_DEDUP_MODE=mode))
        print("`simple` reads no list pages, so `?page=N` never ends for it.")
        print("`smart` and `strict` keep one page per route on purpose.")


if __name__ == "__main__":
    main()
