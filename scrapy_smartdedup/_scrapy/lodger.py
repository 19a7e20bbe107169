"""Parking under a scheduler that is not ours: parked requests go back through the engine."""

from __future__ import annotations

from scrapy import Request, signals
from scrapy.exceptions import DontCloseSpider

from .._decision import Decision
from .._stores.base import QUEUED
from .._stores.labels import Lane
from . import engine
from .meta import annotate
from .parking import Parking
from .queues import Queues
from .runtime import Runtime


class Lodger:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._parking = runtime.part(Parking)
        self._queues = runtime.part(Queues)
        # It is marked as seen, and `dont_filter` would pass on to its redirects.
        self.returning: Request | None = None
        runtime.crawler.signals.connect(self._reconsider, signals.spider_idle)

    def park(self, request: Request, key: bytes, why: Decision, *, if_new: bool = False) -> bool:
        if not self._queues.push(request, key, self._parking.lane_of(request, why), if_new=if_new):
            return False
        self._runtime.herald.announce(request, why)
        return True

    def _reconsider(self) -> None:
        running = engine.engine_of(self._runtime.crawler)
        if not (self._parking.evidence and running):
            return
        with self._runtime.guarded():
            self._parking.reconsider()
            for lane in self._queues.lanes(QUEUED):
                while entry := self._queues.take(lane):
                    if request := self._queues.load(entry):
                        self._parking.announce_release(request, flag := Lane.parse(lane).flag)
                        annotate(request, released=flag)
                        self.returning = request
                        running.crawl(request)
                        self._queues.finish(entry)
        if self.returning or self._parking.wait or self._runtime.is_down or self._runtime.failure:
            self.returning = None
            raise DontCloseSpider
