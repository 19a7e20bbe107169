"""What differs between two answers that ought to be equal, and so tells the crawl nothing."""

from __future__ import annotations

from hashlib import blake2b
from itertools import chain
from zlib import crc32

from .._pages.text import has_digit, rough_digest, wording
from .._urls.canonical import Url
from .ledger import Ledger
from .links import parts_of

Texts = dict[int, bytes]  # clauses by place
Marks = dict[str, list[int]]  # by place: the wordings whose figures change, or WHOLE

WHOLE = 0  # in place of a wording: all that stands in the place
_TOKEN = 3  # words; a change this short, after a clause that stays, is marked by that clause
_DRAWN = 3  # times that all of a place changed, after which it is noise even on one sort of page
MAX_MARKS = 200  # places; a page that differs in more is no use as a witness


def digest_of(texts: Texts) -> bytes:
    return blake2b(b"\n".join(filter(None, texts.values())), digest_size=8).digest()


def sort_of(url: Url) -> str:
    """Roughly, the same for URLs of one sort of page."""
    parts = parts_of(url)
    return f"{len(parts)} {parts[0][:40] if len(parts) > 1 else ''}"


def dropped(texts: Texts, kept: Texts) -> set[bytes]:
    changed = [place for place, text in texts.items() if kept[place] is not text]
    return {one for at in changed for one in set(_clauses(texts[at])) - set(_clauses(kept[at]))}


def _clauses(text: bytes) -> list[bytes]:
    return [*filter(None, text.split(b","))]


def _after(words: bytes) -> int:
    return crc32(b"after " + words)


def _changes(text: bytes, other: bytes) -> set[int]:
    """The narrowest marks that cover what the first text has and the other lacks."""
    steady, wordings = set(_clauses(other)), set(_clauses(wording(other)))
    marks, before = set(), b""
    for clause, words in zip(_clauses(text), _clauses(wording(text)), strict=True):
        if clause not in steady:
            is_token = before in steady and clause.count(b" ") < _TOKEN
            marks.add(
                crc32(words)
                if words in wordings
                else _after(wording(before))
                if is_token
                else WHOLE
            )
        before = clause
    return marks


def differences(first: Texts, second: Texts) -> Marks:
    marks: Marks = {}
    for place in first.keys() & second.keys():
        one, other = first[place], second[place]
        if one != other and (changes := _changes(one, other) | _changes(other, one)):
            marks[str(place)] = sorted(changes)
    return marks if len(marks) <= MAX_MARKS else {}


def _marks_of(text: bytes) -> list[tuple[int, int]]:
    """For each clause, the marks that would cover it."""
    wordings = _clauses(wording(text))
    return list(zip(map(crc32, wordings), map(_after, [b"", *wordings]), strict=False))


def without(texts: Texts, marks: Marks) -> Texts:
    kept = dict(texts)
    for name, known in marks.items():
        if text := kept.get(place := int(name)):
            pairs = () if WHOLE in known else zip(_clauses(text), _marks_of(text), strict=True)
            kept[place] = b",".join(
                [one for one, (a, b) in pairs if a not in known and b not in known]
            )
    return kept


def figures_as_marks(texts: Texts) -> Marks:
    return {
        str(place): [crc32(words) for words in wording(text).split(b",") if b"#" in words]
        for place, text in texts.items()
        if has_digit(text)
    }


class Noise:
    """Clocks, tokens and random columns, found by fetching a page twice.

    A mark takes effect once two sorts of page have had it. What changes on one sort of page alone
    is that page's live content.
    """

    __slots__ = ("_ledger",)

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    @property
    def version(self) -> int:
        version: int = self._ledger.notes.get("noise version", 0)
        return version

    @property
    def is_tested(self) -> bool:
        return "steady" in self._ledger.notes

    @property
    def places(self) -> set[int]:
        """Return the places in which all is noise."""
        marks = self._ledger.notes.get("noise", {})
        return {int(place) for place, known in marks.items() if WHOLE in known}

    def compare(self, first: Texts, second: Texts, sort: str, own: set[bytes]) -> None:
        """Two answers for one URL. `own` has the clauses that were new on the first."""
        notes, marks = self._ledger.notes, differences(first, second)
        # Where pages' own text stays put more often than not, a change is an edit, and no noise.
        steady = dict(notes.get("steady", {}))
        for place in first.keys() & second.keys():
            same = own.intersection(_clauses(first[place]), _clauses(second[place]))
            if WHOLE in marks.get(name := str(place), ()):
                steady[name] = steady.get(name, 0) - 1
            elif any(clause.count(b" ") >= _TOKEN for clause in same):
                steady[name] = steady.get(name, 0) + 1
        self._ledger.note("steady", dict(list(steady.items())[:MAX_MARKS]))

        def holds(name: str, mark: int) -> bool:
            return mark != WHOLE or steady.get(name, 0) < 0

        known, suspects = notes.get("noise", {}), dict(notes.get("suspects", {}))
        for name, changes in marks.items():
            where = "" if steady.get(name, 0) <= -_DRAWN else sort
            suspects |= {
                f"{name} {one}": where for one in changes if one not in known.get(name, ())
            }
        suspects = {
            s: sort for s, sort in suspects.items() if holds(s.split()[0], int(s.split()[1]))
        }
        self._ledger.note("suspects", dict(list(suspects.items())[-MAX_MARKS:]))
        self._set({name: [one for one in some if holds(name, one)] for name, some in known.items()})

    def confirm(self, texts: Texts, sort: str) -> None:
        """Suspects that stand on this page too, if it is of another sort, become noise."""
        notes = self._ledger.notes
        for suspect, first_sort in notes.get("suspects", {}).items():
            name, one = suspect.split()
            text = texts.get(int(name)) if sort != first_sort else None
            if text and int(one) in (WHOLE, *chain(*_marks_of(text))):
                known = notes.get("noise", {})
                self._set({**known, name: [*known.get(name, ()), int(one)]})
                rest = {k: v for k, v in notes["suspects"].items() if k != suspect}
                self._ledger.note("suspects", rest)

    def _set(self, marks: Marks) -> None:
        if marks != self._ledger.notes.get("noise", {}):
            self._ledger.note("noise", marks)
            self._ledger.note("noise version", self.version + 1)

    def prose(self, texts: Texts) -> int:
        """A rough digest that leaves out all figures, for comparing with another site's page."""
        marks = self._ledger.notes.get("noise", {})
        kept = (
            [text for place, text in texts.items() if WHOLE not in marks.get(str(place), ())]
            if marks
            else texts.values()
        )
        return rough_digest(kept)

    def without(self, texts: Texts) -> Texts:
        marks = self._ledger.notes.get("noise")
        return without(texts, marks) if marks else texts
