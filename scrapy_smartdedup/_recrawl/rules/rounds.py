"""Follow a round's requests, responses and items: note links, skip known pages, tell changes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from ..._policy.decision import DROP, DUPLICATE, Decision
from ..._learner.learner import Observation
from ..._pages.page import Page
from ..._pages.rows import Mentions
from .. import answers
from .. import content
from ..fields import Fields
from ..history import Histories
from ..items import Fate, Offer, Origin, PageItems
from ..links import Source
from ..numbering import Numbering
from ..records import CHANGED, NEW, NOT_GET, START
from ..round import Round
from ..table import ItemChange, ItemTable, row_key
from ..targets import (
    AGAIN,
    ALWAYS,
    CHECK,
    CONTROL,
    DONE,
    OVERDUE,
    PROBE,
    SAMPLE,
    TRAP,
    TWICE,
    UNKNOWN,
    Answer,
    Target,
    Visit,
)
from ..._settings.config import Config
from ..._stores.base import UNCHANGED, Entry
from ..._stores.labels import DUE_NOW, ROUND_SAMPLE, Lane
from ..._urls.canonical import Url
from ..._urls.keys import number_of
from ..._policy import note as notes
from ..._policy.candidate import Candidate
from ..._scrapy.events.decisions import DecisionStream
from ..._scrapy.unstable.items import request_of
from ..._scrapy.job.queue import RequestQueue
from .reading import RecrawlReader, carried_by, mentions_in
from ..._scrapy.requests import CHANGE, OF_ONE_TRY, RequestReader
from ..._scrapy.responses import Responses, is_in, withhold
from ..._scrapy.job.storage import Storage

if TYPE_CHECKING:
    from scrapy import Request
    from scrapy.http import Response

OWED_LANE = "owed"  # copies of requests that are wanted after all, for when the crawl is idle
_NOT_FETCHED = Decision(DROP, "unchanged")
_GIVEN_BY_LANE = {ROUND_SAMPLE: SAMPLE, DUE_NOW: OVERDUE}
_CONDITIONS = (b"If-None-Match", b"If-Modified-Since")
_SECOND_FETCHES = 6  # pages of a site in a round, of those with items and of those without


@dataclass(eq=False)
class _Page:
    """A response whose callback is running."""

    visit: Visit
    response: Response
    one: Candidate
    observation: Observation | None
    parse: Callable[[str], Url]
    this_round: Round
    items: PageItems | None = None
    builds_items: bool = False
    has_lost_item: bool = False

    @cached_property
    def mentions(self) -> Mentions:
        return mentions_in(self.response, self.parse)

    @cached_property
    def source(self) -> Source:
        return self.this_round.source(self.visit)


class Recrawl:
    def __init__(
        self,
        config: Config,
        histories: Histories,
        numbering: Numbering,
        table: ItemTable,
        *,
        is_fed: bool,
        parse: Callable[[str], Url],
        reader: RequestReader,
        round_reader: RecrawlReader,
        queue: RequestQueue,
        responses: Responses,
        decisions: DecisionStream,
        storage: Storage,
        on_new_round: Sequence[Callable[[int], object]],
    ) -> None:
        """`is_fed`: the spider waits for start URLs, as a `RedisSpider` does."""
        self._config = config
        self._numbering = numbering
        self._table = table
        self._parse = parse
        self._reader = reader
        self._round_reader = round_reader
        self._queue = queue
        self._responses = responses
        self._decisions = decisions
        self._storage = storage
        self._on_new_round = on_new_round
        numbering.join(
            gap=config.round_gap * (storage.store.is_shared and not is_fed),
            is_full=config.full_round,
        )
        self.is_late = not numbering.is_open
        self.is_fed = is_fed
        self._begin(histories)

    def _begin(self, histories: Histories) -> None:
        is_full = bool(self._numbering.current.get("is_full"))
        self.round = Round(histories, self._numbering.number, is_full=is_full)
        self.cleared = 0  # the spider's requests, so that the end of the round can tell of work
        self._in_flight: dict[Request, Target] = {}
        self._keys_in_flight = Counter[int]()
        self._pages: dict[Request, _Page] = {}
        self._by_url: dict[str, list[_Page]] = {}  # an API's pages may differ only in a POST's body
        self._firsts: dict[int, _Page] = {}  # pages that are being fetched a second time
        self._seconds = Counter[object]()
        self._loose: list[PageItems] = []
        self._round_reader.forget()
        for listener in self._on_new_round:
            listener(self.round.number)

    def is_open(self) -> bool:
        """Return whether this worker may write into the round, and follow others into the next."""
        self._numbering.look_if_due()
        if self._numbering.number != self.round.number:
            self._begin(self.round.histories)
        return self._numbering.is_open

    def linked(self, request: Request) -> bool:
        """Note a request that is scheduled, as even a duplicate may have a new row.

        Return False if the round has ended, and wants no more requests.
        """
        request.meta.pop(CHANGE, None)
        one = self._reader.read(request)
        if not one.url.host or one.note.role == notes.EXPERIMENT:
            return True
        with self._storage:
            if not self.is_open():
                if one.parent or one.note.visit or self.is_late:
                    return False
                self.is_fed = True
                self._numbering.join()
                self._begin(self.round.histories)
            self._linked(request, one)
        return True

    def _linked(self, request: Request, one: Candidate) -> None:
        if one.note.visit:
            if len(request.meta.get("redirect_urls", ())) > one.note.hops:
                self._redirected(request, one)
        elif not one.parent:
            self.round.started(self._round_reader.target(request, one))
        elif pages := self._by_url.get(one.parent.text):
            page = next((page for page in pages[:-1] if page.mentions.of(one.url)), pages[-1])
            target, mentions = self._round_reader.target(request, one), page.mentions.of(one.url)
            page.builds_items |= target.is_exempt
            is_owed = self.round.linked(
                target,
                page.source,
                mentions,
                carried_by(request) if one.item_part else None,
                follows_change=bool(page.visit.change) and one.callback != page.one.callback,
            )
            if is_owed and not target.is_exempt:  # an equal request may have been set aside
                self._queue_copy(request.copy(), one, is_for_later=True)

    def _queue_copy(self, request: Request, one: Candidate, *, is_for_later: bool) -> None:
        one.key = self._round_reader.target(request, one).key.to_bytes(8, "big")
        lane = Lane(UNCHANGED, one.url.netloc, OWED_LANE) if is_for_later else None
        self._queue.push(request, one, None, lane=lane)

    def _redirected(self, request: Request, one: Candidate) -> None:
        reason, origin = _visit_in(one)
        if reason == TWICE:
            return
        end = self._round_reader.target(request, one)
        is_permanent = request.meta.get("redirect_reasons", [0])[-1] in (301, 308)
        is_lasting = is_permanent or content.keeps_name(self._parse(origin.url), one.url)
        _make_unconditional(request, reason)
        if visit := self.round.redirected(origin, end, reason, is_lasting=is_lasting):
            self._commit(visit, request.replace(url=origin.url))
            if self.round.reason(end, None) == UNKNOWN:  # the site's error page is no new page
                notes.amend(request.meta, role=notes.UNDELIVERED, visit=[PROBE, *origin])
        elif origin.key != end.key and self.round.is_owed(end):
            self._queue_copy(request.copy(), one, is_for_later=True)  # as for any other link

    def clears(self, entry: Entry, request: Request, flag: str) -> bool:
        """Return whether a request that leaves the queue goes on, or else set it aside."""
        one = self._reader.read(request)
        if not one.url.host or one.note.role == notes.EXPERIMENT:
            return True
        if not self.is_open():
            self._queue.finish(entry)
            return False
        if one.note.is_retry and one.note.visit:
            return True
        given, target = _GIVEN_BY_LANE.get(flag, ""), self._round_reader.target(request, one)
        if one.note.visit:  # a redirect, a request of the round's own, or one that had to wait
            given, first = _visit_in(one)
            given = given if given != UNKNOWN else ""
            is_moved = one.redirects and given not in (PROBE, TWICE)
            target = (
                target._replace(flags=first.flags, is_exempt=first.is_exempt) if is_moved else first
            )
        elif one.note.role == notes.REFETCH:
            given = AGAIN
        reason = self.round.reason(target, self._config.max_age(one.raw), given)
        is_under_way = self._keys_in_flight[target.key] and not (one.note.visit or target.is_exempt)
        if reason is None:
            self._decisions.announce(request, _NOT_FETCHED._replace(pattern=target.shape))
            site, shape = self.round.group_of(target)
            self._queue.move(entry, Lane(UNCHANGED, site, str(shape)))
        elif reason in (DONE, TRAP) or is_under_way:
            if not flag:
                self._decisions.announce(request, _NOT_FETCHED if reason == TRAP else DUPLICATE)
            self._queue.finish(entry)
        else:
            role = one.note.role or (notes.KNOWN if reason != UNKNOWN else "")
            notes.amend(request.meta, role=role, visit=[reason, *target])
            for name, value in zip(_CONDITIONS, self.round.validators(target, reason), strict=True):
                if value:
                    request.headers.setdefault(name, value.encode("latin-1"))
            return True
        return False

    def began(self, request: Request, one: Candidate) -> None:
        """Note that a request has been handed to the engine."""
        if one.note.visit:
            reason, target = _visit_in(one)
            self._in_flight[request] = target
            self._keys_in_flight[target.key] += 1
            self.cleared += reason != TWICE and one.note.role != notes.UNDELIVERED

    def received(self, response: Response, request: Request) -> None:
        """Read a response, after the learner has."""
        one, page, seen = self._responses.reading_of(request)
        if one and one.note.visit:
            with self._storage:
                if self.is_open() and request in self._in_flight:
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
        for url in seen.walled if seen else ():  # the first few passed for pages
            self.round.doubt(self._round_reader.target_at(self._parse(url)))
        answer = self._round_reader.answer(response, request, one.url, page)
        if reason in (PROBE, CONTROL) or (one.note.is_anonymous and answer.location):
            return self._read_own_answer(request, target, reason, answer)
        origin = None
        if one.redirects:
            site, key, *_ = self._round_reader.target_at(self._parse(one.redirects[0]))
            origin = target._replace(site=site, key=key, url=one.redirects[0])
        visit = self.round.visit(target, reason, answer, origin)
        visit.is_undelivered = one.note.role == notes.UNDELIVERED
        if seen and one.url.text in seen.walled:
            visit.is_outage, visit.is_doubtful, visit.change = True, False, None
        if answer.status == 304:
            self._decisions.count("recrawl/not_modified")
            withhold(response, request)
        elif reason == TWICE:
            if not (first := self._firsts.get(target.key)) or not first.items:
                withhold(response, request)
            visit.change = first.visit.change if first else None
        elif visit.is_page and not (visit.change or visit.is_undelivered):
            self._decisions.count("recrawl/unchanged")
        if visit.change:
            request.meta[CHANGE] = visit.change
        running = self._pages[request] = _Page(visit, response, one, seen, self._parse, self.round)
        self._by_url.setdefault(one.url.text, []).append(running)

    def _read_own_answer(
        self, request: Request, target: Target, reason: str, answer: Answer
    ) -> None:
        history = self.round.histories[target.site]
        if reason == PROBE:
            answers.note_probe(history, target, answer)
        elif reason == CONTROL:
            record, own = history.get(target.key), answers.own_of(history, target, answer)
            is_itself = answer.status == 200 and not own.has_lost(record.signature)
            history.count(f"this round open {record.shape}", is_itself)
        else:
            end = self._round_reader.target_at(self._parse(answer.location))
            is_lasting = answer.status in (301, 308) or content.keeps_name(
                answer.url, self._parse(end.url)
            )
            if visit := self.round.redirected(target, end, reason, is_lasting=is_lasting):
                self._commit(visit, request)

    def offer(self, item: Any, response: Any) -> Offer | None:
        """Return what follows an item through the pipelines, or None if it is not to enter them."""
        request, offer = request_of(response), Offer({})
        page = self._pages.get(request) if request else None
        with self._storage:
            if not self.is_open():
                return None
            if page and page.visit.answer.status < 300:
                if not page.visit.is_page:
                    return None
                page.has_lost_item = True
                items = page.items = page.items or self._items_of(page)
                page.has_lost_item = False
            else:
                items = self._loose_items(item, request.url if request else "")
            offer = items.read(item)
            if page and page.visit.reason == TWICE:
                return None
            items.compare(offer)
        if offer.fate == Fate.UNCHANGED:
            self._decisions.count("recrawl/items/unchanged")
        return None if offer.fate == Fate.UNCHANGED else offer

    def _fields(self, site: str) -> Fields:
        return Fields(self.round.histories[site], self.round.number, self._config.ignore_fields)

    def _page_items(self, site: str, origin: Origin) -> PageItems:
        number, keys = self.round.number, self._config.item_key
        return PageItems(self._table, number, self._fields(site), keys, origin)

    def _items_of(self, page: _Page) -> PageItems:
        visit, one, source = page.visit, page.one, 0
        if visit.target.is_exempt:  # it may be asked for many times, to finish many items
            carried = carried_by(page.response.request) if page.response.request else 0
            source = number_of(f"{one.callback} {one.note.parent} {carried}")
        row, is_in_body = self.round.row_of(visit), partial(is_in, page.response)
        origin = Origin(page.response.url, visit.target.key, row, source, visit.change, is_in_body)
        return self._page_items(visit.target.site, origin)

    def _loose_items(self, item: Any, url: str) -> PageItems:
        """An item from `start()`, an errback or an error page lasts while each round yields it."""
        items = self._page_items("", Origin(url, 0, 0))
        items.origin = items.origin._replace(row=row_key(url, items.digest_of(item)))
        self._loose.append(items)
        return items

    def flush(self) -> None:
        """Store the items that have no page, once the feeds are flushed."""
        for items in [one for one in self._loose if not one.is_waiting]:
            self._tell_items(items.commit())
            self._loose.remove(items)

    def ended(self, request: Request, *, has_failed: bool) -> None:
        """Enter a page whose output has been handled. If that failed, the page is still due."""
        if not (self.is_open() and (target := self._in_flight.get(request))):
            return
        page, one = self._pages.get(request), self._reader.read(request)
        if page and page.visit.reason == TWICE:
            self._compare_fetches(page, request)
        elif page:
            self._enter(page, request, has_failed=has_failed)
        elif has_failed and _visit_in(one)[0] != TWICE:
            self._failed(target, one)
        del self._in_flight[request]
        self._keys_in_flight -= Counter([target.key])
        if page:
            del self._pages[request]
            self._by_url[url := page.one.url.text].remove(page)
            if not self._by_url[url]:
                del self._by_url[url]

    def _failed(self, target: Target, one: Candidate) -> None:
        self.round.failed(target, one.parent and self._round_reader.target_at(one.parent))

    def _enter(self, page: _Page, request: Request, *, has_failed: bool) -> None:
        visit, seen = page.visit, page.observation
        has_callback = visit.is_page and not visit.is_undelivered
        is_cut_short = has_callback and not (has_failed or self._responses.is_done(request))
        is_whole = not (has_failed or is_cut_short or page.has_lost_item)
        if has_callback and not page.items and self.round.has_items(visit):
            page.items = self._items_of(page)
        if items := page.items:
            had_items = items.had_items
            self._tell_items(items.commit())
            visit.has_items, is_whole = bool(items.offers), is_whole and items.is_complete
            if had_items and visit.change != NEW:
                visit.change = CHANGED if items.has_changed else None
        if self.round.number > 1 and visit.is_page:
            urls = map(self._parse, page.mentions.names())
            self.round.shown(
                self._round_reader.target_at(url) for url in urls if url.netloc == visit.target.site
            )
        if not is_whole or (visit.is_outage and not visit.is_undelivered):
            self._failed(visit.origin or visit.target, page.one)
            if is_cut_short and visit.reason != CHECK:  # as by `CloseSpider`
                self._ask_again(request, visit.target, CHECK)
            return
        if seen and seen.verdict != "revisit":
            visit.is_dry = seen.verdict == "dry"
        if self._commit(visit, request, builds_items=page.builds_items) and has_callback:
            self._round_reader.keep(self.round, visit.target, visit.answer)
            if self._wants_second_fetch(page):
                self._fetch_twice(page, request)

    def _commit(self, visit: Visit, request: Request, *, builds_items: bool = False) -> bool:
        is_entered = self.round.commit(visit, builds_items=builds_items)
        if is_entered and visit.change:
            self._decisions.page_changed(visit.target.url, visit.change)
        if visit.is_doubtful:  # it gets time, as this may be an outage
            self._ask_again(request, visit.origin or visit.target, CHECK)
        return is_entered

    def _tell_items(self, changes: list[ItemChange]) -> None:
        for change in changes:
            self._decisions.item_changed(change)

    def _ask_again(self, request: Request, target: Target, reason: str) -> None:
        meta = {key: value for key, value in request.meta.items() if key not in OF_ONE_TRY}
        url = target.url
        # It may be redirected to a URL that this round has seen.
        again = request.replace(url=url, meta=meta, errback=None, dont_filter=True)
        role = notes.SECOND_FETCH if reason == TWICE else ""
        note = notes.Note(parent=notes.note_in(meta).parent, url=url, role=role)
        again.meta[notes.KEY] = tuple(note._replace(visit=[reason, *target]))
        again.meta.pop(CHANGE, None)
        again.priority += 1
        self._queue_copy(again, self._reader.read(again), is_for_later=reason != TWICE)

    def _wants_second_fetch(self, page: _Page) -> bool:
        """Fetch a few of the pages that have changed twice, to see what changes by itself."""
        visit, target = page.visit, page.visit.target
        is_open = visit.change or (visit.has_items and self._fields(target.site).has_unsteady)
        # A GET may act on the site. Such a link has a query, and its page nothing of its own.
        may_act = visit.is_dry or (
            page.one.url.pairs and not (visit.has_items or target.flags & START)
        )
        if not (self._config.experiments and is_open) or may_act or target.flags & NOT_GET:
            return False
        of_site, of_shape = (
            (target.site, visit.has_items),
            (target.site, target.shape, visit.has_items),
        )
        if self._seconds[of_shape] or self._seconds[of_site] >= _SECOND_FETCHES:
            return False
        self._seconds.update([of_site, of_shape])
        return True

    def _fetch_twice(self, page: _Page, request: Request) -> None:
        self._firsts[page.visit.target.key] = page
        self._decisions.count("experiments")
        self._ask_again(request, page.visit.target, TWICE)

    def _compare_fetches(self, second: _Page, request: Request) -> None:
        target = second.visit.target
        if not ((first := self._firsts.pop(target.key, None)) and second.visit.is_page):
            return
        contents = (one.visit.answer.content for one in (first, second))
        is_open = content.note_second_fetch(self.round.histories[target.site], *contents)
        if first.items and second.items:
            is_open |= first.items.note_second_fetch(second.items)
        if is_open and first.visit.reason != TWICE:
            self._fetch_twice(second, request)


def _make_unconditional(request: Request, reason: str) -> None:
    for name in _CONDITIONS if reason != ALWAYS else ():
        request.headers.pop(name, None)


def _visit_in(one: Candidate) -> tuple[str, Target]:
    assert one.note.visit
    reason, *target = one.note.visit
    return reason, Target(*target)
