"""Keep the stored items in SQLite."""

from collections.abc import Iterator, Mapping, Sequence

from ..base import Blobs
from .connection import SqliteConnection

SCHEMA = "CREATE TABLE IF NOT EXISTS items (key INTEGER PRIMARY KEY, data BLOB);"
_AT_ONCE = 1000


class SqliteBlobs(Blobs):
    """Shares the queue's file, so one commit covers a request and its items."""

    def __init__(self, db: SqliteConnection) -> None:
        self._db = db
        self._exists = bool(db.value("SELECT 1 FROM sqlite_master WHERE name = 'items'"))

    def get(self, keys: Sequence[int]) -> list[bytes | None]:
        sql = "SELECT data FROM items WHERE key = ?"
        return [self._db.value(sql, [key]) if self._exists else None for key in keys]

    def put(self, blobs: Mapping[int, bytes | None]) -> None:
        for key, data in blobs.items():
            if data is None:
                self._db.write("DELETE FROM items WHERE key = ?", [key])
            else:
                self._db.write("REPLACE INTO items VALUES (?, ?)", [key, data])

    def setdefault(self, key: int, data: bytes) -> bytes:
        self._db.write("INSERT OR IGNORE INTO items VALUES (?, ?)", [key, data])
        return self.get([key])[0] or data

    def scan(self) -> Iterator[tuple[int, bytes]]:
        sql, last = "SELECT key, data FROM items WHERE key > ? ORDER BY key LIMIT ?", -1
        while self._exists and (some := self._db.run(sql, [last, _AT_ONCE])):
            yield from some
            last, _ = some[-1]
