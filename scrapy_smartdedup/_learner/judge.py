"""Judge a page: what does it have that no other page of its site has?"""

import re
from collections.abc import Callable
from enum import IntEnum
from itertools import pairwise
from typing import NamedTuple
from zlib import crc32

from .._bounded import Bounded
from .._pages.dates import times_as_figures, without_stamps
from .._pages.links import PageLinks
from .._pages.noise import Texts
from .._pages.page import Page
from .._pages.text import has_digit, without_words
from .._urls.canonical import Url
from .ledger import Table, fact, facts_of
from .links import COMPOSED, DATED, LIST, STEP, Position, label_key, parts_of
from .reading import Reading, clauses_of, is_first, is_sentence

TEXT = 12  # new words that make a text: about two short sentences
LONG_TEXT = 48  # the same, on a page that the site disowns

_MAX_KINDS = 200  # whose last page is kept, to tell their frame from what a page adds to it
_MAX_OUTLINE = 2000  # clauses that are kept of such a page
_LONGEST = 3  # sentences of a page that are looked up as another page's longest
_VARIANT = 8  # clauses in which a variant of a page may differ from it
_LISTS = 6  # different ones in a place, after which it is known to hold no fixed menu
_MAX_TRAIL = 8
_COUNTS = 2  # figures that a list may show of itself, such as its length and its page
_TITLE = 3  # words in a label that names one page, as against a menu's entry
_UNMARKED = 5  # a site that marks all of its records may still leave its home page unmarked
_HEEDS_NOINDEX = fact("heeds noindex")
_NAMES = re.compile(r"%[0-9A-F]{2}|([^\W_]+)")


class Verdict(IntEnum):
    DISOWNED = 0  # missing, or marked `noindex`
    COPY = 1  # shows an earlier page again, or lists known pages
    BLANK = 2  # has only its frame, its links and the words of its URL
    SLIGHT = 3  # differs, but in what other pages have said, or as one more step of a series
    DATA = 4  # has figures, pictures or an arrangement of words of its own
    NEW = 5  # has new sentences, or yields a new item

    @property
    def pays(self) -> bool:
        return self >= Verdict.DATA


class Judgement(NamedTuple):
    verdict: Verdict
    is_view: bool = False  # it shows known things again, and so may the pages behind it
    trail: tuple[int, ...] = ()  # for the links on the page; see `Position`
    has_figures: bool = False  # which would have been data if another link had led to it


_COPY = Judgement(Verdict.COPY, is_view=True)


class Arrival(NamedTuple):
    """Holds how a page was reached, and what is known of the pages that it links."""

    at: Position
    links: PageLinks | None = None
    is_asked: Callable[[Url], bool] = lambda _: False  # by the spider
    has_content: Callable[[Url], bool] = lambda _: False  # was fetched, and paid by itself
    is_titled: bool = False  # the link had a label that no other has had
    has_real_figures: bool = False  # its series was asked for pages far ahead, and made none up
    makes_up_figures: Callable[[], bool] = bool  # or it did

    @property
    def places(self) -> dict[int, list[Url]]:
        return self.links.by_place if self.links else {}

    def has_unasked_links(self, *places: int) -> bool:
        """Return whether the page has a link in those places that no earlier page had."""
        return not all(self.is_asked(url) for one in places for url in self.places.get(one, ()))

    @property
    def goes_on(self) -> bool:
        """Return whether it leads on in the very way in which it was reached."""
        at = self.at
        return at.is_again if at.role == COMPOSED else self.has_unasked_links(at.place)

    @property
    def is_step(self) -> bool:
        return self.at.role in (STEP, DATED) and self.goes_on

    @property
    def is_end_of_way(self) -> bool:
        """Return whether it leads on in one place at most."""
        return sum(map(self.has_unasked_links, self.places)) <= 1

    @property
    def is_in_cycle(self) -> bool:
        """Return whether it leads on in any way by which pages without text have led to it."""
        return self.goes_on or self.has_unasked_links(*self.at.trail)


def _as_record(url: Url, like: Reading) -> bytes:
    """Return the fact that a URL has a terse record, which is laid out like this page."""
    return fact(f"record {url.text} {like.layout}")


def _as_list(urls: list[bytes]) -> bytes:
    return facts_of([b" ".join([b"list", *urls])])[0]


def _judge_figures(
    arrival: Arrival, *, is_steady: bool, is_named: bool, is_view: bool
) -> Judgement:
    """Judge a page that has figures of its own. They are data unless it can be had endlessly."""
    at, is_step = arrival.at, arrival.is_step
    if arrival.makes_up_figures():
        return Judgement(Verdict.SLIGHT, is_view or at.is_behind_view, at.trail)
    if is_steady and (arrival.has_real_figures if is_step else is_named):
        return Judgement(Verdict.DATA)
    trail = at.trail if is_step else (*at.trail, at.place)
    has_turned = at.place in at.trail and at.place != at.trail[-1]
    is_view = is_view or at.is_behind_view or has_turned or len(trail) > _MAX_TRAIL
    if is_view or arrival.is_in_cycle:
        return Judgement(Verdict.SLIGHT, is_view, trail[-_MAX_TRAIL:], has_figures=is_steady)
    return Judgement(Verdict.DATA, trail=trail)


class Judge:
    __slots__ = ("_facts", "_first", "_last", "_unmarked", "frame")

    def __init__(self, facts: Table) -> None:
        self._facts = facts
        self._last: Bounded[tuple[int, int], frozenset[int]] = Bounded(_MAX_KINDS)
        self._first: frozenset[int] = frozenset()  # stands in for that, for a kind's first page
        self._unmarked = 0  # listed pages that paid without `noindex`, less those with it
        self.frame: set[bytes] = set()

    def is_disowned(self, page: Page) -> bool:
        """Return whether it is marked `noindex`, on a site that leaves its real pages unmarked."""
        return page.is_noindex and bool(self._facts.get(_HEEDS_NOINDEX))

    def read(self, url: Url, page: Page, texts: Texts) -> Reading:
        """Read a page beside what the site has shown.

        `texts` is what the page says, less its noise.
        """
        enough = LONG_TEXT if self.is_disowned(page) else TEXT
        return Reading(url, page, texts, self._facts, self.frame, enough)

    def judge(self, page: Page, reading: Reading, arrival: Arrival) -> Judgement:
        self._first = self._first or frozenset(map(crc32, reading.own[:_MAX_OUTLINE]))
        is_twin = not is_first(self._facts, reading.digest)
        if self.is_disowned(page) and not reading.has_text:
            return Judgement(Verdict.DISOWNED, is_view=True)
        is_named = self._is_named(reading.url)
        is_folder = not reading.has_text and self._is_new_folder(arrival)
        if reading.has_text or page.is_cut_short:
            longest = max(reading.unseen, key=len, default=b"")
            reading.remember_with_text(longest, sorted(reading.said))
            judgement = Judgement(Verdict.NEW)
        elif is_folder:
            judgement = Judgement(Verdict.DATA)
        else:
            judgement = self._judge_closely(reading, arrival, is_twin=is_twin, is_named=is_named)
        if judgement.verdict == Verdict.DATA and not is_folder:
            self._facts.put(_as_record(reading.url, reading))
        if judgement.verdict.pays and page.texts and arrival.at.beside >= LIST:
            self._unmarked += -1 if page.is_noindex else 1
            if self._unmarked == _UNMARKED:
                self._facts.put(_HEEDS_NOINDEX)
        return judgement

    def _is_named(self, url: Url) -> bool:
        """Return whether the URL has a word or a number of its own, as a record's has.

        Filters and views combine the parts of known URLs, which is why they have no end.
        """
        parts, names = ["", *parts_of(url)], []
        for before, part in pairwise(parts):
            for name in filter(None, _NAMES.findall(part)):
                names.append(f"name {before * name.isdecimal()} {name}".encode(errors="replace"))
        return None in self._facts.add(facts_of(names))

    def _is_new_folder(self, arrival: Arrival) -> bool:
        """Return whether it lists a name below itself that no URL as plain has listed."""
        is_new = False
        for url, name in arrival.links.entries.items() if arrival.links else ():
            size, key = min(url.count("=") + 1, 255), fact(f"listed {name}")
            if label_key(name) and size < (self._facts.get(key) or 256):
                self._facts.put(key, size)
                is_new = True
        return is_new

    def _judge_closely(
        self, reading: Reading, arrival: Arrival, *, is_twin: bool, is_named: bool
    ) -> Judgement:
        """Judge a page that has no new text."""
        at = arrival.at
        extra = self._beyond_frame(reading, at, arrival.is_titled)
        quoted = sorted(filter(is_sentence, extra), key=len, reverse=True)
        does_quote = sum(one.count(b" ") + 1 for one in quoted) >= TEXT
        is_steady = self._has_steady_figures(
            reading.own_undated if arrival.is_step else reading.own
        )
        is_fresh = is_first(self._facts, b"own", *reading.own) and not is_twin
        is_fresh &= is_steady or is_named or arrival.is_step  # or else only a stamp has changed
        has_known_list, is_new_list = self._find_known_list(reading, arrival)
        if is_twin and (does_quote or not arrival.has_unasked_links(*arrival.places)):
            return Judgement(Verdict.SLIGHT) if is_named and extra and not does_quote else _COPY
        if does_quote and (verdict := self._judge_quotes(reading, extra, quoted, is_fresh)):
            return Judgement(verdict, is_view=True)
        # A filtered or sorted list has the menu, or the pager, in which the link to it stood.
        has_menu = at.place in arrival.places and (at.beside >= LIST or at.role in (STEP, DATED))
        is_refined = has_menu and (has_known_list or (at.is_behind_view and arrival.goes_on))
        is_relisting = not is_named and self._lists_known_titles(arrival)
        if is_fresh:
            details = clauses_of({0: b",".join(extra)})
            has_details = reading.has_new_words(details, counts=1)
            if is_refined and not has_details:
                may_be_record = is_named or len({*filter(has_digit, details)}) > _COUNTS
                return Judgement(Verdict.SLIGHT, is_view=True) if may_be_record else _COPY
            # Under a URL of known parts, a record is told from a view by being the end of a way.
            is_rearranged = is_relisting or (not reading.unseen and (does_quote or has_menu))
            has_substance = has_details or (at.gap > 0 and not does_quote)
            is_record = is_named or (has_substance and not is_rearranged and arrival.is_end_of_way)
            is_view = is_refined or not is_record
            beyond_first = (one for one in reading.own if crc32(one) not in self._first)
            if not reading.unseen and all(map(is_sentence, beyond_first)):
                return Judgement(Verdict.SLIGHT, is_view)
            return _judge_figures(arrival, is_steady=is_steady, is_named=is_named, is_view=is_view)
        if is_new_list or is_relisting or (has_menu and has_known_list):
            return _COPY
        is_plain = not (is_twin or at.is_behind_view or arrival.is_in_cycle)
        if arrival.is_titled and is_named and is_plain:
            return Judgement(Verdict.DATA)
        differs = (is_named and extra) or reading.has_new_labels()
        return Judgement(Verdict.SLIGHT if differs else Verdict.BLANK, at.is_behind_view, at.trail)

    def _lists_known_titles(self, arrival: Arrival) -> bool:
        """Return whether it has new URLs under the titles of known pages, and under no others."""
        known = [
            self._facts.get(fact(f"title {label_key(anchor.label[:200])}"))
            for url, anchor in (arrival.links.targets.values() if arrival.links else ())
            if anchor.label.count(" ") >= _TITLE - 1 and not arrival.is_asked(url)
        ]
        return bool(known) and all(known)

    def _has_steady_figures(self, clauses: list[bytes]) -> bool:
        """Return whether they are new even without the tokens that a site can make without end."""
        text = without_stamps(times_as_figures(b",".join(clauses)))
        return is_first(self._facts, b"steady", *text.replace(b",", b" ").split())

    def _beyond_frame(self, reading: Reading, at: Position, is_titled: bool) -> list[bytes]:
        """Return the page's own clauses that the last page of its kind lacked."""
        key, hashes = (at.place, 0 if is_titled else at.label), [*map(crc32, reading.own)]
        last = self._last.get(key)
        self._last.put(key, frozenset(hashes[:_MAX_OUTLINE]))
        last = self._first if last is None else last
        return [one for one, mark in zip(reading.own, hashes, strict=True) if mark not in last]

    def _judge_quotes(
        self, reading: Reading, extra: list[bytes], quoted: list[bytes], is_fresh: bool
    ) -> Verdict | None:
        """Judge a page that shows known sentences. None if it has figures of its own too."""
        known = (one for one in reading.said if is_sentence(one) and one not in self.frame)
        longest = sorted(known, key=len, reverse=True)[:_LONGEST] or quoted
        source = next(filter(reading.is_remembered_text, longest[:_LONGEST]), None)
        beside = reading.remember_with_text(source or longest[0], clauses_of({0: b",".join(extra)}))
        beside = [one for one in beside if without_words(one, reading.echo)]
        if not is_fresh or (source and not (beside or reading.words)):
            return Verdict.COPY
        is_variant = source and len(beside) <= _VARIANT
        is_own = is_variant or not set(beside).isdisjoint(reading.unseen)
        return None if is_own else Verdict.SLIGHT

    def _find_known_list(self, reading: Reading, arrival: Arrival) -> tuple[bool, bool]:
        """Return whether it lists fetched pages, and whether in a new selection or order.

        The site's menus do not count, nor a record's links to others of its like.
        """
        has_list = is_new = False
        for place, urls in arrival.places.items():
            if reading.texts.get(place) == b"" or not all(map(arrival.has_content, urls)):
                continue
            if any(self._facts.get(_as_record(url, reading)) for url in urls):
                continue
            listed = [url.text.encode(errors="replace") for url in urls]
            # A trail of folders above the page is its parent's, with one more.
            is_trail = self._facts.get(_as_list(listed[:-1]))
            if self._facts.add([_as_list(listed)]) == [None] and len(urls) > 1 and not is_trail:
                is_new = True
                self._facts.count_distinct(fact(f"lists {place}"), reading.url.text, _LISTS)
            has_list |= self._facts.distinct(fact(f"lists {place}")) >= _LISTS
        return has_list or is_new, is_new
