"""The scheduler: a request stays in the store until its callback's output has been handled."""

from __future__ import annotations

import logging
import time
from typing import TYPE_CHECKING

from scrapy import signals
from scrapy.core.scheduler import BaseScheduler
from scrapy.exceptions import CloseSpider
from scrapy.utils.misc import build_from_crawler, load_object

from .._errors import StoreError
from .._stores.base import HELD, PARKED, QUEUED, Entry
from .._stores.labels import Lane
from . import engine
from .dupefilter import SmartDupeFilter
from .identity import Identity
from .keeper import start
from .legacy import import_queue, read_seeds
from .meta import is_retry, note_of
from .outlet import Outlet
from .parking import Parking
from .queues import Queues

if TYPE_CHECKING:
    from scrapy import Request, Spider
    from scrapy.crawler import Crawler
    from twisted.internet.defer import Deferred
    from typing_extensions import Self

logger = logging.getLogger("scrapy_smartdedup")

_POLL = 0.2  # seconds between looks at what other workers have queued
_QUICK = 0.0005  # seconds
_LATE_RANK = 100


class Scheduler(BaseScheduler):
    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._runtime = runtime = start(crawler)
        self.df = build_from_crawler(load_object(crawler.settings["DUPEFILTER_CLASS"]), crawler)
        # Only our own judgement can be made in one step with the queueing.
        self._is_atomic = type(self.df).request_seen is SmartDupeFilter.request_seen
        self._queues = runtime.part(Queues)
        self._parking = runtime.part(Parking)
        self._identity = runtime.part(Identity)
        self._outlet = runtime.part(Outlet)
        self._stats = runtime.herald.stats
        self._alarm: tuple[float, engine.Timer] | None = None
        self._refresh_at = self._reconsider_at = self._seeds_at = 0.0
        runtime.on_steering.append(self._steered)
        crawler.signals.connect(self._explain_stop, signals.spider_idle)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def open(self, spider: Spider) -> Deferred[None] | None:
        self.spider = spider
        runtime, queues = self._runtime, self._queues
        if runtime.store.is_durable:
            import_queue(runtime, queues.serializer, self._push)
            self._outlet.reopen_held()
            waiting = sum(queues.lanes(QUEUED).values()) + runtime.store.frontier.leased()
            if waiting:
                logger.info(
                    "Resuming crawl (%d requests scheduled)", waiting, extra={"spider": spider}
                )
            elif finished := runtime.store.board.posts("job").get("finished"):
                logger.warning(
                    "The job in %s already finished on %s, and what it has seen is not fetched "
                    "again. To start over, run `smartdedup reset` or set SMART_DEDUP_REVISIT_AFTER",
                    runtime.store.name,
                    finished[0],
                )
        self._outlet.refresh()
        opened: Deferred[None] | None = self.df.open()
        return opened

    def close(self, reason: str) -> Deferred[None] | None:
        if self._alarm:
            self._alarm[1].cancel()
        with self._runtime.guarded():
            # After a failure, the links of the pages in hand may not have been stored.
            if not self._runtime.failure:
                self._outlet.settle()
            if self._runtime.store.is_durable and (held := self._queues.lanes(HELD).total()):
                logger.info("%d requests are held in the store for a later run", held)
        closed: Deferred[None] | None = self.df.close(reason)
        return closed

    def __len__(self) -> int:
        return self._queues.lanes(QUEUED).total()

    def enqueue_request(self, request: Request) -> bool:
        try:  # not `guarded`, which costs as much as a duplicate does
            if request.dont_filter:
                if isinstance(self.df, SmartDupeFilter):
                    self.df._bypassed(request)
                return self._push(request)
            if self._is_atomic:
                if self.df._admit(request, lambda key, age: self._push(request, key, age)):
                    return True
            elif self._admit_by_other(request):
                return True
            self.df.log(request, self.spider)
        except StoreError as error:
            self._runtime.report(error)
        return False

    def _admit_by_other(self, request: Request) -> bool:
        try:
            is_seen = self.df.request_seen(request)
        except Exception as error:  # its own store may be down, and Scrapy would lose the request
            self._runtime.herald.say_once(
                logging.ERROR, "The dupefilter failed, so our own keys stand in for it: %r", error
            )
            return self._push(request, self._identity.key(request))
        return not is_seen and self._push(request)

    def _push(
        self, request: Request, key: bytes | None = None, max_age: float | None = None
    ) -> bool:
        """With a key, only if that key is new."""
        lane, if_new = self._queues.lane_of(request), key is not None
        if key is None:
            key, max_age = self._identity.key(request), self._runtime.config.max_age(request.url)
        rank = self._rank(request)
        entry = self._queues.push(request, key, lane, rank=rank, if_new=if_new, max_age=max_age)
        if entry:
            self._outlet.add(entry.lane)
            self._count("enqueued", entry)
        return entry is not None

    def _rank(self, request: Request) -> int:
        # An empty step waits for the pages it links to, which may show that it was not in vain.
        step = note_of(request).get("step")
        rank = _LATE_RANK if step and step[1] and not is_retry(request) else 0
        url = self._runtime.parse(request.url)
        if (evidence := self._parking.evidence) and url.host and not self._runtime.config.dry_run:
            rank += evidence.of(url).judge.rank(url)
        return rank

    def _count(self, verb: str, entry: Entry) -> None:
        store = self._runtime.store
        where = "redis" if store.is_shared else "disk"
        self._stats.inc_value(f"scheduler/{verb}")
        self._stats.inc_value(
            f"scheduler/{verb}/{where if isinstance(entry.payload, bytes) else 'memory'}"
        )

    def next_request(self) -> Request | None:
        runtime, outlet = self._runtime, self._outlet
        if runtime.failure:
            return None
        try:
            outlet.settle()
            if runtime.store.is_shared and time.monotonic() >= self._refresh_at:
                self._refresh()
            if taken := outlet.take():
                self._count("dequeued", taken[0])
                return taken[1]
            if outlet.has_work:
                self._go_on_with_others()
        except StoreError as error:
            runtime.report(error)
        alarm = outlet.rotation.next_alarm
        if runtime.store.is_shared:
            alarm = min(alarm or float("inf"), time.monotonic() + _POLL)
        if alarm:
            self._wake_at(alarm)
        return None

    def _go_on_with_others(self) -> None:
        """While some sites wait, the crawl is never idle. The rest get what idling brings."""
        began = time.monotonic()
        if began >= self._seeds_at and not self._outlet.in_hand:
            self._seeds_at = began + 1
            read_seeds(self.spider)
        if not self._parking.evidence:
            return
        if began < self._reconsider_at:
            self._wake_at(self._reconsider_at)
            return
        hosts = self._outlet.quiet_hosts()
        # With very many sites the look is slow, so it is taken less often.
        cost = time.monotonic() - began
        if hosts:
            self._open_lanes(self._parking.reconsider(hosts))
        self._reconsider_at = began + 20 * cost if cost > _QUICK else 0

    def _refresh(self) -> None:
        began = time.monotonic()
        self._outlet.refresh()
        # With very many sites a look is slow, so it is taken less often.
        self._refresh_at = began + max(_POLL, 20 * (time.monotonic() - began))

    def has_pending_requests(self) -> bool:
        runtime, outlet = self._runtime, self._outlet
        if runtime.failure:
            return True  # never "finished": the crawl is being closed for that failure
        try:
            outlet.settle()
            if not outlet.has_work and runtime.store.is_shared:
                self._refresh()
                if not outlet.has_work and not runtime.store.frontier.is_idle():
                    return True
            if outlet.has_work or outlet.in_hand:
                return True
            if not self._queues.lanes(PARKED):
                return False
            runtime.save()
            if self._open_lanes(self._parking.reconsider()):
                return True
            if self._parking.wait:
                self._wake_at(time.monotonic() + self._parking.wait)
                return True
            # Another worker may have released some while we looked.
            return not runtime.store.frontier.is_idle()
        except StoreError as error:
            runtime.report(error)
            return True

    def _open_lanes(self, lanes: list[Lane]) -> bool:
        for lane in lanes:
            self._outlet.add(str(lane))
        if lanes:
            engine.wake(self._crawler)
        return bool(lanes)

    def _steered(self) -> None:
        self._open_lanes(self._parking.release_allowed())
        self._outlet.rotation.rouse_all()
        engine.wake(self._crawler)

    def _explain_stop(self) -> None:
        if reason := self._outlet.unfinished_because():
            raise CloseSpider(reason)

    def _wake_at(self, moment: float) -> None:
        if self._alarm:
            if self._alarm[0] <= moment:
                return
            self._alarm[1].cancel()
        self._alarm = moment, engine.call_later(max(moment - time.monotonic(), 0), self._ring)

    def _ring(self) -> None:
        self._alarm = None
        engine.wake(self._crawler)
