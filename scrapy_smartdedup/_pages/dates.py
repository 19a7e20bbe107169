"""Find the dates, times and tokens in a page's clauses. `_urls/dates.py` reads their numbers."""

import re

from .._urls.dates import is_date_field, is_year
from .text import has_digit

_STAMP = re.compile(
    rb"([ ,])(?=[^ ,\d]*\d)(?:"
    rb"\d{1,4}:\d\d?[:t][^ ,]*|\d\d?:\d\d[a-z]{0,2}|\d\d?\.\d\d?\.\d{4}"  # dates and times
    rb"|(?:0?\d|1[0-2])[:.][12]\d{3}|[12]\d{3}:(?:0\d|1[0-2])"  # 06/2020; 2020-06
    rb"|\d\d?[a-z]{0,2}[ ,](?:[^ ,\d]{1,24}[ ,]){0,3}[12]\d{3}"  # 5 March 2020; March 5, 2020
    rb"|(?=[a-f]*\d)(?=\d*[a-f])[0-9a-f]{7,}|[^ ,.:]{10,}"  # hashes and tokens
    rb")(?![^ ,])"
)
has_year = re.compile(rb"(?<![^ ,])(?:1[5-9]|2\d)\d\d(?![^ ,])").search
_DATE_FIELD = re.compile(rb"(\d\d?)(?:[a-z]{0,2}|[.:]\d\d?)").fullmatch
_DATE = re.compile(
    rb"(?:1[5-9]|2\d)\d\d:\d\d?(?::.*)?|(?:\d\d?[.:]){1,2}(?:1[5-9]|2\d)\d\d"
).fullmatch
_TIME_OF_DAY = re.compile(rb"(?<![^ ,])(\d\d?):(\d\d)(?![^ ,])")
_AGE = re.compile(r"\b(?:\d\d?|an?) (?:second|minute|min|hour|day|week|month|year)s? ago\b", re.I)
has_clock = re.compile(rb"(?<![\d:])\d\d?:\d\d:\d\d(?![\d:])").search  # a time with seconds
is_day = re.compile(r"(?:\D{1,12} ){0,2}\d\d?\D{1,16}(?:19|20)\d\d").fullmatch  # of a link's label


def without_stamps(clauses: bytes) -> bytes:
    """Take out dates, times, hashes and tokens, which a site can make without end."""
    return _STAMP.sub(rb"\1", b"," + clauses)[1:] if has_digit(clauses) else clauses


def times_as_figures(clauses: bytes) -> bytes:
    """Write `12:30` as two numbers, as it may be a score or a departure."""
    return _TIME_OF_DAY.sub(rb"\1 \2", clauses)


def without_ages(line: str) -> str:
    return _AGE.sub("", line) if "ago" in line else line


def is_small_field(word: bytes) -> bool:
    found = _DATE_FIELD(word)
    return bool(found and is_date_field(int(found[1])))


def is_date(word: bytes) -> bool:
    return bool(_DATE(word)) or (len(word) == 4 and word.isdigit() and is_year(int(word)))
