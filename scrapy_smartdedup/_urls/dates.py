"""Read the dates in URLs and in items, and how far apart two dated URLs are."""

import re
from datetime import date, timedelta
from functools import lru_cache
from itertools import permutations
from time import gmtime, time

DATE = "{date}"
DAYS_IN_MONTH = 31
_LAST_WEEK = 53  # no number of a day, a month or a week is higher
_YEAR = r"(?:1[5-9]|2\d)\d\d"
_MONTH = r"(?:1[0-2]|0?[1-9])"
_MONTH_NAME = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
_DAY = r"(?:[12]\d|3[01]|0?[1-9])"
_TIME = r"(?:[T+]\d\d?:\d\d(?::\d\d)?(?:Z|(?:%2B|[+-])\d\d:?\d\d)?)?"
_DATE = re.compile(
    rf"""(?<![0-9])(?:
        {_YEAR}[-/._](?:{_MONTH}|{_MONTH_NAME})(?:[-/._]{_DAY}{_TIME})?
      | {_YEAR}[-/]?w(?:eek)?/?\d\d?
      | (?:{_DAY}[-/.])?(?:{_DAY}|{_MONTH_NAME})[-/.]{_YEAR}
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
_NUMBER = re.compile(r"%[0-9A-F]{2}|((?:(?<==)-)?[0-9]{1,18})")
_PACKED = re.compile(r"(19[7-9]\d|20\d\d)(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])?")
_SECONDS = range(99_999_900, 4_000_000_000, 900)  # 1973 to 2096; time zones differ by quarter hours
_EAST = 12 * 3600  # so that a local midnight is on its own day
_SECONDS_IN_DAY = 86_400
_LONGEST_STAMP = 60  # characters
_UNIX_TIME = re.compile(r"(\d{10})(?:\d{3}|\.\d+)?").fullmatch
_HAS_YEAR = re.compile("[0-9]{4}").search
_MOST_FIELDS = 5  # small numbers of one URL that are tried as its month and day


@lru_cache(maxsize=4096)
def undated(target: str) -> str:
    """Return the path and query with each date replaced by `DATE`."""
    if not _MAY_HAVE_DATE(target := target[:2100]):  # the whole search is slow
        return target
    masked, found = _DATE.subn(_mask, target)
    return _SHORT_FIELD.sub(_mask, masked) if found else target


def _mask(match: re.Match[str]) -> str:
    name, equals, _ = match[0].rpartition("=")
    return name + equals + DATE


def numbers_of(text: str) -> list[int]:
    return [int(number) for number in _NUMBER.findall(text) if number]


def with_number(text: str, old: int, new: int) -> str:
    return _NUMBER.sub(
        lambda found: str(new) if found[1] and int(found[1]) == old else found[0], text
    )


def is_year(number: int) -> bool:
    return 1500 <= number < 3000


def is_date_field(number: int) -> bool:
    """Return whether a day, a month or a week could have this number."""
    return 1 <= number <= _LAST_WEEK


def unpacked(number: int) -> list[int]:
    """Return the parts of `202006`, `20200630` or a Unix time. Few ids pass for these."""
    if number < 100_000:
        return []
    if found := _PACKED.fullmatch(str(number)):
        return [int(part) for part in found.groups() if part]
    seconds = number // 1000 if number > _SECONDS.stop and number % 1000 == 0 else number
    return list(gmtime(seconds + _EAST)[:3]) if seconds in _SECONDS else []


def _fields(target: str) -> list[int]:
    return [part for number in numbers_of(target) for part in unpacked(number) or [number]]


@lru_cache(maxsize=4096)
def is_dated(target: str) -> bool:
    """Return whether the URL may name a month, a week or a day, whatever it calls them."""
    fields = _fields(target)
    return DATE in undated(target) or (
        any(map(is_year, fields)) and any(map(is_date_field, fields))
    )


def days_between(first: str, second: str) -> int | None:
    """Return the days from one URL to another whose numbers differ only as two dates do.

    Where the numbers can be read in several ways, the shortest distance counts.

    >>> days_between("/cal/2020/12/31", "/cal/2021/01/02"), days_between("/p/7", "/p/8")
    (2, None)
    """
    old, new = _fields(first), _fields(second)
    if len(old) != len(new) or not is_dated(first):
        return None
    changed = {at for at in range(len(old)) if old[at] != new[at]}
    years = [at for at in range(len(old)) if is_year(old[at]) and is_year(new[at])]
    if not years:  # such as `?week=2600`
        return new[min(changed)] - old[min(changed)] if len(changed) == 1 else None
    year = next((at for at in years if at in changed), years[0])
    small = [at for at in range(len(old)) if is_date_field(old[at]) and is_date_field(new[at])]
    readings = [*permutations(small[:_MOST_FIELDS], min(len(small), 2))]
    if (in_order := tuple(small[-2:])) == (year + 1, year + 2) and old[year + 1] <= 12:
        readings = [in_order]
    distances = [
        _ordinal(new, year, *reading) - _ordinal(old, year, *reading)
        for reading in readings
        if changed <= {year, *reading}
        and (len(reading) < 2 or max(old[reading[0]], new[reading[0]]) <= 12)
    ]
    return min(distances, key=abs, default=None)


def _ordinal(fields: list[int], year: int, month: int | None = None, day: int | None = None) -> int:
    start = date(fields[year], 1, 1).toordinal()
    if month is None:
        return start
    if day is None:  # a month or a week, and a week is the shorter
        return start + 7 * fields[month]
    return date(fields[year], fields[month], 1).toordinal() + fields[day]


def is_now(value: object) -> bool:
    """Return whether a value is the present time or today's date, in any usual spelling."""
    if not isinstance(value, str | date | int | float) or len(text := str(value)) > _LONGEST_STAMP:
        return False
    if not _HAS_YEAR(text):
        return False
    if found := _UNIX_TIME(text):
        return abs(int(found[1]) - time()) < _SECONDS_IN_DAY
    today = date.today()
    days = [today + timedelta(shift) for shift in (0, -1, 1)]  # the spider has its own time zone
    if not any(str(day.year) in text for day in days):
        return False
    numbers = {int(number) for number in re.findall("[0-9]+", text)}
    return any(
        f"{day:%Y%m%d}" in text
        or ({day.year, day.day} <= numbers and (day.month in numbers or f"{day:%b}" in text))
        for day in days
    )
