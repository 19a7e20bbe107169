"""Fetch a page again that met a login, challenge or 503 page. The spider sees that answer once."""

from __future__ import annotations

from scrapy import Request
from scrapy.http import Response

from .._bounded import Bounded
from .._content.links import Link
from .identity import Identity
from .meta import NOTE, annotate, is_retry, note_of, redirects_of, withhold
from .parking import Parking
from .runtime import Runtime

_OF_ONE_TRY = ("redirect_urls", "redirect_times", "redirect_ttl", "redirect_reasons", "retry_times")


class Refetch:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._parking = runtime.part(Parking)
        # One such page may be the site's real login page, so it waits here for an equal one.
        self._lone: Bounded[tuple[str, str], Request | None] = Bounded(200)

    def met_outage(self, request: Request, link: Link, response: Response) -> None:
        """Scrapy's retries are spent, and a short outage outlasts them."""
        if evidence := self._parking.evidence:
            evidence.of(link.url).pupil.walls.met()
            # Its redirects must be followed again, though their end is seen.
            annotate(request, end=self._runtime.part(Identity).key(request).hex())
            self.met_wall(request, "503", response, is_sure=True)

    def met_wall(
        self, request: Request, mark: str, response: Response | None, *, is_sure: bool
    ) -> None:
        """`mark` is equal for equal walls. A redirect that was not followed has no response."""
        evidence, note = self._parking.evidence, note_of(request)
        if not (evidence and self._parking.may_park(again := self._first_try(request))):
            return
        again.meta[NOTE] = {**note, "inherited": 0, "wall": mark}
        origin = self._runtime.parse(again.url)
        if "wall" in note:
            if response is not None:
                withhold(response, request)
            self._parking.park_again(again, for_good=not evidence.of(origin).pupil.walls.is_probed)
        elif (wall := (origin.netloc, mark)) in self._lone or is_sure:
            for one in filter(None, (self._lone.get(wall), again)):
                self._parking.park_again(one)
            self._lone.put(wall, None)
        else:
            self._lone.put(wall, again)

    def _first_try(self, request: Request) -> Request:
        # A retry has `dont_filter`, whatever its first try had.
        is_link = is_retry(request) and "parent" in note_of(request)
        meta = {key: value for key, value in request.meta.items() if key not in _OF_ONE_TRY}
        url = next(iter(redirects_of(request)), request.url)
        again = request.replace(url=url, meta=meta, dont_filter=request.dont_filter and not is_link)
        again.headers.pop(b"Cookie", None)
        return again
