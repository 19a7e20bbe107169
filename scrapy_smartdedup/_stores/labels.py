"""How a queued request is named: its lane, its place in the order, and its label."""

from __future__ import annotations

import json
import time
from typing import NamedTuple
from urllib.parse import quote, unquote

RELEASED = "r"  # back from the parked, and judged again
PROBE = "p"  # back from the parked, and fetched whatever the evidence says
WALLED, WALLED_FOR_GOOD = 1, 2
PRIORITY_BYTES = 8
_HALF = 1 << 63


class Lane(NamedTuple):
    kind: str
    host: str
    slot: str = ""  # Scrapy's download slot, where it is not the host
    flag: str = ""

    def __str__(self) -> str:
        host, slot = (quote(name, ":", errors="replace") for name in (self.host, self.slot))
        return f"{self.kind} {host} {slot} {self.flag}"

    @classmethod
    def parse(cls, name: str) -> Lane:
        return cls(*map(unquote, name.split(" ")))


class Label(NamedTuple):
    url: str
    parent: str | None = None
    callback: str = ""
    slot: str = ""
    wall: int = 0  # `WALLED` or `WALLED_FOR_GOOD`, if a login, challenge or 503 page came back

    def __str__(self) -> str:
        return json.dumps(self, separators=(",", ":"))

    @classmethod
    def parse(cls, text: str) -> Label:
        return cls(*json.loads(text))


class Orders:
    """By priority, then rank, then time by the clock, so that workers and runs interleave."""

    def __init__(self) -> None:
        self._last = 0

    def next(self, priority: int, rank: int, key: bytes, *, fifo: bool) -> bytes:
        self._last = max(time.time_ns(), self._last + 1)
        level = min(max(_HALF - int(priority), 0), 2 * _HALF - 1)
        moment = self._last if fifo else _HALF - self._last
        return (
            level.to_bytes(PRIORITY_BYTES, "big") + bytes([rank]) + moment.to_bytes(8, "big") + key
        )
