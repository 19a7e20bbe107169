"""Ask for addresses that nobody linked: what a folder makes up for those is no evidence."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterator
from random import Random
from string import ascii_lowercase
from typing import NamedTuple
from zlib import crc32

from .._urls.canonical import Url
from .dates import is_year
from .ledger import Ledger, fact, facts_of
from .links import LIST, Position, numbers_of, with_number
from .noise import WHOLE, Marks, Texts, differences, without
from .novelty import SENTENCE, Reading
from .page import Page
from .text import echoes, without_stamps, without_words

FIRST_TEST = 8  # pages in a folder that led on to more of their like
SHARE = 8  # and they are at least one in so many of the site's pages, which keeps tests few
NEAR = 1000  # steps: a series that ends within them is followed to its end
FAR = 30_000_001  # steps: no real series is that long, and no multiple of it spells a date
_FOLDER_DEPTH = 8
_MAX_NUMBERS = 8  # in one URL, that are looked up as a series
_MAX_MAZES = 100
_MAX_WORDING = 50  # clauses by which the page for a missing address is known
_RECURRING = 100  # a folder is real if one link in so many recurs
_PER_ENTRY = 4  # pages that a maze has for each way in, at the least
_MAX_FOLDERS = 10_000

_Links = dict[str, frozenset[bytes]]  # the words of each `href` that its page's URL does not have


class Test(NamedTuple):
    folder: str
    place: str  # of the links that lead on
    model: Url  # a real member, after which addresses are made up
    number: int | None = None  # that changes along a series
    direction: int = 1
    answers: tuple[tuple[Texts, _Links], ...] = ()
    is_near: bool = False


def folders(url: Url, parent: Url) -> Iterator[str]:
    """Those that hold both, from the root down. A script's path counts as a folder."""
    yield (folder := "/")
    ours, theirs = url.path.split("/")[1:], parent.path.split("/")[1:]
    inner = ours if url.pairs else ours[:-1]
    for one, other in zip(inner[:_FOLDER_DEPTH], theirs, strict=False):
        if one != other or not one:
            return
        yield (folder := f"{folder}{one}/")


class Mazes:
    __slots__ = ("_entries", "_ledger", "_pages", "_parse", "_tested", "_tests")

    def __init__(self, ledger: Ledger, parse: Callable[[str], Url]) -> None:
        self._ledger, self._parse = ledger, parse
        self._pages: Counter[tuple[str, bool]] = Counter()
        self._entries: Counter[str] = Counter()
        self._tests = 0
        self._tested: dict[tuple[str, bool], int] = {}

    def __bool__(self) -> bool:
        return "mazes" in self._ledger.notes

    def _marked(self, url: Url) -> Iterator[tuple[str, Marks, str]]:
        for folder, (marks, place) in self._ledger.notes.get("mazes", {}).items():
            if (url.path + "/").startswith(folder):
                yield folder, marks, place

    def without(self, url: Url, texts: Texts) -> Texts:
        for _, marks, _ in self._marked(url):
            texts = without(texts, marks)
        return texts

    def makes_up(self, url: Url, parent: Url, at: Position) -> bool:
        """Whether the link leads from a made-up page to another."""
        marked = self._marked(url) if self else ()
        return any(
            place == at.place and parent.path.startswith(folder[:-1]) for folder, _, place in marked
        )

    def is_not_found(self, reading: Reading) -> bool:
        """Whether it is worded as the answers to made-up addresses, where those had fresh links."""
        size, wording = self._ledger.notes.get("not found", (0, ()))
        if not wording or len(set(reading.said)) >= size * 1.5:  # less, if its links prove noise
            return False
        return {crc32(without_words(one, reading.echo)) for one in reading.said}.issuperset(wording)

    def ends_soon(self, url: Url) -> bool:
        """Whether the URL belongs to a series that is known to end."""
        for number in numbers_of(url.target)[:_MAX_NUMBERS]:
            low, high = self._ledger.notes.get("ends " + with_number(url.target, number, 0), (0, 0))
            if low < number < high:
                return True
        return False

    def found(self, url: Url, parent: Url, at: Position) -> None:
        """A maze's links never recur. Where several do, the folder is real after all."""
        ledger = self._ledger
        if not (at.label and self.makes_up(url, parent, at)):
            return
        key, mark = fact(f"linked {url.path} {at.label}"), crc32(parent.text.encode()) % 255 + 1
        first = ledger.facts.get(key)
        ledger.facts.put(key, mark)
        for folder in [folder for folder, _, place in self._marked(url) if place]:
            ledger.count("maze " + folder, tried=1, samples=first not in (None, mark))
            record = ledger.record("maze " + folder)
            if record.samples >= max(LIST, record.tried / _RECURRING):
                ledger.note(
                    "mazes", {f: one for f, one in ledger.notes["mazes"].items() if f != folder}
                )
                ledger.note("real " + folder, True)
                ledger.count("place " + at.place, paid=1)

    def entered(self, url: Url, parent: Url) -> None:
        """Count a page that was linked from outside its folders. A maze has few ways in."""
        if len(self._entries) + len(self._pages) > _MAX_FOLDERS:
            self._pages, self._entries, self._tested = Counter(), Counter(), {}
        self._entries.update(set(folders(url, url)) - set(folders(url, parent)))

    def suspect(
        self, url: Url, parent: Url, place: str, *, is_series: bool, pages: int
    ) -> Test | None:
        """Count a page that led on to more of its like. `pages` is how many the site has given."""
        shared = list(folders(url, parent))
        for folder in reversed(shared[-1:] if is_series else shared):
            key = folder, is_series
            self._pages[key] += 1
            is_real = self._pages[key] < _PER_ENTRY * self._entries[folder]
            if not is_series and (is_real or "real " + folder in self._ledger.notes):
                continue
            if self._tests < pages.bit_length() and self._pages[key] >= max(
                FIRST_TEST, pages // SHARE, 8 * self._tested.get(key, 0)
            ):
                self._tests += 1
                self._tested[key] = self._pages[key]
                if not is_series:
                    return Test(folder, place, url)
                pairs = zip(numbers_of(url.target), numbers_of(parent.target), strict=False)
                for new, old in pairs:
                    if new != old:
                        return Test(folder, place, url, new, 1 if new > old else -1, is_near=True)
        return None

    def address(self, test: Test) -> Url:
        url, turn = test.model, len(test.answers) + 1
        if test.number is not None:
            return self._parse(url.origin + with_number(url.target, test.number, _goal(test)))
        pick = Random(f"{url.text} {turn}")

        def made_up(found: re.Match[str]) -> str:
            if found[0].isdigit():
                return str(int(found[0][:18]) + turn * FAR)
            letters = (
                "0123456789abcdef" if re.fullmatch("[0-9a-f]{7,}", found[0]) else ascii_lowercase
            )
            return "".join(pick.choices(letters, k=max(len(found[0]), 7)))

        # Extensions and the names of parameters stay as they are.
        word = r"(?<![.\w%])(?:%[0-9A-F]{2}|[A-Za-z0-9_])+(?![\w%=])"
        kept = min(len(test.folder), len(url.path))
        return self._parse(
            url.origin + url.target[:kept] + re.sub(word, made_up, url.target[kept:])
        )

    def answer(
        self, test: Test, url: Url, status: int, page: Page, texts: Texts, frame: Texts
    ) -> Test | None:
        """The test again, if it needs another answer. `frame` is the site's first page."""
        hrefs = [href for href, one in page.anchors.items() if f"{one.place:x}" == test.place]
        if test.number is not None:
            steps = ((n - _goal(test)) * test.direction for href in hrefs for n in numbers_of(href))
            links: _Links = {"next": frozenset()} if any(0 < n <= NEAR for n in steps) else {}
        else:
            echo = echoes(url.target)
            links = {href: echoes(href) - echo for href in hrefs}
            texts = {place: _without_echo(text, echo) for place, text in texts.items()}
        if status >= 300 or (test.number is not None and not links):
            if test.is_near and test.number is not None and not is_year(test.number):
                name = "ends " + with_number(test.model.target, test.number, 0)
                self._ledger.note(name, sorted([test.number - test.direction * NEAR, _goal(test)]))
            return None
        if test.is_near:
            return test._replace(is_near=False)
        if not test.answers:
            return test._replace(answers=((texts, links),))
        first, first_links = test.answers[0]
        if test.number is not None or (
            _are_fresh(first_links, links) and not self._has_known_title(test, first, texts)
        ):
            self._conclude(test, first, texts, frame)
        return None

    def _has_known_title(self, test: Test, first: Texts, second: Texts) -> bool:
        """Then the links on a made-up page are drawn from the site's real ones."""
        one, other = (
            set(some.get(int(test.place, 16), b"").split(b",")) for some in (first, second)
        )
        return any(
            map(self._ledger.facts.get, facts_of(title for title in one ^ other if b" " in title))
        )

    def _conclude(self, test: Test, first: Texts, second: Texts, frame: Texts) -> None:
        """Both made-up pages led on. Fresh titles or fresh prose make a maze; a token does not."""
        changes, link_place = differences(first, second), str(int(test.place, 16))
        prose = {name for name in changes if _has_prose(first[int(name)], second[int(name)])}
        fresh = {name for name in {*prose, link_place} if WHOLE in changes.get(name, ())}
        has_titles, has_prose = link_place in fresh, bool(fresh - {link_place})
        if test.folder == "/":  # it holds the real pages too, and their text is never given up
            fresh.clear()
        is_maze = bool(fresh) and test.number is None
        marks = {
            name: [one for one in some if one != WHOLE or name in fresh]
            for name, some in changes.items()
        }
        marks = {
            name: some
            for name, some in marks.items()
            if some and (fresh or test.number is not None)
        }
        if has_titles and not has_prose and test.number is None:
            self._note_not_found(first, second, {**frame, -1: first[int(link_place)]})
        if is_maze or marks:
            mazes = dict(list(self._ledger.notes.get("mazes", {}).items())[-_MAX_MAZES:])
            known, place = mazes.get(test.folder, ({}, ""))
            mazes[test.folder] = [{**known, **marks}, test.place if is_maze else place]
            self._ledger.note("mazes", mazes)

    def _note_not_found(self, first: Texts, second: Texts, frame: Texts) -> None:
        one, other, usual = (
            set(b",".join(some.values()).split(b",")) for some in (first, second, frame)
        )
        if shared := sorted(clause for clause in one & other - usual if b" " in clause):
            self._ledger.note("not found", [len(one), list(map(crc32, shared[:_MAX_WORDING]))])


def _are_fresh(first: _Links, second: _Links) -> bool:
    """Whether two made-up pages differ in their links, besides by echoing their own addresses."""
    one, other = ({a[href] for href in a.keys() - b} for a, b in ((first, second), (second, first)))
    return one != other


def _has_prose(text: bytes, other: bytes) -> bool:
    return any(
        one.count(b" ") + 1 >= SENTENCE for one in set(text.split(b",")) - set(other.split(b","))
    )


def _without_echo(text: bytes, echo: frozenset[bytes]) -> bytes:
    return b",".join([without_words(one, echo) for one in without_stamps(text).split(b",")])


def _goal(test: Test) -> int:
    distance = NEAR if test.is_near else FAR * (len(test.answers) + 1)
    return (test.number or 0) + test.direction * distance
