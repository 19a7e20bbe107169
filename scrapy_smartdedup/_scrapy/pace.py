"""Pause a site that refuses us, and pace the requests that did not come through our scheduler."""

from __future__ import annotations

import math
import time
from typing import TYPE_CHECKING
from weakref import WeakSet

from scrapy import signals
from scrapy.exceptions import CloseSpider, IgnoreRequest

from .._errors import StoreError
from .._sites.bans import retry_after
from . import engine
from .keeper import start
from .meta import annotate, is_page, mark_as_tried, note_of
from .outlet import GIVEN_UP, Outlet

if TYPE_CHECKING:
    from scrapy import Request, Spider
    from scrapy.crawler import Crawler
    from scrapy.http import Response
    from typing_extensions import Self


class PaceMiddleware:
    """A downloader middleware. It must see a response before `RetryMiddleware` does."""

    def __init__(self, crawler: Crawler) -> None:
        self._runtime = start(crawler)
        self._put_back: WeakSet[Request] = WeakSet()
        self._is_leaving = False
        crawler.signals.connect(self._explain_stop, signals.spider_idle)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def _explain_stop(self) -> None:
        if self._runtime.pace.given_up:
            raise CloseSpider(GIVEN_UP)

    async def process_request(
        self, request: Request, spider: Spider | None = None
    ) -> Request | None:
        runtime = self._runtime
        site, host = runtime.site_of(request.url), runtime.parse(request.url).host
        if runtime.has_scheduler and request in runtime.part(Outlet).in_hand:
            # While it waited for robots.txt, a pause may have begun, or that was given up.
            must_wait = self._is_leaving or runtime.pace.ban_left(site, host)
            return self._again(request) if must_wait else None
        if self._is_leaving:
            return self._leave_for_later(request)
        # Sleeping here holds one of Scrapy's download slots, which our scheduler avoids.
        while not runtime.failure:
            if site in runtime.pace.given_up:
                raise IgnoreRequest(f"{site} was given up")
            try:
                if not (wait := runtime.pace.wait(site, host)):
                    break
            except StoreError as error:
                runtime.report(error)
                wait = 1
            if wait >= 1 and engine.is_closing(runtime.crawler):
                return self._leave_for_later(request)
            await engine.sleep(min(wait, 1))
        return None

    def _leave_for_later(self, request: Request) -> Request:
        """The crawl was told to stop, and must not wait out a long pause."""
        runtime, self._is_leaving = self._runtime, True
        if is_page(request) and not runtime.has_scheduler and request not in self._put_back:
            self._put_back.add(again := self._again(request))
            return again
        if runtime.has_scheduler and not request.meta.get("dont_obey_robotstxt"):
            runtime.part(Outlet).keeps_requests = True  # among them is the page that wanted this
        raise IgnoreRequest("The crawl is closing")

    def _again(self, request: Request) -> Request:
        """The same request, which uses no retry and no more of a quota."""
        again = request.replace(dont_filter=True)
        mark_as_tried(again)
        annotate(again, waits=note_of(request).get("waits", 0))
        return again

    def process_response(
        self, request: Request, response: Response, spider: Spider | None = None
    ) -> Request | Response:
        runtime, limit = self._runtime, self._runtime.config.ban_limit
        site = runtime.site_of(request.url)
        if response.status not in (429, 503):
            runtime.pace.answered(site)
            return response
        header, date = (response.headers.get(name, b"") for name in ("Retry-After", "Date"))
        asked = retry_after((header or b"").decode("latin-1"), (date or b"").decode("latin-1"))
        if not limit or "cached" in response.flags or (response.status == 503 and asked is None):
            return response
        note = note_of(request)
        waits, since = note.get("waits", 0), note.get("refused_at", time.time())
        if waits >= limit and runtime.pace.has_recovered(site, since):
            return response  # one URL that always refuses, on a site that answers: left to retries
        with runtime.guarded():
            self._pause(site, asked, response.status)
        if self._is_handled(request, response.status):
            return response
        again = self._again(request)
        annotate(again, waits=waits + 1, refused_at=since)
        # Other requests go first, to show whether it is the site that refuses or this URL.
        again.priority -= 10 ** min(waits, 6)
        return again

    def _pause(self, site: str, asked: float | None, status: int) -> None:
        herald, pace = self._runtime.herald, self._runtime.pace
        herald.count("bans")
        was_given_up = site in pace.given_up
        if (seconds := pace.refused(site, asked, str(status))) < math.inf:
            herald.alert("ban", site, f"{site} answered {status}, and is paused for {seconds:g} s")
        elif not was_given_up:
            message = f"{site} is given up: it keeps answering {status}"
            herald.alert("given_up", site, message, always_logged=True)

    def _is_handled(self, request: Request, status: int) -> bool:
        """The spider has asked to see such an answer for itself."""
        spider, meta = self._runtime.crawler.spider, request.meta
        wanted = meta.get("handle_httpstatus_list", getattr(spider, "handle_httpstatus_list", ()))
        return bool(meta.get("dont_retry") or status in wanted)
