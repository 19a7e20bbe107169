"""Seen keys, queue and journal in one SQLite file, so that one commit covers them all."""

from __future__ import annotations

import time
from collections.abc import Iterator

from .._errors import StoreError
from .base import Entry, Frontier, Journal, Seen
from .database import Database

SCHEMA = """
CREATE TABLE job (shape TEXT);
CREATE TABLE seen (key INTEGER PRIMARY KEY);
CREATE TABLE added (key INTEGER PRIMARY KEY, at REAL);
CREATE TABLE bloom (part INTEGER PRIMARY KEY, layer INTEGER, sample BLOB, bits BLOB);
CREATE TABLE queue (leased INTEGER, lane TEXT, position BLOB, label TEXT, payload BLOB);
CREATE UNIQUE INDEX queue_order ON queue (leased, lane, position);
CREATE TABLE journal (topic TEXT, number INTEGER, entry BLOB, PRIMARY KEY (topic, number))
"""
_PART_BYTES = 1 << 26  # SQLite holds no more than a gigabyte in one value
_ENTRY = "leased IN (0, 1) AND lane = ? AND position = ?"


def _number(key: bytes) -> int:
    return int.from_bytes(key, "big", signed=True)


class SqliteSeen(Seen):
    def __init__(self, db: Database) -> None:
        self._db = db

    def add(self, key: bytes, max_age: float | None = None) -> bool:
        number = _number(key)
        is_new = self._db.write("INSERT OR IGNORE INTO seen VALUES (?)", [number])
        if max_age is None:
            return is_new
        now = time.time()
        if (self._db.value("SELECT at FROM added WHERE key = ?", [number]) or 0) + max_age > now:
            return is_new
        return self._db.write("REPLACE INTO added VALUES (?, ?)", [number, now])

    def __contains__(self, key: bytes) -> bool:
        return bool(self._db.run("SELECT 1 FROM seen WHERE key = ?", [_number(key)]))

    def __len__(self) -> int:
        return int(self._db.value("SELECT count(*) FROM seen"))


class SqliteBloomSeen(Seen):
    """The filter is saved now and then; the `seen` table holds the keys added since."""

    def __init__(self, db: Database, capacity: int, error_rate: float) -> None:
        from .bloom import BloomSeen

        self._db = db
        self._unsaved = 0
        self._save_every = max(capacity // 100, 1000)
        layers: dict[int, bytes] = {}
        self._sample = b""
        for layer, sample, bits in db.run("SELECT layer, sample, bits FROM bloom ORDER BY part"):
            layers[layer], self._sample = layers.get(layer, b"") + bits, sample
        self._filter = BloomSeen(capacity, error_rate, layers.values())
        if self._sample and self._sample not in self._filter:
            raise StoreError("the saved Bloom filter was hashed by another version of pybloom-live")
        for (number,) in db.run("SELECT key FROM seen"):
            self._filter.add(number.to_bytes(8, "big", signed=True))

    def add(self, key: bytes, max_age: float | None = None) -> bool:
        if not self._filter.add(key):
            return False
        self._db.write("INSERT OR IGNORE INTO seen VALUES (?)", [_number(key)])
        self._sample = key
        self._unsaved += 1
        if self._unsaved >= max(self._save_every, len(self._filter) // 100):
            self.save()
        return True

    def save(self) -> None:
        if not self._unsaved:
            return
        self._db.write("DELETE FROM bloom")
        self._db.write("DELETE FROM seen")
        for layer, bits in enumerate(self._filter.dump()):
            for at in range(0, len(bits), _PART_BYTES):
                part = [layer, self._sample, bits[at : at + _PART_BYTES]]
                self._db.write("INSERT INTO bloom VALUES (NULL, ?, ?, ?)", part)
        self._unsaved = 0

    def __contains__(self, key: bytes) -> bool:
        return key in self._filter

    def __len__(self) -> int:
        return len(self._filter)

    @property
    def has_grown(self) -> bool:
        return self._filter.has_grown


class SqliteFrontier(Frontier):
    def __init__(self, db: Database, seen: Seen) -> None:
        self._db = db
        self._seen = seen

    def push(self, entry: Entry, *, if_new: bool = False, max_age: float | None = None) -> bool:
        if not self._seen.add(entry.key, max_age) and if_new:
            return False
        self._db.write("REPLACE INTO queue VALUES (0, ?, ?, ?, ?)", entry)
        return True

    def head(self, lane: str) -> bytes | None:
        sql = "SELECT min(position) FROM queue WHERE leased = 0 AND lane = ?"
        position: bytes | None = self._db.value(sql, [lane])
        return position

    def take(self, lane: str) -> Entry | None:
        where = [lane, self.head(lane)]
        if not self._db.write(f"UPDATE queue SET leased = 1 WHERE {_ENTRY}", where):
            return None
        sql = f"SELECT lane, position, label, payload FROM queue WHERE {_ENTRY}"
        return Entry(*self._db.run(sql, where)[0])

    def finish(self, entry: Entry) -> None:
        self._db.write(f"DELETE FROM queue WHERE {_ENTRY}", entry[:2])

    def move(self, entry: Entry, lane: str) -> None:
        self._db.write(f"UPDATE queue SET leased = 0, lane = ? WHERE {_ENTRY}", [lane, *entry[:2]])

    def lanes(self, prefix: str = "") -> dict[str, int]:
        sql = (
            "SELECT lane, count(*) FROM queue WHERE leased = 0 AND lane BETWEEN ? AND ? GROUP BY 1"
        )
        return dict(self._db.run(sql, [prefix, prefix + "\U0010ffff"]))

    def scan(self, lane: str) -> Iterator[Entry]:
        sql = "SELECT position, label FROM queue WHERE leased = 0 AND lane = ? AND position > ?"
        after = b""
        while rows := self._db.run(sql + " ORDER BY position LIMIT 1000", [lane, after]):
            yield from (Entry(lane, position, label, None) for position, label in rows)
            after = rows[-1][0]

    def leased(self) -> int:
        return int(self._db.value("SELECT count(*) FROM queue WHERE leased = 1"))

    def return_leases(self) -> None:
        self._db.write("UPDATE queue SET leased = 0 WHERE leased = 1")


class SqliteJournal(Journal):
    def __init__(self, db: Database) -> None:
        self._db = db

    def exchange(self, topic: str, after: int, entry: bytes | None) -> list[tuple[int, bytes]]:
        if entry:
            last = self._db.value("SELECT max(number) FROM journal WHERE topic = ?", [topic])
            self._db.write("INSERT INTO journal VALUES (?, ?, ?)", [topic, (last or 0) + 1, entry])
        sql = "SELECT number, entry FROM journal WHERE topic = ? AND number > ? ORDER BY number"
        return self._db.run(sql, [topic, after])

    def compact(self, topic: str, upto: int, snapshot: bytes) -> None:
        self._db.write("DELETE FROM journal WHERE topic = ? AND number <= ?", [topic, upto])
        self._db.write("INSERT INTO journal VALUES (?, ?, ?)", [topic, upto, snapshot])

    def topics(self) -> list[str]:
        return [topic for (topic,) in self._db.run("SELECT DISTINCT topic FROM journal")]
