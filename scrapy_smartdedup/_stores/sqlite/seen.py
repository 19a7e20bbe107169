"""Keep seen keys in SQLite, exact or in Bloom filters."""

import time

from ..._errors import StoreError
from ..._urls.keys import KEY_BYTES
from ..base import Seen
from .connection import SqliteConnection

SCHEMA = """
CREATE TABLE IF NOT EXISTS seen (key INTEGER PRIMARY KEY);
CREATE TABLE IF NOT EXISTS added (key INTEGER PRIMARY KEY, at REAL);
CREATE TABLE IF NOT EXISTS bloom (part INTEGER PRIMARY KEY, layer INTEGER, sample BLOB, bits BLOB);
"""
_PART_BYTES = 1 << 26  # SQLite holds no more than a gigabyte in one value
# A filter is written whole, so only once it has grown by a hundredth, and by this many keys.
_SAVE_SHARE = 100
_SAVE_KEYS = 1000


def _number(key: bytes) -> int:
    return int.from_bytes(key, "big", signed=True)


class SqliteSeen(Seen):
    """Stores each key as a row id, which is the least that SQLite can store."""

    def __init__(self, db: SqliteConnection) -> None:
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

    def clear(self) -> None:
        self._db.write("DELETE FROM seen")
        self._db.write("DELETE FROM added")


class SqliteBloomSeen(Seen):
    """Saves the filter now and then. The `seen` table holds the keys added since."""

    def __init__(self, db: SqliteConnection, capacity: int, error_rate: float) -> None:
        from ..bloom import BloomSeen

        self._db = db
        self._unsaved = 0
        self._save_every = max(capacity // _SAVE_SHARE, _SAVE_KEYS)
        layers: dict[int, bytes] = {}
        self._sample = b""
        for layer, sample, bits in db.run("SELECT layer, sample, bits FROM bloom ORDER BY part"):
            layers[layer], self._sample = layers.get(layer, b"") + bits, sample
        self._filter = BloomSeen(capacity, error_rate, layers.values())
        if self._sample and self._sample not in self._filter:
            raise StoreError("the saved Bloom filter was hashed by another version of pybloom-live")
        for (number,) in db.run("SELECT key FROM seen"):
            self._filter.add(number.to_bytes(KEY_BYTES, "big", signed=True))

    def add(self, key: bytes, max_age: float | None = None) -> bool:
        if not self._filter.add(key):
            return False
        self._db.write("INSERT OR IGNORE INTO seen VALUES (?)", [_number(key)])
        self._sample = key
        self._unsaved += 1
        if self._unsaved >= max(self._save_every, len(self._filter) // _SAVE_SHARE):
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

    def clear(self) -> None:
        self._filter.clear()
        self._unsaved = 0
        self._db.write("DELETE FROM bloom")
        self._db.write("DELETE FROM seen")

    def __contains__(self, key: bytes) -> bool:
        return key in self._filter

    def __len__(self) -> int:
        return len(self._filter)

    @property
    def has_grown(self) -> bool:
        return self._filter.has_grown
