"""Keep the records of one site's pages, kept in step with the job's journal."""

import json
from collections import defaultdict
from collections.abc import Iterator
from enum import Enum
from struct import Struct, error
from typing import Any

from .._stores.base import Journal
from .._stores.site_cache import SiteCache
from .._stores.upgrades import page_record
from .records import Flag, Record, merged

VERSION = 2
TOPIC = "rounds "
_HEAD = Struct("<QI")  # a record's key and length
_OVERHEAD = 150  # bytes of memory for a record, beside its packed form
_MEMORY = 0.8  # how much of the counts behind rates and trust goes on to the next round
_FORGOTTEN = 0.01  # a count that has faded below this
_OF_ONE_ROUND = "this round "


class Count(Enum):
    """Names a count, which adds up over workers. A comment says by what it is kept."""

    ANSWERED = _OF_ONE_ROUND + "answered"  # known pages, start pages aside, that were themselves
    NOTICES = _OF_ONE_ROUND + "notices"  # known pages that may have given a notice
    NOTICE = _OF_ONE_ROUND + "notice"  # the same, by its wording
    MISSING = _OF_ONE_ROUND + "missing"  # by the reason for the fetch
    SAMPLED = _OF_ONE_ROUND + "sampled"  # by shape, as are the next two
    SAMPLED_CHANGED = _OF_ONE_ROUND + "changed"
    OPEN = _OF_ONE_ROUND + "open"  # pages that could be seen without a login
    REDIRECTS = _OF_ONE_ROUND + "redirects"  # by the key that they lead to
    UNPROMPTED = _OF_ONE_ROUND + "unprompted"  # by key: a change was found before any row showed it
    UNLINKED = _OF_ONE_ROUND + "unlinked"
    TRIES, HITS = "tries", "hits"  # by cause: the fetches that it prompted, and the changes found
    VISITS, CHANGES, ROUNDS = "visits", "changes", "rounds"  # by shape, for its rate of change
    RESPELLED = "respelled"  # by shape, and whether the page was equal under its new query
    STUCK = "stuck"  # pages that changed under the same validator; it never fades


class Fact(Enum):
    """Names what is noted of a site. The last that any worker wrote stands."""

    ENDINGS = "endings"  # how many rounds have ended
    DOWN = "down"  # the last round in which most pages were lost
    FRAME, NOISE, SUSPECTS, SHUFFLED = "frame", "noise", "suspects", "shuffled"
    NOT_FOUND, NOTICE = "not found", "notice"  # by wording
    NOT_FOUND_AT = "not found at"  # by the URL that missing pages redirect to
    SHAPE, TRAP, PROBED, RESPELLED = "shape", "trap", "probed", "respelled"  # by shape
    LISTS = "lists"  # by the shapes of a page and of its links
    FIELD, UNSTEADY, LONG, SHARED = "field", "unsteady", "long", "shared"  # by an item's field


def _stored_name(name: Count | Fact, subjects: tuple[object, ...]) -> str:
    return " ".join([name.value, *map(str, subjects)])


class History:
    """Holds a site's records, counts and facts."""

    def __init__(self) -> None:
        self._records: dict[int, bytes] = {}
        self._bytes = 0
        self._counts: defaultdict[str, float] = defaultdict(float)
        self._notes: dict[str, Any] = {}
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

    def count(self, name: Count, *subjects: object, by: float = 1) -> None:
        self._add(_stored_name(name, subjects), by)

    def _add(self, name: str, by: float) -> None:
        self._counts[name] += by
        self._new_counts[name] += by

    def counted(self, name: Count, *subjects: object) -> float:
        return self._counts.get(_stored_name(name, subjects), 0)

    def note(self, name: Fact, *subjects: object, value: Any = True) -> None:
        if self._notes.get(stored := _stored_name(name, subjects)) != value:
            self._notes[stored] = self._new_notes[stored] = value

    def noted(self, name: Fact, *subjects: object) -> Any:
        return self._notes.get(_stored_name(name, subjects))

    def all_of(self, name: Count | Fact) -> list[Any]:
        """Return its values for all subjects."""
        known = self._counts if isinstance(name, Count) else self._notes
        return [value for stored, value in known.items() if stored.startswith(name.value + " ")]

    @property
    def facts(self) -> int:
        return len(self._notes)

    def end_round(self, number: int) -> None:
        """Forget what held for one round, and let the other counts fade."""
        for name, count in list(self._counts.items()):
            is_over = name.startswith(_OF_ONE_ROUND) or count < _FORGOTTEN
            if name != Count.STUCK.value:
                self._add(name, -count if is_over else count * (_MEMORY - 1))
        for name, rounds in list(self._notes.items()):
            if name.startswith(Fact.NOTICE.value + " ") and max(rounds) < number:
                del self._notes[name]
        self.note(Fact.ENDINGS, value=(self.noted(Fact.ENDINGS) or 0) + 1)

    def is_trap(self, record: Record) -> bool:
        """Return whether the learner fetched the page only to find that its like hold nothing."""
        return bool(record.flags & Flag.DRY and self.noted(Fact.TRAP, record.shape))

    def _entry(self, head: dict[str, Any], keys: Any) -> bytes:
        records = (_HEAD.pack(key, len(self._records[key])) + self._records[key] for key in keys)
        head = {"v": VERSION, Fact.ENDINGS.value: self._notes.get(Fact.ENDINGS.value, 0), **head}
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
        counts = {name: count for name, count in self._counts.items() if count}
        return self._entry(
            {"is_whole": True, "counts": counts, "notes": self._notes}, self._records
        )

    def absorb(self, entry: bytes) -> None:
        end = entry.index(b"\n")
        head = json.loads(entry[:end])
        if head["v"] > VERSION:
            raise ValueError(f"its rounds have format {head['v']}: upgrade scrapy-smartdedup")
        if head.get("is_whole"):
            self._records, self._bytes, self._counts, self._notes = {}, 0, defaultdict(float), {}
        elif head.get(Fact.ENDINGS.value, 0) < self._notes.get(Fact.ENDINGS.value, 0):
            return  # from a worker that slept through the end of its round
        for name, count in head["counts"].items():
            self._counts[name] += count
        self._notes.update(head["notes"])
        try:
            self._absorb_records(entry, end + 1, head["v"])
        except error as reason:
            raise ValueError(reason) from None

    def _absorb_records(self, entry: bytes, at: int, version: int) -> None:
        while at < len(entry):
            key, length = _HEAD.unpack_from(entry, at)
            at += _HEAD.size + length
            data = page_record(entry[at - length : at], version)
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
