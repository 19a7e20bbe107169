"""Pages a second with a Redis that is far away, and with several workers; Redis's CPU per page."""

import argparse
import os
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from common import SCRAPY_REDIS

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.crawls import Crawls
from support.redis_servers import RedisServers
from support.sites import Handler, Reply, Site, Sites, page, prose, wait_for

ROUND_TRIP = 0.02
WARM_UP = 2  # seconds after the last worker's first page, which are not counted


def endless(pause: float):
    """Each page has text of its own, two new links and three that were seen before."""

    def app(visit):
        time.sleep(pause)
        n = visit.number
        links = [1, n // 2 + 1, n // 3 + 1, 2 * n, 2 * n + 1]
        body = page(prose(f"{visit.host} {n}"), [f"/p/{to}" for to in links if to < 1 << 20])
        return Reply(body, headers={"Connection": "keep-alive"})

    return app


def cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def measure(seconds, *, workers=1, round_trip=0.0, pause=0.0, hosts=1, is_ours=True, **settings):
    """Pages a second, and the microseconds of CPU per page in Redis and in the workers."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        servers = stack.enter_context(RedisServers(folder))
        redis = servers.start("appendonly yes")
        url = servers.proxy(redis, round_trip).url if round_trip else redis.url
        site = stack.enter_context(Sites()).serve(endless(pause))
        crawls = stack.enter_context(Crawls(folder))
        settings |= {"redis_url": url} if is_ours else {**SCRAPY_REDIS, "REDIS_URL": url}
        settings |= {"CLOSESPIDER_PAGECOUNT": 0, "CONCURRENT_REQUESTS_PER_DOMAIN": 16}
        starts = [site.url("/p/1", f"site{n}.test") for n in range(hosts)]
        team = [crawls.start(starts, **settings) for _ in range(workers)]
        wait_for(lambda: all(worker.pages for worker in team))
        time.sleep(WARM_UP)

        def reading():
            cpu = redis.client.info("cpu")
            in_redis = cpu["used_cpu_sys"] + cpu["used_cpu_user"]
            in_workers = sum(cpu_seconds(worker.process.pid) for worker in team)
            return len(site.visits), time.monotonic(), in_redis, in_workers

        first = reading()
        time.sleep(seconds)
        pages, elapsed, *cpu = (now - then for now, then in zip(reading(), first, strict=True))
        return pages / elapsed, *(used / max(pages, 1) * 1e6 for used in cpu)


ROWS = {
    "near": {
        "scrapy-redis, loopback": {"is_ours": False},
        "ours, loopback": {},
    },
    "far": {
        "scrapy-redis, 20 ms": {"is_ours": False, "round_trip": ROUND_TRIP},
        "ours, 20 ms": {"round_trip": ROUND_TRIP},
    },
    "sites": {
        "ours, 500 sites, loopback": {"hosts": 500},
        "ours, 500 sites, 20 ms": {"hosts": 500, "round_trip": ROUND_TRIP},
    },
    "limits": {
        "ours, with a quota, 20 ms": {"round_trip": ROUND_TRIP, "site_quota": 10**6},
        "ours, 500 sites with a rate, 20 ms": {
            "hosts": 500,
            "round_trip": ROUND_TRIP,
            "rate": "1/s",
        },
    },
    "workers": {f"ours, slow site, workers: {n}": {"workers": n, "pause": 0.5} for n in (1, 2, 4)},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", help=f"of {', '.join(ROWS)}; by default all")
    parser.add_argument("--seconds", type=float, default=6, help="for each row")
    options = parser.parse_args()
    Handler.disable_nagle_algorithm = True  # or each answer on an open connection waits 40 ms
    Site.handle_error = lambda *_: None  # the workers are killed with their connections open
    for group in options.groups or ROWS:
        for name, row in ROWS[group].items():
            speed, redis, worker = measure(options.seconds, **row)
            each = f"{redis:5.0f} µs in Redis and {worker:6.0f} µs in a worker"
            print(f"{name:34} {speed:6.1f} pages a second, each {each}", flush=True)


if __name__ == "__main__":
    main()
