"""Stop following links into a site whose quota is spent."""

from __future__ import annotations

from typing import TYPE_CHECKING

from scrapy import signals
from scrapy.exceptions import IgnoreRequest, NotConfigured
from scrapy.spidermiddlewares.base import BaseSpiderMiddleware

from .dispatch import charge, over_quota
from .identity import Identity
from .keeper import start
from .meta import is_retry

if TYPE_CHECKING:
    from scrapy import Request
    from scrapy.crawler import Crawler
    from scrapy.http import Response


class QuotaMiddleware(BaseSpiderMiddleware):
    """A spider middleware. Quotas are charged later, as a request leaves the queue."""

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._runtime = runtime = start(crawler)
        if not runtime.quotas:
            raise NotConfigured
        self._unconfirmed: Request | None = None
        if not (runtime.has_scheduler or runtime.has_traps):
            crawler.signals.connect(self._scheduled, signals.request_scheduled)
            crawler.signals.connect(self._dropped, signals.request_dropped)
            crawler.signals.connect(self._confirm, signals.request_reached_downloader)

    def _is_refused(self, request: Request) -> bool:
        runtime = self._runtime
        site = runtime.site_of(request.url)
        limit = runtime.quotas.spent(site)
        if limit is None or is_retry(request):
            return False
        return runtime.herald.refuse(request, over_quota(limit, site))

    def get_processed_request(self, request: Request, response: Response | None) -> Request | None:
        runtime = self._runtime
        # A stored job keeps what is over, for a run with a higher quota.
        if runtime.store.is_durable or runtime.quotas.spent(runtime.site_of(request.url)) is None:
            return request
        is_seen = not request.dont_filter and runtime.part(Identity).is_seen(request)
        return request if is_seen or not self._is_refused(request) else None

    # With no part of ours nearer to the download, a request is charged as it is queued: once it
    # is clear that the dupefilter has not dropped it.

    def _scheduled(self, request: Request) -> None:
        self._confirm()
        with self._runtime.guarded():
            self._runtime.quotas.check(self._runtime.site_of(request.url))
        if self._is_refused(request):
            raise IgnoreRequest("Over quota")
        self._unconfirmed = request

    def _dropped(self, request: Request) -> None:
        if request is self._unconfirmed:
            self._unconfirmed = None

    def _confirm(self) -> None:
        request, self._unconfirmed = self._unconfirmed, None
        if request:
            with self._runtime.guarded():
                charge(self._runtime, request)
