"""Pause a site that refuses us, and pace the requests that did not come through our scheduler."""

from weakref import WeakSet

from scrapy import Request, Spider, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import CloseSpider, IgnoreRequest
from scrapy.http import Response
from scrapy.http.request import NO_CALLBACK

from ..._limits.rule import GIVEN_UP
from ..component import Component
from ..crawl import crawl_of
from ..unstable import internals
from .backoff import Backoff, send_again

_LOOK_AGAIN = 1  # seconds at most between looks at a wait, which an operator may end


class PaceMiddleware(Component):
    """Paces downloads. It must see a response before `RetryMiddleware` does."""

    def __init__(self, crawler: Crawler) -> None:
        crawl = crawl_of(crawler)
        self._crawler = crawler
        self._parse = crawl.parse
        self._site_of = crawl.site_of
        self._pace = crawl.pace
        self._backoff = Backoff(
            crawler,
            crawl.config.ban_limit,
            crawl.pace,
            crawl.alerts,
            crawl.storage,
            crawl.decisions.count,
        )
        self._dispatcher = crawl.dispatcher
        self._storage = crawl.storage
        self._put_back: WeakSet[Request] = WeakSet()
        self._is_leaving = False
        crawler.signals.connect(self._explain_stop, signals.spider_idle)

    def _explain_stop(self) -> None:
        if self._pace.given_up:
            raise CloseSpider(GIVEN_UP)

    async def process_request(
        self, request: Request, spider: Spider | None = None
    ) -> Request | None:
        site = self._site_of(host := self._parse(request.url).host)
        if self._dispatcher and request in self._dispatcher.in_hand:
            # While it waited for robots.txt, a pause may have begun, or that was given up.
            must_wait = (
                self._pace.owes_turn(host) or self._is_leaving or self._pace.ban_left(site, host)
            )
            return send_again(request) if must_wait else None
        # Sleeping here holds one of Scrapy's download slots, which our scheduler avoids.
        while not (self._is_leaving or self._storage.failure):
            if site in self._pace.given_up:
                raise IgnoreRequest(f"{site} was given up")
            wait: float = _LOOK_AGAIN
            with self._storage:
                wait = self._pace.wait(site, host)
            if not wait:
                break
            self._is_leaving = wait >= _LOOK_AGAIN and internals.is_closing(self._crawler)
            if not self._is_leaving:
                await internals.sleep(min(wait, _LOOK_AGAIN))
        return self._leave_for_later(request) if self._is_leaving else None

    def _leave_for_later(self, request: Request) -> Request:
        """Put a request back, as a crawl that was told to stop must not wait out a long pause."""
        if self._dispatcher:
            if not request.meta.get("dont_obey_robotstxt"):
                self._dispatcher.keeps_requests = True  # among them is the page that wanted this
        elif request.callback is not NO_CALLBACK and request not in self._put_back:
            self._put_back.add(again := send_again(request))
            return again
        raise IgnoreRequest("The crawl is closing")

    def process_response(
        self, request: Request, response: Response, spider: Spider | None = None
    ) -> Request | Response:
        site = self._site_of(self._parse(request.url).host)
        return self._backoff.answer(site, request, response)
