"""Take a last look at requests that bypassed our scheduler, and read our own answers."""

from scrapy import Request, Spider
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response

from ..._policy.note import EXPERIMENT, UNDELIVERED, note_in
from ..component import Component
from ..crawl import crawl_of
from ..own_requests import ignore
from .bypass import Bypass, Skipped


class TrapMiddleware(Component):
    """Turns on the deny list and the trap rules, which are asked as a request is queued."""

    def __init__(self, crawler: Crawler) -> None:
        crawl = crawl_of(crawler)
        self._in_hand = crawl.dispatcher.in_hand if crawl.dispatcher else {}
        self._bypass = Bypass(crawler, crawl)
        self._responses = crawl.responses
        self._has_rounds = crawl.config.recrawl

    async def process_request(self, request: Request, spider: Spider | None = None) -> None:
        if self._has_rounds:  # a round asks the site, and not a cache, what has changed
            request.meta["dont_cache"] = True
        if request not in self._in_hand:
            await self._bypass.clear(request)

    def process_response(
        self, request: Request, response: Response, spider: Spider | None = None
    ) -> Response:
        """Read the answers to our own requests here, before any signal tells of them."""
        if note_in(request.meta).role in (EXPERIMENT, UNDELIVERED):
            self._responses.received(response, request)
            request.errback = ignore
            raise Skipped("A request of our own")
        return response

    def process_exception(
        self, request: Request, exception: Exception, spider: Spider | None = None
    ) -> None:
        if isinstance(exception, IgnoreRequest):
            self._bypass.refund(request)
        if not isinstance(exception, Skipped):
            self._responses.failed(request, exception)
