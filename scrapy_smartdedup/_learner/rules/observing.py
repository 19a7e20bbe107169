"""Fetch a page again that met a login, challenge or 503 page."""

from __future__ import annotations

from collections.abc import Iterable

from ..learner import WALL, WALLED
from ..._stores.base import PARKED
from ..._stores.labels import Lane
from ..._urls.keys import key_of
from ..._policy import note as notes
from ..._scrapy.events.decisions import DecisionStream
from .requests import RecentRequests
from ..._scrapy.job.queue import RequestQueue
from ..._scrapy.requests import OF_ONE_TRY, RequestReader


class Refetch:
    def __init__(
        self,
        recent: RecentRequests,
        reader: RequestReader,
        queue: RequestQueue,
        decisions: DecisionStream,
    ) -> None:
        self._recent = recent
        self._reader = reader
        self._queue = queue
        self._decisions = decisions

    def park(self, urls: Iterable[str]) -> list[str]:
        """Park the requests of these pages until the wall goes. Returns those that it did."""
        return [url for url in urls if self._park(url)]

    def _park(self, url: str) -> bool:
        request, tried = self._recent.by_url.pop(url, (None, None))
        if not (request and tried):
            return False
        meta = {key: value for key, value in request.meta.items() if key not in OF_ONE_TRY}
        first = next(iter(tried.redirects), tried.raw)
        note = notes.Note(parent=tried.note.parent, url=first, place=tried.note.place)
        # A URL that always refuses must not count against its site afresh.
        note = note._replace(refusals=tried.note.refusals, refused_at=tried.note.refused_at)
        meta[notes.KEY] = tuple(note._replace(role=notes.REFETCH, was_filtered=True))
        meta["dont_cache"] = True
        again = request.replace(url=first, meta=meta, dont_filter=not tried.note.was_filtered)
        one = self._reader.read(again)
        if not one.is_plain_get or one.item_part or not self._decisions.skip(again, WALLED):
            return False
        one.key = key_of(one.url.text)
        self._queue.push(again, one, None, lane=Lane(PARKED, one.url.netloc, WALL))
        return True
