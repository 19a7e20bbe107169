"""Guard a site with rates, bans and a top list, for any key."""

import threading
import time
from os import PathLike, fspath
from typing import Any

from ._limits import bans
from ._limits.funnel import Throttle, throttle
from ._limits.top import SiteCounts, hour_of, top_rows
from ._settings import values
from ._settings.config import Config
from ._stores.description import description_of
from ._stores.opening import open_control_store

_BATCH_SECONDS = 1.0


class Guard:
    """Limits clients by any key, from any number of threads.

    `store` is a Redis URL or a folder; without one, state stays in this process. A store that
    fails raises `StoreError`.
    """

    def __init__(self, store: str | PathLike[str] | None = None, *, job: str = "guard") -> None:
        self._store = open_control_store(
            fspath(store) if store else None, job, description_of(Config())
        )
        self._top = SiteCounts(self._store.control)
        self._lock = threading.Lock()
        self._timer: threading.Timer | None = None

    def throttle(self, key: str, rate: str, burst: int = 0, cost: int = 1) -> Throttle:
        """Take `cost` turns from the key's funnel, if it has them."""
        parsed, whole = values.named("rate", values.rate, rate), values.whole(0)
        burst, cost = values.named("burst", whole, burst), values.named("cost", whole, cost)
        return throttle(self._store.control, key, parsed, burst, cost)

    def ban(self, key: str, duration: float | str) -> None:
        seconds = values.named("duration", values.duration, duration)
        self._store.control.post(bans.TABLE, key, "guard", seconds)

    def unban(self, key: str) -> bool:
        return self._store.control.remove(bans.TABLE, key)

    def banned_for(self, key: str) -> float:
        """Return seconds that the key's ban has left, or 0."""
        left = self._store.control.posted(bans.TABLE, key).seconds_left
        return float("inf") if left is None else left

    def count(self, key: str, *, size: int = 0, skipped: bool = False) -> None:
        """Add one request to this hour's top list. It reaches the store within a second."""
        with self._lock:
            self._top.add("requests", key, 1)
            self._top.add("bytes", key, size)
            self._top.add("skips", key, skipped)
            if self._timer is None:
                self._timer = threading.Timer(_BATCH_SECONDS, self._flush)
                self._timer.daemon = True
                self._timer.start()

    def _flush(self) -> None:
        with self._lock:
            if self._timer:
                self._timer.cancel()
            self._timer = None
            self._top.flush()

    def top(self, size: int = 10) -> list[dict[str, Any]]:
        """Return this hour's top keys, as `hour`, `key`, `requests`, `bytes` and `skips`."""
        self._flush()
        return top_rows(self._store.control, hour_of(time.time()), size)

    def close(self) -> None:
        self._flush()
        self._store.close()
