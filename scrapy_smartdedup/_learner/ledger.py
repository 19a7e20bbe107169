"""Remember one site within bounds, and write the journal entries that restore it."""

import json
from base64 import b64decode, b64encode
from collections.abc import Iterable
from hashlib import blake2b
from struct import Struct
from typing import Any, NamedTuple
from zlib import crc32

from .._bounded import Bounded
from .._packed import PackedTable

VERSION = 3
TOPIC = "adaptive2/"  # leads a site's name in the journal
MAX_FACTS = 4_000_000  # five bytes each
MAX_URLS = 1_000_000  # nine bytes each
MAX_RECORDS = 50_000
MAX_NOTES = 100_000

# What the table of URLs says of a page: it has not paid; it led to one that did; it paid itself.
FETCHED, PAID, CONTENT = 1, 2, 3
_BYTES = [bytes([value]) for value in range(256)]
_pack = Struct("<I").pack


class Record(NamedTuple):
    """Holds how the pages of one kind of link, or of a whole site, have turned out."""

    tried: int = 0
    paid: int = 0
    # Since the last page that paid:
    unpaid: int = 0
    walks: int = 0
    same: int = 0  # walks in a row that found nothing
    disowned: int = 0  # pages in a row that were missing or marked `noindex`
    # Of a site:
    led: int = 0  # pages that paid only by what they led to
    spent: int = 0  # pages that were fetched because the allowance lasted


_UNTRIED = Record()


def fact(text: str) -> bytes:
    return _pack(crc32(text.encode(errors="replace")))


def facts_of(clauses: Iterable[bytes]) -> list[bytes]:
    return list(map(_pack, map(crc32, clauses)))


def url_key(text: str) -> bytes:
    """Hash a URL. Longer than a fact, as a false match here would skip a page."""
    return blake2b(text.encode(errors="replace"), digest_size=8).digest()


class Table:
    """Holds a byte for each key. When it is full it forgets everything, and so more is fetched."""

    __slots__ = ("_limit", "_table", "_width", "changes", "get")

    def __init__(self, width: int, limit: int, *, journalled: bool) -> None:
        self._width, self._limit = width, limit
        self.changes = bytearray() if journalled else None
        self._empty()

    def _empty(self) -> None:
        self._table = PackedTable(self._width, values=True)
        self.get = self._table.get

    def __len__(self) -> int:
        return len(self._table)

    def put(self, key: bytes, value: int = 1) -> bool:
        """Return whether the key is new."""
        if self.changes is not None:
            self.changes += key + _BYTES[value]
        return self._table.put(key, _BYTES[value])

    def add(self, keys: list[bytes]) -> list[int | None]:
        """Return each key's value, or None where it was new and has been given 1."""
        known = self._table.get_or_put(keys, b"\1")
        if self.changes is not None:
            self.changes += b"".join([k + b"\1" for k, v in zip(keys, known, strict=True) if not v])
        return known

    def count_distinct(self, key: bytes, value: str, most: int) -> bool:
        """Return whether the count has just reached `most`, which is 7 or less.

        The byte holds the count, and five bits of the last value, which does not count again.
        """
        known, mark = self.get(key) or 0, crc32(value.encode(errors="replace")) & 31
        if known >> 5 >= most or (known and known & 31 == mark):
            return False
        self.put(key, (known & ~31) + 32 + mark)
        return known >> 5 == most - 1

    def distinct(self, key: bytes) -> int:
        return (self.get(key) or 0) >> 5

    def make_room(self) -> None:
        if len(self._table) > self._limit:
            self._empty()

    def drain(self) -> str:
        changes, self.changes = self.changes or b"", bytearray()
        return b64encode(changes).decode()

    def dump(self) -> str:
        return b64encode(self._table.dump()).decode()

    def load(self, text: str) -> None:
        self._table.load(b64decode(text))
        self.make_room()


class Ledger:
    """Holds what is known of a site.

    Records are journalled as steps and not as results, so that workers' counts add up.
    """

    __slots__ = ("_steps", "facts", "notes", "records", "urls")

    def __init__(self, *, journalled: bool = False) -> None:
        self.facts = Table(4, MAX_FACTS, journalled=journalled)
        self.urls = Table(8, MAX_URLS, journalled=journalled)
        self.records: Bounded[str, Record] = Bounded(MAX_RECORDS)
        self.notes: Bounded[str, Any] = Bounded(MAX_NOTES)
        self._steps: list[tuple[str, str, Any]] | None = [] if journalled else None

    @property
    def size(self) -> int:
        """Return its bytes, roughly."""
        return (
            6 * len(self.facts)
            + 10 * len(self.urls)
            + 250 * len(self.records)
            + 250 * len(self.notes)
        )

    def make_room(self) -> None:
        self.facts.make_room()
        self.urls.make_room()

    def record(self, kind: object) -> Record:
        return self.records.get(str(kind), _UNTRIED)

    def count(self, kind: object, **increases: int) -> None:
        """Add to a record. `paid` ends all of its runs, and `differed` those of `same`."""
        self._step("add", str(kind), {name: int(by) for name, by in increases.items() if by})

    def note(self, name: str, value: Any) -> None:
        """Keep a value that is fit for JSON, and is not changed afterwards. None deletes it."""
        if self.notes.get(name) != value:
            self._step("note", name, value)

    def _step(self, verb: str, name: str, value: Any) -> None:
        self._apply(verb, name, value)
        if self._steps is not None:
            self._steps.append((verb, name, value))

    def _apply(self, verb: str, name: str, value: Any) -> None:
        if verb == "note":
            self.notes.pop(name, None)  # so that what is still in use is forgotten last
            if value is not None:
                self.notes.put(name, value)
        elif verb == "set":
            self.records.put(name, Record(*value))
        elif verb == "add":
            record = self.record(name)
            if "paid" in value:
                record = record._replace(unpaid=0, walks=0, same=0, disowned=0)
            if "differed" in value:
                record = record._replace(same=0)
            if "unpaid" in value and "disowned" not in value:
                record = record._replace(disowned=0)
            totals = [
                old + value.get(field, 0) for field, old in zip(Record._fields, record, strict=True)
            ]
            self.records.pop(name, None)
            self.records.put(name, Record(*totals))

    def drain(self) -> bytes | None:
        if not (self._steps or self.facts.changes or self.urls.changes):
            return None
        steps, self._steps = self._steps, []
        return json.dumps([VERSION, self.facts.drain(), self.urls.drain(), steps]).encode()

    def snapshot(self) -> bytes:
        steps = [("set", *one) for one in self.records.items()]
        steps += [("note", *one) for one in self.notes.items()]
        return json.dumps([VERSION, self.facts.dump(), self.urls.dump(), steps]).encode()

    def absorb(self, entry: bytes) -> None:
        version, facts, urls, steps = json.loads(entry)
        if version > VERSION:
            raise ValueError(f"it has version {version}, and this release reads {VERSION}")
        self.facts.load(facts)
        self.urls.load(urls)
        for verb, name, value in steps:
            self._apply(verb, name, value)
