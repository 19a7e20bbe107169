"""Build the parts of one crawl, and give each what it uses."""

from __future__ import annotations

import logging
import os
import socket
import uuid
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from scrapy import signals

from .._learner.learner import Learner
from .._learner.rule_files import read_rules
from .._limits.alerts import AlertGate
from .._urls.hosts import for_site, site_namer
from .._limits.pace import Pace
from .._limits.quotas import Quotas
from .._limits.senders import AlertSenders
from .._limits.top import TopList
from .._routes.filter import PatternFilter
from .._recrawl.history import Histories
from .._recrawl.numbering import Numbering
from .._recrawl.table import ItemTable
from .._settings.config import ALLOWANCE, Config
from .._policy.lists import Lists
from .._learner.rules.chains import Chains
from .._policy.traps.subdomains import Subdomains
from .._urls.cache import CachedParser
from .unstable import internals
from .._policy.policy import FILTER, TRAPS, Admission, State
from .events.alerts import Alerts
from .middlewares.bypass import Bypass
from .._policy.candidate import Candidate
from .job.closing import Closing
from .events.decisions import DecisionStream
from .._limits.rule import Departure
from .dispatcher import Dispatcher
from .planner import Enqueuer
from .._learner.rules.requests import Experiments, RecentRequests
from .events.failures import Failures
from .unstable.feeds import Feeds
from .job.housekeeping import Housekeeping
from .identity import Identity
from .idling import Idling
from .intake import Intake
from .unstable.items import ItemWatcher, KeptItems
from .job.opening import Installed, custom_fingerprinter, open_store, read_config
from .other_scheduler import OtherScheduler
from .own_requests import strip_credentials
from .._learner.rules.parking import Parking
from .job.publisher import Publisher
from .job.queue import RequestQueue
from .._recrawl.rules.rounds import Recrawl
from .._recrawl.rules.round_end import RecrawlEnding
from .._recrawl.rules.reading import RecrawlReader
from .._learner.rules.observing import Refetch
from .middlewares.refusals import Refusals
from .requests import RequestReader
from .responses import Responses
from .job.resuming import is_fresh, is_resumed, resume
from .events.robots import RobotsHints
from .job.scrapy_redis import LegacySeen, import_queue
from .slots import Slots
from .unstable.spider_state import SpiderState
from .job.storage import Storage
from .unstable.whole_feeds import WholeFeeds

if TYPE_CHECKING:
    from scrapy import Request
    from scrapy.crawler import Crawler
    from scrapy.http import Response

_ATTRIBUTE = "_smart_dedup_crawl"


def crawl_of(crawler: Crawler) -> Crawl:
    """Scrapy builds our components one by one. Whichever comes first builds what they share."""
    crawl: Crawl | None = getattr(crawler, _ATTRIBUTE, None)
    if crawl is None:
        setattr(crawler, _ATTRIBUTE, crawl := Crawl(crawler))
    return crawl


def _allowance_of(config: Config, host: str) -> int:
    pages = for_site(config.allowance, host)
    return ALLOWANCE if pages is None else pages


class Crawl:
    """The parts, in the order in which they rest on each other. Only components read from it."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self.config = config = read_config(crawler)
        self.installed = Installed.by(crawler.settings)
        self.parse = CachedParser(config.aliases()).parse
        self.site_of = site_namer(config.site)
        self.lists = Lists(config)
        self.reader = RequestReader(self.parse, self.lists, uses_referer=not self.installed.links)
        self._worker = f"{socket.gethostname()} {os.getpid()} {uuid.uuid4().hex[:4]}"
        self._rules = read_rules(config.rules) if config.rules else []
        self.store = open_store(crawler, config)
        try:
            self._build_reporting()
            self._build_rules()
            self._build_way_of_a_response()
            self._build_way_of_a_request()
            self._build_upkeep()
        except Exception:
            self.store.close()
            raise

    def _build_reporting(self) -> None:
        crawler, config, control = self._crawler, self.config, self.store.control
        self.alerts = Alerts(crawler, AlertGate(control), AlertSenders(config))
        self._top = TopList(control, config.top_archive)
        self.decisions = DecisionStream(
            crawler,
            config,
            self.alerts,
            self._top,
            parse=self.parse,
            site_of=self.site_of,
            parent_of=self.reader.parent_of,
            is_stored=self.store.is_durable,
        )
        crawler.signals.connect(self._count_traffic, signals.response_downloaded)

    def _build_rules(self) -> None:
        crawler, config, store = self._crawler, self.config, self.store
        self.pace = Pace(config, store.control)
        self._histories = Histories(store.journal) if config.recrawl and store.journal else None
        self.quotas = Quotas(config, store.control)
        has_patterns = config.uses_patterns and self.installed.dupefilter
        self.patterns = PatternFilter(config, store.journal) if has_patterns else None
        parks = config.mode == "adaptive" and self.installed.dupefilter
        self._chains = None if parks else Chains(config.trap_limits)
        self._learner = None
        if config.mode == "adaptive" or config.drop_repeats or config.dry_run or config.recrawl:
            self._learner = Learner(
                self.parse,
                store.journal,
                rules=self._rules,
                allowance=partial(_allowance_of, config),
                audit=config.audit,
                experiments=(parks or config.recrawl) and config.experiments and not config.dry_run,
                by_items=config.evidence == "items",
                dry_run=config.dry_run,
            )
        self.parking_learner = self._learner if parks else None
        learned = [part.sites for part in (self.patterns, self._learner, self._histories) if part]
        stop = partial(internals.close_spider, crawler)
        self.storage = Storage(store, learned, self.alerts, self.decisions.count, stop)

    def _build_way_of_a_response(self) -> None:
        crawler, decisions = self._crawler, self.decisions
        self._recent = recent = RecentRequests()
        self.queue = RequestQueue(crawler, self.storage, self.alerts)
        self.experiments = Experiments(self._learner, recent, decisions.count)
        self.refusals = Refusals(
            crawler, self.config.ban_limit, self.pace, self.alerts, self.storage, decisions.count
        )
        self._failures = Failures(crawler, decisions.count)
        self.responses = Responses(
            self.config,
            parse=self.parse,
            reader=self.reader,
            learner=self._learner,
            chains=self._chains,
            recent=recent,
            refetch=Refetch(recent, self.reader, self.queue, decisions)
            if self.parking_learner
            else None,
            experiments=self.experiments,
            failures=self._failures,
            decisions=decisions,
            alerts=self.alerts,
            storage=self.storage,
            has_scheduler=self.installed.scheduler,
        )
        self._robots = RobotsHints(
            crawler,
            pace=self.pace if self.config.crawl_delay else None,
            learner=self.parking_learner,
            parse=self.parse,
            site_of=self.site_of,
            storage=self.storage,
        )
        crawler.signals.connect(self.received, signals.response_received)
        crawler.signals.connect(strip_credentials, signals.request_reached_downloader)
        if not self.installed.links:  # which sees items before a pipeline adds to them
            crawler.signals.connect(self.responses.scraped, signals.item_scraped)

    def _build_way_of_a_request(self) -> None:
        crawler, config, decisions = self._crawler, self.config, self.decisions
        learner, limits = self.parking_learner, config.trap_limits
        own = crawler.request_fingerprinter if custom_fingerprinter(crawler.settings) else None
        self.identity = Identity(self.parse, self.lists, own, decisions.count)
        subdomains = Subdomains(limits["subdomains"])
        state = State(
            self.lists,
            limits,
            self.patterns,
            self._chains,
            subdomains,
            self.is_seen,
            decisions.count,
        )
        self.traps = Admission(state, [TRAPS] * self.installed.traps)
        self.filters = Admission(state, [FILTER])
        state = replace(state, asks_later=self.store.is_shared)
        self.admission = Admission(state, [FILTER] + [TRAPS] * self.installed.traps)
        # A round must fetch again what an earlier crawl has seen.
        heeds_legacy = self.installed.dupefilter and not config.recrawl
        legacy = LegacySeen.find(crawler, self.store) if heeds_legacy else None
        self.intake = Intake(
            config,
            self.reader,
            self.identity,
            self.store,
            legacy,
            learner,
            self.responses,
            decisions,
        )
        warn = partial(self.alerts.say_once, logging.WARNING)
        self.departure = Departure(
            self.lists, learner, self.pace, self.quotas, self.site_of, self.alerts.alert, warn
        )
        self.parking = Parking(
            learner, self.queue, self.experiments, decisions, self.lists, self.parse, self.reader
        )
        self._on_steering = [self.intake.recent.clear, self.parking.release_wanted]
        self.dispatcher: Dispatcher | None = None
        self.recrawl: Recrawl | None = None
        self.whole_feeds: WholeFeeds | None = None
        self.other_scheduler: OtherScheduler | None = None
        if self.installed.scheduler:
            self._build_our_scheduler()
        else:
            self._build_other_scheduler()
        self.bypass = Bypass(
            crawler,
            reader=self.reader,
            identity=self.identity,
            traps=self.traps,
            departure=self.departure,
            other=self.other_scheduler,
            decisions=decisions,
            storage=self.storage,
        )

    def _build_our_scheduler(self) -> None:
        crawler, is_durable = self._crawler, self.store.is_durable
        table = ItemTable(self.store.blobs) if self.store.blobs else None
        if table:
            self.whole_feeds = WholeFeeds(
                crawler,
                self.storage,
                table,
                worker=self._worker,
                has_rounds=self.config.recrawl,
                is_fresh=is_fresh(self.store),
            )
        recrawl, ending = self._build_recrawl(table)
        feeds = Feeds(
            crawler, is_durable=is_durable, is_resumed=is_resumed(self.config, self.store)
        )
        spider_state = SpiderState(crawler, is_durable=is_durable)
        kept_items = KeptItems(table) if table and not recrawl else None
        flushes = [self.decisions.flush, feeds.flush, spider_state.flush]
        if keeper := recrawl or kept_items:
            self._item_watcher = ItemWatcher(crawler, keeper.offer, self.whole_feeds)
            flushes.append(keeper.flush)
        self.dispatcher = Dispatcher(
            crawler,
            queue=self.queue,
            reader=self.reader,
            departure=self.departure,
            slots=Slots(crawler, has_rates=self.pace.has_rates),
            parking=self.parking,
            responses=self.responses,
            decisions=self.decisions,
            alerts=self.alerts,
            storage=self.storage,
            flushes=flushes,
            revisits=bool(self.config.revisit_after),
            recrawl=recrawl,
            kept_items=kept_items,
        )
        assert crawler.stats is not None
        self.enqueuer = Enqueuer(
            self.intake,
            self.admission,
            self.traps,
            self.queue,
            None if self.config.dry_run else self.parking_learner,
            crawler.stats,
            self.store,
            self.identity.key,
            recrawl,
        )
        self.idling = Idling(
            crawler, self.dispatcher, self.parking, self.storage, ending.goes_on if ending else bool
        )
        self.experiments.send = self.enqueuer.enqueue
        self._on_steering.append(self.idling.rouse)

    def _build_recrawl(
        self, table: ItemTable | None
    ) -> tuple[Recrawl, RecrawlEnding] | tuple[None, None]:
        if not (self._histories and self._learner and table):
            return None, None
        crawler, numbering = self._crawler, Numbering(self.store, self.config.lease)
        shared: dict[str, Any] = {
            "parse": self.parse,
            "reader": self.reader,
            "round_reader": RecrawlReader(self.parse, self._learner, self.identity),
            "queue": self.queue,
            "storage": self.storage,
            "decisions": self.decisions,
        }
        recrawl = self.recrawl = Recrawl(
            self.config,
            self._histories,
            numbering,
            table,
            is_fed=hasattr(crawler.spidercls, "schedule_next_requests"),
            responses=self.responses,
            on_new_round=[self.quotas.begin_round, lambda _: self.intake.recent.clear()],
            **shared,
        )
        ending = RecrawlEnding(
            crawler,
            numbering,
            table,
            recrawl=recrawl,
            recent=self._recent,
            may_probe=self.config.experiments,
            **shared,
        )
        crawler.signals.connect(ending.close, signals.spider_closed)
        return recrawl, ending

    def resume(self) -> None:
        """Our scheduler opens."""
        if self.store.is_durable:
            import_queue(self._crawler, self.store, self.queue, self.reader)
            resume(self.config, self.store, self.queue, self.quotas, self.site_of)

    def _build_other_scheduler(self) -> None:
        self.other_scheduler = OtherScheduler(
            self._crawler,
            reader=self.reader,
            intake=self.intake,
            traps=self.traps,
            filters=self.filters,
            departure=self.departure,
            queue=self.queue,
            parking=self.parking,
            experiments=self.experiments,
            decisions=self.decisions,
            storage=self.storage,
            has_dupefilter=self.installed.dupefilter,
        )

    def _build_upkeep(self) -> None:
        crawler = self._crawler
        self.housekeeping = Housekeeping(
            crawler,
            self.config,
            storage=self.storage,
            lists=self.lists,
            bans=self.pace.bans,
            top=self._top,
            decisions=self.decisions,
            alerts=self.alerts,
            worker=self._worker,
            on_steering=self._on_steering,
            has_scheduler=self.installed.scheduler,
        )
        publisher = (
            None
            if self.decisions.progress is None
            else Publisher(
                crawler,
                worker=self.housekeeping.worker,
                site_setting=self.config.site,
                progress=self.decisions.progress,
                worthwhile=self.decisions.new_pages,
                pace=self.pace,
                parse=self.parse,
                storage=self.storage,
                on_steering=self._on_steering,
            )
        )
        self.closing = Closing(
            crawler,
            self.config,
            housekeeping=self.housekeeping,
            publisher=publisher,
            whole_feeds=self.whole_feeds,
            queue=self.queue,
            failures=self._failures,
            parking=self.parking,
            storage=self.storage,
            decisions=self.decisions,
            alerts=self.alerts,
        )
        crawler.signals.connect(self._opened, signals.spider_opened)
        crawler.signals.connect(self.closing.close, signals.spider_closed)

    def _opened(self) -> None:
        with self.storage:
            self.parking.release_wanted(by_rules=bool(self._rules))
        self.closing.begin()
        self.housekeeping.tick()
        if self.installed.scheduler:
            self.idling.start()

    def _count_traffic(self, response: Response, request: Request) -> None:
        site = self.site_of(self.parse(request.url).host)
        self._top.counts["requests"][site] += 1
        self._top.counts["bytes"][site] += len(response.body)

    def received(self, response: Response, request: Request) -> None:
        self.responses.received(response, request)
        if self.recrawl:
            self.recrawl.received(response, request)

    def is_seen(self, one: Candidate) -> bool:
        """Asks without marking. While the store is down, nothing is seen."""
        with self.storage:
            return not self.config.dry_run and one.key in self.store.seen
        return False
