"""What a site's ledger says about a link: how plain it is, who lists it, which walk it is on."""

from __future__ import annotations

import re
from collections.abc import Callable
from urllib.parse import unquote, unquote_plus, urljoin
from zlib import crc32

from .._text.facts import BARE_PAGE, HASHED, NAME, PATH, TITLED, VERDICT, text_fact
from .._urls.canonical import Url
from .ledger import Ledger, Record
from .links import Link
from .shapes import MAX_PARAMETERS, Shape

GAP = 36  # empty steps that a walk may cross
_TRIES = 6  # empty pages in another spelling of a calendar's view
_ROW = 8  # titled links of one kind, which show it to be a kind of item and no pager
SPREAD = 6  # paths on which a parameter is seen, after which it is known not to pick a page

# What is remembered of a fetched page: one of these, or else its empty steps along a walk.
FRUITFUL = 255
DISTINCT = 254  # nothing new, but text that few pages have
SLIGHT = 253  # a view that adds a little to a known page
NAMED = 252  # nothing new, but listed under a name or number of its own
DRY = 251
FAILED = 250  # an error, or a redirect to a known page
# A name's fact holds these flags, and below them on how many pages it was fetched.
_HAS_PAGE, _HAS_TITLE, _USES = 128, 64, 15
# Traits that are about how a link came to be, and not about its spelling.
CROWD = "crowd"  # it adds several parameters
_TITLED = "(linked by a title)"
_STRAYS = "(new names on dry pages)"
_RESPELLED = "(hashes at another length)"


class Survey:
    def __init__(
        self, ledger: Ledger, shape: Callable[[Url], Shape], parse: Callable[[str], Url]
    ) -> None:
        self.ledger = ledger
        self.shape = shape
        self.parse = parse

    def record(self, link: Link, trait: str) -> Record:
        return self.ledger.record(link.callback + trait)

    def kind(self, link: Link) -> str:
        """The trait of the pages just like it."""
        return self.shape(link.url).own[0]

    def is_proven(self, link: Link) -> bool:
        return self.record(link, self.kind(link)).good >= 2

    def strays(self, link: Link) -> str:
        """A kind that has been good has a record of its own for its strays."""
        return f"{self.kind(link)} {_STRAYS}" if self.is_proven(link) else _STRAYS

    def respellings(self, link: Link) -> str:
        return f"{self.kind(link)} {_RESPELLED}"

    def titled_items(self, link: Link) -> str:
        return f"{self.shape(link.url).section} {_TITLED}"

    def is_titled_item(self, link: Link) -> bool:
        """A good page of another kind links to it by a title, and by a number of its own."""
        if link.parent is None or not (self.is_titled(link.url) and self.is_good(link.parent)):
            return False
        if self.ledger.notes.get(self._row(link.url), 0) < _ROW or self.is_about_a_page(link.url):
            return False
        mine, theirs = self.shape(link.url), self.shape(link.parent)
        return bool(mine.ids - theirs.ids) and mine.family != theirs.family and not mine.date

    def follow(self, url: Url, target: str) -> Url | None:
        try:
            return self.parse(urljoin(url.text, target))
        except ValueError:
            return None

    def verdict(self, url: Url) -> int | None:
        return self.ledger.facts.get(text_fact(url.text, VERDICT))

    def set_verdict(self, url: Url, verdict: int) -> None:
        self.ledger.learn(text_fact(url.text, VERDICT), verdict)

    def has_answered(self, url: Url) -> bool:
        return self.verdict(url) not in (None, FAILED)

    def is_good(self, parent: Url | None) -> bool:
        """A page that another site or worker has judged gets the benefit of the doubt."""
        verdict = self.verdict(parent) if parent else None
        return verdict is None or verdict >= SLIGHT

    def found(self, url: Url) -> None:
        if not url.pairs:
            self.ledger.learn_once(text_fact(url.text, BARE_PAGE))

    def has_bare_page(self, url: Url) -> bool:
        return text_fact(url.origin + url.path, BARE_PAGE) in self.ledger.facts

    def entitle(self, url: Url, *, is_named_by_query: bool) -> None:
        ledger, key = self.ledger, text_fact(url.text, TITLED)
        if ledger.facts.get(key) in (is_named_by_query, True):
            return
        ledger.learn(key, is_named_by_query)
        if len(url.pairs) > 1 and (count := ledger.notes.get(self._row(url), 0)) < _ROW:
            ledger.step("note", self._row(url), count + 1)

    def _row(self, url: Url) -> str:
        return "titles " + self.shape(url).section

    def is_titled(self, url: Url) -> bool:
        """Some page links to it by a title, and not by a label that many links have."""
        return text_fact(url.text, TITLED) in self.ledger.facts

    def _name(self, name: str) -> int:
        return self.ledger.facts.get(text_fact(name, NAME)) or 0

    def is_about_a_page(self, url: Url) -> bool:
        """One of its values is the name of a plain page that had a text of its own."""
        values = (unquote_plus(value).lower().replace(" ", "_") for _, value in url.pairs)
        return any(self._name(value) & _HAS_PAGE for value in values)

    def is_common(self, name: str) -> bool:
        return self._name(name) & _USES == _USES

    def names_a_titled_page(self, url: Url) -> bool:
        """Each name in it that is not common is the name of a titled page that was fetched."""
        rare = [known for known in map(self._name, self.shape(url).names) if known & _USES < _USES]
        return bool(rare) and all(known & _HAS_TITLE for known in rare)

    def is_respelled(self, url: Url) -> bool:
        """It was fetched with a longer or shorter spelling of the hashes in it."""
        short = self.shape(url).short
        length = self.ledger.facts.get(text_fact(short, HASHED)) if short else None
        return length not in (None, len(url.target) % 256)

    def fetched(self, url: Url, *, is_own_page: bool, is_titled: bool) -> None:
        shape = self.shape(url)
        for name in shape.names:
            known = self._name(name)
            flags = _HAS_PAGE * (is_own_page and not known) | _HAS_TITLE * is_titled
            if known & _USES < _USES:
                self.ledger.learn(text_fact(name, NAME), known + 1 | flags)
        if shape.short and text_fact(shape.short, HASHED) not in self.ledger.facts:
            self.ledger.learn(text_fact(shape.short, HASHED), len(url.target) % 256)
        if shape.date and days_of(shape.walk) not in self.ledger.notes:
            self._note_stride(shape)
        if url.pairs:
            self.ledger.learn_once(text_fact(url.origin + url.path, PATH))
        for name, _ in url.pairs[:MAX_PARAMETERS]:
            paths, path = (
                self.ledger.notes.get("?" + name[:200], []),
                crc32(url.path.encode()) >> 12,
            )
            if len(paths) < SPREAD and path not in paths:
                self.ledger.step("note", "?" + name[:200], [*paths, path])

    def _note_stride(self, shape: Shape) -> None:
        """Dates that differ in a number above twelve, the year aside, go by days or weeks."""
        late = sorted(
            {n for n in re.findall(r"\d+", " ".join(shape.date)) if len(n) == 2 and n > "12"}
        )
        first = self.ledger.notes.get(name := "first " + shape.walk)
        if first is None:
            self.ledger.step("note", name, late)
        elif first != late:
            self.ledger.step("note", days_of(shape.walk), True)

    def level(self, url: Url) -> int:
        """How many parameters vary the page. One picks it, unless its bare path is a page too."""
        if not url.pairs:
            return 0
        facts = self.ledger.facts
        if len(url.pairs) <= 2 and facts.get(text_fact(url.text, TITLED)):
            return max(sum(1 for _, value in url.pairs if value) - 1, 0)
        is_variant = self.has_bare_page(url)
        only_varies = not is_variant and self._only_varies(url)
        if only_varies and self._is_first_of_its_path(url):
            return 0
        return len(url.pairs) - 1 + (is_variant or only_varies)

    def _is_first_of_its_path(self, url: Url) -> bool:
        """As `/job/12?from=list` is, where nothing links to `/job/12`."""
        if text_fact(url.origin + url.path, PATH) in self.ledger.facts:
            return False
        shape, path = self.shape(url), unquote(url.path).lower().replace(" ", "_")
        if shape.short and not shape.short.endswith(url.target[len(url.path) :]):
            return False  # a hash in the query picks a revision
        numbers = (number for number in shape.ids if f"/{number}" in path)
        return any(name in path for name in (*self.fresh_names(url), *numbers))

    def _only_varies(self, url: Url) -> bool:
        """Each of its parameters is at home on many paths, so none of them picks a page."""
        notes = self.ledger.notes
        return bool(url.pairs) and all(len(notes.get("?" + n, ())) >= SPREAD for n, _ in url.pairs)

    def fresh_names(self, url: Url) -> list[str]:
        facts = self.ledger.facts
        return [name for name in self.shape(url).names if text_fact(name, NAME) not in facts]

    def is_listed(self, link: Link) -> bool:
        """A good page, or a step of a listing, gave it a name or a number of its own."""
        if link.parent is None:
            return True
        if (len(link.url.pairs) > 3 or self._only_varies(link.url)) and self.level(link.url):
            return False
        is_good = self.is_good(link.parent)
        if not is_good and (self.verdict(link.parent) or 0) >= GAP:
            return False
        mine, theirs = self.shape(link.url), self.shape(link.parent)
        if mine.family != theirs.family and 0 < len(mine.ids - theirs.ids) <= 2:
            return True
        return (is_good or mine.section != theirs.section) and bool(self.fresh_names(link.url))

    def is_stray(self, link: Link) -> bool:
        """A dry page made up a name for it, as "not found" pages with random links do."""
        if link.parent is None or self.is_good(link.parent):
            return False
        names = (name for name, _ in link.url.pairs[:MAX_PARAMETERS])
        is_unheard_of = any("?" + name[:200] not in self.ledger.notes for name in names)
        return (is_unheard_of or bool(self.fresh_names(link.url))) and not self.is_listed(link)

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
        # From a month to one of its days is no step along. But it may be the next month, spelled
        # at more length, and a few tries tell.
        if before.date and len(before.date) < len(shape.date):
            return walk.streak < _TRIES
        notes = self.ledger.notes
        proven = notes.get(calendar_of(link.url))
        is_monthly = days_of(shape.walk) not in notes
        has_months = proven and days_of(proven) not in notes
        if walk.good >= 2 and shape.date:
            return walk.streak < (3 * GAP if is_monthly else GAP / 2 if has_months else 2 * GAP)
        if walk.good >= 2:
            return walk.streak < GAP + 10
        # What its parameters did on other paths says nothing about this one.
        if steps == 0 and self.record(link, shape.section).tried < 2:
            return True
        # A calendar may be empty from the start. Its other views need no such allowance.
        is_step = shape.date != before.date and _clocks(shape) == _clocks(before)
        is_needed = not proven or (is_monthly and not has_months)
        return is_step and is_needed and walk.streak < 2 * GAP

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
        if self.is_good(link.parent) and (self.is_listed(link) or self.steps(link) == 0):
            self.ledger.step("note", name, link.parent.text)


def _clocks(shape: Shape) -> list[str]:
    """A calendar steps by whole days. A moment that moves is a cursor, and has no gaps."""
    return [date.partition(":")[2] for date in shape.date]


def days_of(walk: str) -> str:
    """The note that a family of dates steps by days or weeks."""
    return "days " + walk


def calendar_of(url: Url) -> str:
    """The note that names a walk which has proved good on this calendar: by months, if any has."""
    return "calendar " + url.path.split("/")[1]
