"""Drop a link to a page that is fetched, or sure to be, before Scrapy spends more on it."""

from collections.abc import AsyncIterator, Iterable, Iterator
from typing import Any

from scrapy import Request, Spider, signals
from scrapy.crawler import Crawler
from scrapy.downloadermiddlewares.offsite import OffsiteMiddleware
from scrapy.exceptions import NotConfigured
from scrapy.http import Response

from ...signals import decision_made
from ..component import Component
from ..crawl import crawl_of
from ..job.opening import has_only_known_parts
from ..unstable import internals

_SEE_EACH_LINK = ("DUPEFILTER_DEBUG", "DEPTH_LIMIT", "DEPTH_STATS_VERBOSE")


class DuplicateMiddleware(Component):
    """Drops repeats in a spider's output, and stands aside if anything could notice.

    Most links are repeats, and each would pass every middleware and two signals to be dropped.
    """

    def __init__(self, crawler: Crawler) -> None:
        crawl, settings = crawl_of(crawler), crawler.settings
        is_watched = any(
            str(settings.get(name)) not in ("0", "False", "None") for name in _SEE_EACH_LINK
        )
        config = crawl.config
        if (
            is_watched
            or config.recrawl
            or config.log_duplicates
            or not has_only_known_parts(settings)
        ):
            raise NotConfigured
        assert crawler.stats is not None
        self._crawler = crawler
        self._stats = crawler.stats
        self._is_settled = crawl.intake.is_settled
        self._decisions = crawl.decisions

    def process_spider_output(
        self, response: Response, result: Iterable[Any], spider: Spider | None = None
    ) -> Iterator[Any]:
        is_free = self._is_unheard()
        yield from (one for one in result if not (is_free and self._drops(one, response)))

    async def process_spider_output_async(
        self, response: Response, result: AsyncIterator[Any], spider: Spider | None = None
    ) -> AsyncIterator[Any]:
        is_free = self._is_unheard()
        async for one in result:
            if not (is_free and self._drops(one, response)):
                yield one

    def _is_unheard(self) -> bool:
        crawler = self._crawler
        owners = internals.receiver_owners(crawler, signals.request_scheduled)
        return all(type(owner) is OffsiteMiddleware for owner in owners) and not any(
            internals.has_receivers(crawler, one)
            for one in (signals.request_dropped, decision_made)
        )

    def _drops(self, output: Any, response: Response) -> bool:
        if not (isinstance(output, Request) and self._is_settled(output)):
            return False
        self._decisions.count_duplicate()
        self._stats.inc_value("dupefilter/filtered")
        if "depth" in response.meta:  # as `DepthMiddleware` would have
            self._stats.max_value("request_depth_max", response.meta["depth"] + 1)
        return True
