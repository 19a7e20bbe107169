"""A round's share of each request and response: note links, skip known pages, tell changes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING
from weakref import WeakSet, WeakValueDictionary

from .._decision import DROP, DUPLICATE, Decision
from .._learner.learner import Observation
from .._pages.page import Page
from .._rounds.content import keeps_name
from .._rounds.links import Source
from .._rounds.round import (
    AGAIN,
    ALWAYS,
    CHECK,
    DONE,
    DUE,
    MUST_PASS,
    PROBE,
    SAMPLE,
    TRAP,
    UNKNOWN,
    Round,
    Target,
    Visit,
)
from .._rounds.rows import Mentions
from .._stores.base import UNCHANGED, Entry
from .._stores.labels import DUE_NOW, ROUND_SAMPLE, Lane
from .._urls.canonical import Url
from . import note as notes
from .candidate import Candidate
from .decisions import DecisionStream
from .queue import RequestQueue
from .recrawl_reading import RecrawlReader, carried_by, mentions_in
from .requests import CHANGE, OF_ONE_TRY, RequestReader
from .responses import Responses, withhold
from .storage import Storage

if TYPE_CHECKING:
    from scrapy import Request
    from scrapy.http import Response

OWED_LANE = "owed"  # copies of requests that are wanted after all, for when the crawl is idle
_NOT_FETCHED = Decision(DROP, "unchanged")
_GIVEN_BY_LANE = {ROUND_SAMPLE: SAMPLE, DUE_NOW: DUE}
_CONDITIONS = (b"If-None-Match", b"If-Modified-Since")


@dataclass(eq=False)
class _Page:
    """A response whose callback is running."""

    visit: Visit
    response: Response
    content: Page | None
    observation: Observation | None
    callback: str
    parse: Callable[[str], Url]
    this_round: Round

    @cached_property
    def mentions(self) -> Mentions:
        return mentions_in(self.response, self.parse)

    @cached_property
    def source(self) -> Source:
        return self.this_round.source(self.visit.target, self.visit.answer.url)


class Recrawl:
    def __init__(
        self,
        this_round: Round,
        *,
        parse: Callable[[str], Url],
        reader: RequestReader,
        round_reader: RecrawlReader,
        max_age: Callable[[str], float | None],
        queue: RequestQueue,
        responses: Responses,
        decisions: DecisionStream,
        storage: Storage,
        on_change: Callable[[str, str], object],
        is_conditional: bool,
    ) -> None:
        self._round = this_round
        self._parse = parse
        self._reader = reader
        self._round_reader = round_reader
        self._max_age = max_age
        self._queue = queue
        self._responses = responses
        self._decisions = decisions
        self._storage = storage
        self._on_change = on_change
        self._is_conditional = is_conditional
        self._in_flight: WeakValueDictionary[int, Request] = WeakValueDictionary()
        self._pages: dict[Request, _Page] = {}
        self._by_url: dict[str, list[_Page]] = {}  # an API's pages may differ only in a POST's body
        self._walled: WeakSet[Request] = WeakSet()
        self.cleared = 0  # requests, so that the end of the round can tell that there was work

    def linked(self, request: Request) -> None:
        """For every request that is scheduled, duplicates too: any of them may have a new row."""
        request.meta.pop(CHANGE, None)
        with self._storage:
            self._linked(request, self._reader.read(request))

    def _linked(self, request: Request, one: Candidate) -> None:
        if not one.url.host or one.note.role == notes.EXPERIMENT:
            return
        if one.note.visit:
            if len(request.meta.get("redirect_urls", ())) > one.note.hops:
                self._redirected(request, one)
        elif not one.parent:
            self._round.started(self._round_reader.target(request, one))
        elif pages := self._by_url.get(one.parent.text):
            page = next((page for page in pages[:-1] if page.mentions.of(one.url)), pages[-1])
            target, mentions = self._round_reader.target(request, one), page.mentions.of(one.url)
            follows_change = bool(page.visit.change) and one.callback != page.callback
            is_owed = self._round.linked(
                target,
                page.source,
                mentions,
                carried_by(request) if one.item_part else None,
                follows_change=follows_change,
            )
            if is_owed and not target.is_exempt:  # an equal request may have been set aside
                self._queue_copy(request.copy(), one, is_for_later=True)

    def _queue_copy(self, request: Request, one: Candidate, *, is_for_later: bool) -> None:
        one.key = self._round_reader.target(request, one).key.to_bytes(8, "big")
        lane = Lane(UNCHANGED, one.url.netloc, OWED_LANE) if is_for_later else None
        self._queue.push(request, one, None, lane=lane)

    def _redirected(self, request: Request, one: Candidate) -> None:
        reason, origin = _visit_in(one)
        end = self._round_reader.target(request, one)
        is_permanent = request.meta.get("redirect_reasons", [0])[-1] in (301, 308)
        is_lasting = is_permanent or keeps_name(self._parse(origin.url), one.url)
        _make_unconditional(request, reason)
        if visit := self._round.redirected(origin, end, reason, is_lasting=is_lasting):
            self._commit(visit, request.replace(url=origin.url))
            if self._round.reason(end, None) == UNKNOWN:  # the site's error page is no new page
                notes.amend(request.meta, role=notes.UNDELIVERED, visit=[PROBE, *origin])
        elif origin.key != end.key and self._round.is_owed(end):
            self._queue_copy(request.copy(), one, is_for_later=True)  # as for any other link

    def clears(self, entry: Entry, request: Request, flag: str) -> bool:
        """Whether a request that leaves the queue goes on. If not, it is set aside or finished."""
        one = self._reader.read(request)
        if (
            not one.url.host
            or one.note.role == notes.EXPERIMENT
            or (one.note.is_retry and one.note.visit)
        ):
            return True
        given, target = _GIVEN_BY_LANE.get(flag, ""), self._round_reader.target(request, one)
        if one.note.visit:  # a redirect, or a request of the round's own
            given, first = _visit_in(one)
            given = given if given != UNKNOWN else ""
            target = target._replace(is_exempt=given == ALWAYS) if one.redirects else first
        elif one.note.role == notes.REFETCH:
            given = AGAIN
        reason = self._round.reason(target, self._max_age(one.raw), given)
        is_under_way = not one.redirects and self._in_flight.get(target.key, request) is not request
        if reason is None:
            self._decisions.announce(request, _NOT_FETCHED._replace(pattern=target.shape))
            site, shape = self._round.group_of(target)
            self._queue.move(entry, Lane(UNCHANGED, site, str(shape)))
        elif reason in (DONE, TRAP) or (is_under_way and not target.is_exempt):
            if not flag:
                self._decisions.announce(request, _NOT_FETCHED if reason == TRAP else DUPLICATE)
            self._queue.finish(entry)
        else:
            self._prepare(request, one, target, reason)
            return True
        return False

    def _prepare(self, request: Request, one: Candidate, target: Target, reason: str) -> None:
        self.cleared += 1
        if not target.is_exempt:
            self._in_flight[target.key] = request
        role = one.note.role or (notes.KNOWN if reason != UNKNOWN else "")
        notes.amend(request.meta, role=role, visit=[reason, *target])
        for name, value in zip(_CONDITIONS, self._round.validators(target, reason), strict=True):
            if value and self._is_conditional:
                request.headers.setdefault(name, value.encode("latin-1"))

    def received(self, response: Response, request: Request) -> None:
        """After the learner has seen it."""
        one, page, seen = self._responses.reading_of(request)
        if one and one.note.visit:
            with self._storage:
                self._received(response, request, one, page, seen)

    def _received(
        self,
        response: Response,
        request: Request,
        one: Candidate,
        page: Page | None,
        seen: Observation | None,
    ) -> None:
        reason, target = _visit_in(one)
        _make_unconditional(request, reason)  # as it may be the model for another request
        is_undelivered = one.note.role == notes.UNDELIVERED
        is_walled = bool(seen and one.url.text in seen.walled)
        for url in seen.walled if seen else ():  # the first few passed for pages
            self._round.doubt(self._round_reader.target_at(self._parse(url)))
        if is_walled:
            self._walled.add(request)
        answer = self._round_reader.answer(response, one, page)
        visit = None if is_walled else self._round.visit(target, reason, answer)
        is_in_vain = is_walled and reason not in MUST_PASS and answer.status < 300
        if is_undelivered or is_in_vain or (visit and not visit.passes):
            withhold(response, request)
        if not visit:
            return
        visit.is_undelivered = is_undelivered
        if visit.change:
            request.meta[CHANGE] = visit.change
        elif answer.status == 304:
            self._decisions.count("recrawl/not_modified")
        elif not visit.is_missing:
            self._decisions.count("recrawl/unchanged")
        running = _Page(visit, response, page, seen, one.callback, self._parse, self._round)
        self._pages[request] = running
        self._by_url.setdefault(one.url.text, []).append(running)

    def ended(self, request: Request, *, has_failed: bool) -> None:
        """The callback's output has been handled. If it failed, the change is still to be told."""
        if not (noted := notes.note_in(request.meta).visit):
            return
        target, page = Target(*noted[1:]), self._pages.get(request)
        if self._in_flight.get(target.key) is request:
            del self._in_flight[target.key]
        if has_failed or request in self._walled:
            parent = self._reader.read(request).parent
            self._round.failed(target, parent and self._round_reader.target_at(parent))
            if page and page.visit.change:
                self._round.doubt(target)
        elif page:
            if page.observation and page.observation.verdict != "revisit":
                page.visit.is_dry = page.observation.verdict == "dry"
            self._commit(page.visit, request)
            if not page.visit.is_missing:
                self._round_reader.keep(target, page.visit.answer.url, page.content)
        if page:
            del self._pages[request]
            self._by_url[url := page.visit.answer.url.text].remove(page)
            if not self._by_url[url]:
                del self._by_url[url]

    def _commit(self, visit: Visit, request: Request) -> None:
        if self._round.commit(visit) and visit.change:
            self._on_change(visit.target.url, visit.change)
        if visit.is_doubtful:
            meta = {key: value for key, value in request.meta.items() if key not in OF_ONE_TRY}
            again = request.replace(meta=meta, errback=None, dont_filter=False)
            parent = notes.note_in(meta).parent
            note = notes.Note(parent=parent, url=again.url, visit=[CHECK, *visit.target])
            again.meta[notes.KEY] = tuple(note)
            again.priority += 1
            # A 304 is confirmed at once. A missing page gets time, as it may be an outage.
            self._queue_copy(again, self._reader.read(again), is_for_later=visit.is_missing)


def _make_unconditional(request: Request, reason: str) -> None:
    for name in _CONDITIONS if reason != ALWAYS else ():
        request.headers.pop(name, None)


def _visit_in(one: Candidate) -> tuple[str, Target]:
    assert one.note.visit
    return one.note.visit[0], Target(*one.note.visit[1:])
