"""Our scheduler's way in: admit a request, and give it its place in the queue."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from .._policy.decision import DUPLICATE, Decision
from .._learner.learner import Learner
from .._stores.base import Entry, Store
from .._policy.policy import Admission
from .._policy.candidate import Candidate
from .intake import Intake
from .._policy.note import EXPERIMENT, OURS
from .job.queue import RequestQueue
from .._recrawl.rules.rounds import Recrawl

if TYPE_CHECKING:
    from scrapy import Request
    from scrapy.statscollectors import StatsCollector

_LATE_RANK = 100  # after every rank that the learner gives


class Enqueuer:
    """A store that is far away answers later, and a refusal then goes to `on_refused_later`."""

    def __init__(
        self,
        intake: Intake,
        admission: Admission,
        traps: Admission,
        queue: RequestQueue,
        learner: Learner | None,
        stats: StatsCollector,
        store: Store,
        key_of: Callable[[Request], bytes],
        recrawl: Recrawl | None,
    ) -> None:
        self._intake = intake
        self._admission = admission
        self._traps = traps
        self._queue = queue
        self._learner = learner
        self._stats = stats
        self._store = store
        self._key_of = key_of
        self._recrawl = recrawl
        self._stored_in = "redis" if store.is_shared else "disk"  # in Scrapy's `scheduler/` stats
        self.on_refused_later: Callable[[Request, Decision], None] = lambda *_: None

    def enqueue(self, request: Request) -> Decision | None:
        """Why the request is refused, if it is. It is marked as seen and queued in one step."""
        if request.dont_filter:
            self._intake.settle_redirect(request)
        if (
            self._recrawl
            and not self._intake.is_denied(request)
            and not self._recrawl.linked(request)
        ):
            return DUPLICATE
        refusal = self._intake.admit(request, self._admission, self._push)
        if not (refusal and refusal.rule == "pattern" and self._store.is_shared):
            return refusal
        # The rule left it to us to ask whether this is the very URL that was let through.
        self._store.ask_seen(
            self._key_of(request),
            lambda is_seen: self.on_refused_later(request, DUPLICATE if is_seen else refusal),
        )
        return None

    def enqueue_if(
        self, request: Request, is_new: Callable[[Request], bool | None]
    ) -> Decision | None:
        """As `enqueue`, where another dupefilter has the last word, unless it says None."""

        def push(request: Request, one: Candidate, key: bytes | None) -> bool:
            answer = request.dont_filter or is_new(request)
            if answer:
                if key:
                    self._queue.mark(key, None)  # for the time when that dupefilter fails
                return self._push(request, one, None)
            return answer is None and self._push(request, one, key)

        if request.dont_filter:
            self._intake.settle_redirect(request)
        return self._intake.admit_for_other(request, self._traps, push)

    def _push(self, request: Request, one: Candidate, key: bytes | None) -> bool:
        # An empty step waits for the pages it links to, which may show that it was not in vain.
        rank = _LATE_RANK if one.step and one.step[1] and not one.note.is_retry else 0
        if self._learner and one.url.host and one.note.role != EXPERIMENT:
            rank += self._learner.rank(one.link)
        if key and self._store.background.is_running:
            self._queue.offer(request, one, key, partial(self._answered, request, one), rank=rank)
            return True
        if entry := self._queue.push(request, one, key, rank=rank):
            self._count_queued(entry, one)
        return entry is not None

    def _answered(self, request: Request, one: Candidate, entry: Entry | None) -> None:
        if entry:
            self._count_queued(entry, one)
        elif refusal := self._intake.seen_after_all(request, one, self._push):
            self.on_refused_later(request, refusal)

    def _count_queued(self, entry: Entry, one: Candidate) -> None:
        self.count("enqueued", entry)
        if one.note.role not in OURS:
            self._queue.count_unstored(entry)

    def count(self, verb: str, entry: Entry) -> None:
        where = self._stored_in if isinstance(entry.payload, bytes) else "memory"
        self._stats.inc_value(f"scheduler/{verb}")
        self._stats.inc_value(f"scheduler/{verb}/{where}")
