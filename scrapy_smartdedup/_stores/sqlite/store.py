"""Keep a job in a folder, for one crawl at a time."""

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from ..._errors import StoreError
from ..base import Store
from ..description import FORMAT, checked
from . import blobs, frontier, journal, seen
from .blobs import SqliteBlobs
from .connection import SqliteConnection
from .control import SqliteControl
from .frontier import SqliteFrontier
from .journal import SqliteJournal
from .seen import SqliteBloomSeen, SqliteSeen

STATE_FILE = "smartdedup.sqlite"
CONTROL_FILE = "smartdedup-board.sqlite"
_LOCK_FILE = "smartdedup.lock"
SPIDER_FOLDER = "spider-"  # and its name: the job of each further spider in a folder
_OUR_NAMES = ("smartdedup.", "smartdedup-", "spider.state", "requests.", SPIDER_FOLDER)
_SCHEMAS = (
    "CREATE TABLE IF NOT EXISTS job (shape TEXT);",
    seen.SCHEMA,
    frontier.SCHEMA,
    journal.SCHEMA,
    blobs.SCHEMA,
)


def _locked(folder: Path) -> FileLock:
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        lock = FileLock(folder / _LOCK_FILE, mode=0o600, thread_local=False)
        lock.acquire(timeout=0)
        _keep_private(folder)
    except Timeout:
        raise StoreError(f"{folder} is in use by a running crawl") from None
    except OSError as error:
        raise StoreError(f"cannot use the job folder {folder}: {error.strerror}") from None
    return lock


def _keep_private(folder: Path) -> None:
    """Keep a job's files to their owner.

    Stored requests hold cookies and keys. A folder that has other files too is left as it is.
    """
    paths = list(folder.iterdir())
    ours = [one for one in paths if one.name.startswith(_OUR_NAMES)]
    for path in ours + [folder] * (ours == paths):
        with suppress(PermissionError):  # some file systems have no modes
            path.chmod(path.stat().st_mode & 0o700)


def _files(folder: Path) -> list[Path]:
    names = (
        name + ending for name in (STATE_FILE, CONTROL_FILE) for ending in ("", "-wal", "-shm")
    )
    return [folder / name for name in names if (folder / name).exists()]


def wipe_folder(folder: Path) -> None:
    """Delete a job, even a damaged one."""
    if not _files(folder):
        raise StoreError(f"{folder} holds no job")
    lock = _locked(folder)
    for file in _files(folder):
        file.unlink()
    lock.release()


class FolderStore(Store):
    """Stores a job in `JOBDIR`."""

    seen: SqliteSeen | SqliteBloomSeen
    control: SqliteControl
    frontier: SqliteFrontier
    is_durable = True

    def __init__(self, folder: Path, shape: Mapping[str, Any] | None) -> None:
        """Open the job, or with no `shape` only look in, as a crawl may be running it."""
        super().__init__()
        self.name = str(folder)
        self._folder = folder
        if shape is None and not (folder / STATE_FILE).exists():
            raise StoreError(f"{folder} holds no job")
        self._lock = _locked(folder) if shape else None
        try:
            self._open(shape)
        except StoreError:
            self.close()
            raise

    def _open(self, shape: Mapping[str, Any] | None) -> None:
        state = self._folder / STATE_FILE
        # The control file is made second, so where it is there must be a state file.
        if (self._folder / CONTROL_FILE).exists() and not (state.exists() and state.stat().st_size):
            raise StoreError(
                f"{state} is missing or empty, so the job is lost: `smartdedup reset` begins anew"
            )
        self._db = db = SqliteConnection(state, FORMAT, check=shape is not None)
        if db.is_new and not shape:
            raise StoreError(f"{self.name} holds no job")
        stored = None if db.is_new else db.value("SELECT shape FROM job")
        if stored is None and shape:
            stored = json.dumps(shape)
        self.shape = checked(stored or "", shape, f"the job in {self.name}")
        if shape:
            db.upgrade("".join(_SCHEMAS))
            db.write("DELETE FROM job")
            db.write("INSERT INTO job VALUES (?)", [json.dumps(self.shape)])
        if self.shape["seen"] == "bloom":
            size = self.shape["bloom_capacity"], self.shape["bloom_error_rate"]
            self.seen = SqliteBloomSeen(db, *size)
        else:
            self.seen = SqliteSeen(db)
        self.frontier = SqliteFrontier(db, self.seen)
        self.journal = SqliteJournal(db)
        self.blobs = SqliteBlobs(db)
        if shape:
            self.frontier.return_leases()
            db.commit()
        self.control = SqliteControl(self._folder / CONTROL_FILE, check=shape is not None)

    def commit(self) -> None:
        self._db.commit()

    def clear_requests(self) -> None:
        self.seen.clear()
        self._db.write("DELETE FROM queue")

    def shrink(self) -> None:
        self._db.vacuum()

    def close(self) -> None:
        for part in (getattr(self, "_db", None), getattr(self, "control", None)):
            if part:
                part.close()
        if self._lock:
            self._lock.release()

    def size(self) -> int:
        return sum(file.stat().st_size for file in _files(self._folder))
