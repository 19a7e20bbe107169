"""Save, report to the other workers and hear from operators, once a second."""

import logging
import time
from functools import partial

from scrapy.crawler import Crawler

from ..._limits.bans import GIVEN_UP_TABLE
from ..._limits.rotation import Rotation
from ..._limits.rule import pace_for
from ..._limits.top import PROGRESS
from ..._policy.context import Context
from ..._policy.policy import Policy
from ..._reporting import new_pages
from ..._reporting.summary import progress_line
from ..._stores.background import Steps, run_steps
from ..._urls.display import printable
from ..._urls.hosts import for_site
from ..events.alerts import Alerts, logger
from ..events.decisions import DecisionStream
from ..planner import Planner
from ..unstable import internals
from .storage import Storage

_TICK = 1.0  # seconds
_WORKER_TTL = 10  # seconds for which a worker counts as running, so that it can miss two posts
_POST_EVERY = 3  # ticks
_ARCHIVE_EVERY = 60  # ticks


class Housekeeping:
    """Runs the steps, with calls to a distant store in the background."""

    def __init__(
        self,
        crawler: Crawler,
        context: Context,
        storage: Storage,
        decisions: DecisionStream,
        alerts: Alerts,
        worker: str,
        policy: Policy,
        planner: Planner,
        rotation: Rotation,
    ) -> None:
        self._crawler = crawler
        self._config = context.config
        self._storage = storage
        self._store = storage.store
        self._lists = context.lists
        self._pace = context.shared(pace_for)
        self._decisions = decisions
        self._alerts = alerts
        self._posted: set[str] = set()  # the sites that this worker has said are given up
        # Under another scheduler a job folder's queue survives only a clean stop.
        self._commits = context.installed.scheduler or storage.store.is_shared
        self._timer: internals.Timer | None = None
        self._ticks = 0
        self._is_asking = False
        self._progress_every = crawler.settings.getfloat("LOGSTATS_INTERVAL")
        self._progress_at = time.monotonic() + self._progress_every
        self._worker = worker
        self._policy, self._planner, self._rotation = policy, planner, rotation

    def _tell_rules(self, *, is_start: bool) -> None:
        """Have the rules and the waiting lanes look again at the lists and the bans."""
        self._planner.recent_links.clear()
        for on_steering in self._policy.on_steering:
            on_steering(is_start=is_start)
        self._planner.run()
        self._rotation.rouse_all()
        if not is_start:
            internals.wake(self._crawler)

    def start(self) -> None:
        with self._storage:
            self._tell_rules(is_start=True)
            if self._store.is_durable:
                self._store.control.post("job", "site", self._config.site)
            for site in self._store.control.posts(GIVEN_UP_TABLE):  # a new run tries them again
                self._store.control.remove(GIVEN_UP_TABLE, site)
        self._tick()

    def _tick(self) -> None:
        self._timer = internals.call_later(_TICK, self._tick)
        self._decisions.flush()
        if self._storage.failure:
            return
        with self._storage:
            if not self._is_asking:
                self._is_asking = True
                self._store.background.run_steps(self._asking(), self._end_asking, self._end_asking)
            if self._commits:
                self._storage.save()
            else:
                for sites in self._storage.learned:
                    sites.sync()
        if self._progress_every and time.monotonic() >= self._progress_at and self._crawler.stats:
            self._progress_at += self._progress_every
            line = progress_line(self._crawler.stats.get_stats(), self._decisions.dry_pages)
            logger.info("%s", line, extra={"spider": self._crawler.spider})

    def stop(self, reason: str) -> None:
        if self._timer:
            self._timer.cancel()
        with self._storage:
            self._store.seen.save()
            self._storage.save()
            run_steps(self._counting())
            run_steps(self._reviving())
            run_steps(self._publishing())
            run_steps(self._retiring_hours(everything=not self._store.is_durable))
            run_steps(self._warning_of_bloom())
            self._store.control.remove("workers", self._worker)
            if reason == "finished":
                self._store.control.post("job", "finished", time.strftime("%Y-%m-%d %H:%M:%S"))
                self._store.control.post("job", "allowance", repr(self._config.allowance))

    def _asking(self) -> Steps[None]:
        yield from self._steering()
        yield from self._counting()
        yield from self._publishing()
        if self._ticks % _POST_EVERY == 0:
            yield partial(self._store.control.post, "workers", self._worker, "", _WORKER_TTL)
            yield from self._warning_of_bloom()
        if self._ticks % _ARCHIVE_EVERY == 0:
            yield from self._retiring_hours()
        self._storage.has_answered()
        self._ticks += 1

    def _end_asking(self, _: None = None) -> None:
        self._is_asking = False

    def _steering(self) -> Steps[None]:
        posts, known = self._store.control.posts, self._pace.bans.by_operator
        allow, deny = yield lambda: (posts("allow"), posts("deny"))
        was_lifted = yield from self._pace.bans.refreshing()
        was_revived = yield from self._reviving()
        if self._lists.steer(allow, deny) or was_lifted or was_revived:
            self._tell_rules(is_start=False)
        for site in self._pace.bans.by_operator - known:
            message = f"{site} is banned by an operator, and its requests wait"
            self._alerts.alert("ban", site, message, always_logged=True)

    def _reviving(self) -> Steps[bool]:
        """Post the sites that are given up. Return whether an operator has removed such a post."""
        control, given_up = self._store.control, {*self._pace.given_up}
        for site in given_up - self._posted:
            yield partial(control.post, GIVEN_UP_TABLE, site, "")
        standing = (yield partial(control.posts, GIVEN_UP_TABLE)) if given_up else {}
        self._posted = given_up & standing.keys()
        for site in given_up - self._posted:
            self._pace.revive(site)
            logger.info("%s had been given up, and is now tried again", printable(site))
        return given_up != self._posted

    def _publishing(self) -> Steps[None]:
        """Write what `smartdedup watch` shows, and what `smartdedup rules` needs."""
        control, decisions = self._store.control, self._decisions
        if decisions.new_pages and (entries := {*decisions.new_pages.entries}):
            yield partial(control.tally, new_pages.TABLE, dict.fromkeys(entries, 1), None)
            decisions.new_pages.entries -= entries
        if decisions.progress:
            yield partial(
                control.post, PROGRESS, self._worker, decisions.progress.take(), _WORKER_TTL
            )

    def _counting(self) -> Steps[None]:
        for site, count in self._pace.pauses.items():
            self._decisions.counts.add("pauses", site, count)
        self._pace.pauses.clear()
        config = self._config
        has_quota = config.site_quota or config.period_quota
        advice = "" if has_quota else ". If it has no end, set SMART_DEDUP_SITE_QUOTA"
        for site, total in (yield from self._decisions.counts.flushing()).items():
            limit = for_site(config.alert_hourly, site)
            if limit and total > limit:
                message = f"{site} has had {total} requests this hour{advice}"
                self._alerts.alert("hourly", site, message)

    def _warning_of_bloom(self) -> Steps[None]:
        if self._config.seen == "bloom" and (yield lambda: self._store.seen.has_grown):
            self._alerts.say_once(
                logging.WARNING,
                "The Bloom filter has passed SMART_DEDUP_BLOOM_CAPACITY and has grown. Its error "
                "rate holds, but it takes more memory and time than a filter of the right size",
            )

    def _retiring_hours(self, *, everything: bool = False) -> Steps[None]:
        def retire() -> OSError | None:
            try:
                self._decisions.counts.retire(everything=everything)
            except OSError as error:
                return error
            return None

        if error := (yield retire):
            self._alerts.say_once(logging.ERROR, "The top list cannot be archived: %s", error)
