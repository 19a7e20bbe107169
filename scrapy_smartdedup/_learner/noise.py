"""Find what differs between two answers that ought to be equal, and so tells the crawl nothing."""

from __future__ import annotations

from hashlib import blake2b
from itertools import chain

from .._pages.noise import (
    MAX_MARKS,
    TOKEN,
    WHOLE,
    Marks,
    Texts,
    differences,
    marks_of,
    split,
    without,
)
from .._pages.text import rough_digest
from .._urls.canonical import Url
from .ledger import Ledger
from .links import parts_of

_DRAWN = 3  # times that all of a place changed, after which it is noise even on one sort of page


def digest_of(texts: Texts) -> bytes:
    return blake2b(b"\n".join(filter(None, texts.values())), digest_size=8).digest()


def sort_of(url: Url) -> str:
    """Return a text that is roughly the same for URLs of one sort of page."""
    parts = parts_of(url)
    return f"{len(parts)} {parts[0][:40] if len(parts) > 1 else ''}"


def dropped(texts: Texts, kept: Texts) -> set[bytes]:
    changed = [place for place, text in texts.items() if kept[place] is not text]
    return {one for at in changed for one in set(split(texts[at])) - set(split(kept[at]))}


class Noise:
    """Finds clocks, tokens and random columns, by fetching a page twice.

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
    def marks(self) -> Marks:
        marks: Marks = self._ledger.notes.get("noise", {})
        return marks

    @property
    def is_tested(self) -> bool:
        return "steady" in self._ledger.notes

    @property
    def places(self) -> set[int]:
        """Return the places in which all is noise."""
        marks = self._ledger.notes.get("noise", {})
        return {int(place) for place, known in marks.items() if WHOLE in known}

    def compare(self, first: Texts, second: Texts, sort: str, own: set[bytes]) -> None:
        """Compare two answers for one URL. `own` has the clauses that were new on the first."""
        notes, marks = self._ledger.notes, differences(first, second)
        # Where pages' own text stays put more often than not, a change is an edit, and no noise.
        steady = dict(notes.get("steady", {}))
        for place in first.keys() & second.keys():
            same = own.intersection(split(first[place]), split(second[place]))
            if WHOLE in marks.get(name := str(place), ()):
                steady[name] = steady.get(name, 0) - 1
            elif any(clause.count(b" ") >= TOKEN for clause in same):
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
        """Make noise of the suspects that stand on this page too, if it is of another sort."""
        notes = self._ledger.notes
        for suspect, first_sort in notes.get("suspects", {}).items():
            name, one = suspect.split()
            text = texts.get(int(name)) if sort != first_sort else None
            if text and int(one) in (WHOLE, *chain(*marks_of(text))):
                known = notes.get("noise", {})
                self._set({**known, name: [*known.get(name, ()), int(one)]})
                rest = {k: v for k, v in notes["suspects"].items() if k != suspect}
                self._ledger.note("suspects", rest)

    def _set(self, marks: Marks) -> None:
        if marks != self._ledger.notes.get("noise", {}):
            self._ledger.note("noise", marks)
            self._ledger.note("noise version", self.version + 1)

    def prose(self, texts: Texts) -> int:
        """Return a rough digest that leaves out all figures, for comparing with another site's
        page.
        """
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
