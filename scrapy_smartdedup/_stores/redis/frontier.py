"""Keep the queue in Redis: sharded by key, with leases that a live worker keeps renewing."""

import heapq
import random
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

from ..._errors import StoreDown
from ..background import Background
from ..base import Entry, Frontier, LaneNews
from .ahead import LeasedAhead
from .connection import REDIS_ERRORS, RedisConnection
from .exchange import Exchanges
from .shard import ENTRIES_AT_ONCE, Listed, Shard, Survey, Write, member_of

# Confirmed writes that a worker can send again: far more than a replica lags behind by.
_KEPT = 10_000
_KEPT_PER_SHARD = 1000  # at least
_RENEWALS_PER_LEASE = 10  # at least, so that several may fail
_RENEWAL_SECONDS = 1.0  # at most
_IDLE_SECONDS = 1.0  # for which a lane's entries may lie unused, as during a ban, and then go back


class RedisFrontier(Frontier):
    """Waits for Redis only in the calls that need an answer, while `background` runs."""

    def __init__(
        self, redis: RedisConnection, seen: str, lease: float, background: Background, ahead: int
    ) -> None:
        """Open the queue. Up to `ahead` entries of a lane are leased before they are asked for."""
        kept = max(_KEPT // len(redis.shards), _KEPT_PER_SHARD)
        self._redis, self._background, self._ahead = redis, background, LeasedAhead(ahead)
        self._shards = [Shard(redis, keys, seen, lease, kept) for keys in redis.shards]
        self.exchanges = Exchanges(self._shards, background, self._ahead)
        self._moves = 0
        self._sizes: Counter[tuple[Shard, str]] = Counter()  # as they were last listed
        self._renew_every = min(lease / _RENEWALS_PER_LEASE, _RENEWAL_SECONDS)
        self._closing = threading.Event()
        # A thread renews the leases, so that a callback that blocks does not cost them.
        self._renewer = threading.Thread(None, self._renew, "smartdedup-leases", daemon=True)

    def _shard_of(self, key: bytes) -> Shard:
        return self._shards[self._redis.shard_of(key)]

    def push(self, entry: Entry) -> None:
        self._put("put", entry)

    def offer(
        self, entry: Entry, then: Callable[[bool], object], max_age: float | None = None
    ) -> None:
        self._put("push_new", entry, max_age or "", then)

    def push_if_new(self, entry: Entry, max_age: float | None = None) -> bool:
        """Wait for the answer. While Redis is down, every key is taken to be new."""
        answers: list[bool] = []
        self.offer(entry, answers.append, max_age)
        with suppress(StoreDown):
            self.exchanges.flush()
        return all(answers)

    def _put(
        self,
        verb: str,
        entry: Entry,
        max_age: float | str = "",
        then: Callable[[bool], object] | None = None,
    ) -> None:
        shard, item = self._shard_of(entry.key), entry.label.encode() + b"\0" + entry.payload
        write = Write(verb, member_of(entry.lane, entry.order), item, max_age)
        self.exchanges.expect_head(shard, entry.lane, entry.order)
        self.exchanges.write(shard, write, then)

    def ask_seen(self, key: bytes, then: Callable[[bool], object]) -> None:
        self.exchanges.write(self._shard_of(key), Write("ask", key), lambda new: then(not new))

    def head(self, lane: str) -> bytes | None:
        heads = self.exchanges.heads.get(lane, {})
        return self._ahead.head(lane) or min(heads.values(), default=None)

    def is_at_hand(self, lane: str) -> bool:
        if must_wait := self._background.is_running and self.exchanges.must_lease(lane):
            self.exchanges.asked.add(lane)
            self.exchanges.send_soon()
        return not must_wait

    def take_news(self) -> LaneNews | None:
        news, self.exchanges.news = self.exchanges.news, None
        return news

    def take(self, lane: str) -> Entry | None:
        self._start_renewing()
        if not self._background.is_running:
            self.exchanges.lease_now(lane)
        entry = self._ahead.take(lane)
        if self._ahead.is_low(lane) and lane in self.exchanges.heads:
            self.exchanges.send_soon()
        return entry

    def finish(self, entry: Entry) -> None:
        """Finish a request once all of its links are stored, whichever shards they go to."""
        self.exchanges.when_stored(partial(self._let_go, entry, "finish"))

    def move(self, entry: Entry, lane: str) -> None:
        self.exchanges.expect_head(self._shard_of(entry.key), lane, entry.order)
        self._let_go(entry, "move", member_of(lane, entry.order))

    def _let_go(self, entry: Entry, verb: str, target: bytes = b"") -> None:
        shard, member = self._shard_of(entry.key), member_of(entry.lane, entry.order)
        shard.in_hand.discard(member)
        self.exchanges.write(shard, Write(verb, member, target))

    def move_lane(self, source: str, target: str, limit: int | None = None) -> bool:
        for shard in self._shards if source != target else ():
            self._start_move(shard, Write("move_lane", source.encode(), target.encode()))
        return True

    def move_sample(self, source: str, target: str) -> None:
        sizes = [self._sizes[shard, source] for shard in self._shards]
        if not any(sizes):
            return super().move_sample(source, target)
        (shard,) = random.choices(self._shards, sizes)
        self._sizes[shard, source] -= 1
        write = Write("move_one", source.encode(), target.encode(), random.random())
        self._start_move(shard, write)

    def _start_move(self, shard: Shard, write: Write) -> None:
        self._moves += 1
        self.exchanges.must_look = True  # which finds the target lane
        self.exchanges.write(shard, write, self._end_move)

    def _end_move(self, _: object = None) -> None:
        self._moves -= 1

    @property
    def is_moving(self) -> bool:
        return self._moves > 0

    def drop_lane(self, lane: str) -> None:
        for shard in self._shards:
            self.exchanges.write(shard, Write("drop_lane", lane.encode()))

    def sample(self, lane: str) -> Entry | None:
        self.exchanges.flush()
        sizes, entries = zip(*(shard.sample(lane) for shard in self._shards), strict=True)
        return random.choices(entries, sizes)[0] if any(sizes) else None

    def scan(self, lane: str) -> Iterator[Entry]:
        self.exchanges.flush()
        return heapq.merge(*(shard.scan(lane) for shard in self._shards))

    def _survey(self, prefix: str = "", lanes: int = 0) -> list[Survey]:
        """Survey every shard, once it has all our writes."""
        while True:
            self.exchanges.flush()
            surveys = [shard.survey(prefix, "", lanes) for shard in self._shards]
            for shard, survey in zip(self._shards, surveys, strict=True):
                shard.expect(survey)
            if not any(shard.is_behind for shard in self._shards):
                return surveys

    def lanes(self, prefix: str = "") -> dict[str, int]:
        listed: list[Listed] = []
        for shard, survey in zip(self._shards, self._survey(prefix, ENTRIES_AT_ONCE), strict=True):
            listed += survey.lanes
            if len(survey.lanes) == ENTRIES_AT_ONCE:
                listed += shard.lanes(prefix, after=survey.lanes[-1].first.lane)
        return dict(self._sizes_of(listed) + Counter(self._ahead.sizes(prefix)))

    def lanes_soon(self, prefixes: list[str], then: Callable[[dict[str, int]], object]) -> None:
        def answer(listed: list[Listed]) -> None:
            self._end_move()
            then(self._sizes_of(listed))

        def work() -> list[Listed]:
            return [lane for shard in self._shards for lane in shard.lanes_under(prefixes)]

        self._moves += 1
        self.exchanges.when_stored(partial(self._background.run, work, answer, self._end_move))

    def _sizes_of(self, listed: list[Listed]) -> Counter[str]:
        """Return each lane's size over all shards, and remember those in each for sampling."""
        self._sizes, sizes = Counter(), Counter[str]()
        for first, size in listed:
            self._sizes[self._shard_of(first.key), first.lane] = size
            sizes[first.lane] += size
        return sizes

    def waiting(self, prefix: str = "") -> int:
        stored = sum(survey.waiting for survey in self._survey(prefix))
        return stored + sum(self._ahead.sizes(prefix).values())

    def leased(self) -> int:
        return sum(survey.leased for survey in self._survey())

    def is_idle(self) -> bool:
        exchanges = self.exchanges
        if not (exchanges.is_idle or exchanges.has_seen_leases):
            exchanges.must_look = True
            exchanges.send_soon()
        return exchanges.is_idle

    def poll(self) -> None:
        self._start_renewing()  # which also ends the leases of dead workers
        self._give_back(_IDLE_SECONDS)
        self.exchanges.must_look = True
        self.exchanges.send()

    def _give_back(self, unused_seconds: float) -> None:
        for entry in self._ahead.take_unused(unused_seconds):
            self.move(entry, entry.lane)

    def stop_leasing(self) -> None:
        self.exchanges.wait()
        self._ahead.most = 0
        self.exchanges.asked.clear()
        self._give_back(0)

    def _start_renewing(self) -> None:
        if self._renewer.ident is None:
            self._renewer.start()

    def _renew(self) -> None:
        while not self._closing.wait(self._renew_every):
            for shard in self._shards:
                with suppress(*REDIS_ERRORS):  # the crawl's own calls report an outage
                    shard.renew(2 * self._renew_every)

    def close(self) -> None:
        self._closing.set()
        if self._renewer.is_alive():
            self._renewer.join(_RENEWAL_SECONDS)
        with suppress(StoreDown):
            for shard in self._shards:
                shard.leave()
