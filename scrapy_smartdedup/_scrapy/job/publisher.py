"""Publish a worker's progress in its job for `watch`, and hear which sites `unban` has revived."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from scrapy import signals

from ..._limits.bans import GIVEN_UP_TABLE
from ..._limits.pace import Pace
from ..._reporting import new_pages
from ..._reporting.progress import Batch, Progress
from ..._urls.canonical import Url
from ..._urls.display import printable
from ..unstable import internals
from ..events.alerts import logger
from .storage import Storage

if TYPE_CHECKING:
    from scrapy.crawler import Crawler

_EVERY = 2.0  # seconds


class Publisher:
    """Only a stored job has one. The store is written in the background, one batch at a time."""

    def __init__(
        self,
        crawler: Crawler,
        *,
        worker: str,
        site_setting: str,
        progress: Progress,
        worthwhile: new_pages.NewPages | None,
        pace: Pace,
        parse: Callable[[str], Url],
        storage: Storage,
        on_steering: Sequence[Callable[[], None]],
    ) -> None:
        self._worker = worker
        self._site_setting = site_setting
        self._progress = progress
        self._entries = worthwhile.entries if worthwhile else set()
        self._pace = pace
        self._parse = parse
        self._storage = storage
        self._control = storage.store.control
        self._on_steering = on_steering
        self._posted: set[str] = set()  # the sites that this worker has said are given up
        self._is_writing = False
        self._timer: internals.Timer | None = None
        crawler.signals.connect(self._open, signals.spider_opened)
        crawler.signals.connect(self._scraped, signals.item_scraped)

    def _open(self) -> None:
        self._timer = internals.call_later(_EVERY, self._tick)
        with self._storage:
            self._control.post("job", "site", self._site_setting)
            for site in self._control.posts(GIVEN_UP_TABLE):  # a new run tries them again
                self._control.remove(GIVEN_UP_TABLE, site)

    def _scraped(self, response: Any) -> None:
        self._progress.counts["items"][self._parse(getattr(response, "url", "")).host] += 1

    def _tick(self) -> None:
        self._timer = internals.call_later(_EVERY, self._tick)
        self._publish()

    def stop(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._storage.store.background.wait_while(lambda: self._is_writing)
        self._publish()
        self._storage.store.background.wait_while(lambda: self._is_writing)

    def _publish(self) -> None:
        if self._is_writing or self._storage.failure:
            return
        self._progress.counts["pauses"] += self._pace.pauses
        self._pace.pauses.clear()
        batch, entries, given_up = self._progress.take(), {*self._entries}, {*self._pace.given_up}
        self._is_writing = True
        with self._storage:
            self._storage.store.background.run(
                partial(self._write, batch, entries, given_up, given_up - self._posted),
                partial(self._written, entries, given_up),
                partial(self._not_written, batch),
            )

    def _write(
        self, batch: Batch, entries: set[str], given_up: set[str], unposted: set[str]
    ) -> set[str]:
        """Returns the sites whose post an operator has removed."""
        if entries:
            self._control.tally(new_pages.TABLE, dict.fromkeys(entries, 1), None)
        batch.write(self._control, self._worker)
        for site in unposted:
            self._control.post(GIVEN_UP_TABLE, site, "")
        return given_up - self._control.posts(GIVEN_UP_TABLE).keys() if given_up else set()

    def _written(self, entries: set[str], given_up: set[str], revived: set[str]) -> None:
        self._is_writing = False
        self._entries -= entries
        self._posted = given_up - revived
        for site in revived:
            self._pace.revive(site)
            logger.info("%s had been given up, and is now tried again", printable(site))
        for listener in self._on_steering if revived else ():
            listener()

    def _not_written(self, batch: Batch) -> None:
        self._is_writing = False
        for name, counts in batch.counts.items():
            self._progress.counts[name] += counts
