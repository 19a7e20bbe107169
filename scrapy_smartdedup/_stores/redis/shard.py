"""Write to one shard of the queue, and read from it, for one worker."""

import random
from collections.abc import Iterator, Mapping
from itertools import count, islice
from typing import Any, NamedTuple

from ..._errors import StoreEmptied
from ..base import Entry
from .connection import RedisConnection, ShardKeys

ENTRIES_AT_ONCE = 400  # written, moved or read by one call, which then takes under 10 ms


def member_of(lane: str, order: bytes) -> bytes:
    return lane.encode() + b"\0" + order


def _entry(member: bytes, item: bytes = b"") -> Entry:
    lane, _, order = member.partition(b"\0")
    label, _, payload = item.partition(b"\0")
    return Entry(lane.decode(), order, label.decode(), payload)


class Write(NamedTuple):
    """Holds a change to the queue, as exchange.lua reads it."""

    verb: str  # ask, put, push_new, finish, move, move_one, move_lane or drop_lane
    subject: bytes  # a member, a lane or a key
    value: bytes = b""  # the item, or where it moves to
    number: float | str = ""  # a key's greatest age, or how far into its lane the one entry is


class Listed(NamedTuple):
    """Holds a lane of one shard."""

    first: Entry  # without its contents
    size: int


class Survey(NamedTuple):
    """Holds a shard at one moment."""

    changes: int  # rises with every change to its queue
    leased: int
    written: int  # the number of this worker's last write
    waiting: int  # in all lanes with the prefix
    lanes: list[Listed]


class Shard:
    """Numbers and keeps its writes, so that they can be sent again after a failover.

    One thread at a time may call `add`, `send` and `expect`. Any may call the rest.
    """

    def __init__(
        self, redis: RedisConnection, keys: ShardKeys, seen: str, lease: float, kept: int
    ) -> None:
        self._redis = redis
        self._keys = keys
        self._exchange = ("once", "shard", seen, "expiry", "lanes", "exchange")
        self._lease = lease
        self._kept = kept
        self._worker = f"w:{redis.id}"
        self._receipt = f"{keys.meta}:receipt:{redis.id}"
        self._calls = count()
        self._call = next(self._calls)  # it changes once answered, so a repeat gets that answer
        self._writes: list[Write] = []
        self._added = 0  # the number of the newest write
        self._written = 0  # the number of the newest that Redis has
        self.refused: set[int] = set()  # the numbers of pushes whose keys were seen; take them out
        self.in_hand: set[bytes] = set()  # the members whose leases are renewed

    def _run(self, script: str, *args: Any) -> Any:
        return self._redis.script(("shard", "lanes", script), self._keys, self._redis.epoch, *args)

    @property
    def is_behind(self) -> bool:
        return self._written < self._added

    def add(self, write: Write) -> int:
        """Return the write's number. It waits for `send`."""
        self._writes.append(write)
        self._added += 1
        return self._added

    def expect(self, survey: Survey) -> None:
        """Have the next `send` repeat the writes that Redis has lost."""
        self._written = min(self._written, survey.written)

    def send(self, wants: Mapping[str, int]) -> tuple[list[Entry], dict[str, bytes | None]]:
        """Send every write, then lease up to so many entries of each lane.

        Returns those entries, and the order of the first entry left in each of the lanes.
        """
        taken: list[Entry] = []
        heads: dict[str, bytes | None] = {}
        while self.is_behind or (wants and not heads):
            unsent = self._added - self._written
            if unsent > len(self._writes):
                raise StoreEmptied(
                    f"{self._redis.name} HAS LOST PART OF THIS JOB: it came back with old "
                    "data. Pages may be missing. Give Redis `appendonly yes`"
                )
            writes = self._writes[(at := len(self._writes) - unsent) : at + ENTRIES_AT_ONCE]
            asked = wants if unsent <= ENTRIES_AT_ONCE and not heads else {}
            entries, firsts = self._send_some(writes, asked)
            taken += entries
            heads = heads or dict(zip(asked, firsts, strict=True))
        del self._writes[: -self._kept]
        return taken, heads

    def _send_some(
        self, writes: list[Write], wants: Mapping[str, int]
    ) -> tuple[list[Entry], list[bytes | None]]:
        number = self._written + 1
        self._written, digits, members, items, firsts = self._redis.script(
            self._exchange,
            (*self._keys, self._receipt),
            *(self._redis.epoch, self._worker, number, len(writes), ENTRIES_AT_ONCE, self._lease),
            *(value for group in (*writes, *wants.items()) for value in group),
            self._call,
        )
        self._call = next(self._calls)
        first = self._written - len(digits) + 1
        self.refused.update(at for at, digit in enumerate(digits, first) if digit == ord("0"))
        taken = [_entry(member, item) for member, item in zip(members, items, strict=True) if item]
        return taken, [_entry(member).order or None for member in firsts]

    def survey(self, prefix: str = "", after: str = "", lanes: int = 0) -> Survey:
        """List up to so many of the lanes with that prefix, from behind the lane `after`."""
        changes, leased, written, waiting, listed = self._run(
            "survey", self._worker, prefix, after, lanes
        )
        found = [Listed(_entry(member), size) for member, size in listed]
        return Survey(changes, leased, written, waiting, found)

    def lanes(self, prefix: str, after: str = "") -> Iterator[Listed]:
        while True:
            yield from (some := self.survey(prefix, after, ENTRIES_AT_ONCE).lanes)
            if len(some) < ENTRIES_AT_ONCE:
                return
            after = some[-1].first.lane

    def lanes_under(self, prefixes: list[str]) -> list[Listed]:
        """List lanes in one pass, unless that takes more calls than one for each prefix."""
        most = ENTRIES_AT_ONCE * len(prefixes)
        if len(listed := list(islice(self.lanes(prefixes[0][0]), most))) < most:
            return listed
        return list({lane for prefix in prefixes for lane in self.lanes(prefix)})

    def sample(self, lane: str) -> tuple[int, Entry | None]:
        """Return the size of this shard's part of the lane, and a random entry of it."""
        size, *found = self._run("sample", lane, random.random())
        return size, _entry(*found) if found else None

    def scan(self, lane: str) -> Iterator[Entry]:
        call, client = self._redis.call, self._redis.client
        after, end = b"[" + member_of(lane, b""), b"(" + lane.encode() + b"\1"
        while members := call(client.zrangebylex, self._keys.queue, after, end, 0, ENTRIES_AT_ONCE):
            items = call(client.hmget, self._keys.items, members)
            yield from (_entry(m, item) for m, item in zip(members, items, strict=True) if item)
            after = b"(" + members[-1]

    def renew(self, seconds: float) -> None:
        """Renew our leases and end those that ran out. The clock moves on by `seconds` at most."""
        args = self._redis.epoch, seconds, self._lease, *self.in_hand.copy()
        self._redis.evaluate(("shard", "lanes", "renew"), self._keys, *args)

    def leave(self) -> None:
        if self._written:
            self._redis.call(self._redis.client.hdel, self._keys.meta, self._worker)
