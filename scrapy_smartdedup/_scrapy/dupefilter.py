"""The dupefilter: aliases, seen requests, patterns and, under another scheduler, parking."""

from __future__ import annotations

import logging
import os
from collections.abc import Callable
from typing import TYPE_CHECKING

from scrapy import signals
from scrapy.dupefilters import BaseDupeFilter
from scrapy.utils.request import referer_str

from .._decision import DROP, DUPLICATE, Decision
from .._errors import StoreError
from .._patterns.filter import UNREADABLE_BODY
from .._patterns.queries import MAX_PAIRS
from .._urls.canonical import Url
from .._urls.display import shown
from .._urls.keys import KEY_BYTES, key_of
from . import engine
from .identity import Identity
from .keeper import Keeper, start
from .legacy import LegacySeen, clear_job
from .lodger import Lodger
from .meta import NOTE, SWITCH, is_retry, note_of, redirects_of
from .pages import Pages
from .parking import Parking

if TYPE_CHECKING:
    from scrapy import Request, Spider
    from scrapy.crawler import Crawler
    from typing_extensions import Self

logger = logging.getLogger("scrapy_smartdedup")

Mark = Callable[[bytes, "float | None"], bool]
_SPECIAL = frozenset({"redirect_urls", "verbatim_url", SWITCH})
_RETURNS = 3  # times that redirects may lead to one URL: a cookie or a login, but not a loop


def _shown(request: Request) -> str:
    return f"<{request.method} {shown(request.url)}>"


class SmartDupeFilter(BaseDupeFilter):
    def __init__(self, crawler: Crawler) -> None:
        self._runtime = runtime = start(crawler)
        self._herald = runtime.herald
        self._identity = runtime.part(Identity)
        self._parking = runtime.part(Parking)
        self._lodger = None if runtime.has_scheduler else runtime.part(Lodger)
        self._legacy = LegacySeen.find(runtime)
        self._recent = runtime.recent
        self._refusal: Decision | None = None  # for `log`, as Scrapy counts there
        self._debug = crawler.settings.getbool("DUPEFILTER_DEBUG")
        self._logs_first = True
        config = runtime.config
        self._is_usual = not (self._identity.is_custom or config.dry_run or self._legacy)
        self._has_engine = engine.engine_of(crawler) is not None
        self._parks = bool(self._lodger and self._has_engine and self._parking.evidence)
        self._mark = runtime.store.seen.add
        runtime.on_steering.append(self._recent.clear)
        if not runtime.has_scheduler:
            crawler.signals.connect(self._bypassed, signals.request_scheduled)
        if runtime.patterns:
            if not config.allowed_hosts:
                spider = crawler.spider or crawler.spidercls
                runtime.patterns.limit_hosts(getattr(spider, "allowed_domains", None) or ())
            logger.info(
                "%s mode keeps one URL per route, and drops other real pages on purpose. "
                "To keep every page, use SMART_DEDUP_MODE = 'adaptive'",
                config.mode,
            )
        if self._has_engine and not (runtime.has_scheduler and runtime.has_traps):
            logger.info(
                "SmartDupeFilter runs without some of its parts. scrapy_smartdedup.Addon "
                "and its scheduler add trap rules, quotas, rate limits, a second look at each "
                "request before its download, and a queue that survives a crash"
            )

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    @classmethod
    def from_spider(cls, spider: Spider) -> Self:
        """As scrapy-redis's scheduler builds it."""
        return cls.from_crawler(spider.crawler)

    def request_seen(self, request: Request) -> bool:
        return not self._admit(request, self._mark)

    def _admit(self, request: Request, mark: Mark) -> bool:
        """`mark` notes a key and says whether it was new. Our scheduler queues in that step."""
        if self._lodger and request is self._lodger.returning:
            return True
        meta = request.meta
        is_plain = self._is_usual and request.method == "GET" and not request.body
        if meta and not _SPECIAL.isdisjoint(meta):
            is_plain = False
        self._refusal = DUPLICATE
        try:
            is_fetched = self._recent.get(request.url) if is_plain else None
            if is_fetched is None and self._judge(request, mark, is_plain):
                return True
            if not is_fetched and NOTE in meta and self._parking.evidence:
                self._found_again(request)
        except StoreError as error:
            self._runtime.report(error)
            return True  # fetching twice is the lesser harm
        return False

    def _judge(self, request: Request, mark: Mark, is_plain: bool) -> bool:
        runtime, raw = self._runtime, request.url
        config, url = runtime.config, runtime.parse(raw)
        is_exempt = bool(runtime.lists.allow or not is_plain) and runtime.is_exempt(request)
        max_age = config.max_age(raw) if config.revisit_after else None
        if is_plain and max_age is None and len(raw) < 500:
            self._recent.put(raw, False)
        self._note(url)
        if config.dry_run:
            return self._rehearse(request, url, mark)
        if not is_plain and redirects_of(request):
            return self._follow(request, mark, max_age)
        # What a pattern drops is not marked as seen, so memory grows with routes, not URLs.
        refusal = self._pattern_drop(request, url) if runtime.patterns and not is_exempt else None
        if refusal and (max_age is None or not self._identity.is_seen(request)):
            self._refusal = refusal
            return False
        if self._legacy and max_age is None and self._legacy.has(request):
            return False
        key = key_of(url.text) if is_plain and not is_exempt else self._identity.key(request)
        if self._parks and self._park(request, key):
            return False
        return mark(key, max_age)

    def _note(self, url: Url) -> None:
        if not url.host:
            self._herald.count("exact/url")
        elif self._parking.evidence:
            self._parking.evidence.of(url).survey.found(url)

    def _park(self, request: Request, key: bytes) -> bool:
        """Under another scheduler, a request is judged as it is queued."""
        objection = self._parking.objection(request)
        if objection and self._lodger and self._lodger.park(request, key, objection, if_new=True):
            self._refusal = None
        return objection is not None

    def _pattern_drop(self, request: Request, url: Url) -> Decision | None:
        patterns = self._runtime.patterns
        if not patterns or not url.host:
            return None
        any_host = bool(patterns.allowed_hosts) and "allow_offsite" in request.meta
        decision = patterns.judge(url, request.method, request.body, any_host=any_host)
        if decision is UNREADABLE_BODY:
            self._herald.count("exact/body")
        if len(url.pairs) > MAX_PAIRS:
            self._herald.count("exact/parameters")
        return decision if decision.action == DROP else None

    def _follow(self, request: Request, mark: Mark, max_age: float | None) -> bool:
        """A redirect is never lost as a duplicate, or a pattern's twin, of what led to it."""
        hops, key = redirects_of(request), self._identity.key(request)
        self._pattern_drop(request, self._runtime.parse(request.url))
        is_refetched = note_of(request).get("end") == key.hex()
        if is_refetched or any(self._identity.key(request, hop) == key for hop in hops):
            is_followed = hops.count(request.url) < _RETURNS
            if is_followed:
                mark(os.urandom(KEY_BYTES), None)  # a key of its own gets it queued
            else:
                self._refusal = Decision(DROP, "redirect_loop", None, len(hops))
        else:
            is_followed = mark(key, max_age)
        self._runtime.part(Pages).redirected(request, is_followed=is_followed)
        return is_followed

    def _rehearse(self, request: Request, url: Url, mark: Mark) -> bool:
        """A dry run drops what Scrapy would, and notes on the rest what we would have done."""
        runtime = self._runtime
        if not mark(key_of("stock " + self._identity.stock_key(request).hex()), None):
            return False
        is_new = self._mark(self._identity.key(request), None)
        if not redirects_of(request):
            objection = None if runtime.is_exempt(request) else self._pattern_drop(request, url)
            if objection := objection if is_new else DUPLICATE:
                self._herald.skip(request, objection)
        return True

    def _found_again(self, request: Request) -> None:
        evidence, link = self._parking.evidence, self._parking.link_of(request)
        if not (evidence and link.url.host and link.parent):
            return
        survey = evidence.of(link.url).survey
        if survey.verdict(link.url) is not None:
            if request.url in self._recent:
                self._recent[request.url] = True
            return
        # Its earlier twin stands in for it, so that must not stay parked where this one would not.
        if redirects_of(request) or not self._parking.may_park(request):
            survey.insist(link.url)
        else:
            survey.found_again(link)

    def _bypassed(self, request: Request) -> None:
        """A request with `dont_filter` passes us by, yet a link back to it is a duplicate."""
        runtime = self._runtime
        if not request.dont_filter or is_retry(request):
            return
        url = runtime.parse(request.url)
        self._herald.count("dont_filter")
        with runtime.guarded():
            if redirects_of(request):
                runtime.part(Pages).redirected(request, is_followed=True)
            self._note(url)
            self._pattern_drop(request, url)
            if not runtime.has_scheduler:  # ours marks it as it queues it
                runtime.store.seen.add(
                    self._identity.key(request), runtime.config.max_age(request.url)
                )

    def log(self, request: Request, spider: Spider) -> None:
        if refusal := self._refusal:
            is_duplicate = refusal.rule == "pattern" and self._identity.is_seen(request)
            self._herald.announce(request, DUPLICATE if is_duplicate else refusal)
        if self._debug:
            message = "Filtered duplicate request: %(request)s (referer: %(referer)s)"
            args = {"request": _shown(request), "referer": shown(referer_str(request) or "None")}
            logger.debug(message, args, extra={"spider": spider})
        elif self._logs_first:
            self._logs_first = False
            message = (
                "Filtered duplicate request: %(request)s - no more duplicates will be shown "
                "(see DUPEFILTER_DEBUG to show all duplicates)"
            )
            logger.debug(message, {"request": _shown(request)}, extra={"spider": spider})
        self._herald.stats.inc_value("dupefilter/filtered")

    def close(self, reason: str) -> None:
        if not self._has_engine:  # with an engine, its `spider_closed` signal follows
            self._runtime.part(Keeper).close(reason)

    def clear(self) -> None:
        """scrapy-redis's scheduler calls this as it empties its queue."""
        clear_job(self._runtime, self._runtime.part(Keeper).worker)
        self._recent.clear()
