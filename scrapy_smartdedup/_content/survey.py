"""What a site's ledger says about a link: how plain it is, who lists it, which walk it is on."""

from __future__ import annotations

from collections.abc import Callable
from zlib import crc32

from .._urls.canonical import Url
from .ledger import Ledger, Record, fact
from .links import Link
from .shapes import MAX_PARAMETERS, Shape

GAP = 36  # empty steps that a walk may cross
SPREAD = 6  # paths on which a parameter is seen, after which it is known not to pick a page

# What is remembered of a fetched page: one of these, or else its empty steps along a walk.
FRUITFUL = 255
DISTINCT = 254  # nothing new, but text that few pages have
SLIGHT = 253  # a view that adds a little to a known page
NAMED = 252  # nothing new, but listed under a name or number of its own
DRY = 251
FAILED = 250  # an error, or a redirect to a known page
_PAGE, _BARE, _NAME = 11, 12, 13  # salts


def _fact(text: str, salt: int) -> bytes:
    return fact(text.encode(errors="replace"), salt)


class Survey:
    def __init__(
        self, ledger: Ledger, shape: Callable[[Url], Shape], parse: Callable[[str], Url]
    ) -> None:
        self.ledger = ledger
        self.shape = shape
        self.parse = parse

    def record(self, link: Link, trait: str) -> Record:
        return self.ledger.record(link.callback + trait)

    def verdict(self, url: Url) -> int | None:
        return self.ledger.facts.get(_fact(url.text, _PAGE))

    def set_verdict(self, url: Url, verdict: int) -> None:
        self.ledger.learn(_fact(url.text, _PAGE), verdict)

    def has_answered(self, url: Url) -> bool:
        return self.verdict(url) not in (None, FAILED)

    def _is_good(self, parent: Url) -> bool:
        """A page that another site or worker has judged gets the benefit of the doubt."""
        verdict = self.verdict(parent)
        return verdict is None or verdict >= SLIGHT

    def found(self, url: Url) -> None:
        if not url.pairs:
            self.ledger.learn_once(_fact(url.text, _BARE))

    def has_own_page(self, name: str) -> bool:
        return self.ledger.facts.get(_fact(name, _NAME)) == 1

    def fetched(self, url: Url, names: list[str], *, is_own_page: bool) -> None:
        for name in names:
            self.ledger.learn(_fact(name, _NAME), is_own_page)
        for name, _ in url.pairs[:MAX_PARAMETERS]:
            paths, path = (
                self.ledger.notes.get("?" + name[:200], []),
                crc32(url.path.encode()) >> 12,
            )
            if len(paths) < SPREAD and path not in paths:
                self.ledger.step("note", "?" + name[:200], [*paths, path])

    def level(self, url: Url) -> int:
        """How many parameters vary the page. One picks it, unless its bare path is a page too."""
        if not url.pairs:
            return 0
        is_variant = _fact(url.origin + url.path, _BARE) in self.ledger.facts
        return len(url.pairs) - 1 + (is_variant or self._only_varies(url))

    def _only_varies(self, url: Url) -> bool:
        """Each of its parameters is at home on many paths, so none of them picks a page."""
        notes = self.ledger.notes
        return bool(url.pairs) and all(len(notes.get("?" + n, ())) >= SPREAD for n, _ in url.pairs)

    def fresh_names(self, url: Url) -> list[str]:
        facts = self.ledger.facts
        return [name for name in self.shape(url).names if _fact(name, _NAME) not in facts]

    def is_listed(self, link: Link) -> bool:
        """A good page, or a step of a listing, gave it a name or a number of its own."""
        if link.parent is None:
            return True
        if len(link.url.pairs) > 3 or self._only_varies(link.url):
            return False
        is_good = self._is_good(link.parent)
        if not is_good and (self.verdict(link.parent) or 0) >= GAP:
            return False
        mine, theirs = self.shape(link.url), self.shape(link.parent)
        if mine.family != theirs.family and 0 < len(mine.ids - theirs.ids) <= 2:
            return True
        return is_good and bool(self.fresh_names(link.url))

    def is_stray(self, link: Link) -> bool:
        """A dry page made up a name for it, as "not found" pages with random links do."""
        return bool(link.parent and not self._is_good(link.parent) and self.fresh_names(link.url))

    def steps(self, link: Link) -> int | None:
        """Empty steps behind this link, if it continues a walk that began at a good page."""
        if link.parent is None:
            return None
        mine, theirs = self.shape(link.url), self.shape(link.parent)
        before = self.verdict(link.parent)
        if before is None or before >= SLIGHT:
            return 0 if mine.family == theirs.family or (mine.date and not theirs.date) else None
        if mine.family != theirs.family:
            return None
        return 0 if before == NAMED else before if before < FAILED else None

    def may_walk(self, link: Link) -> bool:
        """A family has one budget of empty steps for its walks, or facets would pass as walks."""
        steps, shape = self.steps(link), self.shape(link.url)
        if steps is None or steps >= GAP or link.parent is None:
            return False
        before, walk = self.shape(link.parent), self.record(link, shape.walk)
        if shape.family != before.family:
            return False
        if walk.good >= 2:
            is_monthly = shape.date and days_of(shape) not in self.ledger.notes
            return walk.streak < (3 * GAP if is_monthly else 2 * GAP if shape.date else GAP + 10)
        # What its parameters did on other paths says nothing about this one.
        if steps == 0 and self.record(link, shape.section).tried < 2:
            return True
        # A calendar may be empty from the start. Its other views need no such allowance.
        is_proven = self.ledger.notes.get(calendar_of(link.url))
        return shape.date != before.date and walk.streak < 2 * GAP and not is_proven

    def sponsored(self, link: Link) -> Link:
        """The link under the best parent that it has turned up on."""
        sponsor = self.ledger.notes.get("@" + link.url.text) if link.parent else None
        return link._replace(parent=self.parse(sponsor)) if sponsor else link

    def insist(self, url: Url) -> None:
        """The URL is to be fetched, whatever the evidence."""
        if not self.is_insisted_on(url):
            self.ledger.step("note", "@" + url.text, "")

    def is_insisted_on(self, url: Url) -> bool:
        return self.ledger.notes.get("@" + url.text) == ""

    def found_again(self, link: Link) -> None:
        name = "@" + link.url.text
        if link.parent is None or name in self.ledger.notes:
            return
        if self._is_good(link.parent) and (self.is_listed(link) or self.steps(link) == 0):
            self.ledger.step("note", name, link.parent.text)


def days_of(shape: Shape) -> str:
    """The note that a family of dates steps by days or weeks."""
    return "days " + shape.family


def calendar_of(url: Url) -> str:
    return "calendar " + url.path.split("/")[1]
