"""Stop following links into a site whose quota is spent."""

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest, NotConfigured
from scrapy.http import Response
from scrapy.spidermiddlewares.base import BaseSpiderMiddleware

from ..._stores.background import run_steps
from ..crawl import crawl_of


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
        candidate = self._reader.read(request)
        if not (refusal := self._quotas.refusal(candidate)):
            return request
        candidate.key = self._identity.key(request)
        is_duplicate = not candidate.dont_filter and self._is_seen(candidate)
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
                run_steps(self._quotas.on_turn(candidate := self._reader.read(request)))
                self._quotas.settle(candidate, is_sent=True)
