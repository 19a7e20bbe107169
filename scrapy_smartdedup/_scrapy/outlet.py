"""Leaving the queue: lanes take turns, and each request is judged again, paced and charged."""

from __future__ import annotations

import logging
import math
import time
from typing import TYPE_CHECKING

from .._decision import DROP, Decision
from .._errors import StoreError
from .._sites.rotation import Rotation
from .._stores.base import HELD, QUEUED, Entry
from .._stores.labels import PRIORITY_BYTES, PROBE, Lane
from . import engine
from .dispatch import charge, denial, over_quota
from .meta import is_retry, note_of, redirects_of
from .parking import Parking
from .queues import Queues
from .runtime import Runtime
from .slots import Slots

if TYPE_CHECKING:
    from scrapy import Request

logger = logging.getLogger("scrapy_smartdedup")

GIVEN_UP = "smartdedup_site_given_up"
LONGEST_WAIT = 300  # seconds for a quota's next period; a job that is stored ends instead
_BATCH = 1000  # requests set aside at a stretch, before the reactor gets a turn


class Outlet:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._queues = runtime.part(Queues)
        self._parking = runtime.part(Parking)
        self.rotation = Rotation()
        self.in_hand: dict[Request, Entry] = {}
        self._slots = Slots(runtime.crawler, has_rates=bool(runtime.config.rate))
        self._served: set[str] = set()  # hosts, since they were last found to be quiet
        self.keeps_requests = False  # what is in hand is left for the next run, done or not
        self._dormant: dict[str, tuple[float, str]] = {}  # lanes that the crawl will not wait for
        self._unfinished: str | None = None
        settings = runtime.crawler.settings
        # Scrapy's other priority queue serves sites in turn, and priorities within each.
        self._by_priority = "DownloaderAware" not in str(settings["SCHEDULER_PRIORITY_QUEUE"])

    @property
    def has_work(self) -> bool:
        now = time.monotonic()
        return len(self.rotation) > sum(until > now for until, _ in self._dormant.values())

    def unfinished_because(self) -> str | None:
        reasons = [reason for _, reason in self._dormant.values()]
        return self._unfinished or min(reasons, default=None)

    def _priority(self, lane: str) -> bytes:
        head = self._queues.head(lane) if self._by_priority else None
        return (head or b"")[:PRIORITY_BYTES]

    def add(self, lane: str) -> None:
        self.rotation.add(lane, self._priority(lane))

    def _rest(self, lane: str, seconds: float) -> float:
        self.rotation.rest(lane, until := time.monotonic() + seconds, self._priority(lane))
        return until

    def quiet_hosts(self) -> set[str]:
        """Those that have just run out of work."""
        lanes = {*self.rotation, *(entry.lane for entry in self.in_hand.values())}
        quiet = self._served - {Lane.parse(lane).host for lane in lanes}
        self._served -= quiet
        return quiet

    def refresh(self) -> None:
        lanes = self._queues.lanes(QUEUED)
        self.rotation.keep_only(lanes)
        self._dormant = {lane: why for lane, why in self._dormant.items() if lane in lanes}
        for lane in lanes:
            self.add(lane)

    def reopen_held(self) -> None:
        runtime = self._runtime
        for name in self._queues.lanes(HELD):
            lane = Lane.parse(name)
            if runtime.quotas.check(runtime.site_of_host(lane.host)) is None:
                for entry in self._queues.scan(name):
                    self._queues.move(entry, lane._replace(kind=QUEUED))

    def settle(self) -> None:
        """Let go of the requests that Scrapy is done with."""
        runtime = self._runtime
        for lane in self._slots.freed_lanes():
            self.rotation.rouse(lane)
        if done := self.in_hand.keys() - engine.in_progress(runtime.crawler):
            runtime.herald.flush()
            for request in done:
                if not self.keeps_requests:
                    self._queues.finish(self.in_hand[request])
                del self.in_hand[request]
                if self._parking.evidence:
                    self._parking.evidence.failed(runtime.parse(request.url))
            if runtime.store.is_durable and not runtime.store.is_shared:
                runtime.save()

    def _pause(self, lane: Lane) -> float:
        """A ban or a spent rate that is known without asking the store."""
        runtime = self._runtime
        site = runtime.site_of_host(lane.host)
        wait = runtime.pace.known_wait(site, lane.host)
        is_closed = wait and (
            site in runtime.pace.given_up or runtime.quotas.spent(site) is not None
        )
        return 0 if is_closed else wait

    def take(self) -> tuple[Entry, Request] | None:
        runtime = self._runtime
        for _ in range(_BATCH):
            if (name := self.rotation.next(time.monotonic())) is None:
                return None
            self._dormant.pop(name, None)
            lane = Lane.parse(name)
            slot, entry = lane.slot or lane.host, None
            if wait := self._slots.wait(slot, name) or self._pause(lane):
                if self._queues.head(name):
                    self._rest(name, wait)
                continue
            self._served.add(lane.host)
            try:
                entry = self._queues.take(name)
                request = self._clear(entry, lane) if entry else None
            except StoreError:
                self.add(name)
                if entry:
                    self._queues.move(entry, name)
                raise
            if self._queues.head(name):
                self.add(name)
            if entry and request:
                self.in_hand[request] = entry
                self._slots.hand(slot, request)
                if runtime.store.is_durable and not runtime.store.is_shared:
                    runtime.save()
                return entry, request
        engine.wake(runtime.crawler)
        return None

    def _clear(self, entry: Entry, lane: Lane) -> Request | None:
        """The request, if it may go now. If not, it is dropped, set aside or put back."""
        if (request := self._queues.load(entry)) is None:
            self._queues.move(entry, lane._replace(kind=HELD))
            self._unfinished = "smartdedup_unreadable_requests"
            return None
        if not (self._is_wanted(entry, lane, request) and self._is_due(entry, lane, request)):
            return None
        if lane.flag:
            self._parking.announce_release(request, lane.flag)
        if self._parking.evidence:
            self._parking.evidence.fetching(self._runtime.parse(request.url))
        return request

    def _is_wanted(self, entry: Entry, lane: Lane, request: Request) -> bool:
        runtime, queues, herald = self._runtime, self._queues, self._runtime.herald
        if (denied := denial(runtime, request)) and herald.skip(request, denied):
            queues.finish(entry)
            return False
        objection = (
            None
            if lane.flag == PROBE
            else self._parking.objection(request, may_defer=not lane.flag)
        )
        if objection and not runtime.config.dry_run:
            if lane.flag:
                self._parking.announce_release(request, lane.flag)
            herald.skip(request, objection)
            queues.move(entry, self._parking.lane_of(request, objection))
            return False
        if objection:
            herald.skip(request, objection)
        return True

    def _is_due(self, entry: Entry, lane: Lane, request: Request) -> bool:
        """Takes the site's turn, and a page of its quotas."""
        runtime, queues, herald = self._runtime, self._queues, self._runtime.herald
        site, is_stored = runtime.site_of_host(lane.host), runtime.store.is_durable
        if site in runtime.pace.given_up:
            if is_stored:
                self._put_back(entry, math.inf, GIVEN_UP)
                return False
            herald.announce(request, Decision(DROP, "given_up", site))
            queues.finish(entry)
            return False
        is_spent = runtime.quotas.spent(site) is not None and not is_retry(request)
        if not is_spent and (wait := runtime.pace.wait(site, lane.host)):
            self._put_back(entry, wait)
            return False
        # With the same token, a request that comes back from a crash is not charged again.
        is_again = request.dont_filter or "wall" in note_of(request) or runtime.config.revisit_after
        is_once = not (is_again or redirects_of(request))
        if refusal := charge(runtime, request, entry.key if is_once else entry.order):
            if refusal.wait is not None and not runtime.config.dry_run:
                is_too_long = is_stored and refusal.wait > LONGEST_WAIT
                herald.say_once(
                    logging.INFO,
                    "Requests to %s wait for the next %s",
                    site,
                    "run" if is_too_long else "period",
                )
                self._put_back(entry, refusal.wait, "smartdedup_period_quota" * is_too_long)
                return False
            if herald.skip(request, over_quota(refusal.limit, site)):
                if is_stored:
                    queues.move(entry, lane._replace(kind=HELD))
                else:
                    queues.finish(entry)
                return False
        return True

    def _put_back(self, entry: Entry, seconds: float, stop_reason: str = "") -> None:
        self._queues.move(entry, entry.lane)
        until = self._rest(entry.lane, seconds)
        if stop_reason:
            self._dormant[entry.lane] = until, stop_reason
