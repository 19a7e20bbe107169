"""Ask the rules about a request that our scheduler did not hand out.

It comes from another scheduler, or is a download that a callback or a pipeline makes by itself.
"""

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest

from ..._policy.candidate import Candidate
from ..._policy.decision import DROP, Decision
from ..._policy.rule import TRAPS
from ..._stores.background import run_steps
from ..crawl import Crawl
from ..unstable import internals


class Skipped(IgnoreRequest):
    """Ignores a request whose skip is announced already."""


class Bypass:
    def __init__(self, crawler: Crawler, crawl: Crawl) -> None:
        self._crawler = crawler
        self._reader = crawl.reader
        self._identity = crawl.identity
        self._policy = crawl.policy
        self._traps = crawl.policy.admission([TRAPS])
        self._quotas = crawl.quotas
        self._other = crawl.other_scheduler
        self._decisions = crawl.decisions
        self._storage = crawl.storage
        self._charged: dict[Request, Candidate] = {}

    async def clear(self, request: Request) -> None:
        """Raise `Skipped` if the request may not go."""
        candidate = self._reader.read(request)
        if request.meta.get("dont_obey_robotstxt") and not candidate.is_page:
            return  # robots.txt itself
        if candidate.note.url == candidate.raw and self._other:
            self._judge(request, candidate)
        else:
            candidate.parent = None  # any note that it has was copied from another request
            candidate.note = candidate.note._replace(
                is_retry=candidate.note.is_retry or "retry_times" in request.meta
            )
            if (verdict := self._traps.decide(candidate, lambda _: True)).action == DROP:
                self._refuse(request, verdict)
        with self._storage:
            await self._charge(request, candidate)

    def _judge(self, request: Request, candidate: Candidate) -> None:
        if not ((hold := self._policy.hold(candidate)) and hold.decision):
            return
        if hold.decision.rule == "deny":
            self._refuse(request, hold.decision)
        # Ignoring a request calls its errback, and parking must be silent.
        elif self._other and not request.errback and self._decisions.skip(request, hold.decision):
            if hold.lane:
                candidate.key = self._identity.key(request)
                with self._storage:
                    self._other.park(request, candidate, None, hold.lane)
            raise Skipped("Parked")

    async def _charge(self, request: Request, candidate: Candidate) -> None:
        while self._quotas:
            for done in self._charged.keys() - internals.downloading(self._crawler):
                self._quotas.settle(self._charged.pop(done), is_sent=True)
            if (hold := run_steps(self._quotas.on_turn(candidate))) is None:
                self._charged[request] = candidate
                return
            if hold.decision:
                return self._refuse(request, hold.decision)
            await internals.sleep(hold.wait)

    def refund(self, request: Request) -> None:
        """Give back the charge for a request that a middleware has refused."""
        self._charged.pop(request, None)
        if self._quotas:
            with self._storage:
                self._quotas.settle(self._reader.read(request), is_sent=False)

    def _refuse(self, request: Request, decision: Decision) -> None:
        if self._decisions.skip_once(request, decision):
            raise Skipped(f"Skipped by the rule {decision.rule}")
