"""Keep the journal in Redis."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any
from urllib.parse import unquote

from ..._packed import PackedTable
from ..._urls.keys import KEY_BYTES, key_of
from ..background import Background
from ..base import Journal, Rows
from .batched import BatchedFrontier
from .connection import AT_ONCE, RedisConnection


class RedisJournal(Journal):
    """Keeps a sorted set for each topic, and a set of the topics, outside the shards."""

    def __init__(self, redis: RedisConnection, *, has_index: bool = True) -> None:
        """Format 1 has no set of the topics."""
        self._redis = redis
        self._index = redis.prefix + "topics"
        self._has_index = has_index

    def _run(self, topic: str, *args: Any) -> Any:
        redis = self._redis
        return redis.script(("journal",), [redis.key("journal", topic)], *args, redis.id)

    def exchange(self, topic: str, after: int, entry: bytes | None) -> Rows:
        if entry and not after:
            self._redis.call(self._redis.client.sadd, self._index, topic)
        rows = (row.partition(b" ") for row in self._run(topic, "exchange", after, entry or b""))
        return [(int(lead.partition(b".")[0]), found) for lead, _, found in rows]

    def compact(self, topic: str, upto: int, snapshot: bytes) -> None:
        self._run(topic, "compact", upto, snapshot)

    def topics(self) -> list[str]:
        redis, start = self._redis, self._redis.key("journal")
        if not self._has_index:
            return sorted(unquote(key.removeprefix(start)) for key in redis.keys(start + "*"))
        found = redis.call(lambda: set(redis.client.sscan_iter(self._index, count=AT_ONCE)))
        return sorted(topic.decode() for topic in found)

    def make_index(self) -> None:
        topics = self.topics()
        for at in range(0, len(topics), AT_ONCE):
            self._redis.call(self._redis.client.sadd, self._index, *topics[at : at + AT_ONCE])


class BatchedJournal(RedisJournal):
    """Sends an entry after the queue's writes, so no pattern is known before its request."""

    def __init__(
        self, redis: RedisConnection, frontier: BatchedFrontier, background: Background
    ) -> None:
        super().__init__(redis)
        self._frontier = frontier
        self._background = background
        self._known = PackedTable(KEY_BYTES)
        for topic in self.topics():
            self._known.put(key_of(topic))

    def is_worth_waiting_for(self, topic: str) -> bool:
        return key_of(topic) in self._known or not self._background.is_running

    def exchange(self, topic: str, after: int, entry: bytes | None) -> Rows:
        if entry:
            self._frontier.flush()
        return super().exchange(topic, after, entry)

    def exchange_soon(
        self, topic: str, after: int, entry: bytes | None, then: Callable[[Rows | None], object]
    ) -> None:
        if not self._background.is_running:
            return super().exchange_soon(topic, after, entry, then)
        work = partial(super().exchange, topic, after, entry)
        begin = partial(self._background.run, work, then, partial(then, None))
        if not entry:
            return begin()
        self._known.put(key_of(topic))
        return self._frontier.when_stored(begin)

    def wait(self) -> None:
        self._frontier.flush()
        self._background.wait_while()

    def hold_finishes(self, when_synced: Callable[[Callable[[], object]], None]) -> None:
        self._frontier.before_finish = when_synced

    def compact(self, topic: str, upto: int, snapshot: bytes) -> None:
        self._background.run(partial(super().compact, topic, upto, snapshot))
