"""The crawl's housekeeping: once a second, at the start and at the end."""

from __future__ import annotations

import logging
import os
import socket
import time
import uuid
from typing import TYPE_CHECKING

from scrapy import signals

from .._explain.report import write_report
from .._sites.names import for_site
from . import engine
from .pages import Pages
from .parking import Parking
from .runtime import Runtime
from .summary import progress_line, summary_lines

if TYPE_CHECKING:
    from scrapy.crawler import Crawler

logger = logging.getLogger("scrapy_smartdedup")

TICK = 1.0
_WORKER_TTL = 10


def start(crawler: Crawler) -> Runtime:
    """What each component calls as it is built."""
    runtime = Runtime.of(crawler)
    runtime.part(Keeper)
    return runtime


class Keeper:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._pages = runtime.part(Pages)
        self._timer: engine.Timer | None = None
        self._ticks = 0
        self._progress_every = runtime.crawler.settings.getfloat("LOGSTATS_INTERVAL")
        self._progress_at = time.monotonic() + self._progress_every
        self.worker = f"{socket.gethostname()} {os.getpid()} {uuid.uuid4().hex[:4]}"
        self._is_closed = False
        runtime.crawler.signals.connect(self._open, signals.spider_opened)
        runtime.crawler.signals.connect(self.close, signals.spider_closed)

    def _open(self) -> None:
        self._tick()

    def _tick(self) -> None:
        runtime = self._runtime
        self._timer = engine.call_later(TICK, self._tick)
        runtime.herald.flush()
        if runtime.failure:
            return
        with runtime.guarded():
            self._steer()
            self._count_hour()
            # Under another scheduler a job folder's queue survives only a clean stop.
            if runtime.has_scheduler or runtime.store.is_shared:
                runtime.save()
            else:
                for learners in runtime.learners:
                    learners.sync()
            if self._ticks % 3 == 0:
                self._now_and_then()
            if runtime.is_down:
                runtime.is_down = False
                logger.info("%s is back", runtime.store.name)
        self._ticks += 1
        if self._progress_every and time.monotonic() >= self._progress_at:
            self._progress_at += self._progress_every
            logger.info("%s", progress_line(runtime), extra={"spider": runtime.crawler.spider})

    def _steer(self) -> None:
        runtime, board = self._runtime, self._runtime.store.board
        has_changed = runtime.lists.steer(board.posts("allow"), board.posts("deny"))
        bans, known = runtime.pace.bans, runtime.pace.bans.by_operator
        if bans.refresh() or has_changed:
            for listener in runtime.on_steering:
                listener()
        for site in bans.by_operator - known:
            message = f"{site} is banned by an operator, and its requests wait"
            runtime.herald.alert("ban", site, message, always_logged=True)

    def _count_hour(self) -> None:
        runtime = self._runtime
        for site, total in runtime.herald.top.flush().items():
            limit = for_site(runtime.config.alert_hourly, site)
            if limit and total > limit:
                advice = "" if runtime.quotas else ". If it has no end, set SMART_DEDUP_SITE_QUOTA"
                runtime.herald.alert(
                    "hourly", site, f"{site} has had {total} requests this hour{advice}"
                )

    def _now_and_then(self) -> None:
        runtime = self._runtime
        runtime.store.board.post("workers", self.worker, "", _WORKER_TTL)
        self._warn_of_bloom()
        if self._ticks % 60 == 0:
            self._retire_hours()

    def _warn_of_bloom(self) -> None:
        if self._runtime.store.seen.has_grown:
            self._runtime.herald.say_once(
                logging.WARNING,
                "The Bloom filter has passed SMART_DEDUP_BLOOM_CAPACITY and has grown. Its error "
                "rate holds, but it takes more memory and time than a filter of the right size",
            )

    def _retire_hours(self, *, everything: bool = False) -> None:
        try:
            self._runtime.herald.top.retire(everything=everything)
        except OSError as error:
            self._runtime.herald.say_once(
                logging.ERROR, "The top list cannot be archived: %s", error
            )

    def close(self, reason: str) -> None:
        if self._is_closed:
            return
        self._is_closed = True
        runtime, store = self._runtime, self._runtime.store
        if self._timer:
            self._timer.cancel()
        with runtime.guarded():
            store.seen.save()
            runtime.save()
            self._count_hour()
            self._retire_hours(everything=not store.is_durable)
            self._warn_of_bloom()
            store.board.remove("workers", self.worker)
            if reason == "finished":
                store.board.post("job", "finished", time.strftime("%Y-%m-%d %H:%M:%S"))
        parked = []
        with runtime.guarded():
            parked = runtime.part(Parking).census()
        for level, line in summary_lines(runtime, parked):
            logger.log(level, "%s", line, extra={"spider": runtime.crawler.spider})
        if runtime.config.report and runtime.herald.digest:
            try:
                write_report(runtime.herald.digest, runtime.config.report)
            except OSError as error:
                logger.error("The report cannot be written: %s", error)
        runtime.herald.close()
        store.close()
