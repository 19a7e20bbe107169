"""Write the job's stored items to the feeds that would otherwise lack some."""

import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.extensions.feedexport import FeedExporter, FeedSlot, FileFeedStorage, StdoutFeedStorage

from ..._errors import StoreError
from ..._recrawl.items import now
from ..._recrawl.table import ItemTable, Stored
from ..._stores.values import item_from
from ..events.alerts import logger
from ..job.storage import Storage
from . import internals
from .feeds import can_be_continued, name_of

_OPEN_RUNS = "open feeds"  # the table of runs whose feeds are not known to be stored
_KEEPS = "keeps items"  # in the table `job`: "all", or "some" if earlier runs kept none


def _is_table(slot: FeedSlot) -> bool:
    """Return whether the feed overwrites a fixed name, and so must hold all of the job's items."""
    is_local = isinstance(slot.storage, FileFeedStorage)
    is_dated = any(f"%({name})" in slot.uri_template for name in ("time", "batch_time"))
    return bool(slot.feed_options.get("overwrite", not is_local)) and not is_dated


def _local_path(slot: FeedSlot) -> Path | None:
    is_file = isinstance(slot.storage, FileFeedStorage) and Path(slot.storage.path).is_file()
    return Path(slot.storage.path).resolve() if is_file else None  # type: ignore[attr-defined]


def _replace_at_once(slot: FeedSlot, path: Path, *, keeps_old: bool) -> None:
    """Have Scrapy write beside the file, so that a kill leaves the old one whole."""
    storage: Any = slot.storage
    draft, store = path.with_name(f".{path.name}.new"), storage.store
    draft.touch(path.stat().st_mode)

    def store_and_replace(file: Any) -> None:
        store(file)
        if keeps_old and not (old := path.with_name(path.name + ".earlier")).exists():
            logger.warning("The job lacks the items of its first runs, so they are kept in %s", old)
            path.replace(old)
        draft.replace(path)

    storage.path, storage.store = str(draft), store_and_replace


class WholeFeeds:
    """Writes a feed that overwrites a fixed name from the table, as the crawl closes.

    Any other that a kill would break is written as ever, and gets a killed run's items too.
    """

    def __init__(
        self,
        crawler: Crawler,
        storage: Storage,
        table: ItemTable,
        *,
        worker: str,
        has_rounds: bool,
        is_fresh: bool,
    ) -> None:
        self._crawler = crawler
        self._storage = storage
        self._control = storage.store.control
        self._table = table
        self._worker = worker
        self._has_rounds = has_rounds
        self._is_fresh = is_fresh
        self._exporter: FeedExporter | None = None
        self._held: list[FeedSlot] = []
        self._weak: set[str] = set()  # the templates of their URIs
        self._runs: list[str] = []  # whose items this run's feeds have, once they are stored
        self._cut_runs: set[str] = set()
        self._lacks_some = False
        self.keeps_items = has_rounds
        crawler.signals.connect(self._open, signals.spider_opened)

    @property
    def is_storing(self) -> bool:
        """Return whether `stored` is still to be called, so that the job must stay open."""
        return bool(self._runs)

    def _open(self) -> None:
        self._exporter = self._crawler.get_extension(FeedExporter)
        slots = internals.feed_slots(self._exporter) if self._exporter else []
        files = [one for one in slots if not isinstance(one.storage, StdoutFeedStorage)]
        weak = [one for one in files if not can_be_continued(one)]
        # A job's first run has all of its items, unless other workers have some.
        if self._has_rounds or self._storage.store.is_shared or not self._is_fresh:
            self._held = [one for one in (files if self._has_rounds else weak) if _is_table(one)]
        slots[:] = [one for one in slots if one not in self._held]
        with self._storage:
            self._note_run(weak)

    def _note_run(self, weak: list[FeedSlot]) -> None:
        control = self._control
        if weak and not self._has_rounds:
            control.post("job", _KEEPS, "all" if self._is_fresh else "some", if_new=True)
        kept = control.posted("job", _KEEPS).value
        self.keeps_items |= bool(kept)
        self._lacks_some = kept == "some" and not self._has_rounds
        if not (streamed := [one for one in weak if not _is_table(one)]):
            return
        self._weak = {one.uri_template for one in streamed}
        added_to = [one for one in streamed if not one.feed_options.get("overwrite")]
        paths = [
            Path(one.storage.path).resolve()
            for one in added_to
            if isinstance(one.storage, FileFeedStorage)
        ]
        for name, run in self._open_runs().items():  # what it added to our files is unfinished
            is_here = (
                name.split()[0] == self._worker.split()[0] or not self._storage.store.is_shared
            )
            for path in (one for one in paths if is_here and str(one) in run["sizes"]):
                self._cut_runs.add(name)
                if path.is_file():
                    os.truncate(path, min(run["sizes"][str(path)], path.stat().st_size))
        sizes = {str(one): one.stat().st_size if one.is_file() else 0 for one in paths}
        control.post(_OPEN_RUNS, self._worker, json.dumps({"v": 1, "at": now(), "sizes": sizes}))
        self._runs = [self._worker]

    def _open_runs(self) -> dict[str, dict[str, Any]]:
        runs = self._control.posts(_OPEN_RUNS).items()
        return {name: json.loads(value) for name, (value, _) in runs if name != self._worker}

    def _killed_runs(self) -> list[tuple[str, dict[str, Any]]]:
        """Return the runs that were killed.

        A worker is listed for some seconds after it is killed.
        """
        listed = self._control.posts("workers") if self._storage.store.is_shared else {}
        alive = listed.keys() - self._cut_runs
        return [(name, run) for name, run in self._open_runs().items() if name not in alive]

    def export(self) -> None:
        """Give the feeds what they lack, just before Scrapy closes them."""
        if not self._exporter:
            return
        try:
            if self._storage.failure:
                raise self._storage.failure
            if self._weak and (killed := self._killed_runs()):
                own = json.loads(self._control.posted(_OPEN_RUNS, self._worker).value)["at"]
                is_shared = self._storage.store.is_shared
                items = self._table.current(after=min(run["at"] for _, run in killed) - 1)
                slots = internals.feed_slots(self._exporter)
                weak = [one for one in slots if one.uri_template in self._weak]
                slots[:] = [one for one in slots if one not in weak]
                self._write(weak, (one for one in items if is_shared or one.at < own))
                self._runs += [name for name, _ in killed]
            if self._held:
                self._write_table()
        except (StoreError, OSError) as error:
            names = ", ".join(map(name_of, self._held)) or "a feed"
            logger.error("The job's items could not be written to %s: %s", names, error)

    def _write_table(self) -> None:
        if self._lacks_some and not next(self._table.current(), None):
            return
        for slot in self._held:
            if (path := _local_path(slot)) and not slot.feed_options["batch_item_count"]:
                _replace_at_once(slot, path, keeps_old=self._lacks_some)
        self._write(self._held, self._table.current(), keeps_on_error=False)

    def _write(
        self, slots: list[FeedSlot], items: Iterable[Stored], *, keeps_on_error: bool = True
    ) -> None:
        assert self._exporter
        restored = (item_from(one.kind, one.fields or {}) or one.fields for one in items)
        internals.export_items(self._exporter, slots, restored, keeps_on_error=keeps_on_error)

    def stored(self) -> None:
        """Note that the feeds are stored, unless one of them has failed."""
        runs, self._runs = self._runs, []
        stats = self._crawler.stats.get_stats() if self._crawler.stats else {}
        if not any(name.startswith("feedexport/failed_count") for name in stats):
            with self._storage:
                for name in runs:
                    self._control.remove(_OPEN_RUNS, name)
