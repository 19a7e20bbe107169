"""Provide the narrow interface that every store offers: a few atomic steps, and no rules."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from .._urls.keys import KEY_BYTES
from .background import Background

# The first letter of a lane's name says what its requests are waiting for.
QUEUED = "q"
PARKED = "p"  # better evidence
HELD = "h"  # a quota, or a site that was given up
FAILED = "f"  # `smartdedup retry`, as they failed for good
UNCHANGED = "u"  # a reason to be fetched in this round of a recrawl
SNAPSHOT = b"S"  # a journal entry that stands for all before it
CHANGES = b"C"
MOVED_AT_ONCE = 5000  # entries, which SQLite moves between lanes in about 40 ms

Rows = list[tuple[int, bytes]]  # a journal's entries, with their numbers


class Entry(NamedTuple):
    """Holds a request as a store holds it."""

    lane: str
    order: bytes  # unique; lower leaves first; ends with the request's key
    label: str  # what is needed to judge the request without loading it
    payload: Any

    @property
    def key(self) -> bytes:
        return self.order[-KEY_BYTES:]


class LaneNews(NamedTuple):
    at_hand: set[str]  # lanes that were asked for, and from which `take` can now answer
    changed: set[str]  # lanes whose `head` has changed


class Post(NamedTuple):
    value: str = ""
    seconds_left: float | None = 0  # None if it has no end


class Seen(ABC):
    """Holds the keys of the requests that a job has met."""

    @abstractmethod
    def add(self, key: bytes, max_age: float | None = None) -> bool:
        """Return whether the key is new, or was last added more than `max_age` seconds ago."""

    @abstractmethod
    def __contains__(self, key: bytes) -> bool: ...

    @abstractmethod
    def __len__(self) -> int: ...

    @property
    def has_grown(self) -> bool:
        """Return whether a Bloom filter has passed its capacity."""
        return False

    def save(self) -> None:
        """Write out what is only in memory, if that makes the next start quicker."""
        return


class Frontier(ABC):
    """Holds requests in ordered lanes. One that is taken is on lease until finished or moved."""

    _seen: Seen

    @abstractmethod
    def push(self, entry: Entry) -> None:
        """Queue an entry, and leave the seen keys as they are."""

    def push_if_new(self, entry: Entry, max_age: float | None = None) -> bool:
        """Mark the entry's key as seen and queue the entry in one step, if `Seen.add` would."""
        if is_new := self._seen.add(entry.key, max_age):
            self.push(entry)
        return is_new

    @abstractmethod
    def head(self, lane: str) -> bytes | None:
        """Return the order of the entry that `take` would give."""

    @abstractmethod
    def take(self, lane: str) -> Entry | None: ...

    @abstractmethod
    def finish(self, entry: Entry) -> None: ...

    @abstractmethod
    def move(self, entry: Entry, lane: str) -> None:
        """Put an entry, taken or not, into a lane."""

    @abstractmethod
    def move_lane(self, source: str, target: str, limit: int | None = None) -> bool:
        """Put the entries that wait in one lane into another. They keep their orders.

        A store in which that is slow may stop at `limit`. Returns whether none is left to move.
        """

    @abstractmethod
    def drop_lane(self, lane: str) -> None:
        """Delete the entries that wait in a lane. Their keys stay seen."""

    @abstractmethod
    def sample(self, lane: str) -> Entry | None:
        """Return any one of the entries that `scan` gives, each as likely. It goes on waiting."""

    @abstractmethod
    def lanes(self, prefix: str = "") -> dict[str, int]:
        """Return how many entries wait in each lane that has any."""

    @abstractmethod
    def waiting(self, prefix: str = "") -> int:
        """Return the sum of `lanes`, which is quick however many lanes there are."""

    @abstractmethod
    def scan(self, lane: str) -> Iterator[Entry]:
        """Yield the entries that wait in a lane, perhaps without their payloads."""

    @abstractmethod
    def leased(self) -> int: ...

    def is_idle(self) -> bool:
        """Return whether no other worker has anything in hand, and the last `lanes` is true."""
        return True

    def move_sample(self, source: str, target: str) -> None:
        if entry := self.sample(source):
            self.move(entry, target)

    # The rest lets a crawl go on while a store that is far away answers. A local one needs none.

    def offer(
        self, entry: Entry, then: Callable[[bool], object], max_age: float | None = None
    ) -> None:
        """Push the entry if its key is new, and tell `then` whether it was, now or later."""
        then(self.push_if_new(entry, max_age))

    def lanes_soon(self, prefixes: list[str], then: Callable[[dict[str, int]], object]) -> None:
        """Tell `then` now or later of the lanes with those prefixes, or of all of their kind."""
        then(self.lanes(prefixes[0][0]))

    def is_at_hand(self, lane: str) -> bool:
        """Return whether `take` can answer now. If not, `take_news` tells when it can."""
        return True

    def take_news(self) -> LaneNews | None:
        """Return what the store has answered since the last call."""
        return None

    def poll(self) -> None:
        """Begin a look at what other workers have queued."""
        return

    @property
    def is_moving(self) -> bool:
        """Return whether a `move_lane`, `move_sample` or `lanes_soon` is still under way."""
        return False

    def stop_leasing(self) -> None:
        """Give back what was leased ahead."""
        return


class Journal(ABC):
    """Holds what was learned about each site, as a numbered list of entries."""

    @abstractmethod
    def exchange(self, topic: str, after: int, entry: bytes | None) -> Rows:
        """Append the entry, if any; return all that are numbered above `after`, that one too."""

    @abstractmethod
    def compact(self, topic: str, upto: int, snapshot: bytes) -> None: ...

    @abstractmethod
    def topics(self) -> list[str]: ...

    def exchange_soon(
        self, topic: str, after: int, entry: bytes | None, then: Callable[[Rows | None], object]
    ) -> None:
        """Exchange, and give `then` the result now or later: None if the store is down."""
        then(self.exchange(topic, after, entry))

    def is_worth_waiting_for(self, topic: str) -> bool:
        """Return False if a store that is far away has not been heard to hold the topic."""
        return True

    def wait(self) -> None:
        """Block until every `exchange_soon` has been answered."""
        return


class Control(ABC):
    """Holds what workers and operators tell each other: quotas, rates, bans, lists and tallies."""

    @abstractmethod
    def advance(self, key: str, step: float, tolerance: float) -> tuple[bool, float]:
        """Move a key's time on by `step`, unless that puts it over `tolerance` ahead of the clock.

        Returns whether it moved, and how far ahead it now is.
        """

    @abstractmethod
    def charge(
        self, account: str, token: bytes, limit: int, ttl: float | None = None
    ) -> int | None:
        """Return the new total, or None if the account is full.

        A token is only ever charged once.
        """

    @abstractmethod
    def refund(self, account: str, token: bytes) -> None:
        """Take a token's charge back, if it was charged."""

    @abstractmethod
    def charged(self, account: str) -> int: ...

    @abstractmethod
    def post(
        self, table: str, name: str, value: str, ttl: float | None = None, *, if_new: bool = False
    ) -> bool: ...

    @abstractmethod
    def remove(self, table: str, name: str) -> bool: ...

    @abstractmethod
    def posts(self, table: str) -> dict[str, Post]:
        """Return the posts that have not run out, by name."""

    def posted(self, table: str, name: str) -> Post:
        """Return one post, which is an empty one with no time left if there is none."""
        return self.posts(table).get(name, Post())

    @abstractmethod
    def tally(self, table: str, counts: Mapping[str, int], ttl: float | None) -> dict[str, int]:
        """Add to each name's count, and return the totals of those names."""

    @abstractmethod
    def tallied(self, table: str, names: Sequence[str]) -> dict[str, int]:
        """Return the count of each name, which is 0 if it has none."""

    @abstractmethod
    def top(self, table: str, size: int) -> dict[str, int]: ...

    @abstractmethod
    def drop_tally(self, table: str) -> None: ...


class Blobs(ABC):
    """Holds bytes under numbers of 63 bits. The job's items are kept in it."""

    @abstractmethod
    def get(self, keys: Sequence[int]) -> list[bytes | None]: ...

    @abstractmethod
    def put(self, blobs: Mapping[int, bytes | None]) -> None:
        """Store each blob. None deletes its key."""

    @abstractmethod
    def setdefault(self, key: int, data: bytes) -> bytes:
        """Store the blob unless the key has one, and return the one that it has now."""

    @abstractmethod
    def scan(self) -> Iterator[tuple[int, bytes]]:
        """Yield each key once, with its blob. Blobs may be replaced or deleted meanwhile."""


class Store(ABC):
    """Holds one job's state."""

    seen: Seen
    frontier: Frontier
    control: Control
    journal: Journal | None = None
    blobs: Blobs | None = None
    shape: Mapping[str, Any] = {}
    name = "memory"  # safe to log
    job = ""  # which of those in a Redis
    is_durable = False
    is_shared = False

    def __init__(self, background: Background | None = None) -> None:
        self.background = background or Background()

    def ask_seen(self, key: bytes, then: Callable[[bool], object]) -> None:
        """Tell `then` whether the key is seen, now or later."""
        then(key in self.seen)

    def commit(self) -> None:
        """Make all that was done so far survive a crash."""
        return

    def close(self) -> None:
        """Close the store, and give up what was not committed."""
        return

    def shrink(self) -> None:
        """Give back the room of what was deleted, if that takes asking. It may be slow."""
        return

    def size(self) -> int | None:
        """Return bytes in use."""
        return None

    @abstractmethod
    def clear_requests(self) -> None:
        """Forget every seen key and every lane. What was learned and the control stay."""

    def empty(self) -> None:
        """Forget all that the job has seen, queued and learned, and stay open."""
        return
