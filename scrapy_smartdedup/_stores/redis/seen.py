"""Keep seen keys in Redis, exact or in Bloom filters."""

from ..base import Seen
from .connection import RedisConnection


class RedisSeen(Seen):
    """Holds the keys by the script that `kind` names: "exact" or "bloom"."""

    def __init__(self, redis: RedisConnection, kind: str) -> None:
        self._redis = redis
        self._kind = kind

    def add(self, key: bytes, max_age: float | None = None) -> bool:
        redis, parts = self._redis, ("shard", self._kind, "expiry", "mark")
        keys = redis.shards[redis.shard_of(key)]
        if max_age is None:  # the usual case, where each further argument would slow the client
            return bool(redis.script_once(parts, keys[:2], redis.epoch, key))
        return bool(redis.script_once(parts, keys[:3], redis.epoch, key, max_age))

    def __contains__(self, key: bytes) -> bool:
        redis = self._redis
        keys = redis.shards[redis.shard_of(key)][:2]
        return bool(redis.script(("shard", self._kind, "has"), keys, redis.epoch, key))

    def _counts(self, field: str) -> list[int]:
        redis = self._redis
        return [int(redis.call(redis.client.hget, keys.meta, field) or 0) for keys in redis.shards]

    def __len__(self) -> int:
        return sum(self._counts("seen"))

    @property
    def has_grown(self) -> bool:
        return self._kind == "bloom" and max(self._counts("layers")) > 1
