"""Learn from the pages and items of one site."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from .._bounded import Bounded
from .._urls.canonical import Url
from . import items
from .audit import Auditor
from .dates import date_parts
from .experiments import Experiments
from .idle import IdleParts
from .kinds import MAIN, Case, Kinds
from .ledger import FETCHED, PAID, Ledger, url_key
from .links import COMPOSED, ITEM, NEXT, STEP, VIEW, Link, numbers_of
from .mazes import Mazes
from .noise import Noise, digest_of, dropped, sort_of
from .novelty import Reading
from .page import Page
from .repeats import MAX_PAGES, Repeats
from .surroundings import Surroundings
from .verdicts import DISTINCT, DRY, FRUITFUL, REVISIT, Judge, is_copy, is_parent_again
from .walls import Walls

# What a dry page counts against its kind, where that is not 1.
SPARSE = 1 / 8  # among numbered items, as ids often have gaps; or a page behind a wall
DOUBTFUL = 3  # a step that may be a view, or that the site disowns and that is no calendar's
COPY = 4  # an item or a step that shows its parent or another page again, and so is a view

_MAX_CLEARED = 256
_WITNESSES = 200  # earlier pages that are called when a part of their URL is first suspected


class Options(NamedTuple):
    audit: float | None
    experiments: bool
    by_items: bool
    journalled: bool


@dataclass(slots=True)
class Observation:
    """What a response showed."""

    verdict: str
    pattern: str | None  # of the link's kind, led by its callback
    news: int = 0
    repeats: str | None = None  # an earlier page with this content
    walled: tuple[str, ...] = ()  # URLs that are now taken to have met a passing wall
    is_missing: bool = False
    # The rest is for `Learner.link` and `Learner.credit`.
    case: Case | None = None
    links: Surroundings | None = None
    reading: Reading | None = None
    noise: Callable[[], set[bytes]] = set
    likeness: tuple[int, int] = (0, 0)
    gap: int = 0
    is_aside: bool = False
    is_refined: bool = False  # a listing like the one that linked to it, with other rows
    is_disowned_view: bool = False  # marked `noindex`, and no variant of the page that linked to it
    twin: str | None = None  # an earlier page with this text, whatever its links
    is_handled: bool = False  # the spider acts on an error, so a missing page may lead on
    is_sample: bool = False


def _weight(link: Link, seen: Observation, case: Case, page: Page, reading: Reading) -> float:
    at = case.position
    if case.role == VIEW:
        return 1
    is_calendar = date_parts(numbers_of(link.url.target))
    is_parent = case.role == ITEM and link.parent and seen.twin == link.parent.text
    is_respelled = seen.twin and not (reading.is_like_last or is_calendar)
    if is_parent or is_respelled or is_copy(case, reading):
        return COPY
    if at.role == STEP or (at.role == NEXT and page.is_noindex and not is_calendar):
        return DOUBTFUL
    is_gap = seen.is_missing or not page.texts or (reading.is_like_last and not page.is_noindex)
    return SPARSE if at.is_numbered and case.is_main and is_gap and not seen.is_refined else 1


class Site:
    def __init__(self, parse: Callable[[str], Url], options: Options) -> None:
        self._parse, self._options = parse, options
        ledger = self.ledger = Ledger(journalled=options.journalled)
        self.noise = Noise(ledger)
        self.idle = IdleParts(ledger, self.noise)
        self.mazes, self.auditor = Mazes(ledger, parse), Auditor(ledger, options.audit)
        self.kinds, self._judge = Kinds(ledger, self.mazes), Judge(ledger.facts)
        self.experiments = Experiments(ledger, self.noise, self.mazes)
        self._repeats = Repeats(self.noise)
        self.walls = Walls(ledger, self.noise, self._repeats)
        self.in_flight: dict[str, tuple[str, Case | None]] = {}  # spellings, by identity
        self.cleared: Bounded[str, Case] = Bounded(_MAX_CLEARED)  # links let through, until seen

    @property
    def size(self) -> int:
        return 6000 + self.ledger.size + 250 * len(self._repeats) + 100 * len(self._judge.template)

    def drain(self) -> bytes | None:
        return self.ledger.drain()

    def absorb(self, entry: bytes) -> None:
        self.ledger.absorb(entry)

    def snapshot(self) -> bytes:
        return self.ledger.snapshot()

    def observe(
        self,
        link: Link,
        case: Case,
        final: Url,
        status: int,
        page: Page | None,
        *,
        handles_errors: bool,
    ) -> Observation:
        seen = Observation(
            DRY,
            self.kinds.pattern(case.kind, link),
            case=case,
            is_handled=handles_errors and status >= 400,
        )
        if page is None:
            seen.walled = self.walls.observe_failure(link.url, case, status)
            return seen
        self.ledger.make_room()
        self.ledger.count("pages", tried=1)
        reading = self._read(seen, case, final, status, page)
        seen.walled = self.walls.observe(link.url, case, final, status, page, reading)
        before = self.ledger.urls.get(url_key(link.url.text))
        self.kinds.follow(case, self.idle.identity(link.url))
        if link.url.text in seen.walled:
            seen.verdict, seen.gap = DRY, case.position.gap + 1
            self.ledger.count(case.kind, tried=1, dry=SPARSE)
        elif before and seen.verdict != FRUITFUL:
            seen.verdict, seen.gap = REVISIT, 0 if before == PAID else case.position.gap + 1
        else:
            self._count(link, seen, case, page, reading)
            is_moved = final.text != link.url.text and final.netloc == link.url.netloc
            for url in (link.url, final) if is_moved and page.texts else (link.url,):
                self._note_fetched(url, FETCHED if seen.gap else PAID)
            if status < 300:
                self._inquire(link, seen, case, final, page, reading)
        return seen

    def _read(self, seen: Observation, case: Case, url: Url, status: int, page: Page) -> Reading:
        self.noise.confirm(page.texts, sort_of(url))
        if self._repeats.is_outdated():
            self.idle.forget_witnesses()
        texts = self.mazes.without(url, self.noise.without(page.texts))
        reading = seen.reading = self._judge.read(case, url, page, texts)
        seen.links = Surroundings(page, url, self._parse, self.idle.bare)
        seen.noise = partial(dropped, page.texts, texts)
        seen.is_missing = status in (404, 410) or (
            not reading.has_text and self.mazes.is_not_found(reading)
        )
        if self._repeats.first:  # on the first page the template is new too, and tells nothing
            seen.likeness = reading.likeness()
        if not (reading.has_text or is_copy(case, reading)):
            seen.is_refined = is_parent_again(case, page, reading)
            seen.is_disowned_view = case.role == VIEW and self._judge.is_disowned(page)
        if status >= 300:
            return reading
        guess = self._options.experiments and not self.noise.is_tested
        digest = digest_of(self.noise.without(page.texts)) if self.mazes else reading.digest
        twin, is_same = self._repeats.earlier(url, page, digest, guess=guess)
        seen.twin = twin
        seen.repeats = twin if is_same else None
        if twin and self.idle.twins(url, self._parse(twin)):
            for text, its_digest in self._repeats.latest(_WITNESSES):
                if self.ledger.urls.get(url_key(text)) == PAID:
                    self.idle.observe(self._parse(text), its_digest, has_paid=True)
        if not (self._options.by_items or seen.is_missing):
            ends_soon = case.role == STEP and self.mazes.ends_soon(url)
            seen.verdict = self._judge.verdict(
                case, url, page, reading, is_twin=bool(twin), ends_soon=ends_soon
            )
        return reading

    def _count(
        self, link: Link, seen: Observation, case: Case, page: Page, reading: Reading
    ) -> None:
        at, is_step = case.position, case.role in (STEP, COMPOSED)
        is_disowned = self._judge.is_disowned(page) or seen.is_missing
        if seen.verdict in (FRUITFUL, DISTINCT):
            # The first page of a kind brings the words of its frame, and shows little by that.
            is_rich = reading.has_text and not case.promise and self.ledger.record(case.kind).tried
            self.kinds.count(case, tried=1, paid=1, rich=bool(is_rich))
            if reading.has_text or not is_disowned:
                self._pay(link, seen, case)
        else:
            weight = _weight(link, seen, case, page, reading)
            self.kinds.count(
                case, tried=1, dry=weight, disowned=is_disowned and not seen.is_handled
            )
        self._note_precedents(link, seen, case, page, reading)
        if seen.verdict == FRUITFUL:
            seen.news = max(reading.words, 1)
            seen.is_aside = (case.role == VIEW and not case.promise) or (
                is_disowned and not is_step
            )
        else:
            seen.gap = at.gap + 1
            seen.is_aside = not (case.promise or (case.is_main and is_step))

    def _note_precedents(
        self, link: Link, seen: Observation, case: Case, page: Page, reading: Reading
    ) -> None:
        precedents, url = self.kinds.precedents, self.idle.identity(link.url)
        has_paid = seen.verdict in (FRUITFUL, DISTINCT)
        if has_paid and case.position.role == NEXT and not is_copy(case, reading):
            precedents.note_pager(case.position, url)
        if case.kind[:2] == ITEM + MAIN:
            is_model = has_paid and len(page.texts) > 1  # a file pays under any link
            precedents.note_item(url, has_paid=has_paid, is_model=is_model)

    def _pay(self, link: Link, seen: Observation, case: Case) -> None:
        if seen.verdict == FRUITFUL:
            self.walls.got_past()
        if link.parent:
            self.kinds.credit_parent(case, link.parent, has_news=seen.verdict == FRUITFUL)

    def _note_fetched(self, url: Url, outcome: int) -> None:
        for text in {url.text, self.idle.identity(url).text}:
            self.ledger.urls.put(url_key(text), outcome)

    def _inquire(
        self, link: Link, seen: Observation, case: Case, url: Url, page: Page, reading: Reading
    ) -> None:
        has_paid = seen.verdict == FRUITFUL or (self._options.by_items and reading.has_text)
        if self.idle.observe(url, reading.digest, has_paid=has_paid or seen.verdict == DISTINCT):
            for text, _ in self._repeats.latest(MAX_PAGES):  # under their new identity too
                if outcome := self.ledger.urls.get(url_key(text)):
                    self._note_fetched(self._parse(text), outcome)
        if seen.links:
            self.idle.doubt(url, seen.links.targets)
        if self._options.experiments and case.role != COMPOSED:
            self.experiments.plan(link, case, url, page, reading, has_paid=has_paid)

    def answered(self, url: Url, status: int, page: Page | None) -> None:
        """For an experiment."""
        self.experiments.answered(url, status, page)
        # The first page is a sort of its own, as one script may serve all of a site's pages.
        if (first := self._repeats.first) and first[0].text != url.text:
            self.noise.confirm(first[1], "first")

    def credit(self, link: Link, seen: Observation | None, item: Mapping[str, Any] | None) -> bool:
        case, facts = seen and seen.case, self.ledger.facts
        if item is None:
            is_new = True
        elif self._options.by_items or not (seen and seen.reading and case):
            is_new = items.is_new_record(item, facts)
        elif seen.verdict == FRUITFUL:
            is_new = items.remember(item, facts) or seen.reading.has_text
        else:
            is_variant = seen.reading.is_variant or is_copy(case, seen.reading)
            is_new = not (case.is_made_up or seen.is_missing) and items.has_news(
                item,
                facts,
                seen.reading,
                seen.noise(),
                is_listing=seen.is_refined,
                is_variant=is_variant and not seen.is_disowned_view,
            )
        is_dry = seen and seen.verdict != FRUITFUL and link.url.text not in seen.walled
        if is_new and seen and case and is_dry:
            seen.verdict, seen.gap = FRUITFUL, 0
            seen.is_aside = case.role == VIEW and not case.promise
            self._note_fetched(link.url, PAID)
            self.kinds.count(case, paid=1, rich=self._options.by_items)
            self._pay(link, seen, case)
            if seen.is_sample:
                self.auditor.observe(case.kind, has_paid=True)
        return is_new
