"""What a page says without meaning anything: dates, clocks, counters and echoes of its URL."""

from __future__ import annotations

import re
from urllib.parse import unquote_plus

from .reading import Page, clauses_of

_MONTHS = "january february march april may june july august september october november december"
_DAYS = "monday tuesday wednesday thursday friday saturday sunday"
_SPANS = "second minute hour day week month year"
DATE_WORDS = frozenset(
    word.encode()
    for word in [
        *(form for name in f"{_MONTHS} {_DAYS}".split() for form in (name, name[:3])),
        *(form for name in _SPANS.split() for form in (name, name + "s")),
        *"sept am pm utc gmt ago today yesterday tomorrow noon midnight 年月 年月日".split(),
    ]
)
_DATE = re.compile(
    rb"\d:\d+:\d|(?<![\d.])(?:(?:1[5-9]|2\d)\d\d(?::|\.\d\d?\.)\d\d?|[0-2]?\d[:.][0-5]\d ?[ap]m"
    rb"|\d\d?\.\d\d?\.\d{4}|[0-3]\d\.[01]\d\.\d\d)(?![\d.])"
)
_YEAR = re.compile(rb"(?:19|20|21)\d\d").fullmatch
_RANGE = re.compile(rb"(\d{1,9})[ :](\d{1,9})(?: |$)").match
_PAGING = re.compile(rb"\b(?:pages?|offset|results?|no|nothing|empty)\b").search
_MISSING = re.compile(
    rb"not (?:be |been )?f[io]u?nd|n t (?:be )?f[io]u?nd(?! what)|(?:not|n t|longer) exist|^no such"
).search
_COUNTER = re.compile(
    rb"visit|view|\bhits?\b|\breq|trace|\bray\b|generated|render|served|online|session|token|nonce"
    rb"|csrf|elapsed|took|time|clock|\bnow\b|count|cursor|next"
)
_ID = re.compile(
    rb"(?=[a-f]*\d)(?=\d*[a-f])[0-9a-f]{7,}|(?=.*\d)(?=.*[a-z])[0-9a-z]{16,}"
).fullmatch
_WALL = re.compile(
    rb"\blog ?in|\bsign ?in|captcha|challenge|your browser|just a moment|access denied|human|robot"
)


def echo_of(url: str) -> set[bytes]:
    """The words and numbers of a URL, as they would stand in a clause."""
    text = b" ".join(clauses_of(unquote_plus(url)))
    words = {*text.split(), *text.replace(b":", b" ").replace(b".", b" ").split()}
    return words | {word.lstrip(b"0") for word in words}


def without(clause: bytes, echo: set[bytes]) -> bytes:
    """The clause with no dates and no echo."""
    words = clause.split()
    if echo.isdisjoint(words) and DATE_WORDS.isdisjoint(words):
        return clause
    return b" ".join([word for word in words if word not in echo and word not in DATE_WORDS])


def is_date(wording: bytes, reading: bytes) -> bool:
    """Also the bare days of a month's grid."""
    return bool(_DATE.search(reading)) or not DATE_WORDS.isdisjoint(wording.rstrip(b":").split())


def is_year(reading: bytes) -> bool:
    return bool(_YEAR(reading))


def counts_pages_or_days(wording: bytes) -> bool:
    return bool(_PAGING(wording)) or is_date(wording, b"")


def is_range_of_page(reading: bytes, echo: set[bytes]) -> bool:
    """ "41 to 50", where the URL has the page's number or its offset."""
    if not (found := _RANGE(reading)):
        return False
    before, last = int(found[1]) - 1, int(found[2])
    if (size := last - before) < 2 or before < 0 or before % size:
        return False
    return any(b"%d" % n in echo for n in (before, before // size, last // size))


def words_of_missing(page: Page) -> list[bytes]:
    """What makes it a "not found" page, whatever its status."""
    return [*filter(_MISSING, page.clauses)] if page.is_short else []


def is_id(reading: bytes) -> bool:
    """A hash or a token. Each view of a page prints its own, so it is never news."""
    return any(map(_ID, reading.split()))


def sounds_like_counter(wording: bytes) -> bool:
    return bool(_COUNTER.search(wording))


def sounds_like_wall(text: bytes) -> bool:
    return bool(_WALL.search(text))
