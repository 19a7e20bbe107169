"""Keep Scrapy's feeds whole when a stored job is killed and resumed."""

import csv
import logging
from collections.abc import Mapping
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from itemadapter import ItemAdapter
from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.exporters import BaseItemExporter, CsvItemExporter, JsonLinesItemExporter
from scrapy.extensions.feedexport import FeedExporter, FeedSlot, FileFeedStorage, StdoutFeedStorage
from scrapy.utils.misc import build_from_crawler
from scrapy.utils.url import strip_url

from ..._errors import StoreError
from .feed_files import repair_csv, repair_lines
from .internals import feed_slots, next_batch

logger = logging.getLogger("scrapy_smartdedup")


class Feeds:
    """Flushes the feeds before requests leave the queue, and continues them in a resumed job.

    `is_resumed` says that an earlier run began this job and left work to do. Scrapy's feed
    exporter gets each signal before this does, as extensions are built first.
    """

    def __init__(self, crawler: Crawler, *, is_durable: bool, is_resumed: bool = False) -> None:
        self._crawler = crawler
        self._is_resumed = is_resumed
        self._exporter: FeedExporter | None = None
        self._slots: list[FeedSlot] = []  # the current ones, and full batches not yet closed
        self._taken_columns: dict[FeedSlot, set[str]] = {}
        self._has_unflushed = False
        self._failure: StoreError | None = None
        if is_durable:
            crawler.signals.connect(self._spider_opened, signals.spider_opened)

    def flush(self) -> None:
        """Write the items scraped so far, so that they outlast the process."""
        if self._failure:
            raise self._failure
        if not self._has_unflushed:
            return
        self._slots = [slot for slot in self._slots if not (slot.file and slot.file.closed)]
        for slot in self._slots:
            try:
                if slot.file and isinstance(slot.storage, FileFeedStorage | StdoutFeedStorage):
                    slot.file.flush()
            except OSError as error:
                self._failure = _cannot_write(slot, error)
                raise self._failure from error
        self._has_unflushed = False

    def _spider_opened(self) -> None:
        self._exporter = self._crawler.get_extension(FeedExporter)
        if not self._exporter:
            return
        self._prepare_new_slots()
        self._crawler.signals.connect(self._item_scraped, signals.item_scraped)

    def _item_scraped(self, item: Any) -> None:
        self._has_unflushed = True
        for slot, columns in list(self._taken_columns.items()):
            if slot.itemcount and (extra := set(ItemAdapter(item).field_names()) - columns):
                del self._taken_columns[slot]
                logger.warning(
                    "The feed %s keeps the columns of its header, which lacks %s. Set "
                    "FEED_EXPORT_FIELDS to choose the columns",
                    name_of(slot),
                    sorted(extra),
                )
        self._prepare_new_slots()

    def _prepare_new_slots(self) -> None:
        """Prepare the feeds.

        Scrapy makes a slot ahead of time, and opens its file for the first item.
        """
        assert self._exporter
        slots = feed_slots(self._exporter)
        for at, slot in enumerate(slots):
            if slot in self._slots:
                continue
            try:
                if can_be_continued(slot):
                    slots[at] = self._continued(slot) if self._is_resumed else _begun(slot)
            except (OSError, csv.Error) as error:
                self._failure = _cannot_write(slot, error)
            self._slots.append(slots[at])

    def _continued(self, slot: FeedSlot) -> FeedSlot:
        """Return the slot that goes on where the earlier runs stopped."""
        assert self._exporter
        header = _repair(slot)
        # A batch that exists may have been passed on already, so nothing is added to it.
        while slot.feed_options["batch_item_count"] and _has_content(slot):
            if (following := next_batch(self._exporter, slot)).uri == slot.uri:
                break
            slot, header = following, _repair(following)
        assert isinstance(slot.storage, FileFeedStorage)
        if slot.storage.write_mode == "wb" and _has_content(slot):
            logger.info("The job is resumed, so %s is continued, not overwritten", name_of(slot))
        slot.storage.write_mode = "ab"
        if header:
            self._keep_header(slot, header)
        _check_writable(slot)
        return slot

    def _keep_header(self, slot: FeedSlot, header: list[str]) -> None:
        fields = _trial_exporter(slot).fields_to_export
        if not fields:
            self._taken_columns[slot] = set(header)
        elif list(fields.values() if isinstance(fields, Mapping) else fields) != header:
            logger.warning("The columns of %s have changed, so it gets a new header", name_of(slot))
            return
        arguments = {**slot.feed_options["item_export_kwargs"], "include_headers_line": False}
        changes = {"fields": fields or header, "item_export_kwargs": arguments}
        slot.feed_options = {**slot.feed_options, **changes}


def can_be_continued(slot: FeedSlot) -> bool:
    """Return whether the feed is a local file of lines, to which a later run can add."""
    options, kind = slot.feed_options, slot.exporters[slot.format]
    if not isinstance(slot.storage, FileFeedStorage) or options.get("postprocessing"):
        return False
    if not issubclass(kind, JsonLinesItemExporter | CsvItemExporter):
        return False
    exporter = _trial_exporter(slot)
    end = (
        exporter.csv_writer.dialect.lineterminator
        if isinstance(exporter, CsvItemExporter)
        else "\n"
    )
    return f"a{end}".encode(options["encoding"] or "utf-8").endswith((b"a\n", b"a\r\n"))


def _trial_exporter(slot: FeedSlot) -> BaseItemExporter:
    """Return an exporter like the slot's that writes nowhere.

    A subclass may choose its own columns.
    """
    options = slot.feed_options
    return build_from_crawler(
        slot.exporters[slot.format],
        slot.crawler,
        BytesIO(),
        fields_to_export=options["fields"],
        encoding=options["encoding"],
        indent=options["indent"],
        **options["item_export_kwargs"],
    )


def _begun(slot: FeedSlot) -> FeedSlot:
    """Overwrite now and not at the first item, or a resumed job would continue the old file."""
    if slot.feed_options.get("overwrite") and _has_content(slot):
        _path(slot).write_bytes(b"")
    _check_writable(slot)
    return slot


def _repair(slot: FeedSlot) -> list[str] | None:
    """Cut off a torn last record, whose request is still queued. Returns a CSV file's header."""
    if not _has_content(slot):
        return None
    exporter = _trial_exporter(slot)
    if not isinstance(exporter, CsvItemExporter):
        repair_lines(_path(slot))
        return None
    first = repair_csv(_path(slot), exporter.encoding or "utf-8", exporter.csv_writer.dialect)
    return first if exporter.include_headers_line else None


def _check_writable(slot: FeedSlot) -> None:
    """Refuse a feed that cannot be written.

    Scrapy would log an error for each item and go on, and the job would be spent.
    """
    path = _path(slot)
    if path.is_file() or path.is_dir():
        path.open("ab").close()
    elif not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=path.parent).close()


def _path(slot: FeedSlot) -> Path:
    assert isinstance(slot.storage, FileFeedStorage)
    return Path(slot.storage.path)


def _has_content(slot: FeedSlot) -> bool:
    return (path := _path(slot)).is_file() and path.stat().st_size > 0


def name_of(slot: FeedSlot) -> str:
    """Return the feed's URI, without a password."""
    return strip_url(slot.uri) if "://" in slot.uri else slot.uri


def _cannot_write(slot: FeedSlot, error: Exception) -> StoreError:
    return StoreError(f"The feed {name_of(slot)} cannot be written: {error}")
