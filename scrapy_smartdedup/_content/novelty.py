"""Compare a page with all that its site has said before."""

from __future__ import annotations

from dataclasses import dataclass, field
from urllib.parse import unquote, urljoin

from .._text import noise
from .._text.facts import LABEL_WORDS, MEDIA, QUANTITY, READING, fact, facts_of
from .._text.reading import PICTURE, Links, Page, clauses_of, wording_of
from .._urls.canonical import Url
from .ledger import Ledger
from .tickers import Tickers

RARE = 10  # a clause is a page's own text until this many equally plain pages have shown it
OWN_WORDS = 4  # of rare text, that make a plain page worth having though it is not the first


@dataclass
class Novelty:
    text: list[bytes] = field(default_factory=list)  # facts of the clauses that are new
    words: int = 0  # in those clauses
    labels: int = 0
    details: int = 0  # numbers and pictures that are news by themselves
    counts: int = 0  # those of them that are small, as in "3 results"
    differences: int = 0  # those that only tell this page from its siblings
    rare: set[bytes] = field(default_factory=set)  # facts of old clauses that few pages have shown
    own_words: int = 0  # in the rare clauses that no plainer page has shown, until they are enough
    old_rows: int = 0  # numbers in lists and tables that were known
    own_numbers: int = 0  # that only echo the URL, and do not count pages or days
    figures: list[bytes] = field(default_factory=list)  # all numbers that could have been news
    has_rows: bool = False  # some of those share their wording
    says_missing: bool = False

    @property
    def news(self) -> int:
        return len(self.text) + self.labels + self.details

    @property
    def is_mostly_old(self) -> bool:
        """A little that is new beside much that is old, as in a diff or a filtered list."""
        return 3 * (len(self.text) + self.details) <= len(self.rare) + self.old_rows


def _word_count(clause: bytes) -> int:
    return clause.count(b" ") + 1 if clause.isascii() else max(len(clause) // 6, clause.count(b" "))


def compare(
    ledger: Ledger, tickers: Tickers, url: Url, page: Page, level: int, labels: Links
) -> Novelty:
    """Also teaches the ledger. `level` is how many parameters only vary the page, and
    `labels` are its links whose labels are new.
    """
    found = Novelty()
    echo = noise.echo_of(url.target)
    _compare_text(ledger, page, echo, min(level, 15), found)
    _compare_labels(ledger, url, labels, echo, found)
    for wording, readings in page.numbers.items():
        if not tickers.ticks(wording):
            is_news = tickers.can_be_news(wording, readings, level)
            _compare_numbers(ledger, wording, readings, echo, is_news, found)
    for address in page.media:
        found.details += _is_new(ledger, address, MEDIA)
    return found


def _compare_numbers(
    ledger: Ledger,
    wording: bytes,
    readings: list[bytes],
    echo: set[bytes],
    is_news: bool,
    found: Novelty,
) -> None:
    core = noise.without(wording.rstrip(b":"), echo)
    for reading in readings:
        if wording[:1] != PICTURE and not noise.without(reading, echo):
            found.own_numbers += not noise.counts_pages_or_days(wording)
            continue
        is_date = noise.is_date(wording, reading) or _is_year(ledger, wording, reading)
        is_figure = is_news and not (is_date or noise.is_id(reading))
        if is_figure and noise.is_range_of_page(reading, echo):
            continue
        if is_figure:
            found.figures.append(core + reading)
            found.has_rows |= len(readings) > 1
        if not _is_new(ledger, core + reading, READING):
            found.old_rows += len(readings) > 2
        elif is_figure:
            found.details += 1
            found.counts += reading.isdigit() and len(reading) < 3 and int(reading) < 20
        else:
            found.differences += not is_date


def _is_year(ledger: Ledger, wording: bytes, reading: bytes) -> bool:
    """After one word, which may be a month's name, unless that word has stood by other numbers."""
    if len(reading) not in (3, 4) or b" " in wording:
        return False
    if noise.is_year(reading):
        return fact(wording, QUANTITY) not in ledger.facts
    ledger.learn_once(fact(wording, QUANTITY))
    return False


def _is_new(ledger: Ledger, data: bytes, salt: int) -> bool:
    return ledger.learn_once(fact(data, salt))


def _compare_text(ledger: Ledger, page: Page, echo: set[bytes], level: int, found: Novelty) -> None:
    """A clause's fact holds the plainest level that showed it, and how often at that level."""
    once, clauses = level << 4 | 1, list(page.clauses)
    keys, is_clean = facts_of(clauses), (echo | noise.DATE_WORDS).isdisjoint
    for clause, key, known in zip(clauses, keys, ledger.recall_or_learn(keys, once), strict=True):
        if known is None:
            words = clause.split()
            if not is_clean(words):
                # Both spellings are kept, or a word that the URL happens to share would make news.
                if not (core := noise.without(clause, echo)):
                    ledger.learn(key, RARE)
                    continue
                (known,) = ledger.recall_or_learn([key := fact(core)], once)
            if known is None:
                found.text.append(key)
                found.words += len(words) if clause.isascii() else _word_count(clause)
                continue
        if known & 15 < RARE:
            found.rare.add(key)
            if level <= known >> 4:
                if found.own_words < OWN_WORDS:
                    found.own_words += _word_count(noise.without(clause, echo))
                ledger.learn(key, known + 1 if level == known >> 4 else once)


def _compare_labels(
    ledger: Ledger, url: Url, labels: Links, echo: set[bytes], found: Novelty
) -> None:
    for target, label in labels:
        if _only_spells(label, target, url):
            continue
        for clause in clauses_of(label):
            core = noise.without(wording_of(clause)[0], echo)
            found.labels += bool(core) and _is_new(ledger, b" " + core, LABEL_WORDS)


def _only_spells(label: str, target: str, url: Url) -> bool:
    """A label that repeats its own address says nothing, except in a listing of a folder."""
    if not unquote(target).rstrip("/").endswith(label.rstrip("/")):
        return False
    try:
        return not urljoin(url.text, target).startswith(url.origin + url.path.rstrip("/") + "/")
    except ValueError:
        return True
