"""The deny list and the trap rules, and a last look at requests that bypassed our scheduler."""

from __future__ import annotations

from typing import TYPE_CHECKING

from scrapy.exceptions import IgnoreRequest

from .._crawl.bypass import Skipped
from .._crawl.wiring import crawl_of

if TYPE_CHECKING:
    from scrapy import Request, Spider
    from scrapy.crawler import Crawler
    from typing_extensions import Self


class TrapMiddleware:
    """A downloader middleware. Its rules are asked as a request is queued."""

    def __init__(self, crawler: Crawler) -> None:
        crawl = crawl_of(crawler)
        self._in_hand = crawl.dispatcher.in_hand if crawl.dispatcher else {}
        self._bypass = crawl.bypass
        self._responses = crawl.responses

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    async def process_request(self, request: Request, spider: Spider | None = None) -> None:
        if request not in self._in_hand:
            await self._bypass.clear(request)

    def process_exception(
        self, request: Request, exception: Exception, spider: Spider | None = None
    ) -> None:
        if isinstance(exception, IgnoreRequest):
            self._bypass.refund(request)
        if not isinstance(exception, Skipped):
            self._responses.failed(request, exception)
