"""Use one SQLite file, and raise its errors as `StoreError`."""

import re
import sqlite3
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from ..._errors import StoreError
from ..description import refuse_newer

_BUSY_SECONDS = 10  # how long to wait for another process that is writing
_NETWORK = re.compile(
    "nfs|cifs|smb|afp|afs|webdav|9p|ceph|gluster|lustre|gpfs|vbox|virtiofs|fuse\\."
).search


def is_on_network(path: Path) -> bool:
    path = path.resolve()
    mounts = [
        one for one in psutil.disk_partitions(all=True) if path.is_relative_to(one.mountpoint)
    ]
    nearest = max(reversed(mounts), key=lambda one: len(one.mountpoint), default=None)
    is_remote = nearest and (_NETWORK(nearest.fstype) or "remote" in nearest.opts.split(","))
    return bool(is_remote) or path.drive.startswith("\\\\")


class SqliteConnection:
    """Gathers writes in one transaction until `commit`. After an error, none is committed."""

    def __init__(self, path: Path | None, version: int, *, check: bool = False) -> None:
        """Open a file whose format is `version` or older. `check` reads it all for damage."""
        self._name = str(path or ":memory:")
        self._version = version
        self._failure: StoreError | None = None
        self._is_remote = bool(path and is_on_network(path))
        try:
            if path and not path.exists():  # SQLite gives its other files the same mode
                path.touch(0o600)
            self._connection = sqlite3.connect(
                self._name, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False
            )
        except (sqlite3.Error, OSError) as error:
            raise self._fail(error) from None
        try:
            self._examine(check)
        except StoreError:
            self.close()
            raise

    def _examine(self, check: bool) -> None:
        """Check that the file is sound, and ours, before anything is written."""
        # In one statement, as another process may be making the file just now.
        sql = "SELECT user_version, (SELECT count(*) FROM sqlite_master) FROM pragma_user_version"
        ((found, tables),) = self.run(sql)
        refuse_newer(self._name, found, self._version)
        if check and (finding := self.value("PRAGMA quick_check(1)")) != "ok":
            raise self._fail(f"it is damaged ({' '.join(finding.split())})")
        if tables and not found:
            raise self._fail("it is some other program's database")
        self.is_new = not found
        if self.is_new or check:  # a write-ahead log needs memory that all readers share
            self.run(f"PRAGMA journal_mode = {'DELETE' if self._is_remote else 'WAL'}")
        self.run(f"PRAGMA synchronous = {'FULL' if self._is_remote else 'NORMAL'}")

    def upgrade(self, schema: str) -> None:
        """Add what the file lacks, and give it the newest format. It waits for `commit`."""
        for statement in schema.split(";"):
            self.write(statement)
        self.write(f"PRAGMA user_version = {self._version}")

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
        """Return whether any row changed. The change waits for `commit`."""
        self.begin()
        before = self._connection.total_changes
        self.run(sql, values)
        return self._connection.total_changes > before

    def commit(self) -> None:
        if self._failure or self._connection.in_transaction:
            self.run("COMMIT")

    def vacuum(self) -> None:
        self.commit()
        with suppress(sqlite3.Error):  # a full disk or a reader leaves the file as it was, and fit
            self._connection.execute("VACUUM")

    def close(self) -> None:
        self._connection.close()
        self._failure = self._failure or StoreError(f"{self._name} is closed")
