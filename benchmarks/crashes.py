"""Pages lost and fetched again in random kills of the crawl or of Redis, beside the peers."""

import argparse
import random
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from common import SCRAPY_REDIS, free_port, start_redis

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.crawls import STOCK, Crawls
from support.sites import Sites, tree

SQLITE_QUEUES = {
    "SCHEDULER_DISK_QUEUE": "scrapy.squeues.PickleLifoSQLiteQueue",
    "SCHEDULER_START_DISK_QUEUE": "scrapy.squeues.PickleFifoSQLiteQueue",
}


def trial(name: str, faults: int, pages_per_fault: int) -> None:
    pick, size, port = random.Random(1), faults * pages_per_fault, free_port()
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        servers = [start_redis(port, folder, "--appendonly", "yes")]
        stack.callback(lambda: servers[-1].kill())
        url = f"redis://127.0.0.1:{port}"
        settings = {
            "Scrapy, JOBDIR": {**STOCK, "JOBDIR": f"{folder}/job"},
            "Scrapy, SQLite": {**STOCK, **SQLITE_QUEUES, "JOBDIR": f"{folder}/job"},
            "scrapy-redis": {**SCRAPY_REDIS, "REDIS_URL": url},
            "ours, JOBDIR": {"JOBDIR": f"{folder}/job"},
            "ours, Redis": {"redis_url": url, "lease": 2},
        }[name] | {"CLOSESPIDER_PAGECOUNT": 0, "arguments": {"filtered_start": False}}
        site = stack.enter_context(Sites()).serve(tree(size, pause=0.01))
        crawls = stack.enter_context(Crawls(folder))
        runs, done = [crawls.start(site.url("/p/1"), **settings)], 0
        while done < faults:
            goal = len(site.visits) + pick.randrange(5, pages_per_fault)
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
        again = len(site.visits) - len(site.hits)
        print(f"{name:16} {done} faults: {lost} of {size} lost, {again} fetched again", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("faults", type=int, nargs="?", default=100)
    parser.add_argument("pages", type=int, nargs="?", default=30, help="for each fault")
    options = parser.parse_args()
    for one in ("ours, JOBDIR", "ours, Redis", "Scrapy, JOBDIR", "Scrapy, SQLite", "scrapy-redis"):
        trial(one, options.faults, options.pages)
