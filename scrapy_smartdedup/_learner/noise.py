"""Find what differs between two answers that ought to be equal, and so tells the crawl nothing."""

from hashlib import blake2b
from itertools import chain
from typing import NamedTuple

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
    changed = (
        [at for at, text in texts.items() if kept[at] is not text] if kept is not texts else ()
    )
    return {one for at in changed for one in set(split(texts[at])) - set(split(kept[at]))}


class _Suspect(NamedTuple):
    """Holds a mark that only one sort of page has shown so far."""

    place: str
    mark: int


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
        return {int(place) for place, known in self.marks.items() if WHOLE in known}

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

        known, suspects = notes.get("noise", {}), self._suspects()
        for name, changes in marks.items():
            where = "" if steady.get(name, 0) <= -_DRAWN else sort
            new = (mark for mark in changes if mark not in known.get(name, ()))
            suspects |= {_Suspect(name, mark): where for mark in new}
        self._keep({one: where for one, where in suspects.items() if holds(one.place, one.mark)})
        self._set({name: [one for one in some if holds(name, one)] for name, some in known.items()})

    def confirm(self, texts: Texts, sort: str) -> None:
        """Make noise of the suspects that stand on this page too, if it is of another sort."""
        suspects = self._suspects()
        for suspect, first_sort in list(suspects.items()):
            text = texts.get(int(suspect.place)) if sort != first_sort else None
            if text and suspect.mark in (WHOLE, *chain(*marks_of(text))):
                known = self.marks.get(suspect.place, ())
                self._set({**self.marks, suspect.place: [*known, suspect.mark]})
                del suspects[suspect]
                self._keep(suspects)

    def _suspects(self) -> dict[_Suspect, str]:
        """Return each suspect, with the sort of page that showed it."""
        stored = (
            (*key.split(), sort) for key, sort in self._ledger.notes.get("suspects", {}).items()
        )
        return {_Suspect(place, int(mark)): sort for place, mark, sort in stored}

    def _keep(self, suspects: dict[_Suspect, str]) -> None:
        last = list(suspects.items())[-MAX_MARKS:]
        self._ledger.note("suspects", {f"{one.place} {one.mark}": sort for one, sort in last})

    def _set(self, marks: Marks) -> None:
        if marks != self.marks:
            self._ledger.note("noise", marks)
            self._ledger.note("noise version", self.version + 1)

    def prose(self, texts: Texts) -> int:
        """Return a digest without any figures, for comparing with another site's page."""
        noisy = self.places
        return rough_digest([text for place, text in texts.items() if place not in noisy])

    def without(self, texts: Texts) -> Texts:
        return without(texts, marks) if (marks := self.marks) else texts
