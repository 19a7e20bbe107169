"""Whether a page paid for its fetch. How little will do depends on the link that led to it."""

from __future__ import annotations

from .._bounded import Bounded
from .._urls.canonical import Url
from .dates import DAY, MONTH, date_parts
from .kinds import Case
from .ledger import Table
from .links import COMPOSED, ITEM, LIST, NEXT, OWN_PAGE, STEP, VIEW, numbers_of
from .noise import Texts
from .novelty import TEXT, Outline, Reading
from .page import Page
from .text import has_digit

FRUITFUL = "fruitful"  # it says something new
DISTINCT = "distinct"  # nothing new, but it is an item's own page
SLIGHT = "slight"  # a few new words in a view of something known
DRY = "dry"
REVISIT = "revisit"  # it was fetched before, and so counts for nothing

LONG_TEXT = 50  # new words that make any page pay
_THIN = 60  # bytes of a page's own, in which there is no sentence
_MAX_KINDS = 200  # whose last quiet page is kept, to compare the next one with


class Judge:
    __slots__ = ("_facts", "_heeds_noindex", "_last", "template")

    def __init__(self, facts: Table) -> None:
        self._facts = facts
        self._last: Bounded[str, Outline] = Bounded(_MAX_KINDS)
        self._heeds_noindex = False
        self.template: set[bytes] = set()

    def is_disowned(self, page: Page) -> bool:
        """`noindex` says nothing on a site that puts it on every page."""
        self._heeds_noindex |= bool(page.anchors) and not page.is_noindex
        return page.is_noindex and self._heeds_noindex

    def read(self, case: Case, url: Url, page: Page, texts: Texts) -> Reading:
        """A view needs more new words than an item, and more still if the site disowns it."""
        least = LONG_TEXT if self.is_disowned(page) and case.role == VIEW else TEXT
        most = least if case.is_main and (case.role != VIEW or case.promise) else LONG_TEXT
        return Reading(texts, url.target, self._facts, self.template, (least, most))

    def verdict(
        self, case: Case, url: Url, page: Page, reading: Reading, *, is_twin: bool, ends_soon: bool
    ) -> str:
        """`is_twin`: an earlier page had this text. `ends_soon`: its series is known to end."""
        if reading.has_text or page.is_cut_short:
            self._last.pop(case.kind, None)
            return FRUITFUL
        if case.is_made_up:
            return DRY
        last = self._last.get(case.kind)
        self._last.put(case.kind, reading.outline)
        reading.compare(last, is_step=case.role in (STEP, COMPOSED))
        dated = date_parts(numbers_of(url.target))
        if case.role in (STEP, COMPOSED):
            is_record = last and last.form == reading.outline.form and dated < MONTH
            if case.is_main and (reading.is_variant or (is_record and reading.has_new_figures())):
                return FRUITFUL
            if case.is_main and is_record and reading.differs and ends_soon:
                return DISTINCT
            if case.position.role == NEXT:
                # A busy month counts, though another view has shown its events.
                is_busy = case.is_main and not (is_twin or self.is_disowned(page))
                words = [clause for clause in reading.own if not has_digit(clause)]
                is_busy = is_busy and reading.is_first_in(case.kind, words)
                return DISTINCT if is_busy else DRY
        if case.promise and not self.is_disowned(page) and _new_titles(reading, page) >= LIST:
            return FRUITFUL
        dry = SLIGHT if reading.words else DRY
        if is_copy(case, reading) or (self.is_disowned(page) and case.role == VIEW):
            return dry
        news = _besides_labels(reading.undated, page)
        is_day = dated >= DAY and not (case.position.label or _has_slug(url))
        is_item = case.is_main and case.role == ITEM and not (is_day or self.is_disowned(page))
        if is_parent_again(case, page, reading):
            # A product with "related products" has such a list too, but also a name of its own.
            if is_item and reading.has_new_words(news - reading.retold):
                return FRUITFUL
            return DISTINCT if is_item and reading.is_named() else dry
        if is_item:
            if news:
                return FRUITFUL
            is_thin = sum(map(len, reading.own)) <= _THIN
            if case.position.is_numbered and is_thin and reading.differs:
                return DISTINCT
            peers = case.peers or case.kind
            if not is_twin and (reading.is_first_in(peers, reading.own) or reading.is_named()):
                return DISTINCT
        if reading.is_variant and 2 * len(news - reading.retold) > len(reading.own):
            return FRUITFUL
        return dry


def is_copy(case: Case, reading: Reading) -> bool:
    """Whether it shows the page that linked to it, as a reply form or a notice does."""
    at = case.position
    return at.shape != OWN_PAGE and reading.is_like(at.parent_text, at.parent_size)


def is_parent_again(case: Case, page: Page, reading: Reading) -> bool:
    """Or a refined listing, which has the list in which its own link stood."""
    return page.links_in(case.position.place) >= LIST or is_copy(case, reading)


def _has_slug(url: Url) -> bool:
    """After a whole date, as a post has and a calendar's day has not."""
    folder, _, leaf = url.path.rstrip("/").rpartition("/")
    return date_parts(numbers_of(folder)) >= DAY and any(map(str.isalpha, leaf))


def _new_titles(reading: Reading, page: Page) -> int:
    titles = set(reading.details) - _besides_labels(reading.details, page)
    return sum(not has_digit(one) for one in titles)


def _besides_labels(clauses: list[bytes], page: Page) -> set[bytes]:
    """A new label pays through the page that it leads to."""
    places = {anchor.place for anchor in page.anchors.values()} if clauses else ()
    labels = b",".join([page.texts.get(place, b"") for place in places])
    return set(clauses) - set(labels.split(b","))
