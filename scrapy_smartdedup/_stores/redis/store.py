"""Keep a job in Redis, for any number of workers."""

import json
import math
import random
import uuid
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

from redis import RedisCluster

from ..._errors import StoreError
from ..background import Background
from ..base import Store
from ..description import checked
from ..upgrades import upgrade_redis
from .blobs import RedisBlobs
from .connection import AT_ONCE, NAMESPACE, REDIS_ERRORS, RedisConnection
from .control import RedisControl
from .frontier import RedisFrontier
from .journal import RedisJournal
from .seen import RedisSeen

CLUSTER_SHARDS = 16  # enough to spread a job over the masters of most Clusters
_BLOOM_BITS = 1 << 30  # in one shard: a quarter of the longest string, so that it can still grow
_SIZE_SAMPLE = 100  # keys, and members of a key, from which a job's size is estimated


def connect(build: Callable[[], Any], job: str, name: str) -> RedisConnection:
    try:
        client = build()
        client.ping()
    except (*REDIS_ERRORS, TypeError) as error:
        raise StoreError(f"cannot connect to {name}: {error}") from None
    return RedisConnection(client, job, name)


def jobs_on(redis: RedisConnection) -> list[str]:
    keys = redis.keys(f"{NAMESPACE}:*:job")
    return sorted(unquote(key.split(":")[1]) for key in keys if key.count(":") == 2)


def claim(redis: RedisConnection, arguments: str) -> bool:
    """Return whether the job is for that hash of arguments. The first to ask gets it."""
    client, key = redis.client, redis.prefix + "arguments"
    if redis.call(client.get, key) is None:
        redis.call(client.set, key, arguments, nx=True)
    return bool(redis.call(client.get, key) == arguments.encode())


def _no_such_job(redis: RedisConnection) -> StoreError:
    others = f". Its jobs are: {', '.join(jobs)}" if (jobs := jobs_on(redis)) else ""
    return StoreError(f"{redis.name} holds no such job as {redis.job!r}{others}")


def _unlink(redis: RedisConnection, keys: list[str]) -> None:
    for at in range(0, len(keys), AT_ONCE):
        redis.call(redis.client.unlink, *keys[at : at + AT_ONCE])


def wipe_job(redis: RedisConnection) -> None:
    """Delete a job, even a damaged one. Its description goes last, so a cut wipe is noticed."""
    if not (keys := redis.keys(redis.prefix + "*")):
        raise _no_such_job(redis)
    description = redis.prefix + "job"
    _unlink(redis, sorted(keys - {description}, key=lambda key: not key.endswith("}:meta")))
    _unlink(redis, [description])


def _fewest_shards(shape: Mapping[str, Any]) -> int:
    if shape["seen"] != "bloom":
        return 1
    bits = -shape["bloom_capacity"] * math.log(shape["bloom_error_rate"] / 2) / math.log(2) ** 2
    return int(bits / _BLOOM_BITS) + 1


class RedisStore(Store):
    """Opens a job without a write if it needs no change, which works on a full Redis too."""

    frontier: RedisFrontier
    is_durable = True
    is_shared = True

    def __init__(
        self,
        redis: RedisConnection,
        shape: Mapping[str, Any] | None,
        shards: int | None = None,
        lease: float = 30,
        ahead: int = 0,
        background: Background | None = None,
    ) -> None:
        """Open the job, or with no `shape` only look in. For `ahead`, see `RedisFrontier`."""
        super().__init__(background)
        self.redis = redis
        self.name, self.job = redis.name, redis.job
        self.control, self.blobs = RedisControl(redis), RedisBlobs(redis)
        self._description = redis.prefix + "job"
        if shape and self._stored() is None:
            default = CLUSTER_SHARDS if isinstance(redis.client, RedisCluster) else 1
            shards = max(shards or default, _fewest_shards(shape))
            new = {**shape, "shards": shards, "epoch": uuid.uuid4().hex[:8]}
            redis.call(redis.client.set, self._description, json.dumps(new), nx=True)
        self._open(shape)
        self.seen = RedisSeen(redis, self.shape["seen"])
        self.frontier = RedisFrontier(redis, self.shape["seen"], lease, self.background, ahead)
        self.journal = RedisJournal(redis, self.shape, self.frontier.exchanges, self.background)
        self.frontier.leased()  # fails if a shard, or a key of it, is missing

    def _stored(self) -> bytes | None:
        stored: bytes | None = self.redis.call(self.redis.client.get, self._description)
        return stored

    def _open(self, wanted: Mapping[str, Any] | None) -> None:
        redis = self.redis
        if (stored := self._stored()) is None:
            raise _no_such_job(redis)
        self.shape = checked(stored, wanted, f"the job on {self.name}")
        redis.use_shards(self.shape["shards"], self.shape["epoch"])
        if not self.shape.get("ready"):
            self._begin_shards()
            self.shape = {**self.shape, "ready": True}
        if wanted:
            upgrade_redis(redis, self.control, stored)
        if self.shape != json.loads(stored):
            redis.call(redis.client.set, self._description, json.dumps(self.shape))

    def _begin_shards(self) -> None:
        redis, fields = self.redis, []
        if self.shape["seen"] == "bloom":
            capacity = math.ceil(self.shape["bloom_capacity"] / len(redis.shards))
            fields = ["capacity", capacity, "error_rate", self.shape["bloom_error_rate"]]
        for keys in redis.shards:
            redis.script(("begin",), keys, redis.epoch, *fields)

    def may_evict(self) -> bool:
        """Return whether a full server would delete keys. Even those that expire matter."""
        client = self.redis.client
        with suppress(*REDIS_ERRORS):  # an ACL may forbid INFO
            if isinstance(client, RedisCluster):
                infos = [client.info("memory", target_nodes=one) for one in client.get_primaries()]
            else:
                infos = [client.info("memory")]
            return any(
                info.get("maxmemory") and info.get("maxmemory_policy") != "noeviction"
                for info in infos
            )
        return False

    def ask_seen(self, key: bytes, then: Callable[[bool], object]) -> None:
        self.frontier.ask_seen(key, then)

    def commit(self) -> None:
        self.frontier.exchanges.flush()

    def close(self) -> None:
        self.background.stop()
        self.frontier.close()
        with suppress(*REDIS_ERRORS):
            self.redis.client.close()

    def size(self) -> int | None:
        """Return an estimate. Of the keys that come one to a site, only a sample is weighed."""
        redis = self.redis
        keys = redis.keys(redis.prefix + "*")
        large = {key for key in keys if key.startswith(redis.prefix + "{")}
        small = list(keys - large)
        sample = random.sample(small, min(len(small), _SIZE_SAMPLE))
        with suppress(*REDIS_ERRORS):  # an ACL may forbid MEMORY
            of_shards, of_sample = [
                sum(redis.client.memory_usage(key, samples=_SIZE_SAMPLE) or 0 for key in some)
                for some in (large, sample)
            ]
            return int(of_shards + of_sample * len(small) / max(len(sample), 1))
        return None

    def clear_requests(self) -> None:
        self.commit()
        for keys in self.redis.shards:
            self.redis.script(("empty",), keys)

    def empty(self) -> None:
        redis = self.redis
        self.clear_requests()
        kept = {self._description, *(keys.meta for keys in redis.shards)}
        _unlink(redis, list(redis.keys(redis.prefix + "*") - kept))
