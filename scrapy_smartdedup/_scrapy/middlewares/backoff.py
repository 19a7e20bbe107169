"""Pause a site that answers 429, or 503 with `Retry-After`, and have the request wait."""

import math
import time
from collections.abc import Callable

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response

from ..._limits.bans import retry_after
from ..._limits.pace import Pace
from ..._policy.note import amend, note_in
from ..events.alerts import Alerts
from ..events.failures import is_handled
from ..job.storage import Storage

_SAFE_TO_REPEAT = ("GET", "HEAD")  # any other request is sent again only if Scrapy would


def send_again(request: Request) -> Request:
    """Return the same request, which uses no retry and no more of a quota."""
    again = request.replace(dont_filter=True)
    again.meta["dont_cache"] = True  # or the cache would give the refusal again
    amend(again.meta, is_retry=True)
    return again


class Backoff:
    def __init__(
        self,
        crawler: Crawler,
        ban_limit: int,
        pace: Pace,
        alerts: Alerts,
        storage: Storage,
        count: Callable[[str], object],
    ) -> None:
        self._crawler = crawler
        self._ban_limit = ban_limit
        self._pace = pace
        self._alerts = alerts
        self._storage = storage
        self._count = count

    def answer(self, site: str, request: Request, response: Response) -> Request | Response:
        status = response.status
        if status not in (429, 503):
            self._pace.answered(site)
            return response
        header, date = (response.headers.get(name) or b"" for name in ("Retry-After", "Date"))
        asked = retry_after(header.decode("latin-1"), date.decode("latin-1"))
        if not self._ban_limit or "cached" in response.flags or (status == 503 and asked is None):
            return response
        note = note_in(request.meta)
        since = note.refused_at or time.time()
        if note.refusals >= self._ban_limit and self._pace.has_recovered(site, since):
            return response  # one URL that always refuses, on a site that answers: left to retries
        with self._storage:
            self._pause(site, asked, status)
        is_spiders = request.meta.get("dont_retry") or is_handled(self._crawler, request, status)
        if is_spiders or request.method not in _SAFE_TO_REPEAT:
            return response
        again = send_again(request)
        amend(again.meta, refusals=note.refusals + 1, refused_at=since)
        # Other requests go first, to show whether it is the site that refuses or this URL.
        again.priority -= 10 ** min(note.refusals, 6)
        return again

    def _pause(self, site: str, asked: float | None, status: int) -> None:
        self._count("bans")
        was_given_up = site in self._pace.given_up
        if (seconds := self._pace.refused(site, asked, str(status))) < math.inf:
            message = f"{site} answered {status}, and is paused for {seconds:g} s"
            self._alerts.alert("ban", site, message)
        elif not was_given_up:
            message = f"{site} is given up: it keeps answering {status}"
            self._alerts.alert("given_up", site, message, always_logged=True)
