"""Describe how a queued request is named: its lane, its place in the order, and its label."""

from __future__ import annotations

import json
import re
import time
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

from .base import QUEUED

# A queued lane's flag says where its requests came back from.
RELEASED = "r"  # from the parked, to be judged again
SAMPLED = "p"  # from the parked, to be fetched whatever the evidence says
RETRIED = "t"  # from the failed, with their retries renewed
ROUND_SAMPLE = "s"  # from those that a round had left unfetched, as its sample
DUE_NOW = "d"  # from those, as many of their shape have changed
OWED = "o"  # from those, as a reason has turned up
PRIORITY_BYTES = 8
_PORT = re.compile(r":\d+$")
_HALF = 1 << 63
_LANES = 50_000  # names that are kept ready


class Lane(NamedTuple):
    """Names a part of the queue whose requests wait for the same thing."""

    kind: str
    host: str  # of a parked lane, with its port
    slot: str = ""  # a download slot that is not the host; a parked kind; the cause of a failure
    flag: str = ""

    def __str__(self) -> str:
        return _name_of(self)

    @classmethod
    def parse(cls, name: str) -> Lane:
        return _lane_named(name)

    def as_queued(self, flag: str) -> Lane:
        """Return the lane to which this site's requests are released."""
        return Lane(QUEUED, _PORT.sub("", self.host), "", flag)


@lru_cache(maxsize=_LANES)
def _name_of(lane: Lane) -> str:
    host, slot = (quote(name, ":", errors="replace") for name in (lane.host, lane.slot))
    return f"{lane.kind} {host} {slot} {lane.flag}"


@lru_cache(maxsize=_LANES)
def _lane_named(name: str) -> Lane:
    return Lane(*map(unquote, name.split(" ")))


class Label(NamedTuple):
    """Holds what is needed to judge a stored request without loading it."""

    url: str
    parent: str | None = None
    callback: str = ""
    slot: str = ""
    was_blocked: int = 0  # not 0 if a login, challenge or 503 page came back
    place: Sequence[Any] = ()

    def __str__(self) -> str:
        return json.dumps(self, separators=(",", ":"))

    @classmethod
    def parse(cls, text: str) -> Label:
        return cls(*json.loads(text))


class Orders:
    """Orders by priority, then rank, then the clock, so that workers and runs interleave."""

    def __init__(self) -> None:
        self._last = 0

    def next(self, priority: int, rank: int, key: bytes, *, fifo: bool) -> bytes:
        self._last = max(time.time_ns(), self._last + 1)
        level = min(max(_HALF - int(priority), 0), 2 * _HALF - 1)
        moment = self._last if fifo else _HALF - self._last
        return (level << 72 | rank << 64 | moment).to_bytes(PRIORITY_BYTES + 9, "big") + key
