"""Follow a round's requests, responses and items: note links, skip known pages, tell changes."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ..._limits.rule import quotas_for
from ..._pages.rows import Mentions
from ..._policy import note as notes
from ..._policy.candidate import Candidate, Reply
from ..._policy.context import Context
from ..._policy.decision import DROP, DUPLICATE, Decision
from ..._policy.meta import CHANGE
from ..._policy.plan import Copy, ForgetLinks, Resend
from ..._policy.rule import Hold, Idle, Rule
from ..._stores.base import UNCHANGED
from ..._stores.labels import DUE_NOW, ROUND_SAMPLE, Lane
from ..._urls.keys import number_of
from .. import answers, content
from ..fields import Fields
from ..history import Histories
from ..items import Fate, Offer, Origin, PageItems
from ..links import Source
from ..numbering import Numbering
from ..records import CHANGED, NEW, NOT_GET, START
from ..round import Round
from ..table import ItemChange, row_key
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
from .kept_items import table_for
from .reading import RoundReader, carried_by
from .round_end import OWED_LANE, RoundEnd

_NOT_FETCHED = Decision(DROP, "unchanged")
_GIVEN_BY_LANE = {ROUND_SAMPLE: SAMPLE, DUE_NOW: OVERDUE}
_CONDITIONS = (b"If-None-Match", b"If-Modified-Since")
_POLL = 0.2  # seconds between looks at what other workers do
_SECOND_FETCHES = 6  # pages of a site in a round, of those with items and of those without


@dataclass(eq=False)
class _Page:
    """Holds a response whose callback is running."""

    visit: Visit
    one: Candidate
    reply: Reply
    this_round: Round
    items: PageItems | None = None
    builds_items: bool = False
    has_lost_item: bool = False

    @cached_property
    def mentions(self) -> Mentions:
        return self.reply.read_mentions()

    @cached_property
    def source(self) -> Source:
        return self.this_round.source(self.visit)


class Rounds(Rule):
    meanings = {
        "unchanged": "an earlier round fetched it, and nothing suggests that it has changed"
    }

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        config, store = context.config, context.store
        assert store.journal
        self._config, self._parse, self._events = config, context.parse, context.events
        self._table, self._round_reader = context.shared(table_for), RoundReader(context)
        context.caches.append((histories := Histories(store.journal)).sites)
        self._is_fed = context.waits_for_seeds
        self.numbering = Numbering(store, config.lease)
        gap = config.round_gap * (store.is_shared and not self._is_fed)
        self.numbering.join(gap=gap, is_full=config.full_round)
        self.is_late = not self.numbering.is_open
        self._begin(histories)

    @classmethod
    def is_used(cls, context: Context) -> bool:
        return context.config.recrawl and context.installed.scheduler

    def _begin(self, histories: Histories) -> None:
        is_full = bool(self.numbering.current.get("is_full"))
        self.round = Round(histories, self.numbering.number, is_full=is_full)
        self._cleared = 0  # the spider's requests, so that the end of the round can tell of work
        self._in_flight: dict[Candidate, Target] = {}
        self._keys_in_flight = Counter[int]()
        self._pages: dict[Candidate, _Page] = {}
        self._by_url: dict[str, list[_Page]] = {}  # an API's pages may differ only in a POST's body
        self._firsts: dict[int, _Page] = {}  # pages that are being fetched a second time
        self._seconds = Counter[object]()
        self._loose: list[PageItems] = []
        self._round_reader.forget()
        self._end: RoundEnd | None = None
        self._context.shared(quotas_for).begin_round(self.round.number)
        self._context.plan.append(ForgetLinks())

    def _is_open(self) -> bool:
        """Return whether this worker may write into the round, and follow others into the next."""
        self.numbering.look_if_due()
        if self.numbering.number != self.round.number:
            self._begin(self.round.histories)
        return self.numbering.is_open

    def on_link(self, one: Candidate) -> Decision | None:
        """Note a request, as even a duplicate may have a new row. An ended round takes none."""
        one.request.meta.pop(CHANGE, None)
        if not one.url.host or self._context.lists.denial(one.raw, one.url):
            return None
        if not self._is_open():
            if one.parent or one.note.visit or self.is_late:
                return DUPLICATE
            self._is_fed = True
            self.numbering.join()
            self._begin(self.round.histories)
        self._linked(one)
        return None

    def _linked(self, one: Candidate) -> None:
        request = one.request
        if one.note.visit:
            if len(request.meta.get("redirect_urls", ())) > one.note.hops:
                self._redirected(one)
        elif not one.parent:
            self.round.started(self._round_reader.target(one))
        elif pages := self._by_url.get(one.parent.text):
            page = next((page for page in pages[:-1] if page.mentions.of(one.url)), pages[-1])
            target, mentions = self._round_reader.target(one), page.mentions.of(one.url)
            page.builds_items |= target.is_exempt
            is_owed = self.round.linked(
                target,
                page.source,
                mentions,
                carried_by(request) if one.item_part else None,
                follows_change=bool(page.visit.change) and one.callback != page.one.callback,
            )
            if is_owed and not target.is_exempt:  # an equal request may have been set aside
                self._owe(one)

    def _owe(self, one: Candidate) -> None:
        """Keep a copy of a request that is wanted after all, for when the crawl is idle."""
        key = self._round_reader.target(one).key.to_bytes(8, "big")
        self._context.plan.append(
            Copy(one.request, key, Lane(UNCHANGED, one.url.netloc, OWED_LANE))
        )

    def _redirected(self, one: Candidate) -> None:
        request = one.request
        reason, origin = _visit_in(one)
        if reason == TWICE:
            return
        end = self._round_reader.target(one)
        is_permanent = request.meta.get("redirect_reasons", [0])[-1] in (301, 308)
        is_lasting = is_permanent or content.keeps_name(self._parse(origin.url), one.url)
        _make_unconditional(request, reason)
        if visit := self.round.redirected(origin, end, reason, is_lasting=is_lasting):
            self._commit(visit, request)
            if self.round.reason(end, None) == UNKNOWN:  # the site's error page is no new page
                one.amend(role=notes.UNDELIVERED, visit=[PROBE, *origin])
        elif origin.key != end.key and self.round.is_owed(end):
            self._owe(one)  # as for any other link

    def on_dequeue(self, one: Candidate) -> Hold | None:
        """Give a request its reason to be fetched, or set it aside."""
        if not one.url.host or one.note.role == notes.EXPERIMENT:
            return None
        if not self._is_open():
            return Hold()
        if one.note.is_retry and one.note.visit:
            return None
        flag = one.lane.flag if one.lane else ""
        given, target = _GIVEN_BY_LANE.get(flag, ""), self._round_reader.target(one)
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
            site, shape = self.round.group_of(target)
            lane = Lane(UNCHANGED, site, str(shape))
            return Hold(_NOT_FETCHED._replace(pattern=target.shape), lane)
        if reason in (DONE, TRAP) or is_under_way:
            return Hold(None if flag else _NOT_FETCHED if reason == TRAP else DUPLICATE)
        role = one.note.role or (notes.KNOWN if reason != UNKNOWN else "")
        one.amend(role=role, visit=[reason, *target])
        for name, value in zip(_CONDITIONS, self.round.validators(target, reason), strict=True):
            if value:
                one.request.headers.setdefault(name, value.encode("latin-1"))
        return None

    def on_send(self, one: Candidate) -> None:
        if one.note.visit:
            reason, target = _visit_in(one)
            self._in_flight[one] = target
            self._keys_in_flight[target.key] += 1
            self._cleared += reason != TWICE and one.note.role != notes.UNDELIVERED

    def on_response(self, one: Candidate, reply: Reply) -> None:
        if not (one.note.visit and self._is_open() and one in self._in_flight):
            return
        request, (reason, target) = one.request, _visit_in(one)
        _make_unconditional(request, reason)  # as it may be the model for another request
        for url in reply.walled:  # the first few passed for pages
            self.round.doubt(self._round_reader.target_at(self._parse(url)))
        answer = self._round_reader.answer(one, reply)
        if reason in (PROBE, CONTROL) or (one.note.is_anonymous and answer.location):
            return self._read_own_answer(request, target, reason, answer)
        origin = None
        if one.redirects:
            site, key, *_ = self._round_reader.target_at(self._parse(one.redirects[0]))
            origin = target._replace(site=site, key=key, url=one.redirects[0])
        visit = self.round.visit(target, reason, answer, origin)
        visit.is_undelivered = one.note.role == notes.UNDELIVERED
        if one.url.text in reply.walled:
            visit.is_outage, visit.is_doubtful, visit.change = True, False, None
        if answer.status == 304:
            self._events.count("recrawl/not_modified")
            reply.is_withheld = True
        elif reason == TWICE:
            if not (first := self._firsts.get(target.key)) or not first.items:
                reply.is_withheld = True
            visit.change = first.visit.change if first else None
        elif visit.is_page and not (visit.change or visit.is_undelivered):
            self._events.count("recrawl/unchanged")
        if visit.change:
            request.meta[CHANGE] = visit.change
        running = self._pages[one] = _Page(visit, one, reply, self.round)
        self._by_url.setdefault(one.url.text, []).append(running)

    def _read_own_answer(self, request: Any, target: Target, reason: str, answer: Answer) -> None:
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

    def offer(self, item: Any, one: Candidate | None) -> Offer | None:
        """Return what follows an item through the pipelines, or None if it is not to enter them."""
        page, offer = self._pages.get(one) if one else None, Offer({})
        with self._context.storage:
            if not self._is_open():
                return None
            if page and page.visit.answer.status < 300:
                if not page.visit.is_page:
                    return None
                page.has_lost_item = True
                items = page.items = page.items or self._items_of(page)
                page.has_lost_item = False
            else:
                items = self._loose_items(item, one.raw if one else "")
            offer = items.read(item)
            if page and page.visit.reason == TWICE:
                return None
            items.compare(offer)
        if offer.fate == Fate.UNCHANGED:
            self._events.count("recrawl/items/unchanged")
        return None if offer.fate == Fate.UNCHANGED else offer

    def _fields(self, site: str) -> Fields:
        return Fields(self.round.histories[site], self.round.number, self._config.ignore_fields)

    def _page_items(self, site: str, origin: Origin) -> PageItems:
        number, keys = self.round.number, self._config.item_key
        return PageItems(self._table, number, self._fields(site), keys, origin)

    def _items_of(self, page: _Page) -> PageItems:
        visit, one, source = page.visit, page.one, 0
        if visit.target.is_exempt:  # it may be asked for many times, to finish many items
            source = number_of(f"{one.callback} {one.note.parent} {carried_by(one.request)}")
        row, reply = self.round.row_of(visit), page.reply
        origin = Origin(reply.url, visit.target.key, row, source, visit.change, reply.contains)
        return self._page_items(visit.target.site, origin)

    def _loose_items(self, item: Any, url: str) -> PageItems:
        """Take an item with no page.

        An item from `start()`, an errback or an error page lasts while each round yields it.
        """
        items = self._page_items("", Origin(url, 0, 0))
        items.origin = items.origin._replace(row=row_key(url, items.digest_of(item)))
        self._loose.append(items)
        return items

    def flush(self) -> None:
        """Store the items that have no page, once the feeds are flushed."""
        for items in [one for one in self._loose if not one.is_waiting]:
            self._tell_items(items.commit())
            self._loose.remove(items)

    def on_done(self, one: Candidate, reply: Reply | None, *, has_failed: bool) -> None:
        """Enter a page whose output has been handled. If that failed, the page is still due."""
        if not (self._is_open() and (target := self._in_flight.get(one))):
            return
        page, request = self._pages.get(one), one.request
        if page and page.visit.reason == TWICE:
            self._compare_fetches(page, request)
        elif page:
            self._enter(page, request, has_failed=has_failed)
        elif has_failed and _visit_in(one)[0] != TWICE:
            self._failed(target, one)
        del self._in_flight[one]
        self._keys_in_flight -= Counter([target.key])
        if page:
            del self._pages[one]
            self._by_url[url := page.one.url.text].remove(page)
            if not self._by_url[url]:
                del self._by_url[url]

    def _failed(self, target: Target, one: Candidate) -> None:
        self.round.failed(target, one.parent and self._round_reader.target_at(one.parent))

    def _enter(self, page: _Page, request: Any, *, has_failed: bool) -> None:
        visit, verdict = page.visit, page.reply.verdict
        has_callback = visit.is_page and not visit.is_undelivered
        is_cut_short = has_callback and not (has_failed or page.reply.is_done)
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
        if verdict not in ("revisit", "fetched"):
            visit.is_dry = verdict in ("dry", "slight")
        if self._commit(visit, request, builds_items=page.builds_items) and has_callback:
            self._round_reader.keep(self.round, visit.target, visit.answer)
            if self._wants_second_fetch(page):
                self._fetch_twice(page, request)

    def _commit(self, visit: Visit, request: Any, *, builds_items: bool = False) -> bool:
        is_entered = self.round.commit(visit, builds_items=builds_items)
        if is_entered and visit.change:
            self._events.page_changed(visit.target.url, visit.change)
        if visit.is_doubtful:  # it gets time, as this may be an outage
            self._ask_again(request, visit.origin or visit.target, CHECK)
        return is_entered

    def _tell_items(self, changes: list[ItemChange]) -> None:
        for change in changes:
            self._events.item_changed(change)

    def _ask_again(self, request: Any, target: Target, reason: str) -> None:
        role = notes.SECOND_FETCH if reason == TWICE else ""
        # It is not filtered, as it may be redirected to a URL that this round has seen.
        note = notes.Note(parent=notes.note_in(request.meta).parent, url=target.url, role=role)
        lane = (
            None if reason == TWICE else Lane(UNCHANGED, self._parse(target.url).netloc, OWED_LANE)
        )
        self._context.plan.append(Resend(request, note._replace(visit=[reason, *target]), lane))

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

    def _fetch_twice(self, page: _Page, request: Any) -> None:
        self._firsts[page.visit.target.key] = page
        self._events.count("experiments")
        self._ask_again(request, page.visit.target, TWICE)

    def _compare_fetches(self, second: _Page, request: Any) -> None:
        target = second.visit.target
        if not ((first := self._firsts.pop(target.key, None)) and second.visit.is_page):
            return
        contents = (one.visit.answer.content for one in (first, second))
        is_open = content.note_second_fetch(self.round.histories[target.site], *contents)
        if first.items and second.items:
            is_open |= first.items.note_second_fetch(second.items)
        if is_open and first.visit.reason != TWICE:
            self._fetch_twice(second, request)

    def on_idle(self, idle: Idle) -> float | None:
        """End the round, or wait for the worker that does."""
        if idle.hosts is not None:
            return None
        self.numbering.look()
        if not self._is_open() or (self._is_fed and not self._cleared):
            return None
        self._end = self._end or RoundEnd(
            self._context, self.numbering, self.round, self._round_reader, is_fed=self._is_fed
        )
        return _POLL * self._context.store.is_shared if self._end.goes_on(self._cleared) else None


def _make_unconditional(request: Any, reason: str) -> None:
    for name in _CONDITIONS if reason != ALWAYS else ():
        request.headers.pop(name, None)


def _visit_in(one: Candidate) -> tuple[str, Target]:
    assert one.note.visit
    reason, *target = one.note.visit
    return reason, Target(*target)
