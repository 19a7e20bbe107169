"""The scheduler: a request stays in the store until its callback's output has been handled."""

from __future__ import annotations

import logging
from typing import TYPE_CHECKING

from scrapy import signals
from scrapy.core.scheduler import BaseScheduler
from scrapy.exceptions import CloseSpider
from scrapy.utils.misc import build_from_crawler, load_object

from .._policy.policy import is_for_dupefilter
from .events.alerts import logger
from .job.queue import RequestQueue
from .crawl import crawl_of
from .._policy.decision import Decision
from .._errors import StoreError
from .._stores.base import HELD, QUEUED
from .dupefilter import SmartDupeFilter

if TYPE_CHECKING:
    from scrapy import Request, Spider
    from scrapy.crawler import Crawler
    from twisted.internet.defer import Deferred
    from typing_extensions import Self


class Scheduler(BaseScheduler):
    """Holds back what is parked, paced or banned, and survives a crash."""

    def __init__(self, crawler: Crawler) -> None:
        crawl = crawl_of(crawler)
        assert crawl.dispatcher
        self._enqueuer = crawl.enqueuer
        self._queue = crawl.queue
        self._dispatcher = crawl.dispatcher
        self._idling = crawl.idling
        self._storage = crawl.storage
        self._decisions = crawl.decisions
        self._alerts = crawl.alerts
        self._resume = crawl.resume
        self._whole_feeds = crawl.whole_feeds
        self.df = build_from_crawler(load_object(crawler.settings["DUPEFILTER_CLASS"]), crawler)
        # Only our own judgement can be made in one step with the queueing.
        self._is_atomic = type(self.df).request_seen is SmartDupeFilter.request_seen
        self._signals = crawler.signals
        self._enqueuer.on_refused_later = self._refuse_later
        crawler.signals.connect(self._explain_stop, signals.spider_idle)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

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
        try:
            if self._is_atomic:
                refusal = self._enqueuer.enqueue(request)
            else:
                refusal = self._enqueuer.enqueue_if(request, self._is_new)
        except StoreError as error:
            self._storage.report(error)
            return False
        if refusal:
            self._refuse(request, refusal)
        return refusal is None

    def _refuse(self, request: Request, refusal: Decision) -> None:
        if not is_for_dupefilter(refusal):
            self._decisions.skip_once(request, refusal)
            return
        if self._is_atomic:
            self._decisions.announce(request, refusal)
        self.df.log(request, self.spider)

    def _refuse_later(self, request: Request, refusal: Decision) -> None:
        self._refuse(request, refusal)
        self._signals.send_catch_log(signals.request_dropped, request=request, spider=self.spider)

    def _is_new(self, request: Request) -> bool | None:
        try:
            return not self.df.request_seen(request)
        except Exception as error:  # its own store may be down, and Scrapy would lose the request
            message = "The dupefilter failed, so our own keys stand in for it: %r"
            self._alerts.say_once(logging.ERROR, message, error)
            return None

    def next_request(self) -> Request | None:
        if self._storage.failure:
            return None
        with self._storage:
            self._dispatcher.settle()
            if taken := self._dispatcher.take():
                self._enqueuer.count("dequeued", taken[0])
                return taken[1]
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
