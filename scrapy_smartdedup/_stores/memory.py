"""Keep state that ends with the process."""

from __future__ import annotations

import heapq
import random
import time
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import TYPE_CHECKING, Any

from .._packed import PackedTable
from .._urls.keys import KEY_BYTES
from .base import Entry, Frontier, Seen, Store
from .sqlite.control import SqliteControl

if TYPE_CHECKING:
    from .bloom import BloomSeen


class MemorySeen(Seen):
    """Holds the keys exactly, at about nine bytes each."""

    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self._keys = PackedTable(KEY_BYTES)
        self._added: dict[bytes, float] = {}  # only of keys that can expire

    def add(self, key: bytes, max_age: float | None = None) -> bool:
        is_new = self._keys.put(key)
        if max_age is None or self._added.get(key, 0) + max_age > time.time():
            return is_new
        self._added[key] = time.time()
        return True

    def __contains__(self, key: bytes) -> bool:
        return key in self._keys

    def __len__(self) -> int:
        return len(self._keys)


class MemoryFrontier(Frontier):
    """Holds a dict and a heap for each lane. A payload may be any object."""

    def __init__(self, seen: Seen) -> None:
        self._seen = seen
        self.clear()

    def clear(self) -> None:
        self._lanes: dict[str, dict[bytes, Entry]] = {}  # an entry's own `lane` may be out of date
        self._heaps: dict[str, list[bytes]] = {}  # may still name entries that were moved away
        self._leased: dict[bytes, Entry] = {}

    def push(self, entry: Entry) -> None:
        self._lanes.setdefault(entry.lane, {})[entry.order] = entry
        heapq.heappush(self._heaps.setdefault(entry.lane, []), entry.order)

    def _remove(self, lane: str, order: bytes) -> Entry | None:
        entry = self._lanes.get(lane, {}).pop(order, None)
        if entry and not self._lanes[lane]:
            del self._lanes[lane], self._heaps[lane]
        return entry

    def head(self, lane: str) -> bytes | None:
        heap = self._heaps.get(lane)
        while heap and heap[0] not in self._lanes[lane]:
            heapq.heappop(heap)
        return heap[0] if heap else None

    def take(self, lane: str) -> Entry | None:
        if entry := self._remove(lane, self.head(lane) or b""):
            entry = self._leased[entry.order] = entry._replace(lane=lane)
        return entry

    def finish(self, entry: Entry) -> None:
        self._leased.pop(entry.order, None)

    def move(self, entry: Entry, lane: str) -> None:
        if found := self._leased.pop(entry.order, None) or self._remove(entry.lane, entry.order):
            self.push(found._replace(lane=lane))

    def move_lane(self, source: str, target: str, limit: int | None = None) -> bool:
        if source != target and source in self._lanes:
            self._lanes.setdefault(target, {}).update(self._lanes.pop(source))
            self._heaps.setdefault(target, []).extend(self._heaps.pop(source))
            heapq.heapify(self._heaps[target])
        return True

    def drop_lane(self, lane: str) -> None:
        if self._lanes.pop(lane, None):
            del self._heaps[lane]

    def sample(self, lane: str) -> Entry | None:
        if not (entries := self._lanes.get(lane)):
            return None
        entry = next(islice(entries.values(), random.randrange(len(entries)), None))
        return entry._replace(lane=lane)

    def lanes(self, prefix: str = "") -> dict[str, int]:
        return {lane: len(some) for lane, some in self._lanes.items() if lane.startswith(prefix)}

    def waiting(self, prefix: str = "") -> int:
        return sum(self.lanes(prefix).values())

    def scan(self, lane: str) -> Iterator[Entry]:
        entries = sorted(self._lanes.get(lane, {}).values(), key=lambda entry: entry.order)
        return (entry._replace(lane=lane) for entry in entries)

    def leased(self) -> int:
        return len(self._leased)


class MemoryStore(Store):
    """Serves a crawl with neither `JOBDIR` nor Redis. It has no journal."""

    seen: MemorySeen | BloomSeen
    frontier: MemoryFrontier
    control: SqliteControl

    def __init__(self, shape: Mapping[str, Any]) -> None:
        super().__init__()
        self.shape = shape
        if shape.get("seen") == "bloom":
            from .bloom import BloomSeen

            self.seen = BloomSeen(shape["bloom_capacity"], shape["bloom_error_rate"])
        else:
            self.seen = MemorySeen()
        self.frontier = MemoryFrontier(self.seen)
        self.control = SqliteControl(None)

    def clear_requests(self) -> None:
        self.seen.clear()
        self.frontier.clear()

    def close(self) -> None:
        self.control.close()
