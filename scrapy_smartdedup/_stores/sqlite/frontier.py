"""Keep the queue in SQLite."""

import random
from collections.abc import Iterator

from ..base import Entry, Frontier, Seen
from .connection import SqliteConnection

SCHEMA = """
CREATE TABLE IF NOT EXISTS queue (
    leased INTEGER, lane TEXT, position BLOB, label TEXT, payload BLOB);
CREATE UNIQUE INDEX IF NOT EXISTS queue_order ON queue (leased, lane, position);
"""
_ENTRY = "leased IN (0, 1) AND lane = ? AND position = ?"
_IN_LANE = "FROM queue WHERE leased = 0 AND lane = ?"
_IN_LANES = "FROM queue WHERE leased = 0 AND lane BETWEEN ?1 AND ?1 || char(0x10ffff)"
_SCANNED_AT_ONCE = 1000


class SqliteFrontier(Frontier):
    """Shares a file with the seen keys, so one commit covers both."""

    def __init__(self, db: SqliteConnection, seen: Seen) -> None:
        self._db = db
        self._seen = seen

    def push(self, entry: Entry) -> None:
        self._db.write("REPLACE INTO queue VALUES (0, ?, ?, ?, ?)", entry)

    def head(self, lane: str) -> bytes | None:
        position: bytes | None = self._db.value(f"SELECT min(position) {_IN_LANE}", [lane])
        return position

    def take(self, lane: str) -> Entry | None:
        sql = f"SELECT rowid, position, label, payload {_IN_LANE} ORDER BY position LIMIT 1"
        for row, *fields in self._db.run(sql, [lane]):
            self._db.write("UPDATE queue SET leased = 1 WHERE rowid = ?", [row])
            return Entry(lane, *fields)
        return None

    def finish(self, entry: Entry) -> None:
        self._db.write(f"DELETE FROM queue WHERE {_ENTRY}", [entry.lane, entry.order])

    def move(self, entry: Entry, lane: str) -> None:
        sql = f"UPDATE queue SET leased = 0, lane = ? WHERE {_ENTRY}"
        self._db.write(sql, [lane, entry.lane, entry.order])

    def move_lane(self, source: str, target: str, limit: int | None = None) -> bool:
        if source == target:
            return True
        sql = f"UPDATE queue SET lane = ? WHERE rowid IN (SELECT rowid {_IN_LANE} LIMIT ?)"
        self._db.write(sql, [target, source, limit or -1])
        return self.head(source) is None

    def drop_lane(self, lane: str) -> None:
        self._db.write(f"DELETE {_IN_LANE}", [lane])

    def sample(self, lane: str) -> Entry | None:
        if not (size := self._db.value(f"SELECT count(*) {_IN_LANE}", [lane])):
            return None
        sql = f"SELECT position, label {_IN_LANE} ORDER BY position LIMIT 1 OFFSET ?"
        ((position, label),) = self._db.run(sql, [lane, random.randrange(size)])
        return Entry(lane, position, label, None)

    def lanes(self, prefix: str = "") -> dict[str, int]:
        return dict(self._db.run(f"SELECT lane, count(*) {_IN_LANES} GROUP BY 1", [prefix]))

    def waiting(self, prefix: str = "") -> int:
        return int(self._db.value(f"SELECT count(*) {_IN_LANES}", [prefix]))

    def scan(self, lane: str) -> Iterator[Entry]:
        sql = f"SELECT position, label {_IN_LANE} AND position > ? ORDER BY position LIMIT ?"
        after = b""
        while rows := self._db.run(sql, [lane, after, _SCANNED_AT_ONCE]):
            yield from (Entry(lane, position, label, None) for position, label in rows)
            after = rows[-1][0]

    def leased(self) -> int:
        return int(self._db.value("SELECT count(*) FROM queue WHERE leased = 1"))

    def return_leases(self) -> None:
        """Queue again what an earlier run had in hand."""
        self._db.write("UPDATE queue SET leased = 0 WHERE leased = 1")
