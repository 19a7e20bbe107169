"""Find which downloads have failed for good, and why."""

from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

from scrapy import Request, signals
from scrapy.crawler import Crawler
from twisted.python.failure import Failure

_NOT_THERE = (404, 410)  # an answer, which a later try would not change


def is_handled(crawler: Crawler, request: Request, status: int) -> bool:
    """Return whether the spider has asked to see such an answer for itself."""
    meta, settings = request.meta, crawler.settings
    allowed = getattr(crawler.spider, "handle_httpstatus_list", None)
    allowed = meta.get("handle_httpstatus_list", allowed)
    if allowed is None:
        allowed = [int(code) for code in settings.getlist("HTTPERROR_ALLOWED_CODES")]
    wants_all = meta.get("handle_httpstatus_all") or settings.getbool("HTTPERROR_ALLOW_ALL")
    return bool(wants_all or status in allowed)


class Failures:
    def __init__(self, crawler: Crawler, count: Callable[[str], object]) -> None:
        self._crawler = crawler
        self._count = count
        self._causes: WeakKeyDictionary[Request, str] = WeakKeyDictionary()
        self.examples: dict[str, str] = {}  # a URL for each cause
        crawler.signals.connect(self._callback_failed, signals.spider_error)
        crawler.signals.connect(self._pipeline_failed, signals.item_error)

    def cause_of(self, request: Request) -> str | None:
        return self._causes.get(request) if self._causes else None

    def add(self, request: Request, cause: str) -> None:
        if request not in self._causes:
            self._causes[request] = cause
            self.examples.setdefault(cause, request.url)
            self._count(f"failed/{cause}")

    def answered(self, request: Request, status: int) -> None:
        if status not in _NOT_THERE and not is_handled(self._crawler, request, status):
            self.add(request, f"HTTP {status}")

    def _pipeline_failed(self, failure: Failure, response: Any) -> None:
        if (request := getattr(response, "request", None)) and failure.type:
            self.add(request, f"{failure.type.__name__} in a pipeline")

    def _callback_failed(self, failure: Failure, response: Any) -> None:
        if (request := getattr(response, "request", None)) and failure.type:
            self.add(request, f"{failure.type.__name__} in the callback")
