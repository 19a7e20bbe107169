"""What the components of one crawler share. Whichever is built first creates it."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeVar

from .._bounded import Bounded
from .._content.evidence import Evidence
from .._content.rules import read_rules
from .._errors import StoreDown, StoreEmptied, StoreError
from .._patterns.filter import PatternFilter
from .._settings.config import Config, misspellings
from .._sites.names import site_namer
from .._sites.pace import Pace
from .._sites.quotas import Quotas
from .._stores.learners import Learners
from .._traps.chains import Chains
from .._traps.lists import Lists
from .._urls.cache import CachedParser
from . import engine
from .herald import Herald
from .meta import SWITCH
from .opening import is_set_to, open_store

if TYPE_CHECKING:
    from scrapy import Request
    from scrapy.crawler import Crawler

logger = logging.getLogger("scrapy_smartdedup")

P = TypeVar("P")
_ATTRIBUTE = "_smart_dedup_runtime"


class Runtime:
    def __init__(self, crawler: Crawler) -> None:
        settings = crawler.settings
        self.crawler = crawler
        self.config = config = Config.read(settings)
        for warning in misspellings(settings):
            logger.warning("%s", warning)
        self.parser = CachedParser(config.aliases())
        self.parse = self.parser.parse
        self.lists = Lists(config)
        self.chains = Chains(config.trap_limits)
        self.site_of_host = site_namer(config.site)
        self.has_dupefilter = is_set_to(settings, "DUPEFILTER_CLASS", "scrapy_smartdedup")
        self.has_scheduler = is_set_to(settings, "SCHEDULER", "scrapy_smartdedup")
        self.has_traps = False
        rules = read_rules(config.rules) if config.rules else []

        self.store = store = open_store(crawler, config)
        try:
            self.herald = Herald(crawler, config, store.board, self.site_of)
        except Exception:
            store.close()
            raise
        self.quotas = Quotas(config, store.board)
        self.pace = Pace(config, store.board)
        self.patterns = PatternFilter(config, store.journal) if config.uses_patterns else None
        reads_pages = config.mode == "adaptive" or config.drop_repeats or config.dry_run
        # One journal has room for one kind of learner.
        journal = None if self.patterns else store.journal
        self.evidence = Evidence(self.parser, journal, rules) if reads_pages else None

        # The URLs of plain GETs that were judged lately, and whether each is known to be fetched.
        self.recent: Bounded[str, bool] = Bounded(50_000)
        self.on_steering: list[Callable[[], None]] = []
        self.failure: StoreError | None = None
        self.is_down = False
        self._parts: dict[Any, Any] = {}

    @classmethod
    def of(cls, crawler: Crawler) -> Runtime:
        runtime: Runtime | None = getattr(crawler, _ATTRIBUTE, None)
        if runtime is None:
            setattr(crawler, _ATTRIBUTE, runtime := cls(crawler))
        return runtime

    def part(self, make: Callable[[Runtime], P]) -> P:
        """The crawler's one instance of a part that several components use."""
        if make not in self._parts:
            self._parts[make] = make(self)
        found: P = self._parts[make]
        return found

    def site_of(self, url: str) -> str:
        return self.site_of_host(self.parse(url).host)

    def is_exempt(self, request: Request) -> bool:
        """No heuristic touches this request."""
        if request.dont_filter or not request.meta.get(SWITCH, True):
            return True
        return bool(self.lists.allow) and self.lists.allows(request.url)

    @property
    def learners(self) -> list[Learners[Any]]:
        return [part.sites for part in (self.patterns, self.evidence) if part]

    def save(self) -> None:
        """Requests first: a pattern must not be known as kept before its request is safe."""
        if self.store.is_shared:
            self.store.commit()
        for learners in self.learners:
            learners.sync()
        self.store.commit()

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """Nothing may raise into Scrapy, which would lose the request and carry on."""
        try:
            yield
        except StoreError as error:
            self.report(error)

    def report(self, error: StoreError) -> None:
        if isinstance(error, StoreDown):
            if not self.is_down:
                self.is_down = True
                self.herald.count("store/outages")
                message = f"{error}. The crawl waits for it, and loses nothing"
                self.herald.alert("store", "", message, always_logged=True)
        elif self.failure is None:
            self.failure = error
            level = logging.CRITICAL if isinstance(error, StoreEmptied) else logging.ERROR
            message = f"{error}. The crawl stops"
            self.herald.alert("store_failed", "", message, level, always_logged=True)
            engine.close_spider(self.crawler, "smartdedup_store_failed")
