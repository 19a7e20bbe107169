"""Keep what is learned about each site in memory, within a bound, and in step with the journal."""

from __future__ import annotations

import zlib
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

from .._errors import StoreDown, StoreError
from .base import CHANGES, SNAPSHOT, Journal

MAX_BYTES = 256_000_000
_WEIGH_EVERY = 2000  # uses
_COMPACT_ABOVE = 200_000  # bytes of journal


class Learner(Protocol):
    @property
    def size(self) -> int: ...

    def drain(self) -> bytes | None:
        """What was learned here since the last call."""

    def absorb(self, entry: bytes) -> None: ...

    def snapshot(self) -> bytes | None:
        """One entry that stands for all so far, if that is worth having."""


L = TypeVar("L", bound=Learner)


@dataclass(slots=True)
class _Slot(Generic[L]):
    learner: L
    position: int = 0
    size: int = 0
    journalled: int = 0  # bytes since the last snapshot
    unsent: bytes | None = None


class Learners(Generic[L]):
    """The site used longest ago goes first. With a journal it comes back when it is needed."""

    def __init__(
        self, make: Callable[[str], L], journal: Journal | None, limit: int = MAX_BYTES
    ) -> None:
        self._make = make
        self._journal = journal
        self._limit = limit
        self._slots: OrderedDict[str, _Slot[L]] = OrderedDict()
        self._used: dict[str, _Slot[L]] = {}
        self._uses = 0
        self._size = 0
        self.forgotten = 0

    def __getitem__(self, site: str) -> L:
        self._uses += 1
        if self._uses >= _WEIGH_EVERY and self._journal is None:
            self.sync()
        slot = self._used.get(site)
        if slot is None:
            slot = self._slots.get(site)
            if slot is None:
                slot = self._slots[site] = _Slot(self._make(site))
                with suppress(StoreDown):  # the next sync catches up
                    self._exchange(site, slot)
            self._slots.move_to_end(site)
            self._used[site] = slot
        return slot.learner

    def __iter__(self) -> Iterator[tuple[str, L]]:
        return iter([(site, slot.learner) for site, slot in self._slots.items()])

    def sync(self) -> None:
        self._uses = 0
        for site, slot in list(self._used.items()):
            self._exchange(site, slot)
            size = slot.learner.size
            self._size += size - slot.size
            slot.size = size
            del self._used[site]
        while self._size > self._limit and len(self._slots) > 1:
            self._size -= self._slots.popitem(last=False)[1].size
            self.forgotten += self._journal is None

    def _exchange(self, site: str, slot: _Slot[L]) -> None:
        if self._journal is None:
            return
        is_late = slot.unsent is not None
        if not is_late and (changes := slot.learner.drain()):
            slot.unsent = CHANGES + zlib.compress(changes, 1)
        entries = self._journal.exchange(site, slot.position, slot.unsent)
        own = entries[-1][0] if slot.unsent and entries else None
        slot.unsent = None
        # Another worker's snapshot overwrites what was learned here, so that is replayed too.
        is_overwritten = any(entry[:1] == SNAPSHOT for _, entry in entries)
        for number, entry in entries:
            if number != own or is_overwritten:
                try:
                    slot.learner.absorb(zlib.decompress(entry[1:]))
                except (zlib.error, ValueError, TypeError, LookupError, RecursionError) as error:
                    raise StoreError(f"what was learned about {site} is damaged: {error}") from None
            slot.position = number
            slot.journalled = 0 if entry[:1] == SNAPSHOT else slot.journalled + len(entry)
        if is_late:
            self._exchange(site, slot)
        elif own and slot.journalled > max(_COMPACT_ABOVE, slot.size):
            if snapshot := slot.learner.snapshot():
                self._journal.compact(site, own, SNAPSHOT + zlib.compress(snapshot, 1))
            slot.journalled = 0
