"""Count by site, here, and send the counts to the store: by the hour, and for the whole job."""

import json
import sqlite3
import time
from collections import Counter, defaultdict
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from .._stores.background import Steps, run_steps
from .._stores.base import Control

METRICS = ("requests", "bytes", "skips")
OF_JOB = ("pages", "items", "pauses")
PROGRESS = "progress1"  # a post for each worker, and with a metric added, a tally by site
TOTALS = f"{PROGRESS} totals"
KEPT_HOURS = 48
ARCHIVED_ROWS = 100
_HOURS = "hours"
_MAX_KEYS = 100_000


def hour_of(moment: float) -> str:
    return time.strftime("%Y-%m-%dT%H", time.gmtime(moment))


def top_rows(control: Control, hour: str, size: int, by: str = "requests") -> list[dict[str, Any]]:
    counts = {metric: control.top(f"{hour} {metric}", _MAX_KEYS) for metric in METRICS}
    keys = sorted({*counts["requests"], *counts["skips"]}, key=lambda k: (-counts[by].get(k, 0), k))
    return [
        {"hour": hour, "key": key, **{metric: counts[metric].get(key, 0) for metric in METRICS}}
        for key in keys[:size]
    ]


class SiteCounts:
    def __init__(self, control: Control, archive: str | None = None) -> None:
        self._control = control
        self._archive = archive
        self._hour = ""
        self._counts: defaultdict[str, Counter[str]] = defaultdict(Counter)

    def add(self, metric: str, site: str, count: int = 1) -> None:
        if count:
            self._counts[metric][site] += count

    def flush(self, now: float | None = None) -> dict[str, int]:
        """Return this hour's requests so far, over all workers, of the keys that had any since."""
        return run_steps(self.flushing(now))

    def flushing(self, now: float | None = None) -> Steps[dict[str, int]]:
        hour = hour_of(now or time.time())
        # Hours that await the archive must outlast any pause between crawls.
        ttl = None if self._archive else KEPT_HOURS * 3600
        totals: dict[str, dict[str, int]] = {}
        for metric in METRICS:
            if counts := self._counts[metric].copy():
                totals[metric] = yield partial(self._control.tally, f"{hour} {metric}", counts, ttl)
                self._counts[metric] -= counts
        for metric in OF_JOB:
            if counts := self._counts[metric].copy():
                yield partial(self._control.tally, f"{PROGRESS} {metric}", counts, None)
                self._counts[metric] -= counts
                yield partial(self._control.tally, TOTALS, {metric: counts.total()}, None)
        if totals and hour != self._hour:
            yield partial(self._control.post, _HOURS, hour, "open", ttl, if_new=True)
            self._hour = hour
        return totals.get("requests", {})

    def retire(self, now: float | None = None, *, everything: bool = False) -> None:
        """Archive the hours that are over, once among all workers, and delete the old ones."""
        now = now or time.time()
        for hour, (state, _) in sorted(self._control.posts(_HOURS).items()):
            is_over = everything or hour < hour_of(now - 60)
            if self._archive and state == "open":
                if not (is_over and self._control.post("archiving", hour, "", 60, if_new=True)):
                    continue
                _append(Path(self._archive), top_rows(self._control, hour, ARCHIVED_ROWS))
                self._control.post(_HOURS, hour, "archived")
            if hour < hour_of(now - KEPT_HOURS * 3600):
                for metric in METRICS:
                    self._control.drop_tally(f"{hour} {metric}")
                self._control.remove(_HOURS, hour)


def _append(path: Path, rows: list[dict[str, Any]]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix not in (".sqlite", ".sqlite3", ".db"):
        with path.open("a", encoding="utf-8") as file:
            file.write("".join(json.dumps({"v": 1, **row}) + "\n" for row in rows))
        return
    try:
        with closing(sqlite3.connect(path)) as db, db:
            db.execute("CREATE TABLE IF NOT EXISTS top_v1 (hour, key, requests, bytes, skips)")
            db.executemany(
                "INSERT INTO top_v1 VALUES (:hour, :key, :requests, :bytes, :skips)", rows
            )
    except sqlite3.Error as error:
        raise OSError(f"{path}: {error}") from None
