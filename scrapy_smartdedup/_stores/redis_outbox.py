"""One worker's numbered writes to one shard, kept so that they can be sent again."""

from __future__ import annotations

from collections import deque
from typing import Any

from .._errors import StoreEmptied
from .redis_link import RedisLink

KEPT = 10_000  # writes that Redis has confirmed and could still lose in a failover


class Outbox:
    def __init__(self, link: RedisLink, shard: int, kind: str, worker: str, kept: int) -> None:
        self._link = link
        self._keys = link.shards[shard]
        self._parts = ("shard", kind, "expiry", "lanes", "write")
        self._worker = worker
        self._kept = kept
        self._writes: deque[tuple[Any, ...]] = deque()
        self._last = 0  # the number of the newest write
        self.done = 0

    @property
    def is_behind(self) -> bool:
        return self.done < self._last

    def add(self, *write: Any) -> None:
        self._writes.append(write)
        self._last += 1

    def flush(self) -> bool:
        """The result of the newest write."""
        result = True
        while self.is_behind:
            back = self._last - self.done
            if back > len(self._writes):
                raise StoreEmptied(
                    f"{self._link.name} HAS LOST PART OF THIS JOB: it came back with old "
                    "data. Pages may be missing. Give Redis `appendonly yes`"
                )
            head = self._link.epoch, self._worker, self.done + 1
            self.done, result = self._link.script(
                self._parts, self._keys, *head, *self._writes[-back]
            )
        while len(self._writes) > self._kept:
            self._writes.popleft()
        return bool(result)
