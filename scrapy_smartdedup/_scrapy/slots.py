"""Watch Scrapy's download slots.

What they could not begin stays in our queue, where it can still be judged, paced or banned.
"""

import math
from collections import defaultdict

from scrapy import Request
from scrapy.crawler import Crawler

from .._bounded import Bounded
from .unstable import internals

_SLOTS = 10_000  # of which it is remembered how they were used
_SOON = 0.05  # seconds until a slot that is being made is looked at again


class Slots:
    def __init__(self, crawler: Crawler, *, has_rates: bool) -> None:
        self._crawler = crawler
        self._has_rates = has_rates
        self._handed: dict[str, set[Request]] = {}
        self._blocked: defaultdict[str, set[str]] = defaultdict(set)
        settings = crawler.settings
        self._settings = settings.getdict("DOWNLOAD_SLOTS")
        self._limit = settings.getint("CONCURRENT_REQUESTS_PER_IP") or settings.getint(
            "CONCURRENT_REQUESTS_PER_DOMAIN"
        )
        self._is_delayed = bool(
            settings.getfloat("DOWNLOAD_DELAY") or settings.getbool("AUTOTHROTTLE_ENABLED")
        )
        # Requests that wait for robots.txt would all leave at once, whatever the rate.
        self._starts_with_one = has_rates and settings.getbool("ROBOTSTXT_OBEY")
        # Whether a middleware, as for rotating proxies, gave the last request another slot.
        self._is_rerouted: Bounded[str, bool] = Bounded(_SLOTS)

    def wait(self, name: str, lane: str) -> float:
        """Return seconds until the lane should ask again, or 0 if the slot has room."""
        seconds = self._wait(name, self._handed[name]) if name in self._handed else 0
        if seconds:
            self._blocked[name].add(lane)
        return seconds

    def _wait(self, name: str, handed: set[Request]) -> float:
        is_rerouted = self._is_rerouted.get(name)
        if self._starts_with_one and is_rerouted is None:
            return math.inf
        # A lazy `start()` waits for a full downloader, and would run ahead without one.
        if is_rerouted or (not self._has_rates and internals.is_starting(self._crawler)):
            return 0
        slot = internals.download_slot(self._crawler, name)
        own = self._settings.get(name, {})
        if 0 < (slot.concurrency if slot else own.get("concurrency", self._limit)) <= len(handed):
            return math.inf
        if slot is None:
            return _SOON if own.get("delay", self._is_delayed) else 0
        return min(slot.delay / 2, 1) if slot.delay and not handed <= slot.transferring else 0

    def hand(self, name: str, request: Request) -> None:
        self._handed.setdefault(name, set()).add(request)

    def freed_lanes(self) -> list[str]:
        """Return the lanes that were waiting for a download that has now ended."""
        active = internals.downloading(self._crawler)
        lanes: list[str] = []
        for name in [name for name, handed in self._handed.items() if not handed <= active]:
            ended = self._handed[name] - active
            self._is_rerouted.put(
                name, any(one.meta.get("download_slot", name) != name for one in ended)
            )
            self._handed[name] -= ended
            if not self._handed[name]:
                del self._handed[name]
            lanes += self._blocked.pop(name, ())
        return lanes
