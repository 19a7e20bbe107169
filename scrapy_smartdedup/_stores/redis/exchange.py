"""Send a worker's writes to Redis, and lease entries, without holding up the crawl.

Writes gather here, and go out in exchanges, one at a time, each a single call to a shard. The same
call leases entries ahead. So the distance to Redis makes a crawl later, and not slower.
"""

import time
from collections import defaultdict, deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from ..._errors import StoreDown
from ..background import Background
from ..base import QUEUED, Entry, LaneNews
from .ahead import LeasedAhead
from .looks import LANES_PER_LOOK, Looks
from .shard import Shard, Survey, Write, member_of

# A lane gets as many entries ahead as it gave out in this time, or in three exchanges if longer.
_AHEAD_SECONDS = 0.25
_AHEAD_EXCHANGES = 3


class _Reply(NamedTuple):
    taken: list[Entry]
    heads: dict[str, bytes | None]
    survey: Survey | None = None


def _call(shard: Shard, wants: dict[str, int], look_after: str | None = None) -> _Reply:
    reply = _Reply(*shard.send(wants))
    if look_after is None:
        return reply
    try:
        survey = shard.survey(QUEUED, look_after, LANES_PER_LOOK)
    except StoreDown:
        if reply.taken:
            return reply
        raise
    shard.expect(survey)
    return reply._replace(survey=survey)


class Exchanges:
    """Waits for Redis only while `background` does not run.

    All its state belongs to the crawl's thread. A shard belongs to another during its call.
    """

    def __init__(self, shards: list[Shard], background: Background, ahead: LeasedAhead) -> None:
        self._shards, self._background, self._ahead = shards, background, ahead
        # Writes, and what waits for them: before their exchange, during it, and after it.
        self._unsent: list[tuple[Shard, Write, Callable[[bool], object] | None]] = []
        self._unheard: list[tuple[Shard, str, bytes]] = []  # heads that the unsent writes bring
        self._after_unsent: list[Callable[[], object]] = []
        self._unanswered: list[tuple[Shard, int, Callable[[bool], object]]] = []
        self._after_sent: list[Callable[[], object]] = []
        self._confirmed: deque[Callable[[], object]] = deque()
        # The exchange that is under way.
        self._is_due = self._has_failed = False
        self._calling: set[Shard] = set()
        self._replies: dict[Shard, _Reply] = {}
        self._began = self._seconds = 0.0
        # What is known of the queued lanes, by the replies and by looks at other workers' writes.
        self.heads: dict[str, dict[Shard, bytes]] = {}
        self.asked: set[str] = set()  # lanes that the crawl waits for
        self.news: LaneNews | None = None
        self._looks = {shard: Looks() for shard in shards}
        self.must_look = True
        self.is_idle = self.has_seen_leases = False

    def write(
        self, shard: Shard, write: Write, then: Callable[[bool], object] | None = None
    ) -> None:
        """Send a write. `then` is told False if its key was seen, and else True."""
        self._unsent.append((shard, write, then))
        self.is_idle = False
        self.send_soon()

    def when_stored(self, then: Callable[[], object]) -> None:
        """Call it once Redis has every write so far."""
        self._after_unsent.append(then)
        self.send_soon()

    def expect_head(self, shard: Shard, lane: str, order: bytes) -> None:
        """Note that the next write brings an entry to a lane."""
        if lane.startswith(QUEUED):
            self._unheard.append((shard, lane, order))
            self._lower_head(shard, lane, order)

    def _lower_head(self, shard: Shard, lane: str, order: bytes) -> None:
        heads = self.heads.setdefault(lane, {})
        heads[shard] = min(heads.get(shard, order), order)

    def _set_head(self, shard: Shard, lane: str, head: bytes | None) -> bool:
        """Return whether that is news."""
        heads = self.heads.setdefault(lane, {})
        known = heads.pop(shard, None)
        if head:
            heads[shard] = head
        elif not heads:
            del self.heads[lane]
        return head != known

    def must_lease(self, lane: str) -> bool:
        return lane in self.heads and not self._ahead.head(lane)

    def lease_now(self, lane: str) -> None:
        """Lease the first entry of a lane, if it has any, and wait for that."""
        self.flush()
        self._read({shard: _call(shard, {lane: 0}) for shard in self._shards})
        while self.must_lease(lane):
            shard = min(heads := self.heads[lane], key=heads.__getitem__)
            self._read({shard: _call(shard, {lane: 1})})

    def _wants(self) -> dict[Shard, dict[str, int]]:
        seconds = max(_AHEAD_SECONDS, _AHEAD_EXCHANGES * self._seconds)
        wants: dict[Shard, dict[str, int]] = defaultdict(dict)
        for lane, count in self._ahead.wants(self.asked, seconds).items():
            heads = self.heads.get(lane, {})
            best = sorted(heads, key=heads.__getitem__)[:count]
            for shard in best:
                wants[shard][lane] = count // len(best)
        return wants

    def send_soon(self) -> None:
        """Send later, so that a page's links go together. After a failure, `send` must try."""
        if not self._background.is_running:
            with suppress(StoreDown):  # writes wait here, and the next read raises
                self.flush()
        elif not (self._is_due or self._calling or self._has_failed):
            self._is_due = True
            self._background.soon(self.send)

    def send(self) -> None:
        self._is_due = False
        if self._calling or not self._background.is_running:
            return
        self._hand_over_writes()
        wants, looks, self.must_look = self._wants(), self.must_look, False
        self._calling = {one for one in self._shards if looks or one.is_behind or one in wants}
        self._began, self._has_failed = time.monotonic(), False
        if not self._calling:
            self._end_exchange()
        for shard in list(self._calling):
            after = self._looks[shard].after if looks else None
            call = partial(_call, shard, wants.get(shard, {}), after)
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
            self._seconds = time.monotonic() - self._began
            self._end_exchange()

    def _end_exchange(self) -> None:
        replies, self._replies = self._replies, {}
        news = self.news = self.news or LaneNews(set(), set())
        news.changed.update(self._read(replies))
        news.at_hand.update(answered := {one for one in self.asked if not self.must_lease(one)})
        self.asked -= answered
        if not self._has_failed and not any(shard.is_behind for shard in self._shards):
            self._confirm_writes()
        if self._unsent or self._after_unsent or self._after_sent or self.asked or self.must_look:
            self.send_soon()

    def _confirm_writes(self) -> None:
        self._confirmed += (
            partial(then, number not in shard.refused) for shard, number, then in self._unanswered
        )
        self._confirmed += self._after_sent
        self._unanswered, self._after_sent = [], []
        for shard in self._shards:
            shard.refused.clear()
        while self._confirmed:  # if one raises, the rest are called after the next exchange
            self._confirmed.popleft()()

    def _read(self, replies: dict[Shard, _Reply]) -> set[str]:
        """Read the replies, and return the lanes whose first entry has changed."""
        heard: list[tuple[Shard, str, bytes | None]] = []
        changed, steady = set[str](), 0
        for shard, (taken, heads, survey) in replies.items():
            for entry in taken:
                # After a failover, Redis may lease us what we have already.
                if (member := member_of(entry.lane, entry.order)) not in shard.in_hand:
                    shard.in_hand.add(member)
                    self._ahead.add(entry)
                    changed.add(entry.lane)
            if survey:
                looks = self._looks[shard]
                steady += looks.shows_idle(survey)
                heads = heads | looks.advance(survey, self.heads.keys())
                self.must_look |= looks.is_first_pass
            heard += [(shard, lane, head) for lane, head in heads.items()]
        if surveys := [reply.survey for reply in replies.values() if reply.survey]:
            self.has_seen_leases = any(survey.leased for survey in surveys)
            # Shards are read at different moments, so it takes two equal readings of each.
            is_behind = self._unsent or any(shard.is_behind for shard in self._shards)
            self.is_idle = steady == len(self._shards) and not is_behind
        changed |= {lane for shard, lane, head in heard if self._set_head(shard, lane, head)}
        for shard, lane, order in self._unheard:
            self._lower_head(shard, lane, order)
        return changed

    def wait(self) -> None:
        """Block until no exchange is under way."""
        self._background.wait_while(lambda: self._calling)

    def flush(self) -> None:
        """Return once Redis has every write."""
        self.wait()
        while True:
            self._hand_over_writes()
            for shard in self._shards:
                shard.send({})
            self._confirm_writes()
            if not (self._unsent or self._after_unsent):
                return
