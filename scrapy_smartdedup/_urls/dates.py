"""Find the date in a URL. A date alone proves nothing: it marks a step of a possible calendar."""

from __future__ import annotations

import re

_YEAR = r"(?:1[5-9]|2\d)\d\d"
_MONTH = r"(?:1[0-2]|0?[1-9])"
MONTH_NAME = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
_DAY = r"(?:[12]\d|3[01]|0?[1-9])"
_TIME = r"(?:[T+]\d\d?:\d\d(?::\d\d)?(?:Z|(?:%2B|[+-])\d\d:?\d\d)?)?"
_DATE = re.compile(
    rf"""(?<![0-9])(?:
        {_YEAR}[-/._](?:{_MONTH}|{MONTH_NAME})(?:[-/._]{_DAY}{_TIME})?
      | {_YEAR}[-/]?w(?:eek)?/?\d\d?
      | (?:{_DAY}[-/.])?(?:{_DAY}|{MONTH_NAME})[-/.]{_YEAR}
      | (?:19|20)\d\d(?:0[1-9]|1[0-2])(?:[0-2]\d|3[01])?
    )(?![0-9])
    | (?<=[?&])[\w%-]{{0,20}}?(?:year|month|week|day|date)=-?\d{{1,13}}(?![\w./-])
    | (?<=[?&])(?:y|yr)={_YEAR}(?!\d)
    | (?<=[?&])(?:t|ts|time|timestamp|from|start)=\d{{9,10}}(?!\d)
    | (?:(?<=calendar/)|(?<=year/)|(?<=cal/)){_YEAR}(?!\d)""",
    re.VERBOSE | re.IGNORECASE,
)
_MAY_HAVE_DATE = re.compile(rf"{_YEAR}|(?:ar|th|ek|ay|te|AR|TH|EK|AY|TE)=|=\d{{9}}").search
_SHORT_FIELD = re.compile(r"(?<=[?&])(?:m|mo|mon|d|w)=\d\d?(?!\d)")

DATE = "{date}"


def undated(target: str) -> str:
    """The path and query with each date replaced by `DATE`."""
    if not _MAY_HAVE_DATE(target):  # the whole search is slow
        return target
    masked, found = _DATE.subn(_mask, target)
    return _SHORT_FIELD.sub(_mask, masked) if found else target


def _mask(match: re.Match[str]) -> str:
    name, equals, _ = match[0].rpartition("=")
    return name + equals + DATE


def dates_in(target: str) -> tuple[str, ...]:
    return (*_DATE.findall(target), *_SHORT_FIELD.findall(target))
