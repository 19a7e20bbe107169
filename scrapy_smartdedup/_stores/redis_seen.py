"""Seen keys in Redis, exact or in Bloom filters."""

from __future__ import annotations

from .base import Seen
from .redis_link import RedisLink


class RedisSeen(Seen):
    def __init__(self, link: RedisLink, kind: str) -> None:
        self._link = link
        self._kind = kind
        self._mark = ("shard", kind, "expiry", "mark")

    def add(self, key: bytes, max_age: float | None = None) -> bool:
        link = self._link
        keys = link.shards[link.shard_of(key)]
        if max_age is None:
            return bool(link.call(link.evaluate, self._mark, keys[:2], link.epoch, key))
        return bool(link.script(self._mark, keys[:3], link.epoch, key, max_age))

    def __contains__(self, key: bytes) -> bool:
        keys = self._link.shards[self._link.shard_of(key)][:2]
        return bool(self._link.script(("shard", self._kind, "has"), keys, self._link.epoch, key))

    def _counts(self, field: str) -> list[int]:
        link = self._link
        return [int(link.call(link.client.hget, keys[0], field) or 0) for keys in link.shards]

    def __len__(self) -> int:
        return sum(self._counts("seen"))

    @property
    def has_grown(self) -> bool:
        return self._kind == "bloom" and max(self._counts("layers")) > 1
