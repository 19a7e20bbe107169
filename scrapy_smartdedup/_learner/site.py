"""Learn from the pages and items of one site."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from .._bounded import Bounded
from .._pages.links import PageLinks
from .._pages.page import Page
from .._urls.canonical import Url
from .._urls.dates import is_dated
from . import items
from .audit import Auditor
from .blocked import BlockedPages
from .experiments import Experiments
from .idle import IdleParts
from .judge import Arrival, Judge, Judgement, Verdict
from .kinds import ON_PAYING, Case, Kinds
from .ledger import CONTENT, FETCHED, PAID, Ledger, fact, url_key
from .links import COMPOSED, Link, step_between
from .mazes import Mazes
from .noise import Noise, digest_of, dropped, sort_of
from .reading import Reading
from .repeats import MAX_PAGES, Repeats
from .series import Series

_MAX_CLEARED = 256
_MAX_PASSED_OVER = 2000
_MAX_CLAIMANTS = 20_000  # past that, a request with a stronger claim is simply fetched
_WITNESSES = 200  # earlier pages that are called when a part of their URL is first suspected
_NAMES = {Verdict.NEW: "fruitful", Verdict.DATA: "fruitful", Verdict.SLIGHT: "slight"}


class Options(NamedTuple):
    allowance: int
    audit: float | None
    experiments: bool
    by_items: bool
    dry_run: bool
    journalled: bool


class Download(NamedTuple):
    spelling: str
    case: Case | None


@dataclass
class Observation:
    """Holds what a response showed, and what is needed to judge its links and items."""

    case: Case
    pattern: str | None = None  # of the link's kind, led by its callback
    judgement: Judgement = field(default=Judgement(Verdict.BLANK))
    repeats: str | None = None  # an earlier page with this content and these links
    blocked: tuple[str, ...] = ()  # URLs that are now taken to have met a block that will pass
    gap: int = 1  # pages since the last one that paid, ending with this one
    is_revisit: bool = False
    is_sample: bool = False
    has_items: bool = False
    spellings: set[str] = field(default_factory=set)  # before and after redirects and idle parts
    page: Page | None = None
    links: PageLinks | None = None
    reading: Reading | None = None
    walk: tuple[int, ...] = ()  # the kinds that a walk has passed, if one goes on from here
    candidates: int = 0  # links by which it could go on
    next_step: str = ""  # the one of them that is drawn so far

    @property
    def has_paid(self) -> bool:
        """Return whether it has paid, now or before, by itself or by what it led to."""
        return not self.gap

    @property
    def verdict(self) -> str:
        """Return the verdict's name in the stats and the log."""
        verdict = self.judgement.verdict
        if verdict == Verdict.DATA and self.reading and not self.reading.unseen:
            return "distinct"
        return "revisit" if self.is_revisit else _NAMES.get(verdict, "dry")

    @property
    def news(self) -> int:
        """Return how many new words the page had, or 1 if it paid by something else."""
        return max(self.reading.words, 1) if self.reading and self.judgement.verdict.pays else 0

    @cached_property
    def strides(self) -> dict[bool, int]:
        """Return the days to the nearest dated link, for later dates and for earlier ones."""
        assert self.links
        urls = (url for url, _ in self.links.targets.values())
        steps = [days for _, days in (step_between(self.links.url, url) for url in urls) if days]
        return {days > 0: abs(days) for days in sorted(steps, key=abs, reverse=True)}


class Site:
    def __init__(self, parse: Callable[[str], Url], options: Options) -> None:
        self._parse, self._options = parse, options
        ledger = self.ledger = Ledger(journalled=options.journalled)
        self.noise = Noise(ledger)
        self.idle = IdleParts(ledger, self.noise)
        self.mazes, self.auditor = Mazes(ledger, parse), Auditor(ledger, options.audit)
        self.kinds, self._judge = Kinds(ledger, options.allowance), Judge(ledger.facts)
        self._series = Series(ledger, self.noise, parse)
        self.experiments = Experiments(ledger, self.noise, self.mazes, self._series)
        self._repeats = Repeats(self.noise)
        self.blocked_pages = BlockedPages(ledger, self.noise, self._repeats)
        self.in_flight: dict[str, Download] = {}  # by identity
        self.cleared: Bounded[str, Case] = Bounded(_MAX_CLEARED)  # links let through, until seen
        self.passed_over: Bounded[str, None] = Bounded(_MAX_PASSED_OVER)  # a walk took another
        self.drawing: set[str] = set()  # pages whose walks may yet take another link
        self.claimants: Bounded[str, Link] = Bounded(_MAX_CLAIMANTS)  # duplicates, by identity

    @property
    def size(self) -> int:
        pages = len(self._repeats) + len(self.claimants)
        return 6000 + self.ledger.size + 250 * pages + 100 * len(self._judge.frame)

    def drain(self) -> bytes | None:
        return self.ledger.drain()

    def absorb(self, entry: bytes) -> None:
        self.ledger.absorb(entry)

    def snapshot(self) -> bytes:
        return self.ledger.snapshot()

    def case(self, link: Link) -> Case:
        url = self.idle.identity(link.url)
        return self.kinds.case(link, url, is_made_up=self.mazes.makes_up(link))

    def outcome_of(self, url: Url) -> int:
        """Return what the table of URLs says of a page, under any spelling."""
        return self.ledger.urls.get(url_key(self.idle.identity(url).text)) or 0

    def began(self, url: Url) -> None:
        self.in_flight[self.idle.identity(url).text] = Download(
            url.text, self.cleared.get(url.text)
        )

    def ended(self, url: Url) -> None:
        """Note that a download has ended, well or badly."""
        for text in [text for text, one in self.in_flight.items() if one.spelling == url.text]:
            del self.in_flight[text]

    def is_asked(self, url: Url) -> bool:
        """Return whether the spider has asked for the page, under any spelling."""
        text = self.idle.identity(url).text
        return bool(self.ledger.facts.get(fact("asked " + text)) or self.outcome_of(url))

    def note_asked(self, url: Url) -> bool:
        """Note that the spider asks for a page, and return whether it does for the first time."""
        return self.ledger.facts.add([fact("asked " + self.idle.identity(url).text)]) == [None]

    def observe(
        self, link: Link, case: Case, final: Url, status: int, page: Page | None, *, is_sample: bool
    ) -> Observation:
        seen = Observation(case, self.kinds.pattern(case.kind, link), page=page)
        if page is None:
            seen.blocked = self.blocked_pages.observe_failure(link.url, case, status)
            return seen
        self.ledger.make_room()
        seen.gap += 0 if case.kind.basis == ON_PAYING else case.position.gap
        is_moved = final.text != link.url.text and final.netloc == link.url.netloc and page.texts
        for url in (link.url, final) if is_moved else (link.url,):
            seen.spellings |= {url.text, self.idle.identity(url).text}
        reading = self._read(seen, final, status, page)
        is_listing = not reading.has_text and self._has_new_list(seen)
        seen.blocked = self.blocked_pages.observe(
            link.url, case, final, status, page, reading, is_listing=is_listing
        )
        self.kinds.follow(case.position, self.idle.identity(link.url))
        before = self.ledger.urls.get(url_key(link.url.text)) or 0
        if link.url.text in seen.blocked:
            seen.judgement = Judgement(Verdict.DISOWNED, is_view=True)
            self.kinds.count(case, Verdict.BLANK, None, is_walked=False)
        elif before and seen.judgement.verdict < Verdict.NEW:
            seen.is_revisit, seen.gap = True, 0 if before >= PAID else seen.gap
            is_view = bool(self.ledger.facts.get(fact("view " + link.url.text)))
            seen.judgement = Judgement(Verdict.BLANK, is_view and before < PAID)
        else:
            seen.is_sample = is_sample
            self._count(link, seen)
            if status < 300:
                self._inquire(link, seen, final, page, reading)
        return seen

    def _has_new_list(self, seen: Observation) -> bool:
        lists = seen.links.by_place.values() if seen.links else ()
        return any(sum(not self.is_asked(url) for url in urls) > 1 for urls in lists)

    def _read(self, seen: Observation, url: Url, status: int, page: Page) -> Reading:
        case, content = seen.case, page.content
        self.noise.confirm(content, sort_of(url))
        if self._repeats.drop_outdated():
            self.idle.forget_witnesses()
        texts = self.noise.without(content)
        reading = self._judge.read(self.idle.identity(url), page, self.mazes.without(url, texts))
        links = PageLinks(page, url, self._parse)
        seen.reading, seen.links = reading, links
        if status >= 300:
            verdict = Verdict.COPY if status < 400 else Verdict.DISOWNED
            seen.judgement = Judgement(verdict, is_view=True)
            return reading
        guess = self._options.experiments and not self.noise.is_tested
        digest = digest_of(texts) if self.mazes else reading.digest
        twin, is_same = self._repeats.earlier(links, content, digest, guess=guess)
        seen.repeats = twin if is_same else None
        if twin and self.idle.twins(url, self._parse(twin)):
            for text, its_digest in self._repeats.latest(_WITNESSES):
                if (self.ledger.urls.get(url_key(text)) or 0) >= PAID:
                    self.idle.observe(self._parse(text), its_digest, has_paid=True)
        if self._options.by_items:
            seen.judgement = Judgement(Verdict.COPY)
        elif not reading.has_text and (case.is_made_up or self.mazes.is_not_found(reading)):
            seen.judgement = Judgement(Verdict.DISOWNED, is_view=True)
        else:
            arrival = Arrival(
                case.position,
                links,
                self.is_asked,
                lambda url: self.outcome_of(url) == CONTENT,
                case.is_titled,
                self._series.has_real_figures(case.position),
                lambda: self._series.makes_up_figures(url),
            )
            seen.judgement = self._judge.judge(page, reading, arrival)
        return reading

    def _count(self, link: Link, seen: Observation) -> None:
        case, verdict, kinds = seen.case, seen.judgement.verdict, self.kinds
        walk = case.position.walk
        # A dry run fetches what would have waited for the second pass.
        is_walked = bool(seen.is_sample or walk) or (
            self._options.dry_run and kinds.is_put_off(case.kind)
        )
        kinds.count(case, verdict, link.parent, is_walked=is_walked)
        if not link.parent:
            seen.judgement = Judgement(verdict)  # a start page is a view of nothing
        if verdict.pays or not link.parent:
            self._pay(link, seen)
            return
        for text in seen.spellings:
            self.ledger.urls.put(url_key(text), FETCHED)
            if seen.judgement.is_view:  # so that a later round sorts its links into the same kinds
                self.ledger.facts.put(fact("view " + text))
        kinds.note_origin(
            seen.spellings, case, link.parent, is_entry=not is_dated(link.parent.target)
        )
        if is_walked and not (self.auditor.is_running or case.is_made_up):
            seen.walk = (*walk, case.kind.mark)

    def _pay(self, link: Link, seen: Observation) -> None:
        seen.gap, seen.walk = 0, ()
        self.blocked_pages.got_past()
        self.kinds.credit(seen.spellings, seen.case.kind, link.parent)

    def _inquire(
        self, link: Link, seen: Observation, url: Url, page: Page, reading: Reading
    ) -> None:
        has_paid = seen.judgement.verdict.pays or (self._options.by_items and reading.has_text)
        if self.idle.observe(url, reading.digest, has_paid=has_paid):
            for text, _ in self._repeats.latest(MAX_PAGES):  # under their new identity too
                if outcome := self.ledger.urls.get(url_key(text)):
                    self.ledger.urls.put(
                        url_key(self.idle.identity(self._parse(text)).text), outcome
                    )
        if seen.links:
            self.idle.doubt(seen.links)
        if self._options.experiments and seen.case.position.role != COMPOSED:
            self.experiments.plan(link._replace(url=url), seen.case, page, reading, seen.judgement)

    def answered(self, url: Url, status: int, page: Page | None) -> None:
        """Take the answer to an experiment."""
        self.experiments.answered(url, status, page)
        # The first page is a sort of its own, as one script may serve all of a site's pages.
        if (first := self._repeats.first) and first.url.text != url.text:
            self.noise.confirm(first.texts, "first")

    def credit(
        self,
        link: Link,
        seen: Observation,
        item: Mapping[str, Any] | None,
        is_in_body: Callable[[str], bool],
    ) -> bool:
        """Return whether an item is new, and let its page pay if so. None is the spider's word."""
        seen.has_items, facts = True, self.ledger.facts
        if item is None:
            is_new = True
        elif self._options.by_items or not (seen.reading and seen.page):
            is_new = items.is_new_record(item, facts)
        elif seen.case.is_made_up:
            is_new = False
        else:
            is_new = seen.judgement.verdict.pays | items.has_new_value(
                item,
                facts,
                seen.reading,
                noise=dropped(seen.page.content, seen.reading.texts),
                is_in_body=is_in_body,
                is_picked="picks" in self.ledger.notes,
                has_figures=seen.judgement.has_figures,
            )
        if is_new and not seen.judgement.verdict.pays and link.url.text not in seen.blocked:
            seen.judgement = Judgement(Verdict.NEW)
            if not (seen.has_paid or seen.is_revisit):
                self._pay(link, seen)
                self.auditor.observe(has_paid=True)
        return is_new

    def callback_ended(self, link: Link, seen: Observation) -> None:
        """Note whether the spider picks its pages, as it does if a page of links yields no item."""
        self.drawing -= seen.spellings
        if link.parent and not seen.has_items and seen.page and seen.page.anchors:
            self.ledger.note("picks", True)
