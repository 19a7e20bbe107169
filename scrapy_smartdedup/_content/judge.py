"""Decide from what a site's pages said which of its links are still worth fetching.

`docs/adaptive.md` explains the model, and what each rule protects.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple
from zlib import crc32

from .._bounded import Bounded
from .._decision import PARK, Decision
from .._urls.canonical import Url
from . import noise
from .ledger import Ledger, Record, fact
from .novelty import Novelty, compare, fingerprint
from .reading import Page
from .shapes import Shape
from .tickers import FIRST_PAGES, Tickers

# Dry pages in a row before a trait is barren, for a link that...
VARIANT_PATIENCE = 4  # only adds parameters to a page that is known
PATIENCE = 10
LONG_PATIENCE = 30  # has a name or number of its own, given by a good page
EARNED = 0.25  # patience that each good page adds
GAP = 36  # empty steps that a walk may cross
MISSING = 1 / 8  # the weight of a 404 among listed ids, which are often sparse
WALL = range(8, 500)  # equal answers in a row that look like an outage, not like evidence
ANCHORS = 3  # clauses by which a copy of a page is known
ANCESTORS = 8  # dry pages that are credited for leading to a good one

# What is remembered of a fetched page: one of these, or else its empty steps along a walk.
FRUITFUL, DISTINCT, NAMED, DRY = 255, 254, 253, 252
_VERDICTS = {FRUITFUL: "fruitful", DISTINCT: "distinct", NAMED: "distinct"}
_PAGE, _BARE, _NAME = 11, 12, 13  # salts


class Link(NamedTuple):
    url: Url
    parent: Url | None = None
    callback: str = ""


class Outcome(NamedTuple):
    verdict: str
    news: int = 0
    repeats: str | None = None  # the earlier page with this content
    fingerprint: str = ""
    may_be_wall: bool = False  # a login or challenge page where a real one was expected


def _fact(text: str, salt: int) -> bytes:
    return fact(text.encode(errors="replace"), salt)


class Judge:
    def __init__(
        self, ledger: Ledger, shape: Callable[[Url], Shape], parse: Callable[[str], Url]
    ) -> None:
        self.ledger = ledger
        self._shape = shape
        self._parse = parse
        self._tickers = Tickers(ledger)
        self._first_pages: list[tuple[Page, str]] = []
        self._sponsors: Bounded[str, Url] = Bounded(20_000)
        self._run = ("", 0)

    # What is known of a link before it is fetched

    def _verdict(self, url: Url) -> int | None:
        return self.ledger.facts.get(_fact(url.text, _PAGE))

    def has_fetched(self, url: Url) -> bool:
        return self._verdict(url) is not None

    def _is_good(self, parent: Url) -> bool:
        """A page that another site or worker has judged gets the benefit of the doubt."""
        return self._verdict(parent) in (None, FRUITFUL, DISTINCT)

    def _level(self, url: Url) -> int:
        """How many parameters vary the page. One picks it, unless its bare path is a page too."""
        if not url.pairs:
            return 0
        is_variant = _fact(url.origin + url.path, _BARE) in self.ledger.facts
        return sum(1 for _, value in url.pairs if value) - 1 + is_variant if url.pairs[0][1] else 1

    def _fresh_names(self, url: Url) -> list[str]:
        return [n for n in self._shape(url).names if _fact(n, _NAME) not in self.ledger.facts]

    def _steps(self, link: Link) -> int | None:
        """Empty steps behind this link, if it continues a walk that began at a good page."""
        if not link.parent or self._shape(link.parent).family != self._shape(link.url).family:
            return None
        before = self._verdict(link.parent)
        return 0 if before is None or before > DRY else None if before == DRY else before

    def _is_listed(self, link: Link) -> bool:
        """A good page, or a step of a listing, gave it a name or a number of its own."""
        if link.parent is None:
            return True
        mine, theirs = self._shape(link.url), self._shape(link.parent)
        is_good = self._is_good(link.parent)
        if is_good and self._fresh_names(link.url):
            return True
        is_step = is_good or (self._verdict(link.parent) or 0) < GAP
        return is_step and mine.family != theirs.family and len(mine.ids - theirs.ids) == 1

    def _sponsored(self, link: Link) -> Link:
        sponsor = self._sponsors.get(link.url.text)
        return link._replace(parent=sponsor) if sponsor and link.parent else link

    def _record(self, link: Link, trait: str) -> Record:
        return self.ledger.record(link.callback + trait)

    def found(self, url: Url) -> None:
        if not url.pairs and (key := _fact(url.text, _BARE)) not in self.ledger.facts:
            self.ledger.learn(key)

    def found_again(self, link: Link) -> None:
        """A waiting URL has turned up on another page, which may speak for it better."""
        if self.has_fetched(link.url) or link.url.text in self._sponsors or not link.parent:
            return
        if self._steps(link) == 0 or (self._is_good(link.parent) and self._is_listed(link)):
            self._sponsors.put(link.url.text, link.parent)

    def rank(self, url: Url) -> int:
        """Lower goes first, so that the plain page is the one to bring the text."""
        return 2 * min(self._level(url), 8) + (not self._fresh_names(url))

    def objection(self, link: Link) -> Decision | None:
        if link.parent is None or self.has_fetched(link.url):
            return None
        link = self._sponsored(link)
        shape = self._shape(link.url)
        if self._may_walk(link):
            return None
        level = self._level(link.url)
        if self._is_listed(link):
            own = [trait for trait in shape.own if self._record(link, trait).tried]
            if level == 0:
                return self._first_barren(link, [own[:1]], LONG_PATIENCE)
            return self._first_barren(link, shape.tiers, PATIENCE)
        return self._first_barren(link, shape.tiers, VARIANT_PATIENCE if level else PATIENCE)

    def _may_walk(self, link: Link) -> bool:
        steps, shape = self._steps(link), self._shape(link.url)
        if steps is None or steps >= GAP:
            return False
        walk = self._record(link, "walk " + shape.family)
        if walk.good >= 2:
            return walk.streak < 3 * GAP
        # A calendar may be empty from the start. Its other views need no such allowance.
        is_proven = self.ledger.notes.get("calendar " + link.url.path.split("/")[1])
        return shape.is_dated and not is_proven and walk.streak < 2 * GAP

    def _first_barren(
        self, link: Link, tiers: Sequence[Sequence[str]], patience: int
    ) -> Decision | None:
        """The most specific tier with an opinion decides."""
        for tier in tiers:
            records = [(trait, self._record(link, trait)) for trait in tier]
            for trait, record in records:
                if record.streak >= patience + min(EARNED * record.good, LONG_PATIENCE):
                    return Decision(PARK, "barren", link.callback + trait, int(record.streak))
            if any(record.streak < 2 * record.good - 1 for _, record in records):
                return None
        return None

    def probes(self, parked: Sequence[Link]) -> list[int]:
        """Which of the parked to fetch anyway: a logarithmic number for each trait they share."""
        groups: defaultdict[str, list[int]] = defaultdict(list)
        blamed: defaultdict[str, list[int]] = defaultdict(list)
        for index, link in enumerate(parked):
            if objection := self.objection(link):
                blamed[objection.pattern or ""].append(index)
            if self._level(link.url) <= 1:
                for trait in self._shape(link.url).traits:
                    groups[link.callback + trait].append(index)
        chosen: set[int] = set()
        for trait, members in blamed.items():
            probes = self.ledger.record(trait).probes
            if probes < len(members).bit_length() // 2:
                chosen.add(min(members, key=lambda i: self._probe_order(parked[i], probes)))
                self.ledger.step("probe", trait)
        # A kind of page that was parked only for its relatives' sake gets a hearing.
        for trait, members in groups.items():
            record = self.ledger.record(trait)
            if len(members) >= 8 and not (record.tried or record.probes):
                if chosen.isdisjoint(members):
                    chosen.add(members[len(members) // 2])
                self.ledger.step("probe", trait)
        return sorted(chosen)

    def _probe_order(self, link: Link, round_: int) -> tuple[int, int]:
        return self.rank(link.url), crc32(f"{round_}{link.url.target}".encode(errors="replace"))

    def has_recovered(self, link: Link) -> bool | None:
        """Whether this kind of page is good again. None if it never was."""
        record = self._record(link, self._shape(link.url).own[0])
        return record.streak == 0 if record.good else None

    # What a response teaches

    def observe(
        self, link: Link, page: Page, status: int = 200, *, has_item: bool | None = None
    ) -> Outcome:
        """With `has_item` given, that decides whether the page is fruitful, and not its text."""
        self.ledger.make_room()
        link = self._sponsored(link)
        self._sponsors.pop(link.url.text, None)
        shape, level = self._shape(link.url), self._level(link.url)
        is_listed, names = self._is_listed(link), self._fresh_names(link.url)
        is_success = status < 300
        mark, first = self._fingerprint(link.url, page, status)
        found = Novelty()
        if is_success:
            found = compare(self.ledger, self._tickers, link.url, page, level, shape.own[-1])
        self._run = (mark, self._run[1] + 1 if mark == self._run[0] else 1)

        if has_item is not None:
            verdict = FRUITFUL if has_item else DRY
        elif found.news:
            verdict = FRUITFUL
        elif is_success and first is None:
            verdict = self._distinction(link, found, level, is_listed)
        else:
            verdict = DRY
        is_expected = is_listed or self._record(link, shape.own[0]).good >= 2
        outcome = Outcome(
            _VERDICTS.get(verdict, "dry"),
            found.news,
            first if is_success else None,
            mark,
            is_expected and level == 0 and _looks_like_wall(page, status),
        )
        if self.has_fetched(link.url) and verdict != FRUITFUL:
            return outcome._replace(verdict="revisit")  # it is no news, and no mark against it
        if is_success:
            self._claim(link.url, names, found)
        weight = MISSING if is_listed and status in (404, 410) else 1
        self._conclude(link, verdict, 0 if is_expected and self._run[1] in WALL else weight)
        return outcome

    def _fingerprint(self, url: Url, page: Page, status: int) -> tuple[str, str | None]:
        if status >= 300:
            return f"{status} {fingerprint(page, self._tickers)}", None
        shape = self._shape(url)
        kind = shape.family.split("/")[1].partition("?")[0] + str([n for n, _ in url.pairs[:12]])
        self._tickers.watch(page, kind, noise.echo_of(url.target))
        pages = self.ledger.notes["pages"]
        # The first pages were read before their clocks were known.
        for early, address in self._first_pages:
            if (name := "=" + fingerprint(early, self._tickers)) not in self.ledger.notes:
                self.ledger.step("note", name, address)
        if pages < FIRST_PAGES and len(page.clauses) + len(page.links) < 2000:
            self._first_pages.append((page, url.text))
        elif pages > 4 * FIRST_PAGES:
            self._first_pages.clear()
        mark = fingerprint(page, self._tickers)
        first = self.ledger.notes.get("=" + mark)
        if first is None:
            self.ledger.step("note", "=" + mark, url.text[:2000])
        return mark, None if first == url.text else first

    def _distinction(self, link: Link, found: Novelty, level: int, is_listed: bool) -> int:
        """A page with nothing new may still be some item's own page."""
        if level == 0 and found.is_plainest:
            return DISTINCT
        if not is_listed or (level and self._is_copy(link.url, found)):
            return DRY
        if found.rare and len(link.url.pairs) <= 2 and level <= 1:
            return NAMED
        return NAMED if len(link.url.pairs) <= 1 or found.differences else DRY

    def _claim(self, url: Url, names: list[str], found: Novelty) -> None:
        for name in names:
            self.ledger.learn(_fact(name, _NAME))
        for subject in names[:3] if url.pairs else [url.path, *names[:3]]:
            for anchor in sorted(found.text)[:ANCHORS]:
                self.ledger.learn(fact(subject.encode(errors="replace") + anchor))

    def _is_copy(self, url: Url, found: Novelty) -> bool:
        """It shows again the text of a page with the same path or name."""
        for subject in (url.path, *self._shape(url).names):
            prefix = subject.encode(errors="replace")
            if sum(fact(prefix + key) in self.ledger.facts for key in found.rare) >= 2:
                return True
        return False

    def _conclude(self, link: Link, verdict: int, weight: float) -> None:
        shape, steps = self._shape(link.url), self._steps(link)
        if verdict == FRUITFUL:
            self.credit(link)
            return
        if verdict == DRY:
            for trait in (*shape.traits, "walk " + shape.family):
                self.ledger.step("dry", link.callback + trait, weight)
            if link.parent:
                self.ledger.step("note", "^" + link.url.text, [link.parent.text, link.callback])
            if steps is not None:
                verdict = min(steps + 1, GAP)
            elif shape.is_dated and link.parent and self._is_good(link.parent):
                verdict = 1
        else:  # it speaks for its own kind, and neither for nor against any other
            for trait in shape.own:
                self.ledger.step("good", link.callback + trait)
            if verdict == NAMED:
                self._credit_ancestors(link)
        self.ledger.learn(_fact(link.url.text, _PAGE), verdict)

    def credit(self, link: Link) -> None:
        """The page was fruitful, whatever was thought of it before."""
        self._count_good(link.url, link.callback)
        self._credit_ancestors(link)

    def _count_good(self, url: Url, callback: str) -> None:
        shape = self._shape(url)
        self.ledger.learn(_fact(url.text, _PAGE), FRUITFUL)
        for trait in shape.traits:
            self.ledger.step("good", callback + trait)
        if shape.ids or shape.is_dated:
            self.ledger.step("good", walk := f"{callback}walk {shape.family}")
            if shape.is_dated and self.ledger.record(walk).good == 3:
                self.ledger.step("note", "calendar " + url.path.split("/")[1], True)

    def _credit_ancestors(self, link: Link) -> None:
        ancestor = link.parent
        for _ in range(ANCESTORS):
            if ancestor is None or (self._verdict(ancestor) or FRUITFUL) > DRY:
                return
            parent, callback = self.ledger.notes.get("^" + ancestor.text) or (None, "")
            self._count_good(ancestor, callback)
            ancestor = self._parse(parent) if parent else None


def _looks_like_wall(page: Page, status: int) -> bool:
    if status in (401, 403) or page.asks_password:
        return True
    return len(page.clauses) < 40 and any(map(noise.sounds_like_wall, page.clauses))
