"""Whether a step of a chain says anything that the step before it did not. No language is assumed.

Dates, times, tokens and what the page repeats of its own URL are not news. The names of months and
days are learned from where a site writes its dates.
"""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple
from urllib.parse import unquote, urljoin

from .._adaptive.page import Page
from .._adaptive.text import as_word, cut, echoes, has_digit, without_stamps, wording
from .._bounded import Bounded
from .._urls.canonical import Url
from .._urls.dates import DATE
from .calendar import template
from .growth import insertion, is_loop

_MAX_TEXT = 20_000  # bytes remembered of a page; a longer one is known by its hash
_ENTRY = 50  # bytes that a number's wording counts for
_DATE_LINE = 10  # words in "Monday, 4 March 2024 - Sunday, 10 March 2024"
_DATE_LABEL = 4  # words in a link's "Monday, 4 March 2024"
_WEEK = 7  # a place with that many small numbers is a grid of days
_LAST_WEEK = 53  # no number of a day, a month or a week is higher
_COUNTER_RISE = 40  # visits by others between two of our own
_FRAME_NUMBERS = 20  # the last ones of a page, which a footer's are among
_ROUND = 3  # pages by which a link to a folder above may lead back
_SECTIONS = 3  # a number that stands in so many parts of a site belongs to its frame
_YEAR = re.compile(rb"(?<![^ ,])(?:1[5-9]|2\d)\d\d(?![^ ,])")
_WRITTEN_DATE = re.compile(
    rb"(?<![^,])(?:[^ ,\d]{1,40},(?=[^,]{0,40}(?<!\d)\d\d?(?!\d)))?"  # Monday,
    rb"(?:[^ ,]{1,40} \d\d?[a-z]{0,2},)?"  # March 4,
    rb"[^,]{0,80}%s[^,]{0,80}(?![^,])" % _YEAR.pattern
)


class News(IntEnum):
    NONE = 0
    DOUBTFUL = 1  # a number has risen a little, as a visitor counter would
    SOME = 2


class Said(NamedTuple):
    """What is remembered of a page."""

    words: bytes
    link_words: bytes
    numbered: dict[int, bytes]  # the clauses that have digits, by their place and wording
    rounds: tuple[int, ...] = ()  # `figures` of the last pages before it, in a chain of growth

    @property
    def figures(self) -> int:
        return hash(frozenset(self.numbered.items()))

    def after(self, earlier: Said) -> Said:
        """With the words of an earlier page too, as far as there is room."""
        if (
            max(len(self.words + earlier.words), len(self.link_words + earlier.link_words))
            > _MAX_TEXT
        ):
            return self
        return Said(
            _joined(_split(self.words) | _split(earlier.words)),
            _joined(_split(self.link_words) | _split(earlier.link_words)),
            self.numbered,
            (earlier.figures, *earlier.rounds)[:_ROUND],
        )


def _split(clauses: bytes) -> set[bytes]:
    return set(clauses.replace(b",", b" ").split())


def _joined(words: set[bytes]) -> bytes:
    return _limited(b" ".join(sorted(words)))


def _limited(text: bytes) -> bytes:
    return text if len(text) <= _MAX_TEXT else as_word(text).encode()


def _link_words(hrefs: Sequence[str], is_dated: bool) -> set[bytes]:
    targets = [unquote(href.partition("#")[0]) for href in hrefs]
    return _split(cut("\n".join(map(template, targets) if is_dated else targets)))


def said_by(page: Page, is_dated: bool) -> Said:
    words = _split(b",".join(page.texts.values()))
    words = {word for word in words if word.isalpha() or not has_digit(word)}
    numbered = _numbered(page)
    if sum(len(text) + _ENTRY for text in numbered.values()) > _MAX_TEXT:
        words.add(as_word(without_stamps(b",".join(numbered.values()))).encode())
        numbered = {}
    return Said(_joined(words), _joined(_link_words(list(page.anchors), is_dated)), numbered)


def _numbered(page: Page) -> dict[int, bytes]:
    groups: defaultdict[int, list[bytes]] = defaultdict(list)
    for place, text in page.texts.items():
        if has_digit(text):
            name = b""  # of a bare number, as in "Discount: 5"
            for clause, words in zip(text.split(b","), wording(text).split(b","), strict=True):
                if clause != words:
                    groups[hash((place, name if words == b"#" else b"", words))].append(clause)
                name = words
    return {key: b",".join(clauses) for key, clauses in groups.items()}


class Arrival(NamedTuple):
    """A step's page, and the pages that it is held against."""

    url: Url
    parent: Url | None
    is_dated: bool  # a step of a calendar, as against one of growth
    page: Page
    said: Said
    before: Sequence[Said]


class NewsReader:
    """Learns each site's words for dates and its counters, in this process only."""

    def __init__(self) -> None:
        self._date_words: Bounded[tuple[str, bytes], None] = Bounded(20_000)
        # By site and wording: the sections that a number stood in, and the directions of the
        # steps on which it rose. What belongs to a date cannot rise in both.
        self._sections: Bounded[tuple[str, int], set[str]] = Bounded(20_000)
        self._directions: Bounded[tuple[str, int], set[bool]] = Bounded(2000)

    def news(self, one: Arrival) -> News:
        echo = echoes(one.url.target)
        if not one.before or self._has_new_words(one, echo):
            news = News.SOME
        elif not one.is_dated and is_loop(one.url):
            news = News.NONE  # each round multiplies the pages, so no changing number may save it
        elif any(one.said.figures in old.rounds for old in one.before):
            news = News.NONE
        else:
            news = self._news_in_numbers(one, echo)
        self._learn(one)
        return news

    def _learn(self, one: Arrival) -> None:
        url = one.url
        if one.is_dated:
            for word in _date_words(one.page):
                self._date_words.put((url.origin, word), None)
        elif DATE not in template(url.target):
            lone = [
                (url.origin, key) for key, text in one.said.numbered.items() if b"," not in text
            ]
            for key in lone[-_FRAME_NUMBERS:]:
                sections = self._sections.get(key) or self._sections.put(key, set())
                if len(sections) < _SECTIONS:
                    sections.add(url.path.split("/")[1][:40])

    def _has_new_words(self, one: Arrival, echo: frozenset[bytes]) -> bool:
        url, said, before = one.url, one.said, one.before
        words = _split(said.words).difference(echo, *(_split(old.words) for old in before))
        if any((url.origin, word) not in self._date_words for word in words):
            return True
        words = _split(said.link_words) - echo
        words.difference_update(*(_split(old.link_words) for old in before))
        return bool(words) and (one.is_dated or _leads_elsewhere(url, one.page, words))

    def _news_in_numbers(self, one: Arrival, echo: frozenset[bytes]) -> News:
        news, url = News.NONE, one.url
        # Growth branches, so any number of visits may lie between two of its steps.
        most = _COUNTER_RISE if one.is_dated else math.inf
        for group, text in one.said.numbered.items():
            earlier, key = [old.numbered.get(group, b"") for old in one.before], (url.origin, group)
            if text in earlier or len(self._sections.get(key, ())) >= _SECTIONS:
                continue
            known = _split(without_stamps(b",".join(earlier)))
            if not (numbers := set(self._numbers(url, text, one.is_dated)) - known - echo):
                continue
            if len(numbers) > 1 or not _has_risen(numbers.pop(), known, most):
                return News.SOME
            if one.is_dated:
                directions = self._directions.get(key) or self._directions.put(key, set())
                directions.add(_order(url) > _order(one.parent or url))
                news = news if len(directions) == 2 else News.DOUBTFUL
        return news

    def _numbers(self, url: Url, text: bytes, is_dated: bool) -> Iterator[bytes]:
        """Those that are no part of a date."""
        clauses = [clause.split() for clause in without_stamps(text).split(b",")]
        is_grid = sum(_is_small(word) for words in clauses for word in words) >= _WEEK
        for words in clauses:
            names_date = any(
                (url.origin, word) in self._date_words or _YEAR.match(word) for word in words
            )
            for word in filter(has_digit, words):
                is_date = (is_grid or names_date) and _is_small(word)
                if not (is_dated and (is_date or _is_near_year(word, url))):
                    yield word


def _date_words(page: Page) -> set[bytes]:
    """The words of dates that are written out, and of short labels of links to dates."""
    texts = [text for text in page.texts.values() if _YEAR.search(text)]
    lines = [_split(line) for text in texts for line in _WRITTEN_DATE.findall(text)]
    labels = [_split(cut(a.label)) for href, a in page.anchors.items() if DATE in template(href)]
    words = set[bytes]().union(
        *(line for line in lines if len(line) <= _DATE_LINE),
        *(label for label in labels if len(label) <= _DATE_LABEL),
    )
    return {word for word in words if len(word) < 40 and not has_digit(word)}


def _leads_elsewhere(url: Url, page: Page, words: set[bytes]) -> bool:
    """Whether a link with one of these words is more than the next step of growth."""
    unexplained = set(words)  # what stays is the hash of more links than are remembered
    for href in page.anchors:
        if own := words & _link_words([href], is_dated=False):
            unexplained -= own
            try:
                address = urljoin(url.text, href).partition("#")[0]
            except ValueError:
                continue
            has_query = url.pairs and all("=".join(pair) in address for pair in url.pairs[:50])
            if not (has_query or insertion(url.text, address)):
                return True
    return bool(unexplained)


def _is_whole(word: bytes) -> bool:
    return word.isdigit() and len(word) < 10


def _is_small(word: bytes) -> bool:
    """As a day, a month or a week is numbered, perhaps with an ending as in "4th"."""
    found = re.fullmatch(rb"(\d\d?)(?:[a-z]{0,2}|[.:]\d\d?)", word)
    return bool(found and int(found[1]) <= _LAST_WEEK)


def _is_near_year(word: bytes, url: Url) -> bool:
    """As in a list of years to choose from."""
    years = re.findall(r"(?:1[5-9]|2\d)\d\d", url.target) if _YEAR.match(word) else ()
    return any(abs(int(word) - int(year)) <= 10 for year in years)


def _has_risen(number: bytes, known: set[bytes], most: float) -> bool:
    earlier = [int(word) for word in known if _is_whole(word)]
    is_lone = _is_whole(number) and len(earlier) <= 2  # one from each earlier page
    return is_lone and any(0 < int(number) - one < most for one in earlier)


def _order(url: Url) -> list[int]:
    """Later dates come later, wherever in the URL the year stands."""
    numbers = [int(number) for number in re.findall(r"\d{1,13}", url.target[:2100])]
    return sorted(numbers, key=lambda number: number < 1000)
