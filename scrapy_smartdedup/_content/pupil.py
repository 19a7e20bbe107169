"""Learn from a response: reach a verdict on the page, and enter it in the records of its traits."""

from __future__ import annotations

import re
from typing import NamedTuple
from urllib.parse import unquote_plus

from .._urls.canonical import Url
from . import noise
from .copies import Copies
from .judge import CROWD, STRAYS
from .ledger import fact
from .links import Link
from .novelty import Novelty, compare
from .reading import Page
from .repeats import Repeats
from .survey import (
    DISTINCT,
    DRY,
    FAILED,
    FRUITFUL,
    GAP,
    NAMED,
    SLIGHT,
    Survey,
    calendar_of,
    days_of,
)

# How much a page counts against its traits, where that is less than a dry page's 1.
_SLIGHT_WEIGHT = 1 / 2
_MISSING_WEIGHT = 1 / 8  # a 404 among listed ids, which are often sparse
_WALL = range(8, 500)  # equal answers in a row that look like an outage, and count for nothing

_PARAGRAPH = 50  # new words that are never slight
_LIST = 3  # and new link labels
_OWN_WORDS = 4  # of rare text, that make a plain page worth having though it is not the first
_ANCESTORS = 8  # dry pages that are credited for leading to a good one
_ITEM = 21  # a salt
_NAMES = {FRUITFUL: "fruitful", DISTINCT: "distinct", NAMED: "distinct", SLIGHT: "slight"}


class Outcome(NamedTuple):
    verdict: str
    news: int = 0
    repeats: str | None = None  # the earlier page with this content
    fingerprint: str = ""
    may_be_wall: bool = False  # a login or challenge page where a real one was expected


class Pupil:
    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        self._ledger = survey.ledger
        self._repeats = Repeats(survey)
        self._copies = Copies(survey)
        self._run = ("", 0)

    @property
    def size(self) -> int:
        return self._repeats.size + self._copies.size

    def observe(
        self,
        link: Link,
        page: Page,
        status: int = 200,
        *,
        final: Url | None = None,
        by_items: bool = False,
    ) -> Outcome:
        """With `by_items`, every page is dry until `credit` says otherwise."""
        survey, url, final = self._survey, link.url, final or link.url
        self._ledger.make_room()
        link = survey.sponsored(link)
        self._ledger.forget("@" + url.text)
        level, is_listed, names = survey.level(url), survey.is_listed(link), survey.fresh_names(url)
        is_stray = not by_items and survey.is_stray(link)
        mark, first = self._repeats.look_up(final, page, status)
        self._run = (mark, self._run[1] + 1 if mark == self._run[0] else 1)

        found, verdict = Novelty(), FAILED
        if status < 300:
            found = compare(self._ledger, self._repeats.tickers, final, page, level)
            if level:
                self._copies.discount_frame(url, found)
            verdict = self._verdict(link, found, level, is_listed, is_repeat=first is not None)
            verdict = DRY if by_items else verdict
            survey.fetched(url, names, is_own_page=level == 0 and found.words >= _PARAGRAPH)
            self._copies.claim(url, names, found)

        own = link.callback + survey.shape(url).own[0]
        is_expected = is_listed or self._ledger.record(own).good >= 2
        may_be_wall = is_expected and level == 0 and _looks_like_wall(final, page, status)
        is_parent_again = link.parent is not None and first == link.parent.text
        is_no_outage = is_parent_again or (status in range(300, 400) and not may_be_wall)
        outcome = Outcome(_NAMES.get(verdict, "dry"), found.news, first, mark, may_be_wall)
        if survey.has_answered(url) and verdict != FRUITFUL:
            return outcome._replace(verdict="revisit")  # no news, and no mark against it either
        if level > 1 and not survey.may_walk(link) and not (names and is_listed):
            self._ledger.step("good" if verdict > SLIGHT else "dry", link.callback + CROWD, 1)
        if is_stray:
            self._ledger.step("good" if verdict > DRY else "dry", link.callback + STRAYS, 1)

        if verdict == FRUITFUL:
            self._count_good(url, link.callback)
            # No exported rule may cover a page of its own, even the only good one of its trait.
            for trait in survey.shape(url).traits if level == 0 and url.pairs else ():
                self._ledger.step("spared", link.callback + trait)
            if level <= is_listed:
                self._credit_ancestors(link)
        elif verdict in (DISTINCT, NAMED):
            self._count_distinct(link, verdict, level)
        elif is_expected and self._run[1] in _WALL and not (by_items or is_no_outage):
            self._count_dry(link, verdict, 0)
        elif is_listed and level <= 1 and status in (404, 410):
            self._count_dry(link, verdict, _MISSING_WEIGHT)
        else:
            self._count_dry(link, verdict, _SLIGHT_WEIGHT if verdict == SLIGHT else 1)
        if verdict in (DRY, SLIGHT) and self._is_busy_month(link, found):
            self._ledger.step("good", link.callback + survey.shape(url).walk)
            survey.set_verdict(url, SLIGHT)
        if may_be_wall:
            self._ledger.step("note", "wall " + own, self._ledger.record(own).good)
        if final.text != url.text and final.netloc == url.netloc and not survey.has_answered(final):
            survey.set_verdict(final, survey.verdict(url) or 0)
        return outcome

    def _verdict(
        self, link: Link, found: Novelty, level: int, is_listed: bool, is_repeat: bool
    ) -> int:
        if link.parent is None:
            return FRUITFUL if found.news else NAMED if self._survey.level(link.url) else DISTINCT
        if found.news:
            return SLIGHT if self._is_slight(link, found, level, is_listed) else FRUITFUL
        if is_repeat:
            return DRY
        # With nothing new, it may still be some item's own page.
        if level == 0 and found.own_words >= _OWN_WORDS:
            return DISTINCT
        if not is_listed or (level and self._copies.is_copy(link, found)):
            return DRY
        parameters = len(link.url.pairs)
        has_substance = found.differences or (found.rare and parameters <= 2)
        return NAMED if parameters <= 1 or has_substance else DRY

    def _is_slight(self, link: Link, found: Novelty, level: int, is_listed: bool) -> bool:
        """A view of a known page, such as its history, that adds little to it."""
        total, squares = self._ledger.notes.get("words", (0, 0))
        if level == 0:
            words = min(found.words, 400)
            self._ledger.step("note", "words", [total + words, squares + words * words])
            # There are too few small numbers for them to keep a kind of page alive.
            is_aside = not is_listed and self._survey.steps(link) is None
            return is_aside and found.news == found.counts == 1 and not found.own_words
        usual = squares / (total or 1)  # the size of the page that a word usually comes on
        if found.labels >= _LIST or found.words >= min(usual / 3, _PARAGRAPH) > 0:
            return False
        is_step = self._survey.may_walk(link)
        if found.is_mostly_old:
            return not (found.text and is_step)
        shape = self._survey.shape(link.url)
        if level > 1 and not (shape.ids or shape.date or found.words >= usual / 3):
            values = (unquote_plus(value).lower().replace(" ", "_") for _, value in link.url.pairs)
            if any(map(self._survey.has_own_page, values)):
                return True  # figures about a page, such as its size
        is_aside = bool(found.text) and not is_step and not (is_listed and level == 1)
        return is_aside and found.words < usual / 3 and not self._survey.fresh_names(link.url)

    def _is_busy_month(self, link: Link, found: Novelty) -> bool:
        """A month whose events were first read on a week's page is not an empty step: only
        months are long enough to cross a gap of years.
        """
        survey, shape = self._survey, self._survey.shape(link.url)
        if not (shape.date and link.parent):
            return False
        if shape.date == (before := survey.shape(link.parent)).date:
            return False
        now, then = ({*re.findall(r"\d+", " ".join(one.date))} for one in (shape, before))
        if shape.family == before.family and any(len(n) == 2 and n > "12" for n in now - then):
            self._ledger.step("note", days_of(shape), True)
        if days_of(shape) in self._ledger.notes:
            return False
        prefix = shape.walk.encode(errors="replace")
        return sum(self._ledger.learn_once(fact(prefix + key)) for key in found.rare) > 0

    def _count_dry(self, link: Link, verdict: int, weight: float) -> None:
        shape, steps = self._survey.shape(link.url), self._survey.steps(link)
        for trait in (*shape.traits, shape.walk):
            self._ledger.step("dry", link.callback + trait, weight)
        if link.parent and verdict == DRY:
            self._ledger.step("note", "^" + link.url.text, [link.parent.text, link.callback])
        is_step = verdict == DRY and steps is not None
        self._survey.set_verdict(link.url, min((steps or 0) + 1, GAP) if is_step else verdict)

    def _count_distinct(self, link: Link, verdict: int, level: int) -> None:
        """It speaks for its own kind, and neither for nor against any other."""
        shape = self._survey.shape(link.url)
        for trait in shape.traits:
            is_own = trait in shape.own and level <= 1
            self._ledger.step("good" if is_own else "spared", link.callback + trait)
        self._survey.set_verdict(link.url, verdict)
        if verdict == NAMED and level <= 1:
            self._credit_ancestors(link)

    def _count_good(self, url: Url, callback: str) -> None:
        shape = self._survey.shape(url)
        self._survey.set_verdict(url, FRUITFUL)
        for trait in shape.traits:
            self._ledger.step("good", callback + trait)
        if shape.ids or shape.date:
            self._ledger.step("good", callback + shape.walk)
            if shape.date and self._ledger.record(callback + shape.walk).good == 3:
                self._ledger.step("note", calendar_of(url), True)

    def _credit_ancestors(self, link: Link) -> None:
        ancestor = link.parent
        for _ in range(_ANCESTORS):
            verdict = ancestor and self._survey.verdict(ancestor)
            if ancestor is None or not verdict or verdict in (FRUITFUL, DISTINCT, NAMED):
                return
            parent, callback = self._ledger.notes.get("^" + ancestor.text) or (None, "")
            self._ledger.forget("^" + ancestor.text)
            self._count_good(ancestor, callback)
            ancestor = self._survey.parse(parent) if parent else None

    def credit(self, link: Link) -> None:
        """The page was fruitful, whatever was thought of it before."""
        if self._survey.verdict(link.url) != FRUITFUL:
            self._count_good(link.url, link.callback)
            self._credit_ancestors(link)

    def is_new_item(self, description: bytes) -> bool:
        return self._ledger.learn_once(fact(description, _ITEM))


def _looks_like_wall(url: Url, page: Page, status: int) -> bool:
    if status in (401, 403):
        return True
    if status >= 300:
        return status < 400 and noise.sounds_like_wall(url.path.lower().encode())
    is_short = len(page.clauses) < 40
    return is_short and (page.asks_password or any(map(noise.sounds_like_wall, page.clauses)))
