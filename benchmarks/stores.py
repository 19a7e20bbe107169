"""Bytes per seen URL in each store, and decisions a second on Redis, beside the peers."""

import argparse
import hashlib
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import redis
from common import new_urls, ours, own_redis, page_links
from scrapy import Request
from scrapy_redis.dupefilter import RFPDupeFilter

from scrapy_smartdedup._settings.config import Config
from scrapy_smartdedup._stores.description import description_of
from scrapy_smartdedup._stores.memory import MemorySeen
from scrapy_smartdedup._stores.opening import redis_link
from scrapy_smartdedup._stores.redis.store import RedisStore
from scrapy_smartdedup._stores.sqlite.store import STATE_FILE, FolderStore

# The store's own scripts, with a loop around them so that millions load in good time.
LUA = Path(sys.modules["scrapy_smartdedup._stores"].__path__[0], "redis", "lua")
LOOP = "for at = 1, #ARGV[2], 8 do add(string.sub(ARGV[2], at, at + 7)) end"
BATCH = 2000


def digest(n: int) -> bytes:
    return hashlib.sha1(b"%d" % n).digest()


def local(count: int) -> dict[str, int]:
    stock = {digest(n) for n in range(count)}  # as RFPDupeFilter keeps them
    sizes = {
        "Scrapy, memory": sys.getsizeof(stock) + sum(-(-sys.getsizeof(k) // 16) * 16 for k in stock)
    }
    seen = MemorySeen()
    for key in stock:
        seen.add(key[:8])
    buckets = seen._keys._buckets
    sizes["ours, memory"] = sys.getsizeof(buckets) + sum(sys.getsizeof(one) + 16 for one in buckets)
    for kind in ("exact", "bloom"):
        with tempfile.TemporaryDirectory() as folder:
            with closing(
                FolderStore(Path(folder), description_of(Config(seen=kind, bloom_capacity=count)))
            ) as store:
                for key in stock:
                    store.seen.add(key[:8])
                store.seen.save()
                store.commit()
            sizes[f"ours, SQLite, {kind}"] = Path(folder, STATE_FILE).stat().st_size
    return sizes


def shared(count: int, url: str) -> dict[str, int]:
    client, sizes = redis.Redis.from_url(url, socket_timeout=None), {}
    for kind in ("scrapy-redis", "exact", "bloom"):
        client.flushall()
        before = client.info("memory")["used_memory"]
        batches = (
            [digest(n) for n in range(at, min(at + BATCH, count))] for at in range(0, count, BATCH)
        )
        if kind == "scrapy-redis":
            for batch in batches:
                client.sadd("seen", *(key.hex() for key in batch))
        else:
            shape = description_of(Config(seen=kind, bloom_capacity=count))
            link = RedisStore(redis_link(url, "job"), shape).redis
            script = client.register_script(
                "".join((LUA / f"{p}.lua").read_text() for p in ("shard", kind)) + LOOP
            )
            for batch in batches:
                script(link.shards[0][:2], [link.epoch, b"".join(key[:8] for key in batch)])
        name = kind if kind == "scrapy-redis" else f"ours, Redis, {kind}"
        sizes[name] = client.info("memory")["used_memory"] - before
    return sizes


def per_second(dupefilter, urls: list[str]) -> float:
    requests = [Request(url) for url in urls]
    began = time.perf_counter()
    for request in requests:
        dupefilter.request_seen(request)
    return len(urls) / (time.perf_counter() - began)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int, nargs="?", default=1_000_000, help="URLs to store")
    count = parser.parse_args().count
    with own_redis() as url:
        client = redis.Redis.from_url(url)
        for title, urls in (
            ("new URLs", [*new_urls(10_000)]),
            ("90% repeats", [*page_links([*new_urls(10_000)])]),
        ):
            theirs = mine = 0.0
            for _ in range(3):
                client.flushall()
                theirs = max(theirs, per_second(RFPDupeFilter(client, "seen"), urls))
                mine = max(
                    mine,
                    per_second(ours(SMART_DEDUP_MODE="simple", SMART_DEDUP_REDIS_URL=url), urls),
                )
            print(
                f"{title:12} scrapy-redis {theirs:.0f}/s, ours {mine:.0f}/s: {mine / theirs:.1f}×",
                flush=True,
            )
        for name, size in {**local(count), **shared(count, url)}.items() if count else ():
            print(f"{name:22} {size / count:6.1f} bytes per URL")


if __name__ == "__main__":
    main()
