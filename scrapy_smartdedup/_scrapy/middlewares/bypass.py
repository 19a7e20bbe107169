"""`Departure` for a request that our scheduler did not hand out: one from another scheduler, or a
download that a callback or a pipeline makes by itself.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from scrapy.exceptions import IgnoreRequest

from ..._policy.decision import DROP, PARK, Decision
from ..unstable import internals
from ..._policy.policy import Admission
from ..._policy.candidate import Candidate
from ..events.decisions import DecisionStream
from ..._limits.rule import Departure
from ..identity import Identity
from ..other_scheduler import OtherScheduler
from ..requests import RequestReader
from ..job.storage import Storage

if TYPE_CHECKING:
    from scrapy import Request
    from scrapy.crawler import Crawler


class Skipped(IgnoreRequest):
    """Ours, and announced already."""


class Bypass:
    def __init__(
        self,
        crawler: Crawler,
        *,
        reader: RequestReader,
        identity: Identity,
        traps: Admission,
        departure: Departure,
        other: OtherScheduler | None,
        decisions: DecisionStream,
        storage: Storage,
    ) -> None:
        self._crawler = crawler
        self._reader = reader
        self._identity = identity
        self._traps = traps
        self._departure = departure
        self._other = other
        self._decisions = decisions
        self._storage = storage
        self._charged: dict[Request, Candidate] = {}

    async def clear(self, request: Request) -> None:
        """Raises `Skipped` if the request may not go."""
        one = self._reader.read(request)
        if request.meta.get("dont_obey_robotstxt") and not one.is_page:
            return  # robots.txt itself
        if one.note.url == one.raw:
            self._judge(request, one)
        else:
            one.parent = None  # any note that it has was copied from another request
            one.note = one.note._replace(
                is_retry=one.note.is_retry or "retry_times" in request.meta
            )
            if (verdict := self._traps.decide(one, lambda _: True)).action == DROP:
                self._refuse(request, verdict)
        with self._storage:
            await self._charge(request, one)

    def _judge(self, request: Request, one: Candidate) -> None:
        if not ((hold := self._departure.judge(one)) and hold.decision):
            return
        if hold.decision.rule == "deny":
            self._refuse(request, hold.decision)
        # Ignoring a request calls its errback, and parking must be silent.
        elif self._other and not request.errback and self._decisions.skip(request, hold.decision):
            if hold.decision.action == PARK:
                one.key = self._identity.key(request)
                with self._storage:
                    self._other.park(request, one, None, hold.kind)
            raise Skipped("Parked")

    async def _charge(self, request: Request, one: Candidate) -> None:
        while True:
            for done in self._charged.keys() - internals.downloading(self._crawler):
                self._settle(self._charged.pop(done), is_sent=True)
            if not (hold := self._departure.charge(one)):
                self._charged[request] = one
                return
            if hold.decision:
                return self._refuse(request, hold.decision)
            await internals.sleep(hold.wait)

    def refund(self, request: Request) -> None:
        """A middleware has refused the request, whoever handed it out."""
        self._charged.pop(request, None)
        with self._storage:
            self._settle(self._reader.read(request), is_sent=False)

    def _settle(self, one: Candidate, *, is_sent: bool) -> None:
        self._departure.settle(one.url.host, one.raw, is_sent=is_sent)

    def _refuse(self, request: Request, decision: Decision) -> None:
        if self._decisions.skip_once(request, decision):
            raise Skipped(f"Skipped by the rule {decision.rule}")
