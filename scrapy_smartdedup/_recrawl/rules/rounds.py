"""Follow a round's requests, responses and items: note links, skip known pages, tell changes."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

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
from ..history import Count, Histories
from ..items import Fate, Offer, Origin, PageItems
from ..links import Source
from ..numbering import Numbering
from ..records import CHANGED, NEW, Flag
from ..round import Round
from ..table import ItemChange, row_key
from ..targets import Answer, Reason, Target, Visit
from .kept_items import table_for
from .reading import RoundReader, carried_by
from .round_end import OWED_LANE, RoundEnd

_NOT_FETCHED = Decision(DROP, "unchanged")
_GIVEN_BY_LANE = {ROUND_SAMPLE: Reason.SAMPLE, DUE_NOW: Reason.OVERDUE}
_CONDITIONS = (b"If-None-Match", b"If-Modified-Since")
_POLL = 0.2  # seconds between looks at what other workers do
_SECOND_FETCHES = 6  # pages of a site in a round, of those with items and of those without


class _Asked(NamedTuple):
    reason: str
    target: Target


@dataclass(eq=False)
class _Page:
    """Holds a response whose callback is running."""

    visit: Visit
    candidate: Candidate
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
        self._table, self._reader = context.shared(table_for), RoundReader(context)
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
        self._requests = 0  # the spider's requests, so that the end of the round can tell of work
        self._in_flight: dict[Candidate, Target] = {}
        self._keys_in_flight = Counter[int]()
        self._pages: dict[Candidate, _Page] = {}
        self._by_url: dict[str, list[_Page]] = {}  # an API's pages may differ only in a POST's body
        self._firsts: dict[int, _Page] = {}  # pages that are being fetched a second time
        self._seconds = Counter[object]()
        self._loose: list[PageItems] = []
        self._reader.forget()
        self._end: RoundEnd | None = None
        self._context.shared(quotas_for).begin_round(self.round.number)
        self._context.plan.append(ForgetLinks())

    def _is_open(self) -> bool:
        """Return whether this worker may write into the round, and follow others into the next."""
        self.numbering.look_if_due()
        if self.numbering.number != self.round.number:
            self._begin(self.round.histories)
        return self.numbering.is_open

    def on_link(self, candidate: Candidate) -> Decision | None:
        """Note a request, as even a duplicate may have a new row. An ended round takes none."""
        candidate.request.meta.pop(CHANGE, None)
        if not candidate.url.host or self._context.lists.denial(candidate.raw, candidate.url):
            return None
        if not self._is_open():
            if candidate.parent or candidate.note.visit or self.is_late:
                return DUPLICATE
            self._is_fed = True
            self.numbering.join()
            self._begin(self.round.histories)
        self._linked(candidate)
        return None

    def _linked(self, candidate: Candidate) -> None:
        request = candidate.request
        if candidate.note.visit:
            if len(request.meta.get("redirect_urls", ())) > candidate.note.hops:
                self._redirected(candidate)
        elif not candidate.parent:
            self._requests += 1
            self.numbering.tell(is_busy=True)
            self.round.started(self._reader.target(candidate))
        elif pages := self._by_url.get(candidate.parent.text):
            page = next((page for page in pages[:-1] if page.mentions.of(candidate.url)), pages[-1])
            target, mentions = self._reader.target(candidate), page.mentions.of(candidate.url)
            page.builds_items |= target.is_exempt
            is_owed = self.round.linked(
                target,
                page.source,
                mentions,
                carried_by(request) if candidate.item_part else None,
                follows_change=bool(page.visit.change)
                and candidate.callback != page.candidate.callback,
            )
            if is_owed and not target.is_exempt:  # an equal request may have been set aside
                self._owe(candidate)

    def _owe(self, candidate: Candidate) -> None:
        """Keep a copy of a request that is wanted after all, for when the crawl is idle."""
        key = self._reader.target(candidate).key.to_bytes(8, "big")
        self._context.plan.append(
            Copy(candidate.request, key, Lane(UNCHANGED, candidate.url.netloc, OWED_LANE))
        )

    def _redirected(self, candidate: Candidate) -> None:
        request = candidate.request
        reason, origin = _visit_in(candidate)
        if reason == Reason.TWICE:
            return
        end = self._reader.target(candidate)
        is_permanent = request.meta.get("redirect_reasons", [0])[-1] in (301, 308)
        is_lasting = is_permanent or content.keeps_name(self._parse(origin.url), candidate.url)
        _make_unconditional(request, reason)
        if visit := self.round.redirected(origin, end, reason, is_lasting=is_lasting):
            self._commit(visit, request)
            # The site's error page is no new page.
            if self.round.reason(end, None) == Reason.UNKNOWN:
                candidate.amend(role=notes.UNDELIVERED, visit=[Reason.PROBE, *origin])
        elif origin.key != end.key and self.round.is_owed(end):
            self._owe(candidate)  # as for any other link

    def on_dequeue(self, candidate: Candidate) -> Hold | None:
        """Give a request its reason to be fetched, or set it aside."""
        if not candidate.url.host or candidate.note.role == notes.EXPERIMENT:
            return None
        if not self._is_open():
            return Hold()
        if candidate.note.is_retry and candidate.note.visit:
            return None
        flag = candidate.lane.flag if candidate.lane else ""
        given, target = _GIVEN_BY_LANE.get(flag, ""), self._reader.target(candidate)
        # A redirect, a request of the round's own, or one that had to wait.
        if candidate.note.visit:
            given, first = _visit_in(candidate)
            given = given if given != Reason.UNKNOWN else ""
            is_moved = candidate.redirects and given not in (Reason.PROBE, Reason.TWICE)
            target = (
                target._replace(flags=first.flags, is_exempt=first.is_exempt) if is_moved else first
            )
        elif candidate.note.role == notes.REFETCH:
            given = Reason.AGAIN
        reason = self.round.reason(target, self._config.max_age(candidate.raw), given)
        is_under_way = self._keys_in_flight[target.key] and not (
            candidate.note.visit or target.is_exempt
        )
        if reason is None:
            site, shape = self.round.group_of(target)
            lane = Lane(UNCHANGED, site, str(shape))
            return Hold(_NOT_FETCHED._replace(pattern=target.shape), lane)
        if reason in (Reason.DONE, Reason.TRAP) or is_under_way:
            return Hold(None if flag else _NOT_FETCHED if reason == Reason.TRAP else DUPLICATE)
        role = candidate.note.role or (notes.KNOWN if reason != Reason.UNKNOWN else "")
        candidate.amend(role=role, visit=[reason, *target])
        for name, value in zip(_CONDITIONS, self.round.validators(target, reason), strict=True):
            if value:
                candidate.request.headers.setdefault(name, value.encode("latin-1"))
        return None

    def on_send(self, candidate: Candidate) -> None:
        if candidate.note.visit:
            reason, target = _visit_in(candidate)
            self._in_flight[candidate] = target
            self._keys_in_flight[target.key] += 1
            self._requests += reason != Reason.TWICE and candidate.note.role != notes.UNDELIVERED

    def on_response(self, candidate: Candidate, reply: Reply) -> None:
        if not (candidate.note.visit and self._is_open() and candidate in self._in_flight):
            return
        request, (reason, target) = candidate.request, _visit_in(candidate)
        _make_unconditional(request, reason)  # as it may be the model for another request
        for url in reply.blocked:  # the first few passed for pages
            self.round.doubt(self._reader.target_at(self._parse(url)))
        answer = self._reader.answer(candidate, reply)
        if reason in (Reason.PROBE, Reason.CONTROL) or (
            candidate.note.is_anonymous and answer.location
        ):
            return self._read_own_answer(request, target, reason, answer)
        origin = None
        if candidate.redirects:
            start = self._reader.target_at(self._parse(candidate.redirects[0]))
            origin = target._replace(site=start.site, key=start.key, url=candidate.redirects[0])
        visit = self.round.visit(target, reason, answer, origin)
        visit.is_undelivered = candidate.note.role == notes.UNDELIVERED
        if candidate.url.text in reply.blocked:
            visit.is_outage, visit.is_doubtful, visit.change = True, False, None
        if answer.status == 304:
            self._events.count("recrawl/not_modified")
            reply.is_withheld = True
        elif reason == Reason.TWICE:
            if not (first := self._firsts.get(target.key)) or not first.items:
                reply.is_withheld = True
            visit.change = first.visit.change if first else None
        elif visit.is_page and not (visit.change or visit.is_undelivered):
            self._events.count("recrawl/unchanged")
        if visit.change:
            request.meta[CHANGE] = visit.change
        running = self._pages[candidate] = _Page(visit, candidate, reply, self.round)
        self._by_url.setdefault(candidate.url.text, []).append(running)

    def _read_own_answer(self, request: Any, target: Target, reason: str, answer: Answer) -> None:
        history = self.round.histories[target.site]
        if reason == Reason.PROBE:
            answers.note_probe(history, target, answer)
        elif reason == Reason.CONTROL:
            record, own = history.get(target.key), answers.own_of(history, target, answer)
            is_itself = answer.status == 200 and not own.has_lost(record.signature)
            history.count(Count.OPEN, record.shape, by=is_itself)
        else:
            end = self._reader.target_at(self._parse(answer.location))
            is_lasting = answer.status in (301, 308) or content.keeps_name(
                answer.url, self._parse(end.url)
            )
            if visit := self.round.redirected(target, end, reason, is_lasting=is_lasting):
                self._commit(visit, request)

    def offer(self, item: Any, candidate: Candidate | None) -> Offer | None:
        """Return what follows an item through the pipelines, or None if it is not to enter them."""
        page, offer = self._pages.get(candidate) if candidate else None, Offer({})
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
                items = self._loose_items(item, candidate.raw if candidate else "")
            offer = items.read(item)
            if page and page.visit.reason == Reason.TWICE:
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
        visit, one, source = page.visit, page.candidate, 0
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

    def on_done(self, candidate: Candidate, reply: Reply | None, *, has_failed: bool) -> None:
        """Enter a page whose output has been handled. If that failed, the page is still due."""
        if not (self._is_open() and (target := self._in_flight.get(candidate))):
            return
        page, request = self._pages.get(candidate), candidate.request
        if page and page.visit.reason == Reason.TWICE:
            self._compare_fetches(page, request)
        elif page:
            self._enter(page, request, has_failed=has_failed)
        elif has_failed and _visit_in(candidate).reason != Reason.TWICE:
            self._failed(target, candidate)
        del self._in_flight[candidate]
        self._keys_in_flight -= Counter([target.key])
        if page:
            del self._pages[candidate]
            self._by_url[url := page.candidate.url.text].remove(page)
            if not self._by_url[url]:
                del self._by_url[url]

    def _failed(self, target: Target, candidate: Candidate) -> None:
        self.round.failed(target, candidate.parent and self._reader.target_at(candidate.parent))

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
                self._reader.target_at(url) for url in urls if url.netloc == visit.target.site
            )
        if not is_whole or (visit.is_outage and not visit.is_undelivered):
            self._failed(visit.origin or visit.target, page.candidate)
            if is_cut_short and visit.reason != Reason.CHECK:  # as by `CloseSpider`
                self._ask_again(request, visit.target, Reason.CHECK)
            return
        if verdict not in ("revisit", "fetched"):
            visit.is_dry = verdict in ("dry", "slight")
        if self._commit(visit, request, builds_items=page.builds_items) and has_callback:
            self._reader.keep(self.round, visit.target, visit.answer)
            if self._wants_second_fetch(page):
                self._fetch_twice(page, request)

    def _commit(self, visit: Visit, request: Any, *, builds_items: bool = False) -> bool:
        is_entered = self.round.commit(visit, builds_items=builds_items)
        if is_entered and visit.change:
            self._events.page_changed(visit.target.url, visit.change)
        if visit.is_doubtful:  # it gets time, as this may be an outage
            self._ask_again(request, visit.origin or visit.target, Reason.CHECK)
        return is_entered

    def _tell_items(self, changes: list[ItemChange]) -> None:
        for change in changes:
            self._events.item_changed(change)

    def _ask_again(self, request: Any, target: Target, reason: str) -> None:
        role = notes.SECOND_FETCH if reason == Reason.TWICE else ""
        # It is not filtered, as it may be redirected to a URL that this round has seen.
        note = notes.Note(parent=notes.note_in(request.meta).parent, url=target.url, role=role)
        lane = (
            None
            if reason == Reason.TWICE
            else Lane(UNCHANGED, self._parse(target.url).netloc, OWED_LANE)
        )
        self._context.plan.append(Resend(request, note._replace(visit=[reason, *target]), lane))

    def _wants_second_fetch(self, page: _Page) -> bool:
        """Fetch a few of the pages that have changed twice, to see what changes by itself."""
        visit, target = page.visit, page.visit.target
        is_open = visit.change or (visit.has_items and self._fields(target.site).has_unsteady)
        # A GET may act on the site. Such a link has a query, and its page nothing of its own.
        may_act = visit.is_dry or (
            page.candidate.url.pairs and not (visit.has_items or target.flags & Flag.START)
        )
        if not (self._config.experiments and is_open) or may_act or target.flags & Flag.NOT_GET:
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
        self._ask_again(request, page.visit.target, Reason.TWICE)

    def _compare_fetches(self, second: _Page, request: Any) -> None:
        target = second.visit.target
        if not ((first := self._firsts.pop(target.key, None)) and second.visit.is_page):
            return
        contents = (one.visit.answer.content for one in (first, second))
        is_open = content.note_second_fetch(self.round.histories[target.site], *contents)
        if first.items and second.items:
            is_open |= first.items.note_second_fetch(second.items)
        if is_open and first.visit.reason != Reason.TWICE:
            self._fetch_twice(second, request)

    def on_idle(self, idle: Idle) -> float | None:
        """End the round, or wait for the worker that does."""
        if idle.hosts is not None:
            return None
        self.numbering.look()
        if not self._is_open() or (self._is_fed and not self._requests):
            return None
        self._end = self._end or RoundEnd(
            self._context, self.numbering, self.round, self._reader, is_fed=self._is_fed
        )
        goes_on = self._end.goes_on(self._requests, idle.spider_idles)
        return _POLL * self._context.store.is_shared if goes_on else None


def _make_unconditional(request: Any, reason: str) -> None:
    for name in _CONDITIONS if reason != Reason.ALWAYS else ():
        request.headers.pop(name, None)


def _visit_in(candidate: Candidate) -> _Asked:
    assert candidate.note.visit
    reason, *target = candidate.note.visit
    return _Asked(reason, Target(*target))
