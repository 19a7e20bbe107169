"""Reach a verdict on a page. `docs/adaptive.md` says what each one means."""

from __future__ import annotations

from typing import NamedTuple

from .._text import noise
from .._text.facts import COMBINATION, FRAME, fact
from .._text.reading import Page
from .._urls.canonical import Url
from .copies import Copies
from .links import Link
from .novelty import OWN_WORDS, Novelty, compare
from .survey import DISTINCT, DRY, FRUITFUL, NAMED, SLIGHT, Survey, days_of
from .tickers import Tickers
from .titles import Titles

PARAGRAPH = 50  # new words that are never slight
_LIST = 3  # and new link labels
_CAPTION = 5  # new words that a copy of a known page may put around it
_LONGEST_COUNT = 1000  # pages in a chain that say nothing but their own number


class Standing(NamedTuple):
    """What was known of a link before its page was read."""

    link: Link
    level: int
    names: list[str]  # that no fetched URL had
    is_listed: bool
    is_titled: bool
    is_stray: bool
    is_respelled: bool
    is_proven: bool
    is_titled_item: bool  # among the links with several parameters

    @classmethod
    def of(cls, link: Link, survey: Survey) -> Standing:
        url = link.url
        return cls(
            link,
            level := survey.level(url),
            survey.fresh_names(url),
            survey.is_listed(link),
            survey.is_titled(url),
            survey.is_stray(link),
            survey.is_respelled(url),
            survey.is_proven(link),
            level > 1 and survey.is_titled_item(link),
        )

    def is_expected(self, is_step: bool) -> bool:
        """A real page should come."""
        return self.is_listed or self.is_proven if self.level == 0 else is_step and self.is_proven


class Examiner:
    def __init__(self, survey: Survey, tickers: Tickers) -> None:
        self._survey = survey
        self._ledger = survey.ledger
        self._tickers = tickers
        self._titles = Titles(survey)
        self.copies = Copies(survey)

    def examine(
        self, known: Standing, final: Url, page: Page, first: str | None
    ) -> tuple[int, Novelty]:
        """Also teaches the ledger what the page said, and which names it stands for. `first` is
        the earlier page that it repeats, if any.
        """
        link, url = known.link, known.link.url
        labels = self._titles.read(final, page)
        found = compare(self._ledger, self._tickers, final, page, known.level, labels)
        is_combination = self._is_new_combination(known, page, found)
        found.details += is_combination and not found.news
        if known.level:
            self.copies.discount_frame(url, found)
        found.says_missing = self._says_missing(link, page, found)
        is_data = is_combination and page.is_data
        verdict = FRUITFUL if is_data else self._verdict(known, found, first)

        is_titled = known.is_titled and verdict in (FRUITFUL, DISTINCT) and link.parent is not None
        is_own_page = known.level == 0 and found.words >= PARAGRAPH
        self._survey.fetched(url, is_own_page=is_own_page, is_titled=is_titled)
        self.copies.claim(url, known.names, found)
        if is_titled:
            self.copies.claim_as_titled(url, found)
        return verdict, found

    def _says_missing(self, link: Link, page: Page, found: Novelty) -> bool:
        """Words that a real page has had too are part of the site's frame."""
        keys = [fact(clause, FRAME) for clause in noise.words_of_missing(page)]
        if link.parent is None or found.words >= PARAGRAPH:
            for key in keys:
                self._ledger.learn_once(key)
        return not found.details and any(key not in self._ledger.facts for key in keys)

    def _is_new_combination(self, known: Standing, page: Page, found: Novelty) -> bool:
        """In a series, known numbers in a new combination are news. In rows of known items,
        as filters and suggestions give them, they are not.
        """
        link, survey = known.link, self._survey
        if len(found.figures) < 2:
            return False
        if page.is_data:
            is_series = known.level <= 1 or bool(known.names) or survey.may_walk(link)
        else:
            is_step = len(link.url.pairs) <= 1 and survey.steps(link) is not None
            is_series = is_step and not found.has_rows
        figures = found.figures if page.is_data else sorted(found.figures)
        return is_series and self._ledger.learn_once(fact(b"\0".join(figures), COMBINATION))

    def _verdict(self, known: Standing, found: Novelty, first: str | None) -> int:
        link, level = known.link, known.level
        if link.parent is None:
            return FRUITFUL if found.news else NAMED if level else DISTINCT
        is_another_view = level == 0 and self._is_another_view(known, found)
        if found.says_missing and not found.text and not self._is_next(link):
            return DRY  # whatever it suggests instead
        if found.news:
            return SLIGHT if is_another_view or self._is_slight(known, found) else FRUITFUL
        if level == 0 and found.own_numbers and self._counts_on(link):
            return NAMED
        if first and known.is_titled and known.is_listed and level <= 1:
            # A permalink may have brought the text before the page with the title.
            return DRY if self._survey.is_titled(self._survey.parse(first)) else NAMED
        if first or is_another_view:
            return DRY
        # With nothing new, it may still be some item's own page.
        if level == 0 and found.own_words >= OWN_WORDS:
            return DISTINCT
        if level == 0 and known.names and known.is_proven and self._is_item_of_a_listing(link):
            return NAMED
        if known.is_titled_item and self._is_first_with_a_title(link, found):
            return DISTINCT
        if not known.is_listed or (level and self.copies.is_copy(link, found)):
            return DRY
        parameters = len(link.url.pairs)
        has_substance = found.differences or (found.rare and parameters <= 2)
        return NAMED if parameters <= 1 or level == 0 or has_substance else DRY

    def _is_another_view(self, known: Standing, found: Novelty) -> bool:
        """Whether a plain page is known not to be its subject's own."""
        url, copies = known.link.url, self.copies
        repeats_its_family = copies.repeats_its_family(url, found)
        # A hash makes every view of a page look listed, and each view prints ids of its own.
        if self._survey.shape(url).short and not known.is_titled:
            is_bare = found.words <= _CAPTION and found.details + found.labels <= 1
            if is_bare and copies.shows_a_titled_page(url, found):
                return True
        if found.news or known.is_listed:
            return False
        if repeats_its_family or known.is_titled:
            return repeats_its_family
        return self._survey.names_a_titled_page(url) or copies.shows_a_titled_page(url, found)

    def _is_first_with_a_title(self, link: Link, found: Novelty) -> bool:
        """A listing, a feed or a diff has brought its text before."""
        copies = self.copies
        is_view = copies.is_copy(link, found) or copies.shows_a_titled_page(link.url, found)
        return len(found.rare) > 1 and not is_view

    def _is_item_of_a_listing(self, link: Link) -> bool:
        """Even of a dry one, as a filtered listing is."""
        shape = self._survey.shape
        return link.parent is not None and shape(link.parent).section != shape(link.url).section

    def _is_next(self, link: Link) -> bool:
        """A step from a good page, to the number after or before."""
        survey = self._survey
        if link.parent is None or survey.steps(link) != 0:
            return False
        ids = survey.shape(link.url).ids ^ survey.shape(link.parent).ids
        changed = sorted(int(number[:18]) for number in ids)
        return changed == [2] or (len(changed) == 2 and changed[1] - changed[0] == 1)

    def _counts_on(self, link: Link) -> bool:
        """The next in a chain whose pages have only ever differed in their own number."""
        survey, shape = self._survey, self._survey.shape(link.url)
        if shape.date or not self._is_next(link):
            return False
        has_said_more = survey.record(link, shape.walk).good > 2
        return not has_said_more and survey.record(link, survey.kind(link)).good < _LONGEST_COUNT

    def _is_slight(self, known: Standing, found: Novelty) -> bool:
        """A view of a known page, such as its history, that adds little to it."""
        survey, link, level = self._survey, known.link, known.level
        total, squares = self._ledger.notes.get("words", (0, 0))
        if level == 0:
            words = min(found.words, 400)
            self._ledger.step("note", "words", [total + words, squares + words * words])
            # There are too few small numbers for them to keep a kind of page alive.
            is_aside = not known.is_listed and survey.steps(link) is None
            return is_aside and found.news == found.counts == 1 and not found.own_words
        usual = squares / (total or 1)  # the size of the page that a word usually comes on
        if found.labels >= _LIST or found.words >= min(usual / 3, PARAGRAPH) > 0:
            return False
        is_step = survey.may_walk(link)
        if found.is_mostly_old:
            return not (is_step and found.text)
        shape = survey.shape(link.url)
        is_small_view = level > 1 and not (shape.ids or shape.date or found.words >= usual / 3)
        if is_small_view and survey.is_about_a_page(link.url):
            return True  # figures about a page, such as its size
        is_aside = bool(found.text) and not is_step and not (known.is_listed and level == 1)
        return is_aside and found.words < usual / 3 and not known.names

    def is_busy_month(self, link: Link, found: Novelty) -> bool:
        """A month whose events were first read on a week's page is not an empty step: only
        months are long enough to cross a gap of years.
        """
        survey, shape = self._survey, self._survey.shape(link.url)
        if not (shape.date and link.parent):
            return False
        if shape.date == survey.shape(link.parent).date:
            return False
        if days_of(shape.walk) in self._ledger.notes:
            return False
        prefix = shape.walk.encode(errors="replace")
        return sum(self._ledger.learn_once(fact(prefix + key)) for key in found.rare) > 0
