"""Look further, wait or end, when our scheduler has no request to give."""

import math
import time
from collections.abc import Callable, Mapping
from functools import partial

from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.exceptions import DontCloseSpider

from .._policy.policy import Policy
from .._policy.rule import Idle
from .._stores.base import PARKED
from .dispatcher import Dispatcher
from .job.queue import RequestQueue
from .job.scrapy_redis import read_seeds
from .job.storage import Storage
from .planner import Planner
from .unstable import internals

_POLL = 0.2  # seconds between looks at what other workers have queued
_SEEDS = 1.0  # seconds between looks at a `RedisSpider`'s start URLs
_REST = 20  # a look that grows with the number of sites takes a twentieth of the time at most
_QUICK = 0.01  # seconds of rest that are not worth taking


class _Spaced:
    """Takes a step no more often than it can be afforded."""

    def __init__(self, step: Callable[[], None], least: float) -> None:
        self._step = step
        self._least = least
        self.due = 0.0

    def run(self) -> None:
        began = time.monotonic()
        self._step()
        rest = max(self._least, _REST * (time.monotonic() - began))
        self.due = began + rest if rest > _QUICK else 0

    def run_if_due(self) -> bool:
        if is_due := time.monotonic() >= self.due:
            self.run()
        return is_due


class Idling:
    def __init__(
        self,
        crawler: Crawler,
        policy: Policy,
        planner: Planner,
        dispatcher: Dispatcher,
        queue: RequestQueue,
        storage: Storage,
    ) -> None:
        self._crawler = crawler
        self._dispatcher = dispatcher
        self._policy = policy
        self._planner = planner
        self._queue = queue
        self._storage = storage
        self._store = storage.store
        self._spider_idles = 0
        self._alarm_at = math.inf
        self._alarm: internals.Timer | None = None
        self._poller: internals.Timer | None = None
        self._seeds = _Spaced(lambda: read_seeds(crawler.spider), _SEEDS)
        self._review = _Spaced(self._review_quiet_sites, 0)
        crawler.signals.connect(self._spider_idle, signals.spider_idle)

    def start(self) -> None:
        """Stop waiting for a shared store: its calls now run in the background."""
        if self._store.is_shared:
            self._store.background.start()
            self._poll()

    def _poll(self) -> None:
        self._poller = internals.call_later(_POLL, self._poll)
        with self._storage:
            self._store.frontier.poll()

    def look_further(self) -> None:
        """Review the quiet sites. While others wait, the crawl itself is never idle."""
        if not self._dispatcher.has_work:
            return
        if not self._dispatcher.in_hand:
            self._seeds.run_if_due()
        if self._dispatcher.serves_several and not self._review.run_if_due():
            self._wake_at(self._review.due)

    def _review_quiet_sites(self) -> None:
        if hosts := self._dispatcher.quiet_hosts():
            # Other sites are being crawled, so this must not wait for the store.
            self._queue.parked_lanes(hosts, partial(self._review_hosts, hosts))

    def _review_hosts(self, hosts: set[str], parked: Mapping[str, int]) -> None:
        for on_idle in self._policy.on_idle:
            on_idle(Idle(parked, hosts))
        self._planner.run()
        internals.wake(self._crawler)

    def set_alarm(self) -> None:
        """Wake the engine when a lane's wait is over."""
        self._wake_at(self._dispatcher.rotation.next_alarm or math.inf)

    def has_more(self) -> bool:
        """Return whether the crawl must go on. This is where what is parked gets its audit."""
        dispatcher, frontier = self._dispatcher, self._store.frontier
        if dispatcher.has_work or dispatcher.in_hand or not frontier.is_idle():
            return True
        dispatcher.flush()
        self._storage.save()
        self._planner.lets_spider_idle = False
        idle = Idle(self._queue.lanes(PARKED), spider_idles=self._spider_idles)
        for on_idle in self._policy.on_idle:
            wait = on_idle(idle)
            self._planner.run()
            if dispatcher.has_work:
                internals.wake(self._crawler)
                return True
            if wait is not None:
                self._wake_at(time.monotonic() + wait)
                return True
            if on_idle is self._policy.on_idle[-1] or dispatcher.unfinished_because():
                break
            if not frontier.is_idle():  # another worker may have released some meanwhile
                return True
        return not (self._planner.lets_spider_idle or frontier.is_idle())

    def _spider_idle(self) -> None:
        if self._planner.lets_spider_idle:
            self._planner.lets_spider_idle = False
            self._spider_idles += 1
            internals.wake(self._crawler)
            raise DontCloseSpider

    def _wake_at(self, moment: float) -> None:
        if moment < self._alarm_at:
            if self._alarm:
                self._alarm.cancel()
            self._alarm_at = moment
            self._alarm = internals.call_later(max(moment - time.monotonic(), 0), self._ring)

    def _ring(self) -> None:
        self._alarm, self._alarm_at = None, math.inf
        internals.wake(self._crawler)

    def stop(self) -> None:
        for timer in filter(None, (self._poller, self._alarm)):
            timer.cancel()
        self._alarm = self._poller = None
