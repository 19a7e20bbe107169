"""Keep the queue in Redis: sharded by key, with leases that a live worker keeps renewing."""

from __future__ import annotations

import heapq
import random
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

from ..._errors import StoreDown
from ..base import QUEUED, Entry, Frontier
from .connection import REDIS_ERRORS, RedisConnection
from .shard import ENTRIES_AT_ONCE, Shard, Survey, Write, member_of

# Confirmed writes that a worker can send again: far more than a replica lags behind by.
_KEPT = 10_000
_KEPT_PER_SHARD = 1000  # at least
_RENEWALS_PER_LEASE = 10  # at least, so that several may fail
_RENEWAL_SECONDS = 1.0  # at most


def push_of(entry: Entry, if_new: bool, max_age: float | None, marks: bool) -> Write:
    verb = "put" if not marks else "push_new" if if_new else "push"
    item = entry.label.encode() + b"\0" + entry.payload
    return Write(verb, member_of(entry.lane, entry.order), item, max_age or "")


def sizes_of(listed: list[tuple[Entry, int]]) -> dict[str, int]:
    """Return each lane's size over all shards."""
    sizes: Counter[str] = Counter()
    for first, size in listed:
        sizes[first.lane] += size
    return dict(sizes)


class RedisFrontier(Frontier):
    """Waits for Redis at each call. While that is down, writes wait here and reads raise."""

    def __init__(self, redis: RedisConnection, seen: str, lease: float) -> None:
        self._redis = redis
        self._renew_every = min(lease / _RENEWALS_PER_LEASE, _RENEWAL_SECONDS)
        kept = max(_KEPT // len(redis.shards), _KEPT_PER_SHARD)
        self._shards = [Shard(redis, keys, seen, lease, kept) for keys in redis.shards]
        self._heads: dict[str, dict[Shard, bytes]] = {}  # by lane, as last heard
        self._listed_at: list[int] = []  # each shard's changes when the queued lanes were listed
        self._closing = threading.Event()
        self._renewer: threading.Thread | None = None

    def _shard_of(self, entry: Entry) -> Shard:
        return self._shards[self._redis.shard_of(entry.key)]

    def flush(self) -> None:
        """Return once Redis has every write."""
        for shard in self._shards:
            shard.send({})

    def _write(self, shard: Shard, write: Write) -> None:
        shard.add(write)
        with suppress(StoreDown):
            shard.send({})

    def push(
        self,
        entry: Entry,
        *,
        if_new: bool = False,
        max_age: float | None = None,
        marks: bool = True,
    ) -> bool:
        shard = self._shard_of(entry)
        self._write(shard, push_of(entry, if_new, max_age, marks))
        if shard.has_refused_last():
            return False
        self._note_head(entry.lane, entry)
        return True

    def _note_head(self, lane: str, entry: Entry) -> None:
        heads, shard = self._heads.setdefault(lane, {}), self._shard_of(entry)
        heads[shard] = min(heads.get(shard, entry.order), entry.order)

    def _set_head(self, lane: str, shard: Shard, head: bytes | None) -> bool:
        """Return whether that is news."""
        heads = self._heads.setdefault(lane, {})
        known = heads.pop(shard, None)
        if head:
            heads[shard] = head
        elif not heads:
            del self._heads[lane]
        return head != known

    def head(self, lane: str) -> bytes | None:
        return min(self._heads.get(lane, {}).values(), default=None)

    def take(self, lane: str) -> Entry | None:
        self._start_renewing()
        self.flush()
        while heads := self._heads.get(lane):
            shard = min(heads, key=heads.__getitem__)
            taken, left = shard.send({lane: 1})
            self._set_head(lane, shard, left[lane])
            # An entry of another lane comes from a lost reply, and its lease will run out.
            if taken and taken[0].lane == lane:
                shard.in_hand.add(member_of(lane, taken[0].order))
                return taken[0]
        return None

    def finish(self, entry: Entry) -> None:
        """Finish a request, or raise in an outage: it must outlast the pushes of all its links."""
        self.flush()
        self._finish_now(entry)

    def _finish_now(self, entry: Entry) -> None:
        shard, member = self._shard_of(entry), member_of(*entry[:2])
        self._write(shard, Write("finish", member))
        shard.in_hand.discard(member)

    def move(self, entry: Entry, lane: str) -> None:
        shard, member = self._shard_of(entry), member_of(*entry[:2])
        shard.in_hand.discard(member)
        self._write(shard, Write("move", member, member_of(lane, entry.order)))
        self._note_head(lane, entry)

    def move_lane(self, source: str, target: str, limit: int | None = None) -> bool:
        if source != target:
            for shard in self._shards:
                self._write(shard, Write("move_lane", source.encode(), target.encode()))
            self._heads.pop(source, None)
            self.lanes(target)
        return True

    def drop_lane(self, lane: str) -> None:
        for shard in self._shards:
            self._write(shard, Write("drop_lane", lane.encode()))

    def sample(self, lane: str) -> Entry | None:
        self.flush()
        sizes, entries = zip(*(shard.sample(lane) for shard in self._shards), strict=True)
        return random.choices(entries, sizes)[0] if any(sizes) else None

    def _survey(self, prefix: str = "", lanes: int = 0) -> list[Survey]:
        """Survey every shard, once it has all our writes."""
        while True:
            self.flush()
            surveys = [shard.survey(prefix, "", lanes) for shard in self._shards]
            for shard, survey in zip(self._shards, surveys, strict=True):
                shard.expect(survey)
            if not any(shard.is_behind for shard in self._shards):
                return surveys

    def lanes(self, prefix: str = "") -> dict[str, int]:
        surveys = self._survey(prefix, ENTRIES_AT_ONCE)
        listed: list[tuple[Entry, int]] = []
        for shard, survey in zip(self._shards, surveys, strict=True):
            listed += survey.lanes
            if len(survey.lanes) == ENTRIES_AT_ONCE:
                listed += shard.lanes(prefix, after=survey.lanes[-1][0].lane)
        self._heard_of(prefix, listed, surveys)
        return sizes_of(listed)

    def _heard_of(
        self, prefix: str, listed: list[tuple[Entry, int]], surveys: list[Survey]
    ) -> None:
        self._heads = {k: v for k, v in self._heads.items() if not k.startswith(prefix)}
        for first, _ in listed:
            self._note_head(first.lane, first)
        if prefix == QUEUED:
            self._listed_at = [survey.changes for survey in surveys]

    def waiting(self, prefix: str = "") -> int:
        return sum(survey.waiting for survey in self._survey(prefix))

    def scan(self, lane: str) -> Iterator[Entry]:
        self.flush()
        return heapq.merge(*(shard.scan(lane) for shard in self._shards))

    def leased(self) -> int:
        return sum(survey.leased for survey in self._survey())

    def is_idle(self) -> bool:
        self._start_renewing()  # which also ends the leases of dead workers
        surveys = self._survey()
        # Shards are read one after another, so only two equal readings show one moment.
        is_unchanged = [survey.changes for survey in surveys] == self._listed_at
        return is_unchanged and not any(survey.leased for survey in surveys)

    def _start_renewing(self) -> None:
        """Renew leases in a thread, so that a callback that blocks does not cost them."""
        if self._renewer is None:
            self._renewer = threading.Thread(None, self._renew, "smartdedup-leases", daemon=True)
            self._renewer.start()

    def _renew(self) -> None:
        while not self._closing.wait(self._renew_every):
            for shard in self._shards:
                with suppress(*REDIS_ERRORS):  # the crawl's own calls report an outage
                    shard.renew(2 * self._renew_every)

    def close(self) -> None:
        self._closing.set()
        if self._renewer:
            self._renewer.join(_RENEWAL_SECONDS)
        with suppress(StoreDown):
            for shard in self._shards:
                shard.leave()
