"""Keep quotas, rates, bans, lists and tallies in SQLite."""

import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from ..base import Control, Post
from .connection import SqliteConnection

_SCHEMA = """
CREATE TABLE IF NOT EXISTS posts (
    board TEXT, name TEXT, value, until REAL, PRIMARY KEY (board, name)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS charges (
    account TEXT, token BLOB, until REAL, PRIMARY KEY (account, token)) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS posts_until ON posts (until) WHERE until IS NOT NULL;
CREATE INDEX IF NOT EXISTS charges_until ON charges (until) WHERE until IS NOT NULL
"""
_LIVE = "(until IS NULL OR until > ?)"
_VERSION = 1
_SWEEP_SECONDS = 60  # between deletions of what has expired


class SqliteControl(Control):
    """Has a file of its own, so that commands can write to it during a crawl."""

    def __init__(self, path: Path | None, *, check: bool = False) -> None:
        self._db = SqliteConnection(path, _VERSION, check=check)
        if self._db.is_new:
            self._db.upgrade(_SCHEMA)
            self._db.commit()
        self._lock = threading.RLock()  # a web server calls from many threads
        self._swept = time.time()

    @contextmanager
    def _step(self) -> Iterator[float]:
        with self._lock:
            self._db.begin()
            now = time.time()
            if now > self._swept + _SWEEP_SECONDS:
                self._swept = now
                self._db.write("DELETE FROM posts WHERE until < ?", [now])
                self._db.write("DELETE FROM charges WHERE until < ?", [now])
            yield now
            self._db.commit()

    def _get(self, table: str, name: str, now: float) -> float | None:
        sql = f"SELECT value FROM posts WHERE board = ? AND name = ? AND {_LIVE}"
        value: float | None = self._db.value(sql, [table, name, now])
        return value

    def _set(self, table: str, name: str, value: object, now: float, ttl: float | None) -> None:
        until = None if ttl is None else now + ttl
        self._db.write("REPLACE INTO posts VALUES (?, ?, ?, ?)", [table, name, value, until])

    def advance(self, key: str, step: float, tolerance: float) -> tuple[bool, float]:
        with self._step() as now:
            ahead = max((self._get("funnel", key, now) or now) - now, 0)
            if ahead + step > tolerance + 1e-6:
                return False, ahead
            self._set("funnel", key, now + ahead + step, now, ahead + step)
            return True, ahead + step

    def charge(
        self, account: str, token: bytes, limit: int, ttl: float | None = None
    ) -> int | None:
        with self._step() as now:
            total = self.charged(account)
            if self._db.run(
                "SELECT 1 FROM charges WHERE account = ? AND token = ?", [account, token]
            ):
                return total
            if total >= limit:
                return None
            until = None if ttl is None else now + ttl
            self._db.write("INSERT INTO charges VALUES (?, ?, ?)", [account, token, until])
            self._set("account", account, total + 1, now, ttl)
            return total + 1

    def refund(self, account: str, token: bytes) -> None:
        with self._step():
            sql = "DELETE FROM charges WHERE account = ? AND token = ?"
            if self._db.write(sql, [account, token]):
                sql = "UPDATE posts SET value = value - 1 WHERE board = 'account' AND name = ?"
                self._db.write(sql, [account])

    def charged(self, account: str) -> int:
        with self._lock:
            return int(self._get("account", account, time.time()) or 0)

    def post(
        self, table: str, name: str, value: str, ttl: float | None = None, *, if_new: bool = False
    ) -> bool:
        with self._step() as now:
            if if_new and self._get(table, name, now) is not None:
                return False
            self._set(table, name, value, now, ttl)
            return True

    def remove(self, table: str, name: str) -> bool:
        with self._step() as now:
            sql = f"DELETE FROM posts WHERE board = ? AND name = ? AND {_LIVE}"
            return self._db.write(sql, [table, name, now])

    def posts(self, table: str) -> dict[str, Post]:
        with self._lock:
            now = time.time()
            sql = f"SELECT name, value, until - ? FROM posts WHERE board = ? AND {_LIVE}"
            return {name: Post(*post) for name, *post in self._db.run(sql, [now, table, now])}

    def tally(self, table: str, counts: Mapping[str, int], ttl: float | None) -> dict[str, int]:
        with self._step() as now:
            totals = {name: int(self._get(table, name, now) or 0) + n for name, n in counts.items()}
            for name, total in totals.items():
                self._set(table, name, total, now, ttl)
            return totals

    def tallied(self, table: str, names: Sequence[str]) -> dict[str, int]:
        with self._lock:
            return {name: int(self._get(table, name, time.time()) or 0) for name in names}

    def top(self, table: str, size: int) -> dict[str, int]:
        sql = f"SELECT name, value FROM posts WHERE board = ? AND {_LIVE} ORDER BY 2 DESC LIMIT ?"
        with self._lock:
            return dict(self._db.run(sql, [table, time.time(), size]))

    def drop_tally(self, table: str) -> None:
        with self._step():
            self._db.write("DELETE FROM posts WHERE board = ?", [table])

    def close(self) -> None:
        self._db.close()
