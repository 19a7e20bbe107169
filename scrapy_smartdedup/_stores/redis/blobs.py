"""Keep the stored items in Redis."""

from collections.abc import Iterator, Mapping, Sequence

from ..base import Blobs
from .connection import AT_ONCE, RedisConnection


class RedisBlobs(Blobs):
    """Keeps one hash outside the shards. Each call waits for Redis."""

    def __init__(self, redis: RedisConnection) -> None:
        self._call, self._client, self._key = redis.call, redis.client, redis.prefix + "table"

    def get(self, keys: Sequence[int]) -> list[bytes | None]:
        return list(self._call(self._client.hmget, self._key, keys)) if keys else []

    def put(self, blobs: Mapping[int, bytes | None]) -> None:
        if kept := {key: data for key, data in blobs.items() if data is not None}:
            self._call(self._client.hset, self._key, mapping=kept)
        if deleted := blobs.keys() - kept:
            self._call(self._client.hdel, self._key, *deleted)

    def setdefault(self, key: int, data: bytes) -> bytes:
        self._call(self._client.hsetnx, self._key, key, data)
        return self.get([key])[0] or data

    def scan(self) -> Iterator[tuple[int, bytes]]:
        cursor, given = None, set[int]()  # Redis may give a field twice
        while cursor != 0:
            cursor, some = self._call(self._client.hscan, self._key, cursor or 0, count=AT_ONCE)
            yield from ((int(key), data) for key, data in some.items() if int(key) not in given)
            given.update(map(int, some))
