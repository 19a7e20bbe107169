"""All that is remembered of one site, within bounds, and the journal entries that restore it."""

from __future__ import annotations

import json
from base64 import b64decode, b64encode
from collections.abc import Iterable
from hashlib import blake2b
from struct import Struct
from typing import Any, NamedTuple
from zlib import crc32

from .._bounded import Bounded
from .._packed import PackedTable

VERSION = 2
TOPIC = f"adaptive{VERSION}/"  # leads a site's name in the journal; version 1 used the bare name
MAX_FACTS = 4_000_000  # five bytes each
MAX_URLS = 1_000_000  # nine bytes each
MAX_RECORDS = 50_000
MAX_NOTES = 100_000

# A page with a whole new text makes up for dry ones, as where one page in five is translated.
RICH_CREDIT, MAX_CREDIT = 12, 36

FETCHED, PAID = 1, 2  # what the table of URLs says of a page

_BYTES = [bytes([value]) for value in range(256)]
_pack = Struct("<I").pack


class Record(NamedTuple):
    """How the pages of one kind of link have turned out."""

    tried: int = 0
    paid: int = 0
    dry: float = 0  # since the last page that paid, less the credit of rich ones
    disowned: int = 0  # of those, the ones that were missing or marked `noindex`
    samples: int = 0  # taken of this kind alone, since then


_UNTRIED = Record()


def fact(text: str) -> bytes:
    return _pack(crc32(text.encode(errors="replace")))


def facts_of(clauses: Iterable[bytes]) -> list[bytes]:
    return list(map(_pack, map(crc32, clauses)))


def url_key(text: str) -> bytes:
    """Longer than a fact, as a false match here would skip a page."""
    return blake2b(text.encode(errors="replace"), digest_size=8).digest()


class Table:
    """A byte for each key. When it is full it forgets everything, and so more is fetched."""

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
        """Whether the key is new."""
        if self.changes is not None:
            self.changes += key + _BYTES[value]
        return self._table.put(key, _BYTES[value])

    def add(self, keys: list[bytes]) -> list[int | None]:
        """Each key's value, or None where it was new and has been given 1."""
        known = self._table.get_or_put(keys, b"\1")
        if self.changes is not None:
            self.changes += b"".join([k + b"\1" for k, v in zip(keys, known, strict=True) if not v])
        return known

    def count_distinct(self, key: bytes, value: str, most: int) -> bool:
        """Whether the count has just reached `most`, which is 7 or less.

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
    """Records are journalled as steps and not as results, so that workers' counts add up."""

    __slots__ = ("_steps", "facts", "notes", "records", "urls")

    def __init__(self, *, journalled: bool = False) -> None:
        self.facts = Table(4, MAX_FACTS, journalled=journalled)
        self.urls = Table(8, MAX_URLS, journalled=journalled)
        self.records: Bounded[str, Record] = Bounded(MAX_RECORDS)
        self.notes: Bounded[str, Any] = Bounded(MAX_NOTES)
        self._steps: list[tuple[str, str, Any]] | None = [] if journalled else None

    @property
    def size(self) -> int:
        """Bytes, roughly."""
        return (
            6 * len(self.facts)
            + 10 * len(self.urls)
            + 250 * len(self.records)
            + 250 * len(self.notes)
        )

    def make_room(self) -> None:
        self.facts.make_room()
        self.urls.make_room()

    def record(self, kind: str) -> Record:
        return self.records.get(kind, _UNTRIED)

    def count(self, kind: str, **increases: float) -> None:
        """A page that paid wipes out what stood against its kind."""
        self._step("count", kind, increases)

    def note(self, name: str, value: Any) -> None:
        """The value is fit for JSON, and is not changed afterwards."""
        if self.notes.get(name) != value:
            self._step("note", name, value)

    def _step(self, verb: str, name: str, value: Any) -> None:
        self._apply(verb, name, value)
        if self._steps is not None:
            self._steps.append((verb, name, value))

    def _apply(self, verb: str, name: str, value: Any) -> None:
        if verb == "note":
            self.notes.pop(name, None)  # so that what is still in use is forgotten last
            self.notes.put(name, value)
        elif verb == "record":
            self.records.put(name, Record(*value))
        else:
            tried, paid, dry, disowned, samples = self.record(name)
            more = value.get
            if more("paid"):
                dry = max(min(dry, 0) - RICH_CREDIT * more("rich", 0), -MAX_CREDIT)
                disowned = samples = 0
            record = Record(
                tried + more("tried", 0),
                paid + more("paid", 0),
                dry + more("dry", 0),
                disowned + more("disowned", 0),
                samples + more("samples", 0),
            )
            self.records.put(name, record)

    def drain(self) -> bytes | None:
        if not (self._steps or self.facts.changes or self.urls.changes):
            return None
        steps, self._steps = self._steps, []
        return json.dumps([VERSION, self.facts.drain(), self.urls.drain(), steps]).encode()

    def snapshot(self) -> bytes:
        steps = [("record", *one) for one in self.records.items()]
        steps += [("note", *one) for one in self.notes.items()]
        return json.dumps([VERSION, self.facts.dump(), self.urls.dump(), steps]).encode()

    def absorb(self, entry: bytes) -> None:
        version, facts, urls, steps = json.loads(entry)
        if version != VERSION:
            raise ValueError(f"it has version {version}, and this release reads {VERSION}")
        self.facts.load(facts)
        self.urls.load(urls)
        for verb, name, value in steps:
            self._apply(verb, name, value)
