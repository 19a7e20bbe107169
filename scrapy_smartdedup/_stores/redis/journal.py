"""Keep the journal in Redis: a sorted set for each topic, and a set of the topics."""

from collections.abc import Callable, Mapping
from functools import cached_property, partial
from typing import Any

from ..._packed import PackedTable
from ..._urls.keys import KEY_BYTES, key_of
from ..background import Background
from ..base import Journal, Rows
from ..upgrades import unlisted_topics
from .connection import AT_ONCE, RedisConnection
from .exchange import Exchanges


class RedisJournal(Journal):
    """Sends an entry after the queue's writes, so no pattern is known before its request."""

    def __init__(
        self,
        redis: RedisConnection,
        shape: Mapping[str, Any],
        exchanges: Exchanges,
        background: Background,
    ) -> None:
        self._redis, self._shape = redis, shape
        self._exchanges, self._background = exchanges, background
        self._index = redis.prefix + "topics"

    def _run(self, topic: str, *args: Any) -> Any:
        redis = self._redis
        return redis.script(("journal",), [redis.key("journal", topic)], *args, redis.id)

    def _exchange(self, topic: str, after: int, entry: bytes | None) -> Rows:
        if entry and not after:
            self._redis.call(self._redis.client.sadd, self._index, topic)
        rows = (row.partition(b" ") for row in self._run(topic, "exchange", after, entry or b""))
        return [(int(lead.partition(b".")[0]), found) for lead, _, found in rows]

    def exchange(self, topic: str, after: int, entry: bytes | None) -> Rows:
        if entry:
            self._exchanges.flush()
        return self._exchange(topic, after, entry)

    def exchange_soon(
        self, topic: str, after: int, entry: bytes | None, then: Callable[[Rows | None], object]
    ) -> None:
        if not self._background.is_running:
            return super().exchange_soon(topic, after, entry, then)
        work = partial(self._exchange, topic, after, entry)
        begin = partial(self._background.run, work, then, partial(then, None))
        if not entry:
            return begin()
        self._known.put(key_of(topic))
        return self._exchanges.when_stored(begin)

    def compact(self, topic: str, upto: int, snapshot: bytes) -> None:
        self._background.run(partial(self._run, topic, "compact", upto, snapshot))

    def topics(self) -> list[str]:
        redis = self._redis
        found = redis.call(lambda: set(redis.client.sscan_iter(self._index, count=AT_ONCE)))
        return sorted({topic.decode() for topic in found} | unlisted_topics(redis, self._shape))

    @cached_property
    def _known(self) -> PackedTable:
        known = PackedTable(KEY_BYTES)
        for topic in self.topics():
            known.put(key_of(topic))
        return known

    def is_worth_waiting_for(self, topic: str) -> bool:
        return not self._background.is_running or key_of(topic) in self._known

    def wait(self) -> None:
        self._exchanges.flush()
        self._background.wait_while()
