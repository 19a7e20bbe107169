"""The deny list and the trap rules, before a request is queued and again before its download."""

from __future__ import annotations

from typing import TYPE_CHECKING

from scrapy import signals
from scrapy.exceptions import IgnoreRequest

from .._bounded import Bounded
from .._decision import Decision
from .._traps.spelling import trap_in
from .._traps.subdomains import Subdomains
from .dispatch import charge, denial, over_quota
from .identity import Identity
from .keeper import start
from .lodger import Lodger
from .meta import annotate, is_page, note_of, parent_of, redirects_of
from .outlet import Outlet
from .parking import Parking

if TYPE_CHECKING:
    from scrapy import Request, Spider
    from scrapy.crawler import Crawler
    from typing_extensions import Self


class _Skipped(IgnoreRequest):
    """Ours, and announced already."""


class TrapMiddleware:
    """A downloader middleware."""

    def __init__(self, crawler: Crawler) -> None:
        self._runtime = runtime = start(crawler)
        runtime.has_traps = True
        self._subdomains = Subdomains(runtime.config.trap_limits["subdomains"])
        self._spelled_well: Bounded[str, None] = Bounded(10_000)
        crawler.signals.connect(self.request_scheduled, signals.request_scheduled)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def _trap(self, request: Request) -> Decision | None:
        runtime = self._runtime
        if denied := denial(runtime, request):
            return denied
        if runtime.is_exempt(request) or not is_page(request):
            return None
        if request.url not in self._spelled_well:
            url = runtime.parse(request.url)
            if trap := trap_in(url, runtime.config.trap_limits) or self._subdomains.refusal(
                url.host
            ):
                return trap
            self._spelled_well.put(request.url[:2100], None)
        return None

    def _refuse(self, request: Request, decision: Decision) -> None:
        if self._runtime.herald.refuse(request, decision):
            raise _Skipped(f"Skipped by the rule {decision.rule}")

    def request_scheduled(self, request: Request, spider: Spider | None = None) -> None:
        runtime = self._runtime
        if request.url in runtime.recent and request.method == "GET" and not request.dont_filter:
            return  # it passed here before, and is a mere duplicate now
        if trap := self._trap(request):
            self._refuse(request, trap)
        elif (parent := parent_of(request)) and not (
            runtime.is_exempt(request) or redirects_of(request)
        ):
            step = runtime.chains.follow(runtime.parse(parent), runtime.parse(request.url))
            if isinstance(step, Decision):
                if not self._is_seen(request):  # the way back is a mere duplicate
                    self._refuse(request, step)
            elif step or "step" in note_of(request):
                annotate(request, step=step and list(step))

    def _is_seen(self, request: Request) -> bool:
        config = self._runtime.config
        is_final = not (config.dry_run or config.revisit_after)
        return is_final and self._runtime.part(Identity).is_seen(request)

    def process_request(self, request: Request, spider: Spider | None = None) -> None:
        runtime = self._runtime
        if trap := self._trap(request):
            self._refuse(request, trap)
        if runtime.has_scheduler and request in runtime.part(Outlet).in_hand:
            return
        with runtime.guarded():
            self._stand_in(request)

    def process_exception(
        self, request: Request, exception: Exception, spider: Spider | None = None
    ) -> None:
        """Retries are behind it, so the download has failed for good."""
        if is_page(request) and not isinstance(exception, _Skipped):
            rule = "ignored" if isinstance(exception, IgnoreRequest) else "failed"
            self._runtime.herald.fetched(request, rule, type(exception).__name__, None)

    def _stand_in(self, request: Request) -> None:
        """Do what our scheduler does as a request leaves it."""
        runtime = self._runtime
        # Ignoring a request calls its errback, and parking must be silent.
        may_park = not (runtime.has_scheduler or request.errback)
        if may_park and (objection := runtime.part(Parking).objection(request)):
            if not runtime.config.dry_run:
                runtime.part(Lodger).park(request, runtime.part(Identity).key(request), objection)
                raise _Skipped("Parked")
            runtime.herald.skip(request, objection)
        if refusal := charge(runtime, request):
            site = runtime.site_of(request.url)
            self._refuse(request, over_quota(refusal.limit, site, is_total=refusal.wait is None))
