"""Which round a job is in. Workers agree on that through the store."""

from __future__ import annotations

import json
import time
import uuid
from typing import Any

from .._errors import StoreError
from .._stores.base import QUEUED, Store

_ROUNDS = "rounds"
_LOCKS = "round locks"
_LOCK_SECONDS = 30  # after which a dead worker's lock is free; a live one keeps renewing its own
_OPENING_SECONDS = 60  # for emptying the last round's seen set
_POLL = 0.1  # seconds
VERSION = 1


def rounds_of(store: Store) -> list[dict[str, Any]]:
    """Each has `round` and `began`, and once it has ended `ended` and its `Tally`."""
    rounds = [json.loads(value) for value, _ in store.control.posts(_ROUNDS).values()]
    if any(one["v"] > VERSION for one in rounds):
        raise StoreError(
            f"the rounds in {store.name} have a newer format: upgrade scrapy-smartdedup"
        )
    return sorted(rounds, key=lambda one: one["round"])


class Numbering:
    """Every call waits for the store, so they are made only as a crawl starts or is idle."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._name = uuid.uuid4().hex
        self.current: dict[str, Any] = {}

    def join(self) -> int:
        """The round that is under way, or else a new one."""
        store = self._store
        while not self._is_under_way():
            if not self._lock("opening", _OPENING_SECONDS):
                time.sleep(_POLL)
                continue
            if not self._is_under_way():
                self._begin()
            store.control.remove(_LOCKS, "opening")
        number: int = self.current["round"]
        return number

    def _is_under_way(self) -> bool:
        self.current = [{"round": 0, "ended": 0}, *rounds_of(self._store)][-1]
        # `smartdedup retry` gives an ended round more to do.
        return "ended" not in self.current or bool(self.current["round"] and self.has_work())

    def has_work(self) -> bool:
        return bool(self._store.frontier.waiting(QUEUED) or self._store.frontier.leased())

    def _begin(self) -> None:
        store = self._store
        if self.current["round"] or not self.has_work():  # else a plain crawl is being resumed
            store.clear_requests()
            store.commit()
        store.control.remove("job", "finished")
        self._post({"v": VERSION, "round": self.current["round"] + 1, "began": time.time()})

    def _post(self, fields: dict[str, Any]) -> None:
        self.current = fields
        self._store.control.post(_ROUNDS, str(fields["round"]), json.dumps(fields))

    def _lock(self, name: str, seconds: float) -> bool:
        control = self._store.control
        if not self._store.is_shared:  # a folder serves one crawl at a time
            return True
        is_held = control.posts(_LOCKS).get(name, ("",))[0] == self._name
        return control.post(_LOCKS, name, self._name, seconds, if_new=not is_held)

    def may_end(self) -> bool:
        """Whether this worker is the one that samples, checks and sums up."""
        return self._lock(
            f"ending {self.current['round']} {self.current.get('ended')}", _LOCK_SECONDS
        )

    def ended_by_another(self) -> bool:
        same = [one for one in rounds_of(self._store) if one["round"] == self.current["round"]]
        has_ended = bool(same) and same[0].get("ended") != self.current.get("ended")
        if has_ended:
            self.current = same[0]
        return has_ended

    def end(self, tally: dict[str, int]) -> None:
        self._post({**self.current, **tally, "ended": time.time()})
