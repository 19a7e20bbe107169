"""The narrow interface that every store offers: a few atomic steps, and no rules."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from .._urls.keys import KEY_BYTES

# The first letter of a lane's name says what its requests are waiting for.
QUEUED = "q"
PARKED = "p"  # better evidence
HELD = "h"  # a quota, or a site that was given up
SNAPSHOT = b"S"  # a journal entry that stands for all before it
CHANGES = b"C"


class Entry(NamedTuple):
    lane: str
    order: bytes  # unique; lower leaves first; ends with the request's key
    label: str  # what is needed to judge the request without loading it
    payload: Any

    @property
    def key(self) -> bytes:
        return self.order[-KEY_BYTES:]


class Seen(ABC):
    @abstractmethod
    def add(self, key: bytes, max_age: float | None = None) -> bool:
        """Whether the key is new, or was last added more than `max_age` seconds ago."""

    @abstractmethod
    def __contains__(self, key: bytes) -> bool: ...

    @abstractmethod
    def __len__(self) -> int: ...

    @property
    def has_grown(self) -> bool:
        """Whether a Bloom filter has passed its capacity."""
        return False

    def save(self) -> None:
        """Write out what is only in memory, if that makes the next start quicker."""
        return


class Frontier(ABC):
    """Requests in ordered lanes. One that is taken is on lease until it is finished or moved."""

    @abstractmethod
    def push(self, entry: Entry, *, if_new: bool = False, max_age: float | None = None) -> bool:
        """Mark the entry's key as seen and queue the entry, in one step."""

    @abstractmethod
    def head(self, lane: str) -> bytes | None:
        """The order of the entry that `take` would give."""

    @abstractmethod
    def take(self, lane: str) -> Entry | None: ...

    @abstractmethod
    def finish(self, entry: Entry) -> None: ...

    @abstractmethod
    def move(self, entry: Entry, lane: str) -> None:
        """Put an entry, taken or not, into a lane."""

    @abstractmethod
    def lanes(self, prefix: str = "") -> dict[str, int]:
        """How many entries wait in each lane that has any."""

    @abstractmethod
    def scan(self, lane: str) -> Iterator[Entry]:
        """The entries that wait in a lane, perhaps without their payloads."""

    @abstractmethod
    def leased(self) -> int: ...

    def is_idle(self) -> bool:
        """No other worker has anything in hand, and the last `lanes` is still true."""
        return True


class Journal(ABC):
    """What was learned about each site, as a numbered list of entries."""

    @abstractmethod
    def exchange(self, topic: str, after: int, entry: bytes | None) -> list[tuple[int, bytes]]:
        """Append the entry, if any; return all that are numbered above `after`, that one too."""

    @abstractmethod
    def compact(self, topic: str, upto: int, snapshot: bytes) -> None: ...

    @abstractmethod
    def topics(self) -> list[str]: ...


class Board(ABC):
    """What workers and operators tell each other: quotas, rates, bans, lists and tallies."""

    @abstractmethod
    def advance(self, key: str, step: float, tolerance: float) -> tuple[bool, float]:
        """Move a key's time on by `step`, unless that puts it over `tolerance` ahead of the clock.

        Returns whether it moved, and how far ahead it now is.
        """

    @abstractmethod
    def charge(
        self, account: str, token: bytes, limit: int, ttl: float | None = None
    ) -> int | None:
        """The new total, or None if the account is full. A token is only ever charged once."""

    @abstractmethod
    def charged(self, account: str) -> int: ...

    @abstractmethod
    def post(
        self, table: str, name: str, value: str, ttl: float | None = None, *, if_new: bool = False
    ) -> bool: ...

    @abstractmethod
    def remove(self, table: str, name: str) -> bool: ...

    @abstractmethod
    def posts(self, table: str) -> dict[str, tuple[str, float | None]]:
        """Each live post's value, and the seconds it has left."""

    @abstractmethod
    def tally(self, table: str, counts: Mapping[str, int], ttl: float | None) -> dict[str, int]:
        """Add to each name's count, and return the totals of those names."""

    @abstractmethod
    def top(self, table: str, size: int) -> dict[str, int]: ...

    @abstractmethod
    def drop_tally(self, table: str) -> None: ...


class Store:
    """One job's state."""

    seen: Seen
    frontier: Frontier
    board: Board
    journal: Journal | None = None
    shape: Mapping[str, Any] = {}
    name = "memory"  # safe to log
    is_durable = False
    is_shared = False

    def commit(self) -> None:
        """Make all that was done so far survive a crash."""

    def close(self) -> None:
        """What was not committed is given up."""

    def size(self) -> int | None:
        """Bytes in use."""
        return None

    def empty(self) -> None:
        """Forget all that the job has seen, queued and learned, and stay open."""
