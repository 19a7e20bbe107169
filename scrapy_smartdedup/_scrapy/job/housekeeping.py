"""What a worker does once a second: save, report to the others and hear from operators."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from ..._limits.bans import Bans
from ..._urls.hosts import for_site
from ..._limits.top import TopList
from ..._reporting.summary import progress_line
from ..._settings.config import Config
from ..._stores.background import Steps, run_steps
from ..._policy.lists import Lists
from ..unstable import internals
from ..events.alerts import Alerts, logger
from ..events.decisions import DecisionStream
from .storage import Storage

if TYPE_CHECKING:
    from scrapy.crawler import Crawler

_TICK = 1.0  # seconds
_WORKER_TTL = 10  # seconds for which a worker counts as running, so that it can miss two posts
_POST_EVERY = 3  # ticks
_ARCHIVE_EVERY = 60  # ticks


class Housekeeping:
    """Its calls to a store that is far away run in the background."""

    def __init__(
        self,
        crawler: Crawler,
        config: Config,
        *,
        storage: Storage,
        lists: Lists,
        bans: Bans,
        top: TopList,
        decisions: DecisionStream,
        alerts: Alerts,
        worker: str,
        on_steering: Sequence[Callable[[], None]],
        has_scheduler: bool,
    ) -> None:
        self._crawler = crawler
        self._config = config
        self._storage = storage
        self._store = storage.store
        self._lists = lists
        self._bans = bans
        self._top = top
        self._decisions = decisions
        self._alerts = alerts
        # Under another scheduler a job folder's queue survives only a clean stop.
        self._commits = has_scheduler or storage.store.is_shared
        self._timer: internals.Timer | None = None
        self._ticks = 0
        self._is_asking = False
        self._progress_every = crawler.settings.getfloat("LOGSTATS_INTERVAL")
        self._progress_at = time.monotonic() + self._progress_every
        self.worker = worker
        self._on_steering = on_steering  # told when a list or a ban has changed

    def tick(self) -> None:
        self._timer = internals.call_later(_TICK, self.tick)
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
            run_steps(self._counting_hour())
            run_steps(self._retiring_hours(everything=not self._store.is_durable))
            run_steps(self._warning_of_bloom())
            self._store.control.remove("workers", self.worker)
            if reason == "finished":
                self._store.control.post("job", "finished", time.strftime("%Y-%m-%d %H:%M:%S"))
                self._store.control.post("job", "allowance", repr(self._config.allowance))

    def _asking(self) -> Steps[None]:
        yield from self._steering()
        yield from self._counting_hour()
        if self._ticks % _POST_EVERY == 0:
            yield partial(self._store.control.post, "workers", self.worker, "", _WORKER_TTL)
            yield from self._warning_of_bloom()
        if self._ticks % _ARCHIVE_EVERY == 0:
            yield from self._retiring_hours()
        self._storage.has_answered()
        self._ticks += 1

    def _end_asking(self, _: None = None) -> None:
        self._is_asking = False

    def _steering(self) -> Steps[None]:
        posts, known = self._store.control.posts, self._bans.by_operator
        allow, deny = yield lambda: (posts("allow"), posts("deny"))
        was_lifted = yield from self._bans.refreshing()
        if self._lists.steer(allow, deny) or was_lifted:
            for listener in self._on_steering:
                listener()
        for site in self._bans.by_operator - known:
            message = f"{site} is banned by an operator, and its requests wait"
            self._alerts.alert("ban", site, message, always_logged=True)

    def _counting_hour(self) -> Steps[None]:
        config = self._config
        has_quota = config.site_quota or config.period_quota
        advice = "" if has_quota else ". If it has no end, set SMART_DEDUP_SITE_QUOTA"
        for site, total in (yield from self._top.flushing()).items():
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
                self._top.retire(everything=everything)
            except OSError as error:
                return error
            return None

        if error := (yield retire):
            self._alerts.say_once(logging.ERROR, "The top list cannot be archived: %s", error)
