"""The queue in Redis: sharded by key, with leases that a live worker keeps renewing."""

from __future__ import annotations

import heapq
import threading
import uuid
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from .._errors import StoreDown
from .base import QUEUED, Entry, Frontier
from .redis_link import REDIS_ERRORS, RedisLink
from .redis_outbox import KEPT, Outbox


def _member(lane: str, order: bytes) -> bytes:
    return lane.encode() + b"\0" + order


def _entry(member: bytes, item: bytes) -> Entry:
    lane, _, order = member.partition(b"\0")
    label, _, payload = item.partition(b"\0")
    return Entry(lane.decode(), order, label.decode(), payload)


class RedisFrontier(Frontier):
    """While Redis is down, writes wait here in order and reads raise `StoreDown`."""

    def __init__(self, link: RedisLink, kind: str, lease: float) -> None:
        self._link = link
        self._lease = lease
        self._worker = f"w:{uuid.uuid4().hex[:12]}"
        kept = max(KEPT // len(link.shards), 1000)
        self._outboxes = [
            Outbox(link, n, kind, self._worker, kept) for n in range(len(link.shards))
        ]
        self._heads: dict[str, dict[int, bytes]] = {}  # by lane and shard, as last heard
        self._surveyed: list[int] = []
        self._in_hand: dict[bytes, int] = {}
        self._closing = threading.Event()
        self._heart: threading.Thread | None = None

    def _run(self, name: str, shard: int, *args: Any) -> Any:
        link = self._link
        return link.script(("shard", "lanes", name), link.shards[shard], link.epoch, *args)

    def flush(self) -> None:
        for outbox in self._outboxes:
            if outbox.is_behind:
                outbox.flush()

    def _write(self, entry: Entry, verb: str, *args: Any) -> bool:
        outbox = self._outboxes[self._link.shard_of(entry.key)]
        outbox.add(verb, _member(entry.lane, entry.order), *args)
        try:
            return outbox.flush()
        except StoreDown:
            return True

    def _note_head(self, lane: str, entry: Entry) -> None:
        heads, shard = self._heads.setdefault(lane, {}), self._link.shard_of(entry.key)
        heads[shard] = min(heads.get(shard, entry.order), entry.order)

    def push(self, entry: Entry, *, if_new: bool = False, max_age: float | None = None) -> bool:
        item = entry.label.encode() + b"\0" + entry.payload
        is_queued = self._write(entry, "push", item, int(if_new), max_age or "")
        if is_queued:
            self._note_head(entry.lane, entry)
        return is_queued

    def head(self, lane: str) -> bytes | None:
        return min(self._heads.get(lane, {}).values(), default=None)

    def take(self, lane: str) -> Entry | None:
        self.flush()
        heads = self._heads.get(lane, {})
        found = None
        while heads and not found:
            shard = min(heads, key=heads.__getitem__)
            found = self._run("take", shard, lane, self._lease)
            if len(found) == 3:
                heads[shard] = found[2].partition(b"\0")[2]
            else:
                del heads[shard]
        if not heads:
            self._heads.pop(lane, None)
        if not found:
            return None
        self._in_hand[found[0]] = shard
        self._start_heart()
        return _entry(found[0], found[1])

    def finish(self, entry: Entry) -> None:
        """Raises during an outage: a request must outlast the pushes of all its links."""
        self.flush()
        self._write(entry, "finish")
        self._in_hand.pop(_member(entry.lane, entry.order), None)

    def move(self, entry: Entry, lane: str) -> None:
        self._in_hand.pop(_member(entry.lane, entry.order), None)
        self._write(entry, "move", _member(lane, entry.order))
        self._note_head(lane, entry)

    def _survey(self, *prefix: str) -> list[list[Any]]:
        self.flush()
        surveys = [
            self._run("survey", n, self._worker, *prefix) for n in range(len(self._outboxes))
        ]
        for outbox, survey in zip(self._outboxes, surveys, strict=True):
            outbox.done = survey[2]
        return self._survey(*prefix) if any(box.is_behind for box in self._outboxes) else surveys

    def lanes(self, prefix: str = "") -> dict[str, int]:
        surveys = self._survey(prefix)
        if prefix == QUEUED:
            self._surveyed = [survey[0] for survey in surveys]
        self._heads = {k: v for k, v in self._heads.items() if not k.startswith(prefix)}
        sizes: Counter[str] = Counter()
        for survey in surveys:
            for member, size in zip(survey[3::2], survey[4::2], strict=True):
                entry = _entry(member, b"")
                sizes[entry.lane] += size
                self._note_head(entry.lane, entry)
        return dict(sizes)

    def scan(self, lane: str) -> Iterator[Entry]:
        self.flush()
        shards = (self._scan(lane, keys) for keys in self._link.shards)
        return heapq.merge(*shards, key=lambda entry: entry.order)

    def _scan(self, lane: str, keys: tuple[bytes, ...]) -> Iterator[Entry]:
        call, client = self._link.call, self._link.client
        after, end = b"[" + _member(lane, b""), b"(" + lane.encode() + b"\1"
        while members := call(client.zrangebylex, keys[3], after, end, 0, 500):
            items = call(client.hmget, keys[4], members)
            yield from (_entry(m, item) for m, item in zip(members, items, strict=True) if item)
            after = b"(" + members[-1]

    def leased(self) -> int:
        return sum(survey[1] for survey in self._survey())

    def is_idle(self) -> bool:
        # Shards are read one after another, so only two equal readings show one moment.
        self._start_heart()
        surveys = self._survey()
        return [s[0] for s in surveys] == self._surveyed and not any(s[1] for s in surveys)

    def _start_heart(self) -> None:
        """In a thread, so that a callback that blocks does not cost the worker its leases."""
        if self._heart is None:
            self._heart = threading.Thread(target=self._beat, name="smartdedup-leases", daemon=True)
            self._heart.start()

    def _beat(self) -> None:
        pause, link = min(self._lease / 10, 1.0), self._link
        while not self._closing.wait(pause):
            in_hand = self._in_hand.copy()
            for shard, keys in enumerate(link.shards):
                members = [member for member, at in in_hand.items() if at == shard]
                with suppress(*REDIS_ERRORS):  # the crawl's own calls report an outage
                    args = link.epoch, 2 * pause, self._lease, *members
                    link.evaluate(("shard", "lanes", "beat"), keys, *args)

    def close(self) -> None:
        self._closing.set()
        if self._heart:
            self._heart.join(1)
        with suppress(StoreDown):
            for outbox, keys in zip(self._outboxes, self._link.shards, strict=True):
                if outbox.done:
                    self._link.call(self._link.client.hdel, keys[0], self._worker)
