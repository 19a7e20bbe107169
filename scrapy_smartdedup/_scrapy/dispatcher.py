"""Hand requests to the engine: lanes take turns, and each request must pass the rules."""

import time
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from scrapy import Request
from scrapy.crawler import Crawler

from .._limits.rule import GIVEN_UP
from .._policy.candidate import Candidate
from .._policy.policy import Policy
from .._policy.rule import Hold
from .._stores.base import FAILED, HELD, PARKED, QUEUED, Entry
from .._stores.labels import RETRIED, Lane
from .events.decisions import DecisionStream
from .job.opening import concurrency
from .job.queue import RequestQueue
from .job.storage import Storage
from .responses import Responses
from .slots import Slots
from .unstable import internals

_BATCH = 200  # requests set aside at a stretch, before the reactor gets a turn


class _Leaving(NamedTuple):
    """Holds a request that has been taken from the queue, in each of its forms."""

    entry: Entry
    request: Request
    candidate: Candidate


class Dispatcher:
    """Holds each request that Scrapy is working on, and finishes it in the store afterwards."""

    def __init__(
        self,
        crawler: Crawler,
        policy: Policy,
        *,
        queue: RequestQueue,
        known_wait: Callable[[str], float],
        slots: Slots,
        responses: Responses,
        decisions: DecisionStream,
        storage: Storage,
        flushes: Sequence[Callable[[], None]],
    ) -> None:
        """Take the parts. `flushes` write what requests have brought, before they are finished."""
        self._crawler = crawler
        self._queue = queue
        self._policy = policy
        self._known_wait = known_wait
        self._slots = slots
        self._responses = responses
        self._decisions = decisions
        self._storage = storage
        self._flushes = flushes
        self.rotation = queue.rotation
        self.in_hand: dict[Request, _Leaving] = {}
        self.keeps_requests = False  # what is in hand is left for the next run, done or not
        self._served: set[str] = set()  # hosts, since they were last found to be quiet
        self._dormant: dict[str, tuple[float, str]] = {}  # lanes that the crawl will not wait for
        self._unfinished: str | None = None
        # With a store that is far away: lanes that wait for it, and what it has answered.
        self._awaited: set[str] = set()
        # The next downloads and as many again, but with one at a time the order stays exact.
        self._most_awaited = 2 * concurrency(crawler.settings) - 1
        self._most_downloads = crawler.settings.getint("CONCURRENT_REQUESTS")
        self._arrived: deque[str] = deque()
        self._taking_turn: set[str] = set()
        self._cleared: deque[_Leaving] = deque()

    @property
    def has_work(self) -> bool:
        self._hear()
        if self._awaited or self._arrived or self._taking_turn or self._cleared:
            return True
        now = time.monotonic()
        return self._queue.is_releasing or len(self.rotation) > sum(
            until > now for until, _ in self._dormant.values()
        )

    @property
    def serves_several(self) -> bool:
        """Return whether a site may have run out of work while another has some."""
        return len(self._served) > 1

    def unfinished_because(self) -> str | None:
        return self._unfinished or min((why for _, why in self._dormant.values()), default=None)

    def quiet_hosts(self) -> set[str]:
        """Return those that have just run out of work."""
        if self._queue.is_releasing:
            return set()
        lanes = {*self.rotation, *self._awaited, *self._arrived, *self._taking_turn}
        lanes.update(left.entry.lane for left in (*self.in_hand.values(), *self._cleared))
        quiet = self._served - {Lane.parse(lane).host for lane in lanes}
        self._served -= quiet
        return quiet

    def open(self) -> None:
        """Wake the stored lanes. A shared store tells of its lanes as it finds them."""
        if not self._storage.store.is_shared:
            for lane in self._queue.lanes(QUEUED):
                self._queue.wake(lane)

    def close(self) -> None:
        self._storage.store.background.wait_while(lambda: self._taking_turn)
        while self._cleared:
            self._queue.put_back(self._cleared.pop().entry)

    def _hear(self) -> None:
        """Act on what a store that is far away has answered."""
        if not (news := self._storage.store.frontier.take_news()):
            return
        arrived = news.at_hand & self._awaited
        self._arrived += arrived
        self._awaited -= arrived
        for lane in news.changed - arrived:
            if self._queue.head(lane):
                self._queue.wake(lane)
            else:
                self.rotation.discard(lane)
                self._dormant.pop(lane, None)

    def _rest(self, lane: str, seconds: float, stop_reason: str = "") -> None:
        self.rotation.rest(lane, until := time.monotonic() + seconds, self._queue.priority_of(lane))
        if stop_reason:
            self._dormant[lane] = until, stop_reason

    def flush(self) -> None:
        for flush in self._flushes:
            flush()

    def settle(self) -> None:
        """Let go of the requests that Scrapy is done with."""
        for lane in self._slots.freed_lanes():
            self.rotation.rouse(lane)
        if not (done := self.in_hand.keys() - internals.in_progress(self._crawler)):
            return
        store = self._storage.store
        self.flush()
        for request in done:
            entry, _, candidate = self.in_hand[request]
            cause = self._responses.ended(request, is_cut_off=self.keeps_requests)
            if cause and store.is_durable:
                self._queue.move(entry, Lane(FAILED, candidate.url.host, cause))
            elif not self.keeps_requests:
                self._queue.finish(entry)
            del self.in_hand[request]
            self._responses.forget(request)
        if store.is_durable and not store.is_shared:
            self._storage.save()

    def take(self) -> Request | None:
        self._hear()
        # No request leaves during a release, or it could be parked and released for ever.
        for _ in range(0 if self._queue.release_some() else _BATCH):
            if self._cleared:
                return self._hand_over(self._cleared.popleft())
            if (name := self._next_lane()) is None:
                return None
            self._dormant.pop(name, None)
            lane = Lane.parse(name)
            slot = lane.slot or lane.host
            if wait := self._slots.wait(slot, name) or self._known_wait(lane.host):
                if self._queue.head(name):
                    self._rest(name, wait)
            elif not self._queue.is_at_hand(name):
                self._awaited.add(name)
            elif name not in self._taking_turn:
                self._served.add(lane.host)
                self._take_from(name, lane)
        internals.wake(self._crawler)
        return None

    def _next_lane(self) -> str | None:
        if self._taking_turn and self._is_downloader_promised():
            return None
        if self._arrived:  # their turn came when they were asked for
            return self._arrived.popleft()
        if len(self._awaited) + len(self._taking_turn) >= self._most_awaited:
            return None
        return self.rotation.next(time.monotonic())

    def _is_downloader_promised(self) -> bool:
        """Return whether the downloader is full.

        A request must leave as soon as it has its turn, or a site would get two at once.
        """
        promised = len(self._taking_turn) + len(internals.downloading(self._crawler))
        return 0 < self._most_downloads <= promised

    def _take_from(self, name: str, lane: Lane) -> None:
        entry = None
        try:
            entry = self._queue.take(name)
            leaving = entry and self._judge(entry, lane)
        except Exception:
            self._give_up_turn(name, entry)
            raise
        if leaving:
            self._take_turn(leaving)
        elif self._queue.head(name):
            self._queue.wake(name)

    def _judge(self, entry: Entry, lane: Lane) -> _Leaving | None:
        """Return None if the request is dropped or set aside."""
        if (request := self._queue.load(entry)) is None:
            self._queue.move(entry, lane._replace(kind=HELD))
            self._unfinished = "smartdedup_unreadable_requests"
            return None
        if lane.flag == RETRIED:
            request.meta.pop("retry_times", None)
        leaving = _Leaving(entry, request, self._queue.candidate(entry, request))
        return None if self._is_held(leaving, self._policy.hold(leaving.candidate)) else leaving

    def _take_turn(self, leaving: _Leaving) -> None:
        """Ask the store for the site's rate and quotas, while the lane waits."""
        entry = leaving.entry
        self._taking_turn.add(entry.lane)
        self._storage.store.background.run_steps(
            self._policy.taking_turn(leaving.candidate),
            partial(self._end_turn, leaving),
            partial(self._give_up_turn, entry.lane, entry),
        )

    def _end_turn(self, leaving: _Leaving, hold: Hold | None) -> None:
        self._taking_turn.remove(name := leaving.entry.lane)
        if not self._is_held(leaving, hold):
            self._cleared.append(leaving)
        if self._queue.head(name):
            self._queue.wake(name)

    def _give_up_turn(self, name: str, entry: Entry | None) -> None:
        self._taking_turn.discard(name)
        self._queue.wake(name)
        if entry:
            self._queue.put_back(entry)

    def _hand_over(self, leaving: _Leaving) -> Request:
        entry, request, candidate = self.in_hand[leaving.request] = leaving
        self._decisions.released(request, candidate)
        self._responses.began(request, candidate)
        lane = Lane.parse(entry.lane)
        self._slots.hand(lane.slot or lane.host, request)
        self._queue.count("dequeued", entry)
        return request

    def _is_held(self, leaving: _Leaving, hold: Hold | None) -> bool:
        if hold is None:
            return False
        # A dry run skips nothing, though rates and bans hold.
        if self._decisions.is_dry_run and hold.decision and hold.stop_reason != GIVEN_UP:
            return self._decisions.skip(leaving.request, hold.decision)
        if hold.wait:
            self._put_back(leaving.entry, hold)
        else:
            self._set_aside(*leaving, hold)
        return True

    def _put_back(self, entry: Entry, hold: Hold) -> None:
        stop_reason = hold.stop_reason if self._storage.store.is_durable else ""
        self._queue.put_back(entry)
        self._rest(entry.lane, hold.wait, stop_reason)

    def _set_aside(self, entry: Entry, request: Request, candidate: Candidate, hold: Hold) -> None:
        self._decisions.released(request, candidate)
        if hold.decision:
            self._decisions.announce(request, hold.decision)
        if not hold.lane:
            self._queue.finish(entry)
            return
        if hold.lane.kind == PARKED:
            self._policy.parked(candidate, hold.lane)
        self._queue.move(entry, hold.lane)
