"""Learn from a response: enter the verdict on the page in the records of its traits."""

from __future__ import annotations

from typing import NamedTuple

from .._text.facts import ITEM, SPARED, fact, text_fact
from .._text.reading import Page
from .._urls.canonical import Url
from .links import Link
from .novelty import Novelty
from .repeats import Repeats
from .survey import (
    CROWD,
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
from .verdicts import PARAGRAPH, Examiner, Standing
from .walls import Walls

# How much a page counts against its traits, where that is less than a dry page's 1.
_SLIGHT_WEIGHT = 1 / 2
_MISSING_WEIGHT = 1 / 8  # a 404 among listed ids, which are often sparse
_OUTAGE = range(8, 500)  # equal answers in a row that look like an outage, and count for nothing

_VARIED = 8  # good pages
_CREDIT = 14  # dry pages that a whole new text makes up for, as where few pages are translated
_ANCESTORS = 8  # dry pages that are credited for leading to a good one
_NAMES = {FRUITFUL: "fruitful", DISTINCT: "distinct", NAMED: "distinct", SLIGHT: "slight"}


class Outcome(NamedTuple):
    verdict: str
    news: int = 0
    repeats: str | None = None  # the earlier page with this content
    wall: str | None = None  # which login or challenge page came where a real one was expected
    is_step: bool = False  # more pages may hang on this one
    is_rich: bool = False  # it has a whole new text


class Pupil:
    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        self._ledger = survey.ledger
        self._repeats = Repeats(survey)
        self._examiner = Examiner(survey, self._repeats.tickers)
        self.walls = Walls(survey)
        self._run = ("", 0)

    @property
    def size(self) -> int:
        return self._repeats.size + self._examiner.copies.size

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
        known = Standing.of(link := survey.sponsored(link), survey)
        if by_items:  # a parent is dry until its links have been followed
            known = known._replace(is_stray=False, is_respelled=False)
        self._ledger.forget("@" + url.text)
        mark, first = self._repeats.look_up(final, page, status)
        verdict, found = FAILED, Novelty()
        if status < 300:
            verdict, found = self._examiner.examine(known, final, page, first)
        is_step = survey.steps(link) == 0
        is_wall = known.is_expected(is_step) and self.walls.is_one(final, page, status, found)
        if is_wall:
            # Its ids are too rare to be known as such, so only its wording counts.
            mark = mark if status >= 300 else str(page.wording)
            verdict = verdict if found.news else min(verdict, DRY)
            self.walls.met()
        elif verdict == FRUITFUL:
            self.walls.passed()
        self._run = (mark, self._run[1] + 1 if mark == self._run[0] else 1)
        verdict = min(verdict, DRY) if by_items else verdict

        wall, is_rich = mark if is_wall else None, found.words >= PARAGRAPH
        outcome = Outcome(_NAMES.get(verdict, "dry"), found.news, first, wall, is_step, is_rich)
        if survey.has_answered(url) and verdict != FRUITFUL:
            return outcome._replace(verdict="revisit")  # no news, and no mark against it either
        is_redirect = status in range(300, 400) and not is_wall
        is_parent_again = link.parent is not None and first == link.parent.text
        may_be_outage = is_wall or not (by_items or is_parent_again or is_redirect)
        is_missing = found.says_missing or status in (404, 410) or self._is_alike(link, first)
        if is_redirect:
            is_missing = final.target == "/" or known.is_proven
        self._count_habits(known, verdict)
        self._count(known, verdict, found, self._weight(known, verdict, may_be_outage, is_missing))
        if final.text != url.text and final.netloc == url.netloc and not survey.has_answered(final):
            survey.set_verdict(final, survey.verdict(url) or 0)
        return outcome

    def _is_alike(self, link: Link, first: str | None) -> bool:
        """It equals another of a kind that has many different pages, as "In stock: 3" may."""
        survey = self._survey
        if first is None or survey.record(link, kind := survey.kind(link)).good < _VARIED:
            return False
        return kind == survey.kind(Link(survey.parse(first)))

    def _count_habits(self, known: Standing, verdict: int) -> None:
        link, survey = known.link, self._survey
        is_crowd = known.level > 1 and not (known.names and known.is_listed)
        if is_crowd and not survey.may_walk(link):
            self._count_habit(link, CROWD, verdict > SLIGHT)
        if known.is_titled_item and verdict != FRUITFUL:
            self._count_habit(link, survey.titled_items(link), verdict == DISTINCT)
        if known.is_stray:
            self._count_habit(link, survey.strays(link), verdict > DRY)
        if known.is_respelled:
            self._count_habit(link, survey.respellings(link), verdict == FRUITFUL)

    def _count_habit(self, link: Link, trait: str, is_good: bool) -> None:
        self._ledger.step("good" if is_good else "dry", link.callback + trait, int(not is_good))

    def _weight(
        self, known: Standing, verdict: int, may_be_outage: bool, is_missing: bool
    ) -> float:
        """How much a page with no merit counts against its traits."""
        if known.is_respelled or (known.is_stray and known.is_proven):
            return 0  # a record of its own has the blame
        is_vouched_for = known.is_listed and self._survey.is_good(known.link.parent)
        is_expected = (is_vouched_for or known.is_proven) and not known.is_stray
        if is_expected and may_be_outage and self._run[1] in _OUTAGE:
            return 0
        if known.is_listed and known.level <= 1 and is_missing:
            return _MISSING_WEIGHT
        return _SLIGHT_WEIGHT if verdict == SLIGHT else 1

    def _count(self, known: Standing, verdict: int, found: Novelty, weight: float) -> None:
        link, level = known.link, known.level
        if verdict == FRUITFUL:
            is_view = level <= 1 and not known.is_listed
            is_rich = is_view and found.words >= PARAGRAPH and self._has_been_good(link)
            self._count_good(link.url, link.callback, _CREDIT if is_rich else 0)
            if level == 0 and link.url.pairs:
                self._spare(link.url, link.callback)
            if level <= known.is_listed:
                self._credit_ancestors(link)
        elif verdict in (DISTINCT, NAMED):
            self._count_distinct(link, verdict, level)
        else:
            self._count_dry(link, verdict, weight)
        if verdict in (DRY, SLIGHT) and self._examiner.is_busy_month(link, found):
            self._count_step(link.url, link.callback)
            self._survey.set_verdict(link.url, SLIGHT)

    def _has_been_good(self, link: Link) -> bool:
        """The first page of a kind brings the words of its frame, and shows nothing by that."""
        shape = self._survey.shape(link.url)
        traits = (shape.section, *(trait for trait in shape.traits if trait.endswith("&**")))
        return all(self._survey.record(link, trait).good for trait in traits)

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

    def _count_good(self, url: Url, callback: str, credit: int = 0) -> None:
        shape = self._survey.shape(url)
        self._survey.set_verdict(url, FRUITFUL)
        for trait in shape.traits:
            self._ledger.step("good", callback + trait, credit)
        if shape.ids or shape.date:
            self._count_step(url, callback)

    def _count_step(self, url: Url, callback: str) -> None:
        shape, notes = self._survey.shape(url), self._ledger.notes
        self._ledger.step("good", callback + shape.walk)
        if shape.date and self._ledger.record(callback + shape.walk).good >= 2:
            proven = notes.get(calendar_of(url))
            if proven is None or (days_of(proven) in notes and days_of(shape.walk) not in notes):
                self._ledger.step("note", calendar_of(url), shape.walk)

    def _spare(self, url: Url, callback: str) -> None:
        """No exported rule may cover a page of its own, or a page that leads to one."""
        if self._ledger.learn_once(text_fact(url.text, SPARED)):
            for trait in self._survey.shape(url).traits:
                self._ledger.step("spared", callback + trait)

    def _credit_ancestors(self, link: Link) -> None:
        ancestor = link.parent
        if ancestor and ancestor.pairs:
            self._spare(ancestor, link.callback)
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
        return self._ledger.learn_once(fact(description, ITEM))
