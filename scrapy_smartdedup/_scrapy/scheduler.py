"""Keep each request in the store until its callback's output has been handled."""

import logging
from functools import partial

from scrapy import Request, Spider, signals
from scrapy.core.scheduler import BaseScheduler
from scrapy.crawler import Crawler
from scrapy.exceptions import CloseSpider
from scrapy.utils.misc import build_from_crawler, load_object
from twisted.internet.defer import Deferred

from .._errors import StoreError
from .._policy.candidate import Candidate
from .._policy.decision import DUPLICATE, Decision
from .._policy.note import OURS
from .._policy.rule import FILTER, TRAPS
from .._rules import rule_named
from .._stores.base import HELD, QUEUED, Entry
from .component import Component
from .crawl import crawl_of
from .dupefilter import SmartDupeFilter
from .events.alerts import logger
from .job.queue import RequestQueue


class Scheduler(Component, BaseScheduler):
    """Holds back what is parked, paced or banned, and survives a crash."""

    def __init__(self, crawler: Crawler) -> None:
        crawl = crawl_of(crawler)
        assert crawl.dispatcher
        self._intake, self._key_of = crawl.intake, crawl.identity.key
        self._admission, self._traps = crawl.policy.admission(), crawl.policy.admission([TRAPS])
        self._queue = crawl.queue
        self._dispatcher = crawl.dispatcher
        self._idling = crawl.idling
        self._storage = crawl.storage
        self._decisions = crawl.decisions
        self._resume = crawl.resume
        self._whole_feeds = crawl.whole_feeds
        self.df = build_from_crawler(load_object(crawler.settings["DUPEFILTER_CLASS"]), crawler)
        # Only our own judgement can be made in one step with the queueing.
        self._is_atomic = type(self.df).request_seen is SmartDupeFilter.request_seen
        self._signals = crawler.signals
        crawler.signals.connect(self._explain_stop, signals.spider_idle)

    def open(self, spider: Spider) -> Deferred[None] | None:
        self.spider = spider
        self._resume()
        self._dispatcher.open()
        opened: Deferred[None] | None = self.df.open()
        return opened

    def close(self, reason: str) -> Deferred[None] | None:
        self._idling.stop()
        with self._storage:
            # After a failure, the links of the pages in hand may not have been stored.
            if not self._storage.failure:
                self._dispatcher.settle()
                self._dispatcher.flush()
            self._dispatcher.close()
        self._storage.stop_background()
        if self._whole_feeds:
            self._whole_feeds.export()
        with self._storage:
            if self._storage.store.is_durable and (held := self._queue.waiting(HELD)):
                logger.info("%d requests are held in the store for a later run", held)
        closed: Deferred[None] | None = self.df.close(reason)
        return closed

    @property
    def dqs(self) -> RequestQueue | None:
        """Return the stored queue, if there is one, under the name that Scrapy's scheduler has."""
        return self._queue if self._storage.store.is_durable else None

    @property
    def mqs(self) -> RequestQueue | tuple[()]:
        return () if self._storage.store.is_durable else self._queue

    def __len__(self) -> int:
        return self._queue.waiting(QUEUED)

    def enqueue_request(self, request: Request) -> bool:
        """Ask the rules, and then mark the request as seen and queue it in one step."""
        try:
            if request.dont_filter:
                self._intake.settle_redirect(request)
            admit = self._admit if self._is_atomic else self._admit_by_other_dupefilter
            refusal = self._intake.link(request) or admit(request)
        except StoreError as error:
            self._storage.report(error)
            return False
        if refusal:
            self._refuse(request, refusal)
        return refusal is None

    def _admit(self, request: Request) -> Decision | None:
        refusal = self._intake.admit(request, self._admission, self._push)
        if not (refusal and refusal.rule == "pattern" and self._storage.store.is_shared):
            return refusal
        # The rule left it to us to ask whether this is the very URL that was let through.
        self._storage.store.ask_seen(
            self._key_of(request),
            lambda is_seen: self._refuse_later(request, DUPLICATE if is_seen else refusal),
        )
        return None

    def _admit_by_other_dupefilter(self, request: Request) -> Decision | None:
        candidate, refusal = self._intake.screen(request, self._traps)
        if refusal:
            return refusal
        try:
            if not request.dont_filter and self.df.request_seen(request):
                return DUPLICATE
        except Exception as error:  # its own store may be down, and Scrapy would lose the request
            message = "The dupefilter failed, so our own keys stand in for it: %r"
            self._decisions.say_once(logging.ERROR, message, error)
            return None if self._push(request, candidate, candidate.key) else DUPLICATE
        if not request.dont_filter:
            self._queue.mark(candidate.key, None)  # for the time when that dupefilter fails
        self._push(request, candidate, None)
        return None

    def _push(self, request: Request, candidate: Candidate, key: bytes | None) -> bool:
        if key and self._storage.store.background.is_running:  # the store answers later
            self._queue.offer(request, candidate, key, partial(self._answered, request, candidate))
            return True
        if entry := self._queue.push(request, candidate, key):
            self._answered(request, candidate, entry)
        return entry is not None

    def _answered(self, request: Request, candidate: Candidate, entry: Entry | None) -> None:
        if entry:
            self._queue.count("enqueued", entry)
            if candidate.note.role not in OURS:
                self._queue.count_unstored(entry)
        elif refusal := self._intake.refused(request, candidate, DUPLICATE, self._push):
            self._refuse_later(request, refusal)

    def _refuse(self, request: Request, refusal: Decision) -> None:
        if FILTER not in rule_named(refusal.rule).components:
            self._decisions.skip_once(request, refusal)
            return
        if self._is_atomic:
            self._decisions.announce(request, refusal)
        self.df.log(request, self.spider)

    def _refuse_later(self, request: Request, refusal: Decision) -> None:
        self._refuse(request, refusal)
        self._signals.send_catch_log(signals.request_dropped, request=request, spider=self.spider)

    def next_request(self) -> Request | None:
        if self._storage.failure:
            return None
        with self._storage:
            self._dispatcher.settle()
            if request := self._dispatcher.take():
                return request
            self._idling.look_further()
        self._idling.set_alarm()
        return None

    def has_pending_requests(self) -> bool:
        if not self._storage.failure:
            with self._storage:
                self._dispatcher.settle()
                return self._idling.has_more()
        return True  # never "finished" while the store is down, or the crawl stops for it

    def _explain_stop(self) -> None:
        if reason := self._dispatcher.unfinished_because():
            raise CloseSpider(reason)
