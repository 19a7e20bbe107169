"""Build the parts of one crawl, and give each what it uses."""

from __future__ import annotations

import os
import socket
import uuid
from functools import partial
from typing import Any

from scrapy import signals
from scrapy.crawler import Crawler

from .._limits.alerts import AlertGate
from .._limits.rule import BansAndRates, SiteQuotas, pace_for, quotas_for
from .._limits.senders import AlertSenders
from .._policy.context import Context
from .._policy.lists import Lists
from .._policy.policy import Policy
from .._recrawl.rules.kept_items import KeptItems, table_for
from .._recrawl.rules.rounds import Rounds
from .._rules import RULES
from .._stores.site_cache import SiteCache
from .._urls.canonical import CachedParser
from .._urls.hosts import site_namer
from .dispatcher import Dispatcher
from .events.alerts import Alerts
from .events.decisions import DecisionStream
from .events.failures import Failures
from .events.robots import RobotsHints
from .identity import Identity
from .idling import Idling
from .intake import Intake
from .job.closing import Closing
from .job.housekeeping import Housekeeping
from .job.opening import custom_fingerprinter, installed_by, open_store, read_config
from .job.queue import RequestQueue
from .job.resuming import is_fresh, is_resumed, resume
from .job.scrapy_redis import LegacySeen, import_queue
from .job.storage import Storage
from .other_scheduler import OtherScheduler
from .own_requests import strip_credentials
from .planner import Planner
from .requests import RequestReader
from .responses import Responses
from .slots import Slots
from .unstable import internals
from .unstable.feeds import Feeds
from .unstable.items import ItemWatcher
from .unstable.spider_state import SpiderState
from .unstable.whole_feeds import WholeFeeds

_ATTRIBUTE = "_smart_dedup_crawl"


def crawl_of(crawler: Crawler) -> Crawl:
    """Return what our components share. Scrapy builds them one by one, and the first builds it."""
    crawl: Crawl | None = getattr(crawler, _ATTRIBUTE, None)
    if crawl is None:
        setattr(crawler, _ATTRIBUTE, crawl := Crawl(crawler))
    return crawl


class Crawl:
    """Holds the parts, in the order in which they rest on each other. Only components read it."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self.config = config = read_config(crawler)
        self.installed = installed_by(crawler.settings)
        self.parse = CachedParser(config.aliases()).parse
        self.site_of = site_namer(config.site)
        self.lists = Lists(config)
        self.reader = RequestReader(self.parse, self.lists, uses_referer=not self.installed.links)
        self.worker = f"{socket.gethostname()} {os.getpid()} {uuid.uuid4().hex[:4]}"
        self.store = open_store(crawler, config)
        self.dispatcher: Dispatcher | None = None
        self.whole_feeds: WholeFeeds | None = None
        self.other_scheduler: OtherScheduler | None = None
        try:
            self._build_rules()
            self._build_ways_in_and_out()
            self._build_upkeep()
        except Exception:
            self.store.close()
            raise

    def _build_rules(self) -> None:
        crawler, config, store = self._crawler, self.config, self.store
        self.alerts = Alerts(crawler, AlertGate(store.control), AlertSenders(config))
        self.decisions = DecisionStream(crawler, config, self.alerts, store, self.reader)
        caches: list[SiteCache[Any]] = []
        stop = partial(internals.close_spider, crawler)
        self.storage = Storage(store, caches, self.alerts, self.decisions.count, stop)
        self.queue = RequestQueue(
            crawler, self.storage, self.alerts, self.reader, has_scheduler=self.installed.scheduler
        )
        own = crawler.request_fingerprinter if custom_fingerprinter(crawler.settings) else None
        self.identity = Identity(self.parse, self.lists, own, self.decisions.count)
        self.context = Context(
            config,
            store,
            self.parse,
            self.lists,
            waiting=self.queue,
            installed=self.installed,
            events=self.decisions,
            storage=self.storage,
            caches=caches,
            key_of=self.identity.key,
            has_fingerprinter=own is not None,
            waits_for_seeds=hasattr(crawler.spidercls, "schedule_next_requests"),
        )
        self.policy = Policy(RULES, self.context)
        self.pace, self.quotas = self.context.shared(pace_for), self.policy.get(SiteQuotas)

    def _build_ways_in_and_out(self) -> None:
        crawler, context, policy = self._crawler, self.context, self.policy
        reader, decisions = self.reader, self.decisions
        self.planner = planner = Planner(
            crawler, context, self.queue, reader, decisions, self.storage
        )
        # A round must fetch again what an earlier crawl has seen.
        heeds_legacy = self.installed.dupefilter and not self.config.recrawl
        legacy = LegacySeen.find(crawler, self.store) if heeds_legacy else None
        self.intake = Intake(context, policy, planner, reader, self.identity, legacy, decisions)
        self._failures = Failures(crawler, decisions.count)
        self.responses = Responses(context, policy, planner, reader, self._failures, decisions)
        crawler.signals.connect(self.responses.received, signals.response_received)
        crawler.signals.connect(strip_credentials, signals.request_reached_downloader)
        if not self.installed.links:  # which sees items before a pipeline adds to them
            crawler.signals.connect(self.responses.scraped, signals.item_scraped)
        self._robots = RobotsHints(crawler, context)
        if self.installed.scheduler:
            self._build_our_scheduler()
        else:
            self.other_scheduler = OtherScheduler(
                crawler, context, policy, planner, self.intake, self.queue, decisions, self.storage
            )

    def _build_our_scheduler(self) -> None:
        crawler, store = self._crawler, self.store
        if keeper := self.policy.get(Rounds) or self.policy.get(KeptItems):
            self.whole_feeds = WholeFeeds(
                crawler,
                self.storage,
                self.context.shared(table_for),
                worker=self.worker,
                has_rounds=self.config.recrawl,
                is_fresh=is_fresh(store),
            )
            self._item_watcher = ItemWatcher(
                crawler, self.whole_feeds, keeper.offer, self.responses.candidate_of
            )
        feeds = Feeds(
            crawler, is_durable=store.is_durable, is_resumed=is_resumed(self.config, store)
        )
        spider_state = SpiderState(crawler, is_durable=store.is_durable)
        flushes = [self.decisions.flush, feeds.flush, spider_state.flush]
        flushes += [keeper.flush] if keeper else []
        rates = self.policy.get(BansAndRates)
        assert rates
        self.dispatcher = Dispatcher(
            crawler,
            self.policy,
            queue=self.queue,
            known_wait=rates.known_wait,
            slots=Slots(crawler, has_rates=self.pace.has_rates),
            responses=self.responses,
            decisions=self.decisions,
            storage=self.storage,
            flushes=flushes,
        )
        self.idling = Idling(
            crawler, self.policy, self.planner, self.dispatcher, self.queue, self.storage
        )

    def _build_upkeep(self) -> None:
        crawler, context = self._crawler, self.context
        self.housekeeping = Housekeeping(
            crawler,
            context,
            self.storage,
            self.decisions,
            self.alerts,
            self.worker,
            self.policy,
            self.planner,
            self.queue.rotation,
        )
        self.closing = Closing(
            crawler,
            context,
            self.policy,
            housekeeping=self.housekeeping,
            whole_feeds=self.whole_feeds,
            queue=self.queue,
            failures=self._failures,
            storage=self.storage,
            decisions=self.decisions,
            alerts=self.alerts,
        )
        crawler.signals.connect(self._opened, signals.spider_opened)
        crawler.signals.connect(self.closing.close, signals.spider_closed)

    def resume(self) -> None:
        """Take up what the job holds, as our scheduler opens."""
        if self.store.is_durable:
            import_queue(self._crawler, self.store, self.queue, self.reader)
            resume(
                self.config, self.store, self.queue, self.context.shared(quotas_for), self.site_of
            )

    def _opened(self) -> None:
        self.closing.begin()
        self.housekeeping.start()
        if self.dispatcher:
            self.idling.start()
