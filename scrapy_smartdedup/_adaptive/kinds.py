"""Which links are owed a fetch, and which kinds of link have had their chance."""

from __future__ import annotations

from math import ceil, inf
from typing import NamedTuple
from zlib import crc32

from .._urls.canonical import Url
from .ledger import FETCHED, PAID, Ledger, fact, url_key
from .links import (
    COMPOSED,
    ITEM,
    MENU,
    NEXT,
    OWN_PAGE,
    STEP,
    UNTITLED,
    VIEW,
    Link,
    Position,
    parts_of,
    position_of,
    values_of,
)
from .mazes import Mazes
from .patterns import pattern_of, widened
from .precedents import Precedents

MAIN, ASIDE = "+", "-"

# Dry pages in a row after which a kind is parked.
PATIENCE = {
    ITEM + MAIN: 20,
    STEP + MAIN: 36,  # three years of empty months
    VIEW + MAIN: 3,
    ITEM + ASIDE: 8,
    STEP + ASIDE: 4,
    VIEW + ASIDE: 3,
    COMPOSED + MAIN: 100,
}
# Dry pages in a row from one place, after which its untried kinds get a fifth of their patience.
DRY_PLACE = {VIEW: 12, ITEM: 40, STEP: 150}
MAX_PENDING = 8  # requests in flight, of a kind that is not paying
FEW = 100  # parked links that cost little to judge again
_TURNS = {ITEM: 0, MENU: 0, NEXT: 1, STEP: 1, VIEW: 2}
_SIZES = 12  # ranks for the lengths of URLs
DISOWNED = 20  # dry pages in a row that the site disowns, after which a title promises nothing
COMPOSED_CHAIN = 3  # dry pages, each composed on the one before, that are not yet a chain
COMMON = 6  # different URLs under one label, after which it names a control and not a page


class Case(NamedTuple):
    """A link as the evidence stands now."""

    kind: str  # its role, MAIN or ASIDE, its place, and what else tells it apart
    position: Position
    promise: str  # which guarantee covers it, if any
    is_made_up: bool = False
    peers: str = ""  # the kind whose pages it must not repeat, if that is not its own

    @property
    def role(self) -> str:
        return self.kind[0]

    @property
    def is_main(self) -> bool:
        return self.kind[1] == MAIN or bool(self.promise)


def place_of(kind: str) -> str:
    return kind[2:].partition(".")[0]


class Kinds:
    __slots__ = ("_ledger", "_mazes", "precedents")

    def __init__(self, ledger: Ledger, mazes: Mazes) -> None:
        self._ledger, self._mazes = ledger, mazes
        self.precedents = Precedents(ledger)

    def count_label(self, at: Position, url: Url) -> None:
        self._ledger.facts.count_distinct(fact(f"label {at.label} {at.place}"), url.text, COMMON)

    def lists_first(self, listing: str, folder: Url) -> bool:
        """Whether no other folder has held just these names, as one in a loop of links would."""
        paths = [folder.path, *(one for one in values_of(folder) if "/" in one)]
        facts, mark = self._ledger.facts, crc32(" ".join(paths).encode()) % 255 + 1
        key = fact(f"listing {listing} {[*dict(folder.pairs)]}")
        if (first := facts.get(key)) is None:
            facts.put(key, mark)
        return first in (None, mark)

    def _is_common(self, at: Position) -> bool:
        return self._ledger.facts.distinct(fact(f"label {at.label} {at.place}")) >= COMMON

    def case(self, link: Link, url: Url) -> Case:
        """`url` is the link's, without its idle parts."""
        at = position_of(link.place) or _by_spelling(url)
        if link.parent is None:
            return Case(f"{ITEM}{MAIN}start.{crc32(link.callback.encode()):x}", at, "start")
        if at.gap and self._ledger.urls.get(url_key(link.parent.text)) == PAID:
            at = at._replace(gap=0, is_aside=at.is_aside and at.parent_kind[:1] == VIEW)
        if at.role == COMPOSED:
            kind = f"{COMPOSED}{MAIN}.{crc32(link.callback.encode()):x}"
            return Case(kind, at, "composed" if at.gap < COMPOSED_CHAIN else "")
        is_under = url.path.startswith(link.parent.path.rstrip("/"))
        if at.role in (VIEW, MENU, STEP) and is_under and self.precedents.is_pager(at):
            at = at._replace(role=NEXT, shape="+")
        is_made_up = at.is_on_missing or self._mazes.makes_up(url, link.parent, at)
        plainest = at.label and (self._ledger.facts.get(fact("title " + at.label)) or 256)
        promise = ""
        if at.role == NEXT and not at.gap:
            promise = "next"
        elif at.shape == UNTITLED:  # no new title can vouch for it
            promise = "folder"
        elif plainest and _size(url) < plainest:  # the title may have led to a view of its page
            promise = "title"
        role, control = at.role, at.shape
        if role == NEXT:
            role = STEP
        elif at.label and self._is_common(at):
            role, control = VIEW if role == MENU else role, at.label
        elif role == MENU:
            is_view = plainest and plainest < _size(url) and not at.shape
            role, control = VIEW if is_view else ITEM, ""
        is_aside = at.is_aside and not self.precedents.is_walked(at)
        line, control = (ASIDE, "") if is_made_up or is_aside else (MAIN, control)
        kind = _kind(role + line, at, link, control)
        is_doubted = (role == ITEM and is_aside) or (role != STEP and self.room(kind) <= 0)
        if is_made_up or (promise == "title" and self._ledger.record(kind).disowned >= DISOWNED):
            promise = ""
        elif is_doubted and not promise and (family := self.precedents.family(url)):
            # An item may stand alone on its page, or in a filtered list, and look like junk there.
            its_kind = _kind(ITEM + MAIN, at, link, family)
            if self.room(its_kind) > 0:
                # Each revision of a folder founds a family, so a known text pays once for all.
                peers = _kind(ITEM + MAIN, at, link, "")
                return Case(its_kind, at._replace(shape=OWN_PAGE), "", peers=peers)
        return Case(kind, at, promise, is_made_up)

    def rank(self, link: Link, url: Url) -> int:
        at = position_of(link.place)
        if at is None or at.role == COMPOSED:
            return 0
        role = VIEW if at.role == MENU and at.label and self._is_common(at) else at.role
        return _SIZES * (_TURNS[role] + 3 * at.is_aside) + min(_size(url), _SIZES - 1)

    def _is_new_title(self, at: Position, url: Url) -> bool:
        """A title may have led to a view of its page, so a plainer URL is owed a fetch as well."""
        return _size(url) < (self._ledger.facts.get(fact("title " + at.label)) or 256)

    def is_owed(self, case: Case) -> bool:
        """Whether it is to be fetched though its twin, which stood in some view, would not be."""
        if case.promise:
            return True
        if case.kind[:2] == STEP + MAIN:
            return self.room(case.kind) > 0
        record = self._ledger.record(case.kind)
        return case.kind[:2] == ITEM + MAIN and record.paid >= COMMON and record.dry <= 0

    def claim(self, case: Case, url: Url) -> bool:
        """A title vouches for one duplicate only, though it may wait a while to be followed."""
        key = fact(f"claim {case.position.label} {_size(url)}")
        return case.promise != "title" or self._ledger.facts.add([key]) == [None]

    def follow(self, case: Case, url: Url) -> None:
        at = case.position
        if at.label and self._is_new_title(at, url):
            self._ledger.facts.put(fact("title " + at.label), _size(url))
        if case.kind[1] == MAIN:
            self.precedents.note_walk(at)

    def room(self, kind: str) -> float:
        """How many more dry pages the kind may have."""
        record, patience = self._ledger.record(kind), PATIENCE.get(kind[:2], 0)
        if not record.paid and self._ledger.record(kind[:1] + place_of(kind)).dry >= DRY_PLACE.get(
            kind[:1], inf
        ):
            patience = ceil(patience / 5)
        return patience - record.dry

    def is_open(self, kind: str, parked: int) -> bool:
        """Whether its parked links are all to be judged again, as samples would not settle it."""
        record, room = self._ledger.record(kind), self.room(kind)
        is_trying = parked > FEW and record.dry > 0 and record.samples <= record.dry + MAX_PENDING
        return room > 0 and not is_trying

    def tries(self, kind: str, parked: int) -> int:
        """How many of its parked links to fetch now, to use up its patience."""
        if (count := min(ceil(self.room(kind)), parked, MAX_PENDING)) > 0:
            self._ledger.count(kind, samples=count)
        return count

    def count(self, case: Case, **increases: float) -> None:
        self._ledger.count(case.kind, **increases)
        if case.role in DRY_PLACE and not case.promise:
            self._ledger.count(case.role + case.position.place, **increases)

    def credit_parent(self, case: Case, parent: Url, *, has_news: bool) -> None:
        """A dry page pays after all when it leads to an item. For a view, that must bring news."""
        at, ledger = case.position, self._ledger
        is_earned = case.role in (ITEM, COMPOSED) and (
            has_news
            or (at.parent_kind[:1] != VIEW and (case.promise or at.parent_kind[1:2] == MAIN))
        )
        if at.gap and is_earned and ledger.urls.get(key := url_key(parent.text)) == FETCHED:
            ledger.urls.put(key, PAID)
            ledger.count(at.parent_kind, paid=1)

    def pattern(self, kind: str, link: Link | None = None) -> str | None:
        """Of the members that were fetched or parked, the link included."""
        known: str | None = self._ledger.notes.get("= " + kind)
        if link and known != (own := link.callback + pattern_of(link.url)):
            start = len(link.callback)
            both = widened(known[start:], own[start:]) if known else "/**"
            # An odd member must not make it cover the whole site. The last members are samples.
            known = own if both.startswith("/**") else link.callback + both
            self._ledger.note("= " + kind, known)
        return known


def _kind(role_and_line: str, at: Position, link: Link, control: str) -> str:
    return f"{role_and_line}{at.place}.{crc32(f'{link.callback}{control}'.encode()):x}"


def _size(url: Url) -> int:
    return min(len(parts_of(url)) + 1, 255)


def _by_spelling(url: Url) -> Position:
    """For a link whose page is not known, such as one that version 1 stored."""
    names = " ".join(
        [url.path.split("/")[1:][0] if url.path.count("/") > 1 else "", *dict(url.pairs)]
    )
    return Position(ITEM, f"{crc32(names.encode(errors='replace')):x}")
