"""Say whose turn it is among the lanes of the queue. A lane that must wait holds up no other."""

import heapq
import math
from collections.abc import Iterator
from itertools import count
from typing import NamedTuple


class _Turn(NamedTuple):
    priority: bytes
    number: int
    lane: str


class _Rest(NamedTuple):
    until: float
    lane: str
    priority: bytes


class Rotation:
    def __init__(self) -> None:
        self._ready: dict[str, _Turn] = {}
        self._resting: dict[str, _Rest] = {}
        # Both heaps may hold stale items; the dicts are the truth.
        self._turns: list[_Turn] = []
        self._alarms: list[_Rest] = []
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
            self._resting[lane] = resting._replace(priority=min(resting.priority, priority))
        elif lane not in self._ready or priority < self._ready[lane].priority:
            turn = self._ready[lane] = _Turn(priority, next(self._counter), lane)
            heapq.heappush(self._turns, turn)

    def rest(self, lane: str, until: float, priority: bytes = b"") -> None:
        rest = self._resting[lane] = _Rest(until, lane, priority)
        if until < math.inf:
            heapq.heappush(self._alarms, rest)

    def rouse(self, lane: str) -> None:
        if resting := self._resting.pop(lane, None):
            self.add(lane, resting.priority)

    def rouse_all(self) -> None:
        for lane in list(self._resting):
            self.rouse(lane)

    def discard(self, lane: str) -> None:
        self._resting.pop(lane, None)
        self._ready.pop(lane, None)

    def next(self, now: float) -> str | None:
        """Return the next lane. The lane leaves the rotation until it is added or rested."""
        while self._alarms and self._alarms[0].until <= now:
            until, lane, _ = heapq.heappop(self._alarms)
            if lane in self._resting and self._resting[lane].until == until:
                self.rouse(lane)
        while self._turns:
            turn = heapq.heappop(self._turns)
            if self._ready.get(turn.lane) is turn:
                return self._ready.pop(turn.lane).lane
        return None

    @property
    def next_alarm(self) -> float | None:
        return self._alarms[0].until if self._alarms else None
