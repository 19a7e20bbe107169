"""Stop following links into a site whose quota is spent."""

from __future__ import annotations

from typing import TYPE_CHECKING

from scrapy import signals
from scrapy.exceptions import IgnoreRequest, NotConfigured
from scrapy.spidermiddlewares.base import BaseSpiderMiddleware

from ..._stores.background import run_steps
from ..crawl import crawl_of

if TYPE_CHECKING:
    from scrapy import Request
    from scrapy.crawler import Crawler
    from scrapy.http import Response


class QuotaMiddleware(BaseSpiderMiddleware):
    """Drops a spider's links over a quota. They are charged later, as they leave the queue."""

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        crawl = crawl_of(crawler)
        if not crawl.quotas:
            raise NotConfigured
        self._reader = crawl.reader
        self._identity = crawl.identity
        self._is_seen = crawl.context.is_seen
        self._quotas = crawl.quotas
        self._decisions = crawl.decisions
        self._storage = crawl.storage
        self._unconfirmed: Request | None = None
        if not (crawl.installed.scheduler or crawl.installed.traps):
            crawler.signals.connect(self._scheduled, signals.request_scheduled)
            crawler.signals.connect(self._dropped, signals.request_dropped)
            crawler.signals.connect(self._confirm, signals.request_reached_downloader)

    def get_processed_request(self, request: Request, response: Response | None) -> Request | None:
        if self._storage.store.is_durable:  # it keeps what is over, for a run with a higher quota
            return request
        one = self._reader.read(request)
        if not (refusal := self._quotas.refusal(one)):
            return request
        one.key = self._identity.key(request)
        is_duplicate = not one.dont_filter and self._is_seen(one)
        return request if is_duplicate or not self._decisions.skip_once(request, refusal) else None

    # With no part of ours nearer to the download, a request is charged as it is queued: once it
    # is clear that the dupefilter has not dropped it.

    def _scheduled(self, request: Request) -> None:
        self._confirm()
        refusal = None
        with self._storage:
            refusal = self._quotas.refusal(self._reader.read(request), asks_store=True)
        if refusal and self._decisions.skip_once(request, refusal):
            raise IgnoreRequest("Over quota")
        self._unconfirmed = request

    def _dropped(self, request: Request) -> None:
        if request is self._unconfirmed:
            self._unconfirmed = None

    def _confirm(self) -> None:
        request, self._unconfirmed = self._unconfirmed, None
        if request:
            with self._storage:
                run_steps(self._quotas.on_turn(one := self._reader.read(request)))
                self._quotas.settle(one, is_sent=True)
