"""Keep what is learned about each site in memory, within a bound, and in step with the journal."""

import zlib
from collections import OrderedDict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Generic, Protocol, TypeVar

from .._errors import StoreDown, StoreError
from .base import CHANGES, SNAPSHOT, Journal, Rows

MAX_BYTES = 256_000_000  # for all sites together
_WEIGH_EVERY = 2000  # uses, where no journal brings a sync each second
_COMPACT_ABOVE = 200_000  # bytes of journal: less is read quickly as it is


class Learner(Protocol):
    """Holds what is known about one site."""

    @property
    def size(self) -> int: ...

    def drain(self) -> bytes | None:
        """Return what was learned here since the last call."""

    def absorb(self, entry: bytes) -> None: ...

    def snapshot(self) -> bytes | None:
        """Return one entry that stands for all so far, if that is worth having."""


L = TypeVar("L", bound=Learner)


@dataclass(slots=True)
class _Slot(Generic[L]):
    """Holds a site's learner, and how far it is in step with the journal."""

    learner: L
    topic: str
    position: int = 0
    size: int = 0
    journalled: int = 0  # bytes since the last snapshot
    unsent: bytes | None = None


class SiteCache(Generic[L]):
    """Unloads the site used longest ago first. With a journal, it comes back when needed."""

    def __init__(
        self,
        make: Callable[[str], L],
        journal: Journal | None,
        limit: int = MAX_BYTES,
        *,
        prefix: str = "",
        is_exact: bool = False,
    ) -> None:
        """Keep a site under the topic `prefix` and its name.

        An exact cache never starts a site without its journal, but raises `StoreDown`.
        """
        self._make = make
        self._journal = journal
        self._limit = limit
        self._prefix = prefix
        self._slots: OrderedDict[str, _Slot[L]] = OrderedDict()
        self._used: dict[str, _Slot[L]] = {}
        self._uses = 0
        self._size = 0
        self.forgotten = 0
        self.is_exact = is_exact
        self._exchanging: set[str] = set()
        self._is_syncing = False
        self._after_this_sync: list[Callable[[], object]] = []
        self._after_next_sync: list[Callable[[], object]] = []

    def __getitem__(self, site: str) -> L:
        self._uses += 1
        if self._uses >= _WEIGH_EVERY and self._journal is None:
            self.sync()
        slot = self._used.get(site)
        if slot is None:
            slot = self._slots.get(site)
            if slot is None:
                slot = _Slot(self._make(site), self._prefix + site)
                if self._journal:
                    self._load(self._journal, site, slot)
                self._slots[site] = slot
            self._slots.move_to_end(site)
            self._used[site] = slot
        return slot.learner

    def __iter__(self) -> Iterator[tuple[str, L]]:
        return iter([(site, slot.learner) for site, slot in self._slots.items()])

    def sync(self) -> None:
        """Exchange with the journal what was learned about the sites that were used."""
        self._uses = 0
        if self._is_syncing or (self.is_exact and self._exchanging):
            return
        if self._after_next_sync and not self._is_behind():
            self._after_this_sync += self._after_next_sync
            self._after_next_sync = []
        self._is_syncing = True
        try:
            for site in [site for site in self._used if site not in self._exchanging]:
                slot = self._used.pop(site)
                if self._journal:
                    self._exchange(self._journal, site, slot)
                size = slot.learner.size
                self._size += size - slot.size
                slot.size = size
        finally:
            self._is_syncing = False
        self._evict()
        self._end_sync()

    def sync_now(self) -> None:
        """Bring every site in memory up to date, both ways, and wait for that."""
        if self._journal:
            self._journal.wait()
            self._used.update(self._slots)
            self.sync()
            self._journal.wait()

    def compact(self, site: str) -> None:
        """Put a snapshot in place of the site's journal. It waits for the store."""
        if journal := self._journal:
            self[site]
            slot = self._slots[site]
            while site in self._exchanging:
                journal.wait()
            while not self._compact(journal, site, slot):
                pass

    def when_synced(self, then: Callable[[], object]) -> None:
        """Call it once the journal has all that an exact cache has learned so far."""
        self._after_next_sync.append(then)
        self.sync()

    def _is_behind(self) -> bool:
        return any(slot.unsent for slot in self._used.values())

    def _end_sync(self) -> None:
        if not self.is_exact or self._is_syncing or self._exchanging or self._is_behind():
            return
        waiting, self._after_this_sync = self._after_this_sync, []
        for then in waiting:
            then()
        if self._after_next_sync:
            self.sync()

    def _evict(self) -> None:
        while self._size > self._limit and len(self._slots) > 1:
            site = next(iter(self._slots))
            if site in self._exchanging or site in self._used:
                break  # it has something that the journal lacks
            self._size -= self._slots.pop(site).size
            self.forgotten += self._journal is None

    def _drain(self, slot: _Slot[L]) -> bytes | None:
        if changes := slot.learner.drain():
            slot.unsent = CHANGES + zlib.compress(changes, 1)
        return changes

    def _load(self, journal: Journal, site: str, slot: _Slot[L]) -> None:
        try:
            if self.is_exact or journal.is_worth_waiting_for(slot.topic):
                self._absorb(site, slot, journal.exchange(slot.topic, 0, None))
            else:
                self._exchange(journal, site, slot)
        except StoreDown:  # the next sync catches up
            if self.is_exact:
                raise

    def _exchange(self, journal: Journal, site: str, slot: _Slot[L]) -> None:
        is_late = slot.unsent is not None
        if not is_late:
            self._drain(slot)
        try:
            if slot.unsent and slot.journalled > max(_COMPACT_ABOVE, slot.size):
                self._compact(journal, site, slot)
            else:
                self._exchanging.add(site)
                then = partial(self._answered, site, slot)
                journal.exchange_soon(slot.topic, slot.position, slot.unsent, then)
        except StoreError:
            self._answered(site, slot, None)
            raise
        if is_late and site not in self._exchanging:
            self._exchange(journal, site, slot)
        elif is_late:
            self._used[site] = slot

    def _compact(self, journal: Journal, site: str, slot: _Slot[L]) -> bool:
        """Compact now, and wait: a snapshot must hold the journal's entries and no more."""
        self._exchanging.add(site)
        try:
            self._absorb(site, slot, journal.exchange(slot.topic, slot.position, slot.unsent))
        finally:
            self._exchanging.remove(site)
        if slot.unsent or self._drain(slot):  # it has learned more
            self._used[site] = slot
            return False
        if slot.position and (snapshot := slot.learner.snapshot()):
            journal.compact(slot.topic, slot.position, SNAPSHOT + zlib.compress(snapshot, 1))
        slot.journalled = 0
        return True

    def _answered(self, site: str, slot: _Slot[L], rows: Rows | None) -> None:
        self._exchanging.discard(site)
        if rows is None:
            self._used[site] = slot
            return
        self._absorb(site, slot, rows)
        self._end_sync()

    def _absorb(self, site: str, slot: _Slot[L], rows: Rows) -> None:
        own = max(number for number, _ in rows) if slot.unsent and rows else None
        # Another worker's snapshot overwrites what was learned here, so that is replayed too.
        is_overwritten = any(entry[:1] == SNAPSHOT for _, entry in rows)
        slot.unsent = None
        meanwhile = self._drain(slot) if is_overwritten else None
        for number, entry in rows:
            if number != own or is_overwritten:
                try:
                    slot.learner.absorb(zlib.decompress(entry[1:]))
                except (zlib.error, ValueError, TypeError, LookupError, RecursionError) as error:
                    raise StoreError(f"what was learned about {site} is damaged: {error}") from None
            slot.position = number
            slot.journalled = 0 if entry[:1] == SNAPSHOT else slot.journalled + len(entry)
        if meanwhile:
            slot.learner.absorb(meanwhile)
            self._used[site] = slot
