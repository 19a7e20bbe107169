"""Keep the records of one site's pages, kept in step with the job's journal."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterator
from struct import Struct, error
from typing import Any

from .._stores.base import Journal
from .._stores.site_cache import SiteCache
from .._stores.upgrades import page_record
from .records import DRY, Record, merged

VERSION = 2
ENDINGS = "endings"  # the note that counts the rounds that have ended
TOPIC = "rounds "
_HEAD = Struct("<QI")  # a record's key and length
_OVERHEAD = 150  # bytes of memory for a record, beside its packed form


class History:
    """Holds a site's records.

    `counts` add up over workers. Of a note, the last that was written stands.
    """

    def __init__(self) -> None:
        self._records: dict[int, bytes] = {}
        self._bytes = 0
        self.counts: defaultdict[str, float] = defaultdict(float)
        self.notes: dict[str, Any] = {}
        self._new_records: set[int] = set()
        self._new_counts: defaultdict[str, float] = defaultdict(float)
        self._new_notes: dict[str, Any] = {}

    @property
    def size(self) -> int:
        return self._bytes + _OVERHEAD * len(self._records)

    def get(self, key: int) -> Record:
        data = self._records.get(key)
        return Record.unpack(data) if data else Record()

    def items(self) -> Iterator[tuple[int, Record]]:
        """Yield each record. Records may be put or removed meanwhile."""
        return ((key, self.get(key)) for key in list(self._records) if key in self._records)

    def put(self, key: int, record: Record) -> None:
        if self._set(key, record.pack()):
            self._new_records.add(key)

    def _set(self, key: int, data: bytes) -> bool:
        before, self._records[key] = self._records.get(key, b""), data
        self._bytes += len(data) - len(before)
        return data != before

    def remove(self, key: int) -> None:
        """Forget a page. Only a snapshot passes this on."""
        self._bytes -= len(self._records.pop(key))
        self._new_records.discard(key)

    def count(self, name: str, by: float = 1) -> None:
        self.counts[name] += by
        self._new_counts[name] += by

    def note(self, name: str, value: Any) -> None:
        if self.notes.get(name) != value:
            self.notes[name] = self._new_notes[name] = value

    def is_trap(self, record: Record) -> bool:
        """Return whether the learner fetched the page only to find that its like hold nothing."""
        return bool(record.flags & DRY and self.notes.get(f"trap {record.shape}"))

    def _entry(self, head: dict[str, Any], keys: Any) -> bytes:
        records = (_HEAD.pack(key, len(self._records[key])) + self._records[key] for key in keys)
        head = {"v": VERSION, ENDINGS: self.notes.get(ENDINGS, 0), **head}
        return json.dumps(head).encode() + b"\n" + b"".join(records)

    def drain(self) -> bytes | None:
        if not (self._new_records or self._new_counts or self._new_notes):
            return None
        entry = self._entry(
            {"counts": self._new_counts, "notes": self._new_notes}, self._new_records
        )
        self._new_records, self._new_counts, self._new_notes = set(), defaultdict(float), {}
        return entry

    def snapshot(self) -> bytes:
        counts = {name: count for name, count in self.counts.items() if count}
        return self._entry({"is_whole": True, "counts": counts, "notes": self.notes}, self._records)

    def absorb(self, entry: bytes) -> None:
        end = entry.index(b"\n")
        head = json.loads(entry[:end])
        if head["v"] > VERSION:
            raise ValueError(f"its rounds have format {head['v']}: upgrade scrapy-smartdedup")
        if head.get("is_whole"):
            self._records, self._bytes, self.counts, self.notes = {}, 0, defaultdict(float), {}
        elif head.get(ENDINGS, 0) < self.notes.get(ENDINGS, 0):
            return  # from a worker that slept through the end of its round
        for name, count in head["counts"].items():
            self.counts[name] += count
        self.notes.update(head["notes"])
        try:
            self._absorb_records(entry, end + 1, head["v"])
        except error as reason:
            raise ValueError(reason) from None

    def _absorb_records(self, entry: bytes, at: int, version: int) -> None:
        while at < len(entry):
            key, length = _HEAD.unpack_from(entry, at)
            at += _HEAD.size + length
            data = entry[at - length : at]
            data = page_record(data) if version < VERSION else data
            if key in self._records:
                data = merged(self.get(key), Record.unpack(data)).pack()
            self._set(key, data)


class Histories:
    """Holds the histories of all sites, by host and port."""

    def __init__(self, journal: Journal, *, is_exact: bool = True) -> None:
        self._journal = journal
        self.sites = SiteCache(lambda _: History(), journal, prefix=TOPIC, is_exact=is_exact)

    def __getitem__(self, site: str) -> History:
        return self.sites[site]

    def names(self) -> list[str]:
        topics = sorted(self._journal.topics())
        return [topic.removeprefix(TOPIC) for topic in topics if topic.startswith(TOPIC)]

    def each(self, names: list[str]) -> Iterator[tuple[str, History]]:
        for name in names:
            yield name, self[name]
            self.sites.sync()  # which also unloads sites, if there are too many

    def compact(self, site: str) -> None:
        self.sites.compact(site)
