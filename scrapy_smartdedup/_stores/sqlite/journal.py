"""Keep the journal in SQLite."""

from ..base import Journal, Rows
from .connection import SqliteConnection

SCHEMA = """
CREATE TABLE IF NOT EXISTS journal (
    topic TEXT, number INTEGER, entry BLOB, PRIMARY KEY (topic, number));
"""


class SqliteJournal(Journal):
    """Shares the queue's file, so one commit covers a request and what it taught."""

    def __init__(self, db: SqliteConnection) -> None:
        self._db = db

    def exchange(self, topic: str, after: int, entry: bytes | None) -> Rows:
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
