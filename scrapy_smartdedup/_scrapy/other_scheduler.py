"""Under a scheduler that is not ours, the dupefilter and the middlewares do its share."""

from __future__ import annotations

from typing import TYPE_CHECKING

from scrapy import signals
from scrapy.exceptions import DontCloseSpider, IgnoreRequest

from .._policy.decision import PARK
from .._stores.base import QUEUED
from .._stores.labels import Lane
from .unstable import internals
from .._policy.policy import Admission
from .._policy.candidate import Candidate
from .events.decisions import DecisionStream
from .._limits.rule import Departure
from .._learner.rules.requests import Experiments
from .intake import Intake
from .._learner.rules.parking import Parking
from .job.queue import RequestQueue
from .requests import RequestReader
from .job.storage import Storage

if TYPE_CHECKING:
    from scrapy import Request
    from scrapy.crawler import Crawler


class OtherScheduler:
    """Parked requests wait in our store, and go back through the engine when it is idle."""

    def __init__(
        self,
        crawler: Crawler,
        *,
        reader: RequestReader,
        intake: Intake,
        traps: Admission,
        filters: Admission,
        departure: Departure,
        queue: RequestQueue,
        parking: Parking,
        experiments: Experiments,
        decisions: DecisionStream,
        storage: Storage,
        has_dupefilter: bool,
    ) -> None:
        self._crawler = crawler
        self._reader = reader
        self._intake = intake
        self._traps = traps
        self._filters = filters
        self._departure = departure
        self._queue = queue
        self._parking = parking
        self._decisions = decisions
        self._storage = storage
        self._has_dupefilter = has_dupefilter
        # It is marked as seen, and `dont_filter` would pass on to its redirects.
        self.returning: Request | None = None
        self.parked: Request | None = None  # the last that `accept` kept from the scheduler
        self._is_busy = False
        experiments.send = self._download
        crawler.signals.connect(self._scheduled, signals.request_scheduled)
        if has_dupefilter:
            crawler.signals.connect(self._review, signals.spider_idle)

    def _download(self, request: Request) -> None:
        """Past the scheduler, which might not be able to store it."""
        self._is_busy = True
        internals.download(self._crawler, request)

    def _scheduled(self, request: Request) -> None:
        if request is self.returning:
            return
        if request.dont_filter:
            self._intake.settle_redirect(request)
        refusal = None
        with self._storage:
            refusal = self._intake.screen(request, self._traps)
            if request.dont_filter and self._has_dupefilter and not refusal:  # it passes us by
                self._intake.admit(request, self._filters, lambda *_: True)
        if refusal and self._decisions.skip_once(request, refusal):
            raise IgnoreRequest(f"Skipped by the rule {refusal.rule}")

    def accept(self, request: Request, one: Candidate, key: bytes | None) -> bool:
        """Mark a request for the dupefilter. It is judged now, as it may not be later."""
        if key is None:
            return True
        # Without an engine, nothing would bring a parked request back.
        may_park = one.parent and internals.engine_of(self._crawler)
        hold = self._departure.judge(one) if may_park else None
        if hold and hold.decision and hold.decision.action == PARK:
            if self._decisions.is_dry_run:
                self._decisions.skip(request, hold.decision)
            elif self.park(request, one, key, hold.kind):
                self._decisions.announce(request, hold.decision)
                self.parked = request
                return True
            else:
                return False
        return self._storage.store.seen.add(key, one.max_age)

    def park(self, request: Request, one: Candidate, key: bytes | None, kind: str) -> bool:
        if key and one.max_age is None and key in self._storage.store.seen:
            return False
        lane = self._parking.lane_for(one, kind)
        return self._queue.push(request, one, key, lane=lane) is not None

    def _review(self) -> None:
        self._is_busy = False
        with self._storage:
            self._parking.review()
            for lane in self._queue.lanes(QUEUED):
                self._send_back(lane)
        storage = self._storage
        if self._is_busy or self._parking.wait or storage.is_down or storage.failure:
            raise DontCloseSpider

    def _send_back(self, lane: str) -> None:
        engine, flag = internals.engine_of(self._crawler), Lane.parse(lane).flag
        while engine and (entry := self._queue.take(lane)):
            if request := self._queue.load(entry):
                self._is_busy = True
                if not self._parking.comes_back(request, flag):
                    self._queue.finish(entry)
                    continue
                self._parking.announce_release(request, flag)
                hold = self._departure.judge(one := self._reader.read(request))
                if hold and hold.decision and hold.decision.action == PARK:
                    self._decisions.announce(request, hold.decision)
                    self._queue.move(entry, self._parking.lane_for(one, hold.kind))
                else:
                    self.returning = request
                    engine.crawl(request)
                    self._queue.finish(entry)
        self.returning = None
        internals.wake(self._crawler)
