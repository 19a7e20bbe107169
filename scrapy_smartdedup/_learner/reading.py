"""Find what a page says that its site has not said before."""

from functools import cached_property
from hashlib import blake2b
from itertools import islice

from .._pages.dates import has_year, is_date, is_small_field, without_stamps
from .._pages.noise import Texts
from .._pages.page import Page
from .._pages.text import echoes, has_digit, without_words
from .._urls.canonical import Url
from .._urls.dates import is_dated
from .ledger import Table, facts_of
from .noise import digest_of

FRAME_PAGES = 8  # a clause on this many pages belongs to the site's frame
SENTENCE = 4  # words; a shorter clause is a name or a figure

_MAX_FRAME = 5000  # clauses held in full, so that most of a page needs no look-up
_MAX_RUNS = 600  # remembered of one page; its clauses are all remembered in any case
_MAX_SHORT = 100  # clauses that are remembered together with a page's longest sentence
_DATE_LINE = 10  # words in "Monday, 4 March 2024 - Sunday, 10 March 2024"
_WEEK = 7  # a place with that many small numbers is a grid of days


def clauses_of(texts: Texts) -> list[bytes]:
    """Return the clauses without their dates, times and tokens."""
    return [*map(bytes.strip, without_stamps(b",".join(texts.values())).split(b","))]


def is_sentence(clause: bytes) -> bool:
    return clause.count(b" ") + 1 >= SENTENCE


def is_first(facts: Table, *parts: bytes) -> bool:
    """Remember the parts, and return whether they come together for the first time."""
    return facts.add([blake2b(b"\n".join(parts), digest_size=4).digest()]) == [None]


class Reading:
    """Holds one page, without its noise, beside all that the site has shown before it."""

    def __init__(
        self, url: Url, page: Page, texts: Texts, facts: Table, frame: set[bytes], enough: int
    ) -> None:
        """Read the page, and remember it. `enough` is how many new words make a new text."""
        self.url, self.texts, self.digest = url, texts, digest_of(texts)
        self._link_places, self._facts = page.link_places, facts
        self.said = set(clauses_of(texts)) - {b""}
        own = sorted(self.said - frame)
        keys = facts_of(own)
        self.unseen = []
        for clause, key, pages in zip(own, keys, facts.add(keys), strict=True):
            if pages is None:
                self.unseen.append(clause)
            elif pages < FRAME_PAGES:
                facts.put(key, pages + 1)
            elif len(clause) < 200:
                frame.add(clause)
        if len(frame) > _MAX_FRAME:
            frame.clear()
        self.words = self._count_new_words(enough)
        self.has_text = self.words >= enough

    def _count_new_words(self, enough: int) -> int:
        """Count the words of new sentences, until there are enough.

        Known text comes back cut in other places: as an excerpt, a diff or a source file. So every
        third run of three words is remembered, and a sentence made of those is not new.
        """
        runs: list[bytes] = []
        count, address = 0, self.url.target.lower().encode(errors="replace")
        for clause in self.unseen:
            if len(words := clause.split()) < SENTENCE:
                continue
            if count < enough:
                if self._is_retold(words):
                    continue
                own = [word for word in words if len(word) < 4 or word not in address]
                count += len(own) - sum(map(bool, map(has_digit, own)))
            runs += map(b" ".join, zip(words[::3], words[1::3], words[2::3], strict=False))
            if len(runs) > _MAX_RUNS and count >= enough:
                break
        self._facts.add(facts_of(runs))
        return count

    def _is_retold(self, words: list[bytes]) -> bool:
        """Return whether a sentence is known.

        Of any three runs in a row from a known sentence, one is remembered.
        """

        def is_known(start: int) -> bool:
            starts = range(start, min(start + 3, len(words) - 2))
            runs = [b" ".join(words[at : at + 3]) for at in starts]
            return any(map(self._facts.get, facts_of(runs)))

        last = max(len(words) - 5, 0)
        return is_known(last // 2) and (last < 5 or is_known(0) or is_known(last))

    @cached_property
    def echo(self) -> frozenset[bytes]:
        """Return the words that the page can derive from its own URL."""
        return echoes(self.url.target)

    @cached_property
    def _unlinked(self) -> list[bytes]:
        return [text for place, text in self.texts.items() if place not in self._link_places]

    @cached_property
    def layout(self) -> int:
        """Return a hash of the places that have text outside links."""
        return sum(self.texts.keys() - self._link_places)

    @cached_property
    def own(self) -> list[bytes]:
        """Return the clauses outside links, in order, without what the URL says."""
        texts = self.undated if is_dated(self.url.target) else self._unlinked
        return self._without_echo(texts)

    @cached_property
    def own_undated(self) -> list[bytes]:
        return self._without_echo(self.undated)

    def _without_echo(self, texts: list[bytes]) -> list[bytes]:
        clauses = (without_words(one, self.echo) for one in b",".join(texts).split(b","))
        return [*filter(None, clauses)]

    @cached_property
    def undated(self) -> list[bytes]:
        """Return the texts outside links, without dates, names of months, or grids of days.

        The names are learned: they are the words that stand in a short line with a year.
        """
        kept = []
        for text in self._unlinked:
            dates = self._date_words(text)
            kept += [without_words(one, dates) for one in text.split(b",")] if dates else [text]
        return kept

    def _date_words(self, text: bytes) -> frozenset[bytes]:
        words = set(text.replace(b",", b" ").split())
        figures, is_dated_text = set(filter(has_digit, words)), has_year(text)
        months = []
        if len(words) <= 2 * _DATE_LINE:
            names = sorted(words - figures)
            keys = facts_of([b"date " + name for name in names])
            is_line = len(words) <= _DATE_LINE and is_dated_text
            known = self._facts.add(keys) if is_line else map(self._facts.get, keys)
            months = [name for name, was in zip(names, known, strict=True) if was]
        fields = [*filter(is_small_field, figures)]
        has_days = is_dated_text or months or len(fields) >= 3 * _WEEK
        return frozenset([*months, *filter(is_date, figures), *(fields if has_days else ())])

    def has_new_words(self, clauses: list[bytes], *, counts: int = 0) -> bool:
        """Return whether any word or figure of these clauses is new, but for so many counts."""
        words = sorted({word for clause in clauses for word in clause.split()} - self.echo)
        known = self._facts.add(facts_of([b"word " + word for word in words]))
        new = [word for word, was in zip(words, known, strict=True) if not was]
        return len(new) > counts or not all(map(bytes.isdigit, new))

    def has_new_labels(self) -> bool:
        labels = {place: text for place, text in self.texts.items() if place in self._link_places}
        unseen = set(self.unseen).intersection(clauses_of(labels))
        words = [word for clause in unseen for word in clause.split() if not has_digit(word)]
        return self.has_new_words(words)

    def remember_with_text(self, sentence: bytes, clauses: list[bytes]) -> list[bytes]:
        """Remember what stood beside a sentence, and return the short clauses that never had."""
        short = [*islice((one for one in clauses if one and not is_sentence(one)), _MAX_SHORT)]
        known = self._facts.add(facts_of([sentence + b"\n" + one for one in (b"", *short)]))
        return [one for one, was in zip(short, known[1:], strict=True) if not was]

    def is_remembered_text(self, sentence: bytes) -> bool:
        """Return whether this was the longest sentence of an earlier page."""
        return bool(self._facts.get(*facts_of([sentence + b"\n"])))
