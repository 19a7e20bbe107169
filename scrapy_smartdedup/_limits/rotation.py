"""Say whose turn it is among the lanes of the queue. A lane that must wait holds up no other."""

from __future__ import annotations

import heapq
import math
from collections.abc import Iterator
from itertools import count


class Rotation:
    def __init__(self) -> None:
        self._ready: dict[str, tuple[bytes, int]] = {}
        self._resting: dict[str, tuple[float, bytes]] = {}
        # Both heaps may hold stale items; the dicts are the truth.
        self._turns: list[tuple[bytes, int, str]] = []
        self._alarms: list[tuple[float, str]] = []
        self._counter = count()

    def __len__(self) -> int:
        return len(self._ready) + len(self._resting)

    def __iter__(self) -> Iterator[str]:
        return iter([*self._ready, *self._resting])

    def add(self, lane: str, priority: bytes = b"") -> None:
        """Give a lane its turns.

        A lower priority goes first; among equals, the lane that has waited longest.
        """
        if resting := self._resting.get(lane):
            self._resting[lane] = resting[0], min(resting[1], priority)
        elif lane not in self._ready or priority < self._ready[lane][0]:
            place = self._ready[lane] = priority, next(self._counter)
            heapq.heappush(self._turns, (*place, lane))

    def rest(self, lane: str, until: float, priority: bytes = b"") -> None:
        self._resting[lane] = until, priority
        if until < math.inf:
            heapq.heappush(self._alarms, (until, lane))

    def rouse(self, lane: str) -> None:
        if resting := self._resting.pop(lane, None):
            self.add(lane, resting[1])

    def rouse_all(self) -> None:
        for lane in list(self._resting):
            self.rouse(lane)

    def discard(self, lane: str) -> None:
        self._resting.pop(lane, None)
        self._ready.pop(lane, None)

    def next(self, now: float) -> str | None:
        """Return the next lane. The lane leaves the rotation until it is added or rested."""
        while self._alarms and self._alarms[0][0] <= now:
            until, lane = heapq.heappop(self._alarms)
            if lane in self._resting and self._resting[lane][0] == until:
                self.rouse(lane)
        while self._turns:
            priority, turn, lane = heapq.heappop(self._turns)
            if self._ready.get(lane) == (priority, turn):
                del self._ready[lane]
                return lane
        return None

    @property
    def next_alarm(self) -> float | None:
        return self._alarms[0][0] if self._alarms else None
