"""End a crawl: save it, log the summary and write the report."""

import time
from collections import Counter

from scrapy import signals
from scrapy.crawler import Crawler

from ..._errors import SettingError
from ..._learner.rules.parking import Parking
from ..._policy.context import Context
from ..._policy.policy import Policy
from ..._recrawl.numbering import rounds_of
from ..._recrawl.rules.rounds import Rounds
from ..._reporting.advice import command
from ..._reporting.outcome import Group, Outcome, ParkedSite, write_outcome
from ..._reporting.parked import parked_sites
from ..._reporting.report import write_report
from ..._reporting.rounds import round_lines
from ..._reporting.summary import summary_lines, under
from ..._stores.base import FAILED, HELD, PARKED, QUEUED
from ..._stores.labels import Lane
from ..._urls.display import shown
from ..events.alerts import Alerts, logger
from ..events.decisions import DecisionStream
from ..events.failures import Failures
from ..unstable.whole_feeds import WholeFeeds
from .housekeeping import Housekeeping
from .queue import RequestQueue
from .storage import Storage

_SITES_IN_STATS = 20  # those with the most parked requests
_ROUNDS_SHOWN = 14


class Closing:
    def __init__(
        self,
        crawler: Crawler,
        context: Context,
        policy: Policy,
        *,
        housekeeping: Housekeeping,
        whole_feeds: WholeFeeds | None,
        queue: RequestQueue,
        failures: Failures,
        storage: Storage,
        decisions: DecisionStream,
        alerts: Alerts,
    ) -> None:
        assert crawler.stats is not None
        self._crawler = crawler
        self._stats = crawler.stats
        self._config = context.config
        self._housekeeping = housekeeping
        self._rounds = policy.get(Rounds)
        self._queue = queue
        self._failures = failures
        self._learner = parking.learner if (parking := policy.get(Parking)) else None
        self._storage = storage
        self._decisions = decisions
        self._alerts = alerts
        self._is_closed = False
        self._whole_feeds = whole_feeds
        self._reason: str | None = None
        crawler.signals.connect(self._feeds_stored, signals.feed_exporter_closed)
        self._job = command("status", storage.store) if storage.store.is_durable else ""

    def begin(self) -> None:
        """Record the run's start.

        If this is the last that is recorded, the run was killed or is still going.
        """
        self._record(Outcome(job=self._job))

    def _feeds_stored(self) -> None:
        if self._whole_feeds:
            self._whole_feeds.stored()
        if self._reason:
            self.close(self._reason)

    def close(self, reason: str) -> None:
        self._reason = reason
        if self._is_closed or (self._whole_feeds and self._whole_feeds.is_storing):
            return
        self._is_closed = True
        if self._rounds:
            self._close_round(self._rounds)
        self._housekeeping.stop(reason)
        self._warn_of_unsaved()
        outcome = self._outcome(reason)
        store, decisions = self._storage.store, self._decisions
        stats = self._stats.get_stats()
        dropped = sorted(decisions.dropped.values(), key=lambda group: -group.size)
        for level, line in summary_lines(self._config, stats, dropped, outcome):
            logger.log(level, "%s", line, extra={"spider": self._crawler.spider})
        if self._config.report and decisions.digest:
            try:
                write_report(decisions.digest, outcome, self._config.report)
            except OSError as error:
                logger.error("The report cannot be written: %s", error)
        decisions.close()
        self._record(outcome)
        self._alerts.close()
        store.close()

    def _warn_of_unsaved(self) -> None:
        if self._storage.is_down:
            with self._storage:
                return self._storage.store.commit()
            logger.error(
                "The crawl ends while %s is down. The next run fetches the pages in hand again, "
                "but a request that no page made, such as a seed, may not have been stored",
                self._storage.store.name,
            )

    def _close_round(self, rounds: Rounds) -> None:
        with self._storage:
            rounds.numbering.tell(is_busy=False)
            if rounds.numbering.is_open:  # the crawl may have been stopped just as the round ended
                rounds.numbering.look()
        store, current = self._storage.store, rounds.numbering.current
        if rounds.is_late:
            logger.warning(
                "Round %d ended %d s ago, so this worker is taken to be late for it, and has "
                "fetched nothing. To begin a round now, set SMART_DEDUP_ROUND_GAP=0",
                current["round"],
                time.time() - current["ended"],
            )
        elif "ended" in current:
            with self._storage:
                store.shrink()  # the round's requests took several times the room of its records
        for level, line in round_lines(current, command("changes", store)):
            logger.log(level, "%s", line, extra={"spider": self._crawler.spider})

    def _outcome(self, reason: str) -> Outcome:
        allowed = [one.pattern for one in self._config.allow]
        outcome = Outcome(reason, job=self._job, allowed=allowed)
        outcome.allowance = max(filter(None, self._config.allowance.values()), default=0)
        causes, examples = under(self._stats.get_stats(), "failed"), self._failures.examples
        outcome.failed = [
            Group(cause, size, shown(examples.get(cause, "")))
            for cause, size in causes.most_common()
        ]
        if by_items := self._decisions.new_by_items:
            outcome.new_by_items = sorted(by_items.entries)
        parked: list[ParkedSite] = []
        with self._storage:
            parked = parked_sites(self._queue.lanes(PARKED), self._learner, self._queue.example_in)
            outcome.add_parked(parked)
            outcome.queued, outcome.over_quota = map(self._queue.waiting, (QUEUED, HELD))
            if self._config.recrawl:
                outcome.rounds = rounds_of(self._storage.store)[::-1][:_ROUNDS_SHOWN]
            if self._job and ((stored := self._stored_failures()) or outcome.walled):
                outcome.failed = stored or outcome.failed
                outcome.retry = command("retry", self._storage.store)
        self._count(parked)
        return outcome

    def _stored_failures(self) -> list[Group]:
        """Return the failures of all the job's runs and workers."""
        sizes, lanes = Counter[str](), {}
        for name, size in self._queue.lanes(FAILED).items():
            sizes[cause := Lane.parse(name).slot] += size
            lanes[cause] = name
        return [
            Group(cause, size, shown(self._queue.example_in(lanes[cause])))
            for cause, size in sizes.most_common()
        ]

    def _record(self, outcome: Outcome) -> None:
        try:
            if self._config.log:
                write_outcome(self._config.log, outcome)
        except (OSError, SettingError) as error:
            logger.error("The record of the run cannot be written beside the log: %s", error)

    def _count(self, parked: list[ParkedSite]) -> None:
        if forgotten := sum(sites.forgotten for sites in self._storage.learned):
            self._decisions.count("forgotten_sites", forgotten)
        self._decisions.count("parked", sum(site.size for site in parked))
        for site in parked[:_SITES_IN_STATS]:
            if site.audit and site.audit.bound is not None:
                self._stats.set_value(f"smartdedup/audit/sampled/{site.name}", site.audit.sampled)
                self._stats.set_value(f"smartdedup/audit/bound/{site.name}", site.audit.bound)
