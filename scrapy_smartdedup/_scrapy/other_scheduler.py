"""Take our scheduler's steps from the dupefilter and from signals, where it is not installed."""

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import DontCloseSpider, IgnoreRequest

from .._policy.candidate import Candidate
from .._policy.context import Context
from .._policy.policy import Policy
from .._policy.rule import FILTER, TRAPS, Idle
from .._stores.base import PARKED, QUEUED, Entry
from .._stores.labels import Lane
from .events.decisions import DecisionStream
from .intake import Intake
from .job.queue import RequestQueue
from .job.storage import Storage
from .planner import Planner
from .unstable import internals


class OtherScheduler:
    """Keeps parked requests in our store, and sends them back through an idle engine."""

    def __init__(
        self,
        crawler: Crawler,
        context: Context,
        policy: Policy,
        planner: Planner,
        intake: Intake,
        queue: RequestQueue,
        decisions: DecisionStream,
        storage: Storage,
    ) -> None:
        self._crawler = crawler
        self._policy = policy
        self._traps, self._filters = policy.admission([TRAPS]), policy.admission([FILTER])
        self._planner = planner
        self._intake = intake
        self._queue = queue
        self._decisions = decisions
        self._storage = storage
        self._has_dupefilter = context.installed.dupefilter
        # It is marked as seen, and `dont_filter` would pass on to its redirects.
        self.returning: Request | None = None
        self.parked: Request | None = None  # the last that `accept` kept from the scheduler
        crawler.signals.connect(self._scheduled, signals.request_scheduled)
        if self._has_dupefilter:
            crawler.signals.connect(self._review, signals.spider_idle)

    def _scheduled(self, request: Request) -> None:
        if request is self.returning:
            return
        if request.dont_filter:
            self._intake.settle_redirect(request)
        refusal = None
        with self._storage:
            if request.dont_filter or not self._intake.is_recent(request):
                _, refusal = self._intake.screen(request, self._traps)
            if request.dont_filter and self._has_dupefilter and not refusal:  # it passes us by
                self._intake.admit(request, self._filters, lambda *_: True)
        if refusal and self._decisions.skip_once(request, refusal):
            raise IgnoreRequest(f"Skipped by the rule {refusal.rule}")

    def accept(self, request: Request, candidate: Candidate, key: bytes | None) -> bool:
        """Mark a request for the dupefilter. It is judged now, as it may not be later."""
        if key is None:
            return True
        seen = self._storage.store.seen
        # Without an engine, nothing would bring a parked request back.
        may_park = candidate.parent and internals.engine_of(self._crawler)
        hold = self._policy.hold(candidate) if may_park else None
        if not (hold and hold.decision and hold.lane):
            return seen.add(key, candidate.max_age)
        if self._decisions.is_dry_run:
            self._decisions.skip(request, hold.decision)
            return seen.add(key, candidate.max_age)
        if (candidate.max_age is None and key in seen) or not self.park(
            request, candidate, key, hold.lane
        ):
            return False
        self._decisions.announce(request, hold.decision)
        self.parked = request
        return True

    def park(self, request: Request, candidate: Candidate, key: bytes | None, lane: Lane) -> bool:
        self._policy.parked(candidate, lane)
        return self._queue.push(request, candidate, key, lane=lane) is not None

    def _review(self) -> None:
        storage, is_busy = self._storage, False
        with storage:
            for on_idle in self._policy.on_idle:
                is_busy |= on_idle(Idle(self._queue.lanes(PARKED))) is not None
                is_busy |= self._planner.run()
            for lane in self._queue.lanes(QUEUED):
                while entry := self._queue.take(lane):
                    is_busy |= self._send_back(entry)
        if is_busy:
            internals.wake(self._crawler)
        if is_busy or storage.is_down or storage.failure:
            raise DontCloseSpider

    def _send_back(self, entry: Entry) -> bool:
        engine = internals.engine_of(self._crawler)
        if not (engine and (request := self._queue.load(entry))):
            return False
        candidate = self._queue.candidate(entry, request)
        self._decisions.released(request, candidate)
        hold = self._policy.hold(candidate)
        if hold and hold.decision:
            self._decisions.announce(request, hold.decision)
        if hold and hold.lane:
            self._policy.parked(candidate, hold.lane)
            self._queue.move(entry, hold.lane)
            return True
        if hold is None:
            self.returning = request
            engine.crawl(request)
            self.returning = None
        self._queue.finish(entry)
        return True
