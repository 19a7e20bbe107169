"""Say which round a job is in. Workers agree on that through the store."""

import json
import time
import uuid
from typing import Any

from .._errors import StoreError
from .._policy.plan import SaveAndPost
from .._stores.base import QUEUED, Store

_ROUNDS = "rounds"
_LOCKS = "round locks"
_BUSY = "busy spiders"  # workers whose spider may ask for more once it hears that it is idle
_LOCK_SECONDS = 30  # after which a dead worker's lock is free; a live one keeps renewing its own
_OPENING_SECONDS = 60  # for emptying the last round's seen set
_POLL = 0.1  # seconds
VERSION = 1


def rounds_of(store: Store) -> list[dict[str, Any]]:
    """Return the job's rounds.

    Each has `round` and `began`, and once it has ended `ended` and its `Tally`.
    """
    rounds = [json.loads(value) for value, _ in store.control.posts(_ROUNDS).values()]
    if any(one["v"] > VERSION for one in rounds):
        raise StoreError(
            f"the rounds in {store.name} have a newer format: upgrade scrapy-smartdedup"
        )
    return sorted(rounds, key=lambda one: one["round"])


class Numbering:
    """Agrees on the round. Its calls wait for the store, so they are few."""

    def __init__(self, store: Store, lease: float) -> None:
        self._store = store
        self._lease = lease
        self._name = uuid.uuid4().hex
        self._looked_at = 0.0
        self._is_busy = self._is_ending = False  # as the other workers have been told
        self.current: dict[str, Any] = {}
        self.is_open = False  # whether this worker may write into the current round

    @property
    def number(self) -> int:
        return int(self.current["round"])

    def join(self, *, gap: float = 0, is_full: bool = False) -> None:
        """Join the round that is under way, or else begin one.

        Within `gap` seconds of the last one's end, this worker is only late for that round.
        """
        store, self._looked_at = self._store, time.monotonic()
        while not self._is_under_way():
            is_late = time.time() < self.current["ended"] + gap
            if is_late and self.current.get("is_full", False) >= is_full:
                return
            if not self._lock("opening", _OPENING_SECONDS):
                time.sleep(_POLL)
                continue
            if not self._is_under_way():
                self._begin()
            store.control.remove(_LOCKS, "opening")
        self.is_open = True
        if is_full and not self.current.get("is_full"):
            self._post({**self.current, "is_full": True})

    def _latest(self) -> dict[str, Any]:
        return [{"round": 0, "ended": 0}, *rounds_of(self._store)][-1]

    def _is_under_way(self) -> bool:
        self.current = self._latest()
        # `smartdedup retry` gives an ended round more to do.
        return "ended" not in self.current or bool(self.current["round"] and self.has_work())

    def look(self) -> None:
        """Find out whether the round has ended, or another has begun."""
        latest, self._looked_at = self._latest(), time.monotonic()
        if any(latest.get(name) != self.current.get(name) for name in ("round", "ended")):
            self.is_open = "ended" not in latest
        self.current = latest

    def look_if_due(self) -> None:
        """Look at the round, if that is due.

        A round can end without a busy worker only once that worker's leases have run out.
        """
        every = min(self._lease, _LOCK_SECONDS) / 2
        if not self.is_open or time.monotonic() > self._looked_at + every:
            self.look()
            if self.is_open and self._is_busy:
                self._post_busy()
            if self.is_open and self._is_ending:
                self.may_end()

    def tell(self, *, is_busy: bool) -> None:
        """Tell the other workers whether this one's spider has yet to hear that it is idle."""
        if self._store.is_shared and is_busy != self._is_busy:
            if is_busy:
                self._post_busy()
            else:
                self._store.control.remove(_BUSY, self._name)
            self._is_busy = is_busy

    def _post_busy(self) -> None:
        self._store.control.post(_BUSY, self._name, "", self._lease)

    def is_other_spider_busy(self) -> bool:
        return bool(self._store.control.posts(_BUSY).keys() - {self._name})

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
        is_held = control.posted(_LOCKS, name).value == self._name
        return control.post(_LOCKS, name, self._name, seconds, if_new=not is_held)

    def may_end(self, more_seconds: float = 0) -> bool:
        """Return whether this worker is the one that samples, checks and sums up."""
        name = f"ending {self.current['round']} {self.current.get('ended')}"
        self._is_ending = self._lock(name, _LOCK_SECONDS + more_seconds)
        return self._is_ending

    def ending(self, tally: dict[str, Any]) -> SaveAndPost:
        """Return the step that ends the round, as the next `look` will find."""
        self._is_ending = False
        fields = {**self.current, **tally, "ended": time.time()}
        return SaveAndPost(_ROUNDS, str(self.number), json.dumps(fields))
