"""Keep entries that a worker has leased before its crawl asks for them."""

import time
from bisect import insort
from collections import Counter, deque
from typing import NamedTuple

from ..base import Entry


class _Take(NamedTuple):
    moment: float
    lane: str


class LeasedAhead:
    """Gives a lane as many ahead as it has lately given out, so an idle one holds none."""

    def __init__(self, most: int) -> None:
        self.most = most  # of one lane
        self._entries: dict[str, list[Entry]] = {}  # in order
        self._used_at: dict[str, float] = {}  # when each of those lanes last got or gave one
        self._takes: deque[_Take] = deque()
        self._takes_by_lane: Counter[str] = Counter()

    def head(self, lane: str) -> bytes | None:
        return entries[0].order if (entries := self._entries.get(lane)) else None

    def sizes(self, prefix: str) -> dict[str, int]:
        return {lane: len(some) for lane, some in self._entries.items() if lane.startswith(prefix)}

    def add(self, entry: Entry) -> None:
        insort(self._entries.setdefault(entry.lane, []), entry)
        self._used_at[entry.lane] = time.monotonic()

    def take(self, lane: str) -> Entry | None:
        if not (entries := self._entries.get(lane)):
            return None
        self._used_at[lane] = now = time.monotonic()
        if self.most:
            self._takes.append(_Take(now, lane))
            self._takes_by_lane[lane] += 1
        if len(entries) == 1:
            del self._entries[lane], self._used_at[lane]
        return entries.pop(0)

    def take_unused(self, seconds: float) -> list[Entry]:
        """Return all entries of the lanes that have lain unused for so long."""
        since = time.monotonic() - seconds
        lanes = [lane for lane, moment in self._used_at.items() if moment <= since]
        for lane in lanes:
            del self._used_at[lane]
        return [entry for lane in lanes for entry in self._entries.pop(lane)]

    def _target(self, lane: str) -> int:
        # Among very many sites each gives one entry at a time, and a second would lie unused.
        return min(self._takes_by_lane[lane] - 1, self.most)

    def is_low(self, lane: str) -> bool:
        return 2 * len(self._entries.get(lane, ())) < self._target(lane)

    def wants(self, asked: set[str], seconds: float) -> dict[str, int]:
        """Return how many to lease of each lane, by the takes of so many seconds.

        A lane that was `asked` for has run dry. It gets more than it gave, so its share can grow.
        """
        since, takes = time.monotonic() - seconds, self._takes_by_lane
        while self._takes and self._takes[0].moment < since:
            takes[lane := self._takes.popleft().lane] -= 1
            if not takes[lane]:
                del takes[lane]
        counts = {lane: self._target(lane) - len(self._entries.get(lane, ())) for lane in takes}
        counts |= {lane: min(takes[lane], self.most) + 1 for lane in asked}
        return {lane: count for lane, count in counts.items() if count > 0}
