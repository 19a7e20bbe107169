"""The longest call to Redis, and the longest step in each store, on a job with very many sites."""

import argparse
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.crawls import command
from support.redis_servers import RedisServers

from scrapy_smartdedup._settings.config import Config
from scrapy_smartdedup._stores.base import MOVED_AT_ONCE, QUEUED, Entry
from scrapy_smartdedup._stores.description import description_of
from scrapy_smartdedup._stores.memory import MemoryStore
from scrapy_smartdedup._stores.opening import redis_link
from scrapy_smartdedup._stores.redis.store import RedisStore
from scrapy_smartdedup._stores.sqlite.store import FolderStore
from scrapy_smartdedup._urls.keys import key_of

PARKED_REQUESTS = 60_000
SHAPE = description_of(Config())


def fill(store, lanes) -> None:
    for n, lane in enumerate(lanes):
        order = n.to_bytes(17, "big") + key_of(f"{lane} {n}")
        store.frontier.push(Entry(lane, order, "l" * 120, b"r" * 550))
    store.commit()


def release(store) -> float:
    """The longest step in moving a lane of parked requests, in seconds of CPU."""
    fill(store, ["p shop.example kind "] * PARKED_REQUESTS)
    longest, is_done = 0.0, False
    while not is_done:
        began = time.thread_time()
        is_done = store.frontier.move_lane(
            "p shop.example kind ", "q shop.example  r", MOVED_AT_ONCE
        )
        longest = max(longest, time.thread_time() - began)
    return longest


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sites", type=int, nargs="?", default=100_000)
    sites = [f"site{n}.example" for n in range(parser.parse_args().sites)]
    with tempfile.TemporaryDirectory() as folder, RedisServers(Path(folder)) as servers:
        for store in (MemoryStore(SHAPE), FolderStore(Path(folder, "job"), SHAPE)):
            with closing(store):
                print(f"{type(store).__name__}: a release's longest step {release(store):.3f} s")
        redis = servers.start("slowlog-log-slower-than 200", "slowlog-max-len 100000")
        with closing(RedisStore(redis_link(redis.url, "job"), SHAPE, ahead=0)) as store:
            steps = {
                "queue a request for each": lambda: fill(store, [f"q {s}  " for s in sites]),
                "count an hour": lambda: store.control.tally("h", dict.fromkeys(sites, 1), 60),
                "read that hour": lambda: store.control.top("h", len(sites)),
                "smartdedup status": lambda: command("status", redis.url),
                "list every lane": lambda: store.frontier.lanes(QUEUED),
                "release a lane": lambda: (release(store), store.commit()),
                "smartdedup reset": lambda: command("reset", redis.url),
            }
            for name, step in steps.items():
                redis.client.slowlog_reset()
                step()
                calls = redis.client.slowlog_get(100_000)
                times = sorted(call["duration"] / 1000 for call in calls) or [0]
                middle, longest = times[len(times) // 2], times[-1]
                print(
                    f"{name:26} calls over 0.2 ms: median {middle:.1f} ms, longest {longest:.1f} ms"
                )


if __name__ == "__main__":
    main()
