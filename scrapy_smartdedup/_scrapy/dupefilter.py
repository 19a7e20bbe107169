"""Filter duplicates and patterns and, under another scheduler, park requests."""

from __future__ import annotations

from scrapy import Request, Spider
from scrapy.crawler import Crawler
from scrapy.dupefilters import BaseDupeFilter
from scrapy.utils.request import referer_str

from .._errors import StoreError
from .._policy.candidate import Candidate
from .._policy.decision import Decision
from .._policy.rule import FILTER
from .._routes.rule import Routes
from .._urls.display import shown
from .component import Component
from .crawl import crawl_of
from .events.alerts import logger
from .job.scrapy_redis import clear_job
from .unstable import internals


class SmartDupeFilter(Component, BaseDupeFilter):
    """Works alone in every mode. Our scheduler asks the same rules without calling it."""

    def __init__(self, crawler: Crawler) -> None:
        crawl = crawl_of(crawler)
        assert crawler.stats is not None
        self._stats = crawler.stats
        self._intake = crawl.intake
        self._admission = crawl.policy.admission([FILTER])
        self._recent_links = crawl.planner.recent_links
        self._other = crawl.other_scheduler
        self._storage = crawl.storage
        self._decisions = crawl.decisions
        self._worker = crawl.worker
        self._close = crawl.closing.close
        self._has_engine = internals.engine_of(crawler) is not None
        self._refusal: Decision | None = None  # for `log`, as Scrapy counts there
        self._debug = crawler.settings.getbool("DUPEFILTER_DEBUG")
        self._logs_first = True
        if routes := crawl.policy.get(Routes):
            if not crawl.config.allowed_hosts:
                spider = crawler.spider or crawler.spidercls
                routes.patterns.limit_hosts(getattr(spider, "allowed_domains", None) or ())
            logger.info(
                "%s mode keeps one URL per route, and drops other real pages on purpose. "
                "To keep every page, use SMART_DEDUP_MODE = 'adaptive'",
                crawl.config.mode,
            )
        if self._has_engine and not (crawl.installed.scheduler and crawl.installed.traps):
            logger.info(
                "SmartDupeFilter runs without some of its parts. scrapy_smartdedup.Addon "
                "and its scheduler add trap rules, quotas, rate limits, a second look at each "
                "request before its download, and a queue that survives a crash"
            )

    @classmethod
    def from_spider(cls, spider: Spider) -> SmartDupeFilter:
        """Build it as scrapy-redis's scheduler does."""
        return cls.from_crawler(spider.crawler)

    def request_seen(self, request: Request) -> bool:
        """Return whether to drop the request. It never raises, as Scrapy would lose the request."""
        other = self._other
        if other and request is other.returning:
            return False
        try:
            self._refusal = self._intake.admit(
                request, self._admission, other.accept if other else self._mark
            )
        except StoreError as error:
            self._storage.report(error)
            return False  # fetching twice is the lesser harm
        return self._refusal is not None or bool(other and request is other.parked)

    def _mark(self, request: Request, candidate: Candidate, key: bytes | None) -> bool:
        return key is None or self._storage.store.seen.add(key, candidate.max_age)

    def log(self, request: Request, spider: Spider) -> None:
        if self._refusal:
            self._decisions.announce(request, self._refusal)
            self._refusal = None
        if self._debug or self._logs_first:
            self._logs_first = False
            rest = f"(referer: {shown(referer_str(request) or 'None')})"
            if not self._debug:
                rest = "- no more duplicates will be shown "
                rest += "(see DUPEFILTER_DEBUG to show all duplicates)"
            message = "Filtered duplicate request: <%s %s> %s"
            logger.debug(
                message, request.method, shown(request.url), rest, extra={"spider": spider}
            )
        self._stats.inc_value("dupefilter/filtered")

    def close(self, reason: str) -> None:
        if not self._has_engine:  # with an engine, its `spider_closed` signal follows
            self._close(reason)

    def clear(self) -> None:
        """Empty the job, as scrapy-redis's scheduler empties its queue."""
        clear_job(self._storage, self._worker)
        self._recent_links.clear()
