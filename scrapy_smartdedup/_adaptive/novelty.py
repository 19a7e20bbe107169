"""What a page says that its site has not said before."""

from __future__ import annotations

import re
from array import array
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple
from zlib import crc32

from .dates import date_parts
from .ledger import Table, facts_of
from .noise import Texts, digest_of
from .text import echoes, has_digit, without_stamps, without_words, wording

TEMPLATE_PAGES = 8  # a clause on this many pages belongs to the site's template
TEXT = 12  # new words that make a text: about two short sentences
SENTENCE = 4  # words; a shorter clause is a name or a figure

_NUMBERS = re.compile(rb"[0-9]{1,18}")
_MAX_TEMPLATE = 5000  # clauses held in full, so that most of a page needs no look-up
_NOTICE = 100  # bytes that a page may gain, and still be the same page
_MAX_OUTLINE = 500  # clauses
_MAX_RUNS = 600  # remembered of one page; its clauses are all remembered in any case


class Outline(NamedTuple):
    digest: bytes
    form: int  # equal for pages that differ only in figures
    clauses: Sequence[int]  # their hashes


def clauses_of(texts: Texts) -> list[bytes]:
    """Without their stamps."""
    return [*map(bytes.strip, without_stamps(b",".join(texts.values())).split(b","))]


def _date_parts(clause: bytes) -> int:
    """0 unless its figures could all belong to a date, as in "June 2020"."""
    numbers = list(map(int, _NUMBERS.findall(clause)))
    return len(numbers) if date_parts(numbers) == len(numbers) else 0


class Reading:
    """One page beside what came before it. A page with a new text needs no closer look."""

    def __init__(
        self, texts: Texts, target: str, facts: Table, template: set[bytes], enough: tuple[int, int]
    ) -> None:
        self._target, self._facts = target, facts
        self.texts, self.digest = texts, digest_of(texts)
        said = b",".join(map(without_stamps, texts.values()))
        self.said, self._size = said.split(b","), len(said)
        self.own = sorted(set(map(bytes.strip, self.said)) - template - {b""})
        keys = facts_of(self.own)
        self.unseen = []
        for clause, key, pages in zip(self.own, keys, facts.add(keys), strict=True):
            if pages is None:
                self.unseen.append(clause)
            elif pages < TEMPLATE_PAGES:
                facts.put(key, pages + 1)
            elif len(clause) < 200:
                template.add(clause)
        if len(template) > _MAX_TEMPLATE:
            template.clear()
        lone = [text for text in texts.values() if b"," not in text]
        known = facts.add(facts_of([b"heading " + one for one in lone]))
        self._headings = [one for one, was in zip(lone, known, strict=True) if not was]
        # A few new words beside a known text are another form of it, such as its source.
        own_words = (
            sum(clause.count(b" ") + 1 for clause in self.own) if enough[0] < enough[1] else 0
        )
        self.enough = min(max(enough[0], own_words // 3), enough[1])
        self.differs = True  # from the last page of its kind
        self.is_like_last = True  # but for figures
        self.is_variant = False  # and much of that difference is new
        self.undated: list[bytes] = []  # its details, less those in which only a date is new
        self.words = 0  # in new sentences, counted until there are enough for a text
        self.retold: set[bytes] = set()
        self._read_sentences(self.enough)
        self.has_text = self.words >= self.enough

    def _read_sentences(self, enough: int) -> None:
        """Known text comes back cut in other places: as an excerpt, a diff or a source file.

        So every third run of three words is remembered, and a sentence made of those is not new.
        """
        runs: list[bytes] = []
        address = self._target.lower().encode(errors="replace")
        for clause in self.unseen:
            if len(words := clause.split()) < SENTENCE:
                continue
            if self.words < enough:
                if self._is_retold(words):
                    self.retold.add(clause)
                    continue
                own = [word for word in words if len(word) < 4 or word not in address]
                self.words += len(own) - sum(map(bool, map(has_digit, own)))
            runs += map(b" ".join, zip(words[::3], words[1::3], words[2::3], strict=False))
            if len(runs) > _MAX_RUNS and self.words >= enough:
                break
        self._facts.add(facts_of(runs))

    def _is_retold(self, words: list[bytes]) -> bool:
        """Of any three runs in a row from a known sentence, one is remembered."""

        def is_known(start: int) -> bool:
            runs = [
                b" ".join(words[at : at + 3]) for at in range(start, min(start + 3, len(words) - 2))
            ]
            return any(map(self._facts.get, facts_of(runs)))

        last = max(len(words) - 5, 0)
        return is_known(last // 2) and (last < 5 or is_known(0) or is_known(last))

    def likeness(self) -> tuple[int, int]:
        """Enough to know this page when another shows it again.

        It takes two clauses, as one may be the name of the very item that a link leads to.
        """
        longest = max(self.unseen, key=len, default=b"")
        if longest.count(b" ") < 2:
            return 0, self._size
        second = max((one for one in self.own if one != longest), key=len, default=b"")
        return crc32(longest) ^ crc32(second), self._size

    def is_like(self, mark: int, size: int) -> bool:
        if not (mark and size * 0.9 < self._size < size * 1.2 + _NOTICE):
            return False
        hashes = {crc32(one.strip()) for one in (b"", *self.said)}
        return any(mark ^ one in hashes for one in hashes)

    @cached_property
    def echo(self) -> frozenset[bytes]:
        return echoes(self._target)

    @cached_property
    def details(self) -> list[bytes]:
        """The new clauses of any length, unless all that is new in them comes from the URL."""
        found = []
        for clause in self.unseen:
            rest = without_words(clause, self.echo)
            if rest and (rest == clause or self._facts.add(facts_of([rest])) == [None]):
                found.append(clause)
        return found

    @cached_property
    def outline(self) -> Outline:
        form = sum(map(crc32, set(wording(b",".join(self.said)).split(b","))))
        return Outline(
            self.digest, form, array("I", sorted(set(map(crc32, self.said)))[:_MAX_OUTLINE])
        )

    def compare(self, last: Outline | None, *, is_step: bool) -> None:
        """With the last page of its kind. Rows that many listings share pass for template, so a
        new count above them would otherwise look like the whole page.
        """
        unlike = len(set(self.outline.clauses).symmetric_difference(last.clauses)) if last else 0
        self.is_like_last = not last or last.form == self.outline.form
        self.differs = not last or last.digest != self.digest
        # A calendar's URLs need not echo its headings. But where a step changes one figure and
        # nothing else, that may be a serial number and not a year.
        least = 2 if is_step and self.is_like_last else 1
        self.undated = [
            clause
            for clause in self.details
            if _date_parts(clause) < least or self._facts.add(facts_of([wording(clause)])) == [None]
        ]
        self.is_variant = 4 * len(self.undated) > unlike

    def is_first_in(self, kind: str, clauses: Iterable[bytes]) -> bool:
        """Whether one of these is a known clause that no page of the kind has had."""
        known = [one for one in set(clauses).difference(self.unseen) if not _date_parts(one)]
        return None in self._facts.add(facts_of([kind.encode() + clause for clause in known]))

    def is_named(self) -> bool:
        """Whether a name that only lists have shown has a place to itself here, as a heading."""
        names = {without_stamps(one).strip() for one in self._headings}.difference(self.unseen)
        return any(one[:1].strip(b"0123456789") and not _date_parts(one) for one in names)

    def has_new_words(self, clauses: Iterable[bytes]) -> bool:
        """Known words can be combined without end, as in the heading of a filtered list."""
        words = {word for clause in clauses for word in clause.split()} - self.echo
        keys = facts_of([b"word " + word for word in sorted(words) if not has_digit(word)])
        return None in self._facts.add(keys)

    def has_new_figures(self) -> bool:
        """Whether known figures are combined anew, as in a record. Those of a list don't count."""
        figures = [clause for clause in self.said if has_digit(clause)]
        times = Counter(map(wording, figures))
        lone = [without_words(one, self.echo) for one in figures if times[wording(one)] == 1]
        return self._facts.add(facts_of([b"&".join(sorted(lone))])) == [None]
