"""One SQLite file, whose errors come out as `StoreError`."""

from __future__ import annotations

import sqlite3
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .._errors import StoreError
from .shape import FORMAT


class Database:
    def __init__(self, path: Path | None, schema: str, *, check: bool = False) -> None:
        self._name = str(path or ":memory:")
        self._failure: StoreError | None = None
        try:
            self._connection = sqlite3.connect(
                self._name, timeout=10, isolation_level=None, check_same_thread=False
            )
        except sqlite3.Error as error:
            raise self._fail(error) from None
        try:
            self._prepare(schema, check)
        except StoreError:
            self.close()
            raise

    def _prepare(self, schema: str, check: bool) -> None:
        """Nothing is written until the file is known to be sound, and ours."""
        version = self.value("PRAGMA user_version")
        if version > FORMAT:
            raise StoreError(
                f"{self._name} has format {version}, and this release reads format {FORMAT}: "
                "upgrade scrapy-smartdedup"
            )
        if check and (finding := self.value("PRAGMA quick_check(1)")) != "ok":
            raise self._fail(f"it is damaged ({' '.join(finding.split())})")
        if version < FORMAT:
            if self.value("SELECT count(*) FROM sqlite_master") and not self.value(
                "PRAGMA user_version"
            ):
                raise self._fail("it is some other program's database")
            self.run("PRAGMA journal_mode = WAL")
            for statement in schema.split(";"):
                self.write(statement)
            self.write(f"PRAGMA user_version = {FORMAT}")
            self.commit()
        self.run("PRAGMA synchronous = NORMAL")

    def _fail(self, reason: object) -> StoreError:
        error = StoreError(f"cannot use {self._name}: {reason}. The file is left as it was")
        if "locked" not in str(reason):
            # SQLite may have rolled back half of our work, so the rest must not be committed.
            self._failure = error
        return error

    def run(self, sql: str, values: Sequence[Any] = ()) -> list[Any]:
        if self._failure:
            raise self._failure
        try:
            return self._connection.execute(sql, values).fetchall()
        except sqlite3.Error as error:
            raise self._fail(error) from None

    def value(self, sql: str, values: Sequence[Any] = ()) -> Any:
        rows = self.run(sql, values)
        return rows[0][0] if rows else None

    def begin(self) -> None:
        if self._failure or not self._connection.in_transaction:
            self.run("BEGIN IMMEDIATE")

    def write(self, sql: str, values: Sequence[Any] = ()) -> bool:
        """Whether any row changed. The change waits for `commit`."""
        self.begin()
        before = self._connection.total_changes
        self.run(sql, values)
        return self._connection.total_changes > before

    def commit(self) -> None:
        if self._failure or self._connection.in_transaction:
            self.run("COMMIT")

    def close(self) -> None:
        self._connection.close()
        self._failure = self._failure or StoreError(f"{self._name} is closed")
