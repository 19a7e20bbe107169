"""Keep the queue in Redis for a crawl that must not wait for it.

Writes gather here, and go out in rounds, one at a time, each a single call to a shard. The same
call leases entries ahead. So the distance to Redis makes a crawl later, and not slower.
"""

from __future__ import annotations

import random
import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import NamedTuple

from ..._errors import StoreDown
from ..background import Background
from ..base import QUEUED, Entry
from .ahead import LeasedAhead
from .connection import RedisConnection
from .frontier import RedisFrontier, push_of, sizes_of
from .shard import ENTRIES_AT_ONCE, Shard, Survey, Write, member_of
from .walk import LANES_PER_LOOK, Walk

# A lane gets as many entries ahead as it gave out in this time, or in three rounds if longer.
_AHEAD_SECONDS = 0.25
_AHEAD_ROUNDS = 3
_IDLE_SECONDS = 1.0  # for which a lane's entries may lie unused, as during a ban, and then go back


class _Reply(NamedTuple):
    """Holds what one shard answered in a round."""

    taken: list[Entry]
    heads: dict[str, bytes | None]
    survey: Survey | None


class BatchedFrontier(RedisFrontier):
    """Waits for Redis only in the calls that need an answer, while `background` runs.

    All its state belongs to the crawl's thread. A shard belongs to another during its call.
    """

    def __init__(
        self, redis: RedisConnection, seen: str, lease: float, background: Background, ahead: int
    ) -> None:
        """`ahead` is the most entries of one lane to lease before they are asked for."""
        super().__init__(redis, seen, lease)
        self._background = background
        self._listener: Callable[[set[str], set[str]], None] = lambda *_: None
        self.before_finish: Callable[[Callable[[], object]], object] = lambda then: then()
        # Writes, and what waits for them: before their round, during it, and after it.
        self._unsent: list[tuple[Shard, Write, Callable[[bool], object] | None]] = []
        self._unheard: list[tuple[str, Entry]] = []  # what the unsent writes bring to lanes
        self._after_unsent: list[Callable[[], object]] = []
        self._unanswered: list[tuple[Shard, int, Callable[[bool], object]]] = []
        self._after_sent: list[Callable[[], object]] = []
        self._confirmed: deque[Callable[[], object]] = deque()
        self._moves = 0
        self._sizes: Counter[tuple[Shard, str]] = Counter()  # as they were last listed
        # The round.
        self._is_due = self._has_failed = False
        self._calling: set[Shard] = set()
        self._replies: dict[Shard, _Reply] = {}
        self._round_began = self._round_seconds = 0.0
        # Leases, and looks at what others have queued.
        self._ahead = LeasedAhead(ahead)
        self._asked: set[str] = set()
        self._walks = {shard: Walk() for shard in self._shards}
        self._must_look = True
        self._is_idle = self._has_seen_leases = False

    # Writing

    def _write(
        self, shard: Shard, write: Write, then: Callable[[bool], object] | None = None
    ) -> None:
        self._unsent.append((shard, write, then))
        self._is_idle = False
        self._send_soon()

    def _note_head(self, lane: str, entry: Entry) -> None:
        if lane.startswith(QUEUED):
            super()._note_head(lane, entry)
            self._unheard.append((lane, entry))

    def push(
        self,
        entry: Entry,
        *,
        if_new: bool = False,
        max_age: float | None = None,
        marks: bool = True,
    ) -> bool:
        if not (if_new and marks):
            self._write(self._shard_of(entry), push_of(entry, False, max_age, marks))
            self._note_head(entry.lane, entry)
            return True
        answers: list[bool] = []
        self.offer(entry, answers.append, max_age)
        with suppress(StoreDown):
            self.flush()
        return all(answers)

    def offer(
        self, entry: Entry, then: Callable[[bool], object], max_age: float | None = None
    ) -> None:
        self._write(self._shard_of(entry), push_of(entry, True, max_age, True), then)
        self._note_head(entry.lane, entry)

    def ask_seen(self, key: bytes, then: Callable[[bool], object]) -> None:
        shard = self._shards[self._redis.shard_of(key)]
        self._write(shard, Write("ask", key), lambda is_new: then(not is_new))

    def when_stored(self, then: Callable[[], object]) -> None:
        """Call it once Redis has every write so far."""
        self._after_unsent.append(then)
        self._send_soon()

    def finish(self, entry: Entry) -> None:
        """Finish a request later.

        A request must outlast the pushes of all its links, whichever shards they go to.
        """
        self.before_finish(partial(self.when_stored, partial(self._finish_now, entry)))

    def move_lane(self, source: str, target: str, limit: int | None = None) -> bool:
        if source != target:
            for shard in self._shards:
                self._start_move(shard, Write("move_lane", source.encode(), target.encode()))
        return True

    def move_sample(self, source: str, target: str) -> None:
        sizes = [self._sizes[shard, source] for shard in self._shards]
        if not any(sizes):
            return super().move_sample(source, target)
        (shard,) = random.choices(self._shards, sizes)
        self._sizes[shard, source] -= 1
        self._start_move(
            shard, Write("move_one", source.encode(), target.encode(), random.random())
        )

    def _start_move(self, shard: Shard, write: Write) -> None:
        self._moves += 1
        self._must_look = True  # which finds the target lane
        self._write(shard, write, self._end_move)

    def _end_move(self, _: object = None) -> None:
        self._moves -= 1

    def lanes_soon(self, prefixes: list[str], then: Callable[[dict[str, int]], object]) -> None:
        def answer(listed: list[tuple[Entry, int]]) -> None:
            self._end_move()
            self._heard_of("", listed, [])
            then(sizes_of(listed))

        def work() -> list[tuple[Entry, int]]:
            return [lane for shard in self._shards for lane in _lanes(shard, prefixes)]

        self._moves += 1
        self.when_stored(partial(self._background.run, work, answer, self._end_move))

    @property
    def is_moving(self) -> bool:
        return self._moves > 0

    # Taking

    def head(self, lane: str) -> bytes | None:
        return self._ahead.head(lane) or super().head(lane)

    def is_at_hand(self, lane: str) -> bool:
        if not self._must_lease(lane):
            return True
        self._asked.add(lane)
        self._send_soon()
        return False

    def _must_lease(self, lane: str) -> bool:
        return lane in self._heads and not self._ahead.head(lane)

    def take(self, lane: str) -> Entry | None:
        entry = self._ahead.take(lane)
        if self._ahead.is_low(lane) and lane in self._heads:
            self._send_soon()
        return entry

    def _wants(self) -> dict[Shard, dict[str, int]]:
        seconds = max(_AHEAD_SECONDS, _AHEAD_ROUNDS * self._round_seconds)
        wants: dict[Shard, dict[str, int]] = defaultdict(dict)
        for lane, count in self._ahead.wants(self._asked, seconds).items():
            heads = self._heads.get(lane, {})
            best = sorted(heads, key=heads.__getitem__)[:count]
            for shard in best:
                wants[shard][lane] = count // len(best)
        return wants

    def _give_back(self, unused_seconds: float) -> None:
        for entry in self._ahead.take_unused(unused_seconds):
            self.move(entry, entry.lane)

    # Rounds

    def listen(self, listener: Callable[[set[str], set[str]], None]) -> None:
        self._listener = listener

    def poll(self) -> None:
        self._start_renewing()
        self._give_back(_IDLE_SECONDS)
        self._must_look = True
        self._send()

    def is_idle(self) -> bool:
        if not (self._is_idle or self._has_seen_leases):
            self._must_look = True
            self._send_soon()
        return self._is_idle

    def _send_soon(self) -> None:
        """Send later, so that a page's links go together. After a failure, `poll` tries."""
        if not (self._is_due or self._calling or self._has_failed):
            self._is_due = True
            self._background.soon(self._send)

    def _send(self) -> None:
        self._is_due = False
        if self._calling or not self._background.is_running:
            return
        self._hand_over_writes()
        wants, looks, self._must_look = self._wants(), self._must_look, False
        self._calling = {one for one in self._shards if looks or one.is_behind or one in wants}
        self._round_began, self._has_failed = time.monotonic(), False
        if not self._calling:
            self._end_round()
        for shard in list(self._calling):
            after = self._walks[shard].after if looks else None
            call = partial(_exchange, shard, wants.get(shard, {}), after)
            answered = partial(self._answered, shard)
            self._background.run(call, answered, partial(answered, None), is_urgent=True)

    def _hand_over_writes(self) -> None:
        for shard, write, then in self._unsent:
            number = shard.add(write)
            if then:
                self._unanswered.append((shard, number, then))
        self._after_sent += self._after_unsent
        self._unsent, self._unheard, self._after_unsent = [], [], []

    def _answered(self, shard: Shard, reply: _Reply | None) -> None:
        self._calling.remove(shard)
        if reply:
            self._replies[shard] = reply
        else:
            self._has_failed = True
        if not self._calling:
            self._round_seconds = time.monotonic() - self._round_began
            self._end_round()

    def _end_round(self) -> None:
        replies, self._replies = self._replies, {}
        changed = self._read(replies)
        answered = {lane for lane in self._asked if not self._must_lease(lane)}
        self._asked -= answered
        self._listener(answered, changed)
        if not self._has_failed and not any(shard.is_behind for shard in self._shards):
            self._confirm_writes()
        if self._unsent or self._after_unsent or self._after_sent or self._asked or self._must_look:
            self._send_soon()

    def _confirm_writes(self) -> None:
        self._confirmed += (
            partial(then, number not in shard.refused) for shard, number, then in self._unanswered
        )
        self._confirmed += self._after_sent
        self._unanswered, self._after_sent = [], []
        for shard in self._shards:
            shard.refused.clear()
        while self._confirmed:  # if one raises, the rest are called after the next round
            self._confirmed.popleft()()

    def _read(self, replies: dict[Shard, _Reply]) -> set[str]:
        """Read the replies, and return the lanes whose first entry has changed."""
        news: dict[tuple[str, Shard], bytes | None] = {}
        changed: set[str] = set()
        steady = 0
        for shard, (taken, heads, survey) in replies.items():
            for entry in taken:
                # After a failover, Redis may lease us what we have already.
                if (member := member_of(*entry[:2])) not in shard.in_hand:
                    shard.in_hand.add(member)
                    self._ahead.add(entry)
                    changed.add(entry.lane)
            if survey:
                walk = self._walks[shard]
                steady += walk.shows_idle(survey)
                heads = heads | walk.advance(survey, self._heads.keys())
                self._must_look |= walk.is_first_pass
            news.update({(lane, shard): head for lane, head in heads.items()})
        if surveys := [reply.survey for reply in replies.values() if reply.survey]:
            self._has_seen_leases = any(survey.leased for survey in surveys)
            # Shards are read at different moments, so it takes two equal readings of each.
            is_behind = self._unsent or any(shard.is_behind for shard in self._shards)
            self._is_idle = steady == len(self._shards) and not is_behind
        changed |= {
            lane for (lane, shard), head in news.items() if self._set_head(lane, shard, head)
        }
        for lane, entry in self._unheard:
            super()._note_head(lane, entry)
        return changed

    # Waiting

    def flush(self) -> None:
        self._background.wait_while(lambda: self._calling)
        while True:
            self._hand_over_writes()
            super().flush()
            self._confirm_writes()
            if not (self._unsent or self._after_unsent):
                return

    def _heard_of(
        self, prefix: str, listed: list[tuple[Entry, int]], surveys: list[Survey]
    ) -> None:
        self._sizes = Counter({(self._shard_of(first), first.lane): size for first, size in listed})

    def waiting(self, prefix: str = "") -> int:
        return super().waiting(prefix) + self._ahead.count(prefix)

    def stop_leasing(self) -> None:
        self._background.wait_while(lambda: self._calling)
        self._ahead.most = 0
        self._asked.clear()
        self._give_back(0)


def _lanes(shard: Shard, prefixes: list[str]) -> list[tuple[Entry, int]]:
    """List lanes in one pass, unless that takes more calls than one for each prefix."""
    most = ENTRIES_AT_ONCE * len(prefixes)
    if len(listed := list(islice(shard.lanes(prefixes[0][0]), most))) < most:
        return listed
    return list({lane for prefix in prefixes for lane in shard.lanes(prefix)})


def _exchange(shard: Shard, wants: dict[str, int], look_after: str | None) -> _Reply:
    taken, heads = shard.send(wants)
    if look_after is None:
        return _Reply(taken, heads, None)
    try:
        survey = shard.survey(QUEUED, look_after, LANES_PER_LOOK)
    except StoreDown:
        if taken:
            return _Reply(taken, heads, None)
        raise
    shard.expect(survey)
    return _Reply(taken, heads, survey)
