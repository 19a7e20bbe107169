"""Pause a site that refuses us, and pace the requests that did not come through our scheduler."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from scrapy import signals
from scrapy.exceptions import CloseSpider, IgnoreRequest

from .._errors import StoreError
from .._sites.bans import retry_after
from . import engine
from .keeper import start
from .meta import annotate, mark_as_tried, note_of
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
        crawler.signals.connect(self._explain_stop, signals.spider_idle)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def _explain_stop(self) -> None:
        if self._runtime.pace.given_up:
            raise CloseSpider(GIVEN_UP)

    async def process_request(self, request: Request, spider: Spider | None = None) -> None:
        runtime = self._runtime
        if runtime.has_scheduler and request in runtime.part(Outlet).in_hand:
            return
        # Sleeping here holds one of Scrapy's download slots, which our scheduler avoids.
        site = runtime.site_of(request.url)
        while not runtime.failure:
            if site in runtime.pace.given_up:
                raise IgnoreRequest(f"{site} was given up")
            try:
                if not (wait := runtime.pace.wait(site)):
                    return
            except StoreError as error:
                runtime.report(error)
                wait = 1
            await engine.sleep(min(wait, 1))

    def process_response(
        self, request: Request, response: Response, spider: Spider | None = None
    ) -> Request | Response:
        runtime, config = self._runtime, self._runtime.config
        site = runtime.site_of(request.url)
        if response.status not in (429, 503):
            runtime.pace.answered(site)
            return response
        header, date = (response.headers.get(name, b"") for name in ("Retry-After", "Date"))
        asked = retry_after((header or b"").decode("latin-1"), (date or b"").decode("latin-1"))
        if (
            not config.ban_limit
            or "cached" in response.flags
            or (response.status == 503 and asked is None)
        ):
            return response
        runtime.herald.count("bans")
        with runtime.guarded():
            seconds = runtime.pace.refused(site, asked, str(response.status))
            if seconds == math.inf:
                runtime.herald.alert(
                    "given_up",
                    site,
                    f"{site} is given up: it keeps answering {response.status}",
                )
            else:
                runtime.herald.alert(
                    "ban",
                    site,
                    f"{site} answered {response.status}, and is paused for {seconds:g} s",
                )
        waits = note_of(request).get("waits", 0)
        # One URL that always refuses, on a site that otherwise answers, is left to retries.
        if self._is_handled(request, response.status) or waits > 4 * config.ban_limit:
            return response
        again = request.replace(dont_filter=True)
        mark_as_tried(again)
        annotate(again, waits=waits + 1)
        return again

    def _is_handled(self, request: Request, status: int) -> bool:
        """The spider has asked to see such an answer for itself."""
        spider, meta = self._runtime.crawler.spider, request.meta
        wanted = meta.get("handle_httpstatus_list", getattr(spider, "handle_httpstatus_list", ()))
        return bool(meta.get("dont_retry") or status in wanted)
