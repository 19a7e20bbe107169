"""A job in Redis, for any number of workers."""

from __future__ import annotations

import json
import math
import uuid
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

from redis import RedisCluster

from .._errors import StoreError
from .base import Store
from .redis_board import RedisBoard, RedisJournal
from .redis_frontier import RedisFrontier
from .redis_link import NAMESPACE, REDIS_ERRORS, RedisLink
from .redis_seen import RedisSeen
from .shape import checked

CLUSTER_SHARDS = 16
_BLOOM_BITS = 1 << 30  # in one shard: a quarter of the longest string, so that it can still grow


def connect(build: Callable[[], Any], job: str, name: str) -> RedisLink:
    try:
        client = build()
        client.ping()
    except (*REDIS_ERRORS, TypeError) as error:
        raise StoreError(f"cannot connect to {name}: {error}") from None
    return RedisLink(client, job, name)


def jobs_on(link: RedisLink) -> list[str]:
    keys = link.call(lambda: set(link.client.scan_iter(f"{NAMESPACE}:*:job", count=1000)))
    return sorted(unquote(key.split(b":")[1].decode()) for key in keys if key.count(b":") == 2)


def _keys_of(link: RedisLink) -> set[bytes]:
    keys: set[bytes] = link.call(lambda: set(link.client.scan_iter(link.prefix + "*", count=1000)))
    return keys


def wipe_job(link: RedisLink) -> None:
    """Works on a damaged job too. The description goes last, so a wipe cut short is noticed."""
    for key in sorted(_keys_of(link), key=lambda key: (key.endswith(b":job"), b":meta" not in key)):
        link.call(link.client.unlink, key)


def _fewest_shards(shape: Mapping[str, Any]) -> int:
    if shape["seen"] != "bloom":
        return 1
    bits = -shape["bloom_capacity"] * math.log(shape["bloom_error_rate"] / 2) / math.log(2) ** 2
    return int(bits / _BLOOM_BITS) + 1


class RedisStore(Store):
    frontier: RedisFrontier
    is_durable = True
    is_shared = True

    def __init__(
        self,
        link: RedisLink,
        shape: Mapping[str, Any] | None,
        shards: int | None = None,
        lease: float = 30,
    ) -> None:
        """With no `shape`, only look in on the job."""
        self.link = link
        self.name = link.name
        description = link.prefix + "job"
        if shape:
            default = CLUSTER_SHARDS if isinstance(link.client, RedisCluster) else 1
            shards = max(shards or default, _fewest_shards(shape))
            new = {**shape, "shards": shards, "epoch": uuid.uuid4().hex[:8]}
            link.call(link.client.set, description, json.dumps(new), nx=True)
        if (stored := link.call(link.client.get, description)) is None:
            raise StoreError(f"{self.name} holds no such job")
        self.shape = checked(stored, shape, f"the job on {self.name}")
        link.use_shards(self.shape["shards"], self.shape["epoch"])
        if not self.shape.get("ready"):
            self._make_shards()
            link.call(link.client.set, description, json.dumps({**self.shape, "ready": True}))
        self.seen = RedisSeen(link, self.shape["seen"])
        self.frontier = RedisFrontier(link, self.shape["seen"], lease)
        self.board = RedisBoard(link)
        self.journal = RedisJournal(link)
        self.frontier.leased()  # fails if a shard is missing

    def _make_shards(self) -> None:
        fields: dict[str, Any] = {"epoch": self.link.epoch}
        if self.shape["seen"] == "bloom":
            fields["capacity"] = -(-self.shape["bloom_capacity"] // len(self.link.shards))
            fields["error_rate"] = self.shape["bloom_error_rate"]
        for keys in self.link.shards:
            self.link.call(self.link.client.hset, keys[0], mapping=fields)

    def may_evict(self) -> bool:
        with suppress(*REDIS_ERRORS):  # an ACL may forbid INFO
            info = self.link.client.info("memory")
            return bool(info.get("maxmemory")) and "allkeys" in info.get("maxmemory_policy", "")
        return False

    def commit(self) -> None:
        self.frontier.flush()

    def close(self) -> None:
        self.frontier.close()
        with suppress(*REDIS_ERRORS):
            self.link.client.close()

    def size(self) -> int | None:
        with suppress(*REDIS_ERRORS):
            usage = self.link.client.memory_usage
            return sum(usage(key, samples=200) or 0 for key in _keys_of(self.link))
        return None

    def empty(self) -> None:
        link = self.link
        for key in _keys_of(link) - {
            f"{link.prefix}job".encode(),
            *(keys[0] for keys in link.shards),
        }:
            link.call(link.client.unlink, key)
        for keys in link.shards:
            link.call(link.client.hdel, keys[0], "seen", "buckets", "layers")
