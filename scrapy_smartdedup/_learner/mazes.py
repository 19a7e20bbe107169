"""Ask for addresses that nobody linked: what a folder makes up for those is no evidence."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple
from zlib import crc32

from .._pages.dates import without_stamps
from .._pages.noise import WHOLE, Marks, Texts, differences, without
from .._pages.page import Page
from .._pages.text import echoes, without_words
from .._urls.canonical import Url
from .._urls.shapes import made_up
from .ledger import Ledger, fact, facts_of
from .links import LIST, Link
from .reading import Reading, is_sentence

FIRST_TEST = 8  # pages in a folder that led on to more of their like
SHARE = 8  # and they are at least one in so many of the site's pages, which keeps tests few
_FOLDER_DEPTH = 8
_MAX_MAZES = 100
_MAX_WORDING = 50  # clauses by which the page for a missing address is known
_RECURRING = 100  # a folder is real if one link in so many recurs
_PER_ENTRY = 4  # pages that a maze has for each way in, at the least
_MAX_FOLDERS = 10_000

_Links = dict[str, frozenset[bytes]]  # the words of each `href` that its page's URL does not have


class Test(NamedTuple):
    folder: str
    place: int  # of the links that lead on
    model: Url  # a real member, after which addresses are made up
    first: tuple[Texts, _Links] | None = None  # the answer to the first of them


def folders(url: Url, parent: Url) -> Iterator[str]:
    """Return those that hold both, from the root down. A script's path counts as a folder."""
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
        self._pages: Counter[str] = Counter()
        self._entries: Counter[str] = Counter()
        self._tests = 0
        self._tested: dict[str, int] = {}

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

    def makes_up(self, link: Link) -> bool:
        """Return whether the link leads from a made-up page to another."""
        if not (self and link.parent):
            return False
        own, path = f"{link.at.place:x}", link.parent.path
        return any(
            place == own and path.startswith(folder[:-1])
            for folder, _, place in self._marked(link.url)
        )

    def is_not_found(self, reading: Reading) -> bool:
        """Return whether it is worded as the answers to made-up addresses that had fresh links."""
        size, wording = self._ledger.notes.get("not found", (0, ()))
        if not wording or len(reading.said) >= size * 1.5:  # less, if its links prove noise
            return False
        return {crc32(without_words(one, reading.echo)) for one in reading.said}.issuperset(wording)

    def found(self, link: Link) -> None:
        """Count a link in a maze. A maze's links never recur: where several do, it is real."""
        ledger, url = self._ledger, link.url
        if not (link.parent and self.makes_up(link) and (label := link.at.label)):
            return
        key, mark = fact(f"linked {url.path} {label}"), crc32(link.parent.path.encode()) % 255 + 1
        first = ledger.facts.get(key)
        ledger.facts.put(key, mark)
        for folder in [folder for folder, _, place in self._marked(url) if place]:
            ledger.count("maze " + folder, tried=1, paid=first not in (None, mark))
            record = ledger.record("maze " + folder)
            if record.paid >= max(LIST, record.tried / _RECURRING):
                others = {f: one for f, one in ledger.notes["mazes"].items() if f != folder}
                ledger.note("mazes", others)
                ledger.note("real " + folder, True)

    def entered(self, url: Url, parent: Url) -> None:
        """Count a page that was linked from outside its folders. A maze has few ways in."""
        if len(self._entries) + len(self._pages) > _MAX_FOLDERS:
            self._pages, self._entries, self._tested = Counter(), Counter(), {}
        self._entries.update(set(folders(url, url)) - set(folders(url, parent)))

    def suspect(self, url: Url, parent: Url, place: int, pages: int) -> Test | None:
        """Count a page that led on to more of its like. `pages` is how many the site has given."""
        for folder in reversed(list(folders(url, parent))):
            self._pages[folder] += 1
            is_real = self._pages[folder] < _PER_ENTRY * self._entries[folder]
            if is_real or "real " + folder in self._ledger.notes:
                continue
            least = max(FIRST_TEST, pages // SHARE, 8 * self._tested.get(folder, 0))
            if self._tests < pages.bit_length() and self._pages[folder] >= least:
                self._tests += 1
                self._tested[folder] = self._pages[folder]
                return Test(folder, place, url)
        return None

    def address(self, test: Test) -> Url:
        kept = min(len(test.folder), len(test.model.path))
        return self._parse(made_up(test.model, kept, 2 if test.first else 1))

    def answer(self, test: Test, url: Url, page: Page, texts: Texts, frame: Texts) -> Test | None:
        """Return the test again if it needs another answer. `frame` is the site's first page."""
        echo = echoes(url.target)
        hrefs = [href for href, one in page.anchors.items() if one.place == test.place]
        links = {href: echoes(href) - echo for href in hrefs}
        texts = {place: _without_echo(text, echo) for place, text in texts.items()}
        if not test.first:
            return test._replace(first=(texts, links))
        first, first_links = test.first
        if _are_fresh(first_links, links) and not self._has_known_title(test, first, texts):
            self._conclude(test, first, texts, frame)
        return None

    def _has_known_title(self, test: Test, first: Texts, second: Texts) -> bool:
        """Return whether the links on a made-up page are drawn from the site's real ones."""
        one, other = (set(some.get(test.place, b"").split(b",")) for some in (first, second))
        titles = (title for title in one ^ other if b" " in title)
        return any(map(self._ledger.facts.get, facts_of(titles)))

    def _conclude(self, test: Test, first: Texts, second: Texts, frame: Texts) -> None:
        """Decide whether a folder is a maze.

        Both made-up pages led on. Fresh titles or fresh prose make a maze; a token does not.
        """
        changes, link_place = differences(first, second), str(test.place)
        prose = {name for name in changes if _has_prose(first[int(name)], second[int(name)])}
        fresh = {name for name in {*prose, link_place} if WHOLE in changes.get(name, ())}
        if fresh == {link_place}:
            self._note_not_found(first, second, {**frame, -1: first[test.place]})
        if fresh and test.folder != "/":  # the root holds the real pages too
            marks = {
                name: [one for one in some if one != WHOLE or name in fresh]
                for name, some in changes.items()
            }
            mazes = dict(list(self._ledger.notes.get("mazes", {}).items())[-_MAX_MAZES:])
            known, _ = mazes.get(test.folder, ({}, ""))
            mazes[test.folder] = [{**known, **marks}, f"{test.place:x}"]
            self._ledger.note("mazes", mazes)

    def _note_not_found(self, first: Texts, second: Texts, frame: Texts) -> None:
        one, other, usual = (
            set(b",".join(some.values()).split(b",")) for some in (first, second, frame)
        )
        if shared := sorted(clause for clause in one & other - usual if b" " in clause):
            self._ledger.note("not found", [len(one), list(map(crc32, shared[:_MAX_WORDING]))])


def _are_fresh(first: _Links, second: _Links) -> bool:
    """Return whether two made-up pages differ in their links, but for their own addresses."""
    one, other = ({a[href] for href in a.keys() - b} for a, b in ((first, second), (second, first)))
    return one != other


def _has_prose(text: bytes, other: bytes) -> bool:
    return any(map(is_sentence, set(text.split(b",")) - set(other.split(b","))))


def _without_echo(text: bytes, echo: frozenset[bytes]) -> bytes:
    return b",".join([without_words(one, echo) for one in without_stamps(text).split(b",")])
