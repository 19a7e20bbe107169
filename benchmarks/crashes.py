"""Pages lost in random kills of the crawl and outages of Redis, beside the peers."""

import argparse
import random
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from common import free_port, start_redis

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.crawls import STOCK, Crawls
from support.sites import Sites, tree

PAGES_PER_FAULT = 30
THEIRS = {
    **STOCK,
    "SCHEDULER": "scrapy_redis.scheduler.Scheduler",
    "DUPEFILTER_CLASS": "scrapy_redis.dupefilter.RFPDupeFilter",
    "SCHEDULER_PERSIST": True,
}


def trial(name: str, faults: int) -> None:
    pick, size, port = random.Random(1), faults * PAGES_PER_FAULT, free_port()
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        servers = [start_redis(port, folder, "--appendonly", "yes")]
        stack.callback(lambda: servers[-1].kill())
        url = f"redis://127.0.0.1:{port}"
        settings = {
            "Scrapy, JOBDIR": {**STOCK, "JOBDIR": f"{folder}/job"},
            "scrapy-redis": {**THEIRS, "REDIS_URL": url},
            "ours, JOBDIR": {"JOBDIR": f"{folder}/job"},
            "ours, Redis": {"redis_url": url, "lease": 2},
        }[name] | {"CLOSESPIDER_PAGECOUNT": 0, "arguments": {"filtered_start": True}}
        site = stack.enter_context(Sites()).serve(tree(size, pause=0.01))
        crawls = stack.enter_context(Crawls(folder))
        runs, done = [crawls.start(site.url("/p/1"), **settings)], 0
        while done < faults:
            goal = len(site.visits) + pick.randrange(5, PAGES_PER_FAULT)
            while len(site.visits) < goal and runs[-1].process.is_alive():
                time.sleep(0.002)
            if not runs[-1].process.is_alive():
                break  # it says that it has finished
            done += 1
            if "edis" in name and pick.random() < 0.3:
                servers[-1].kill()
                servers[-1].wait()
                time.sleep(pick.uniform(0.1, 1))
                servers.append(start_redis(port, folder, "--appendonly", "yes"))
            else:
                runs[-1].kill()
                runs.append(crawls.start(site.url("/p/1"), **settings))
        runs[-1].wait(clean=False, seconds=900)
        lost = size - len({target for run in runs for target in run.pages})
        print(f"{name:16} {lost} of {size} pages lost, after {done} faults", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("faults", type=int, nargs="?", default=100)
    count = parser.parse_args().faults
    for one in ("ours, JOBDIR", "ours, Redis", "Scrapy, JOBDIR", "scrapy-redis"):
        trial(one, count)
