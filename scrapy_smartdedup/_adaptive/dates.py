"""Whether numbers, of a URL or of a heading, may spell a date."""

from __future__ import annotations

import re
from time import gmtime

YEAR, MONTH, DAY = 1, 2, 3  # parts of a date

_WEEKS = 53  # of a year, which has fewer months, and a month fewer days
_PACKED = re.compile(r"(19[7-9]\d|20\d\d)(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])?")
_DAY = re.compile(r"(?:\D{1,12} ){0,2}\d\d?\D{1,16}(?:19|20)\d\d")
_SECONDS = range(99_999_900, 4_000_000_000, 900)  # 1973 to 2096; time zones differ by quarter hours
_EAST = 12 * 3600  # so that a local midnight is on its own day


def is_year(number: int) -> bool:
    return 1900 <= number <= 2100


def unpacked(number: int) -> list[int]:
    """The parts of `202006`, `20200630` or a Unix time at midnight. Few ids pass for these."""
    if number < 100_000:
        return []
    if found := _PACKED.fullmatch(str(number)):
        return [int(part) for part in found.groups() if part]
    seconds = number // 1000 if number > _SECONDS.stop and number % 1000 == 0 else number
    return list(gmtime(seconds + _EAST)[:DAY]) if seconds in _SECONDS else []


def is_day(label: str) -> bool:
    """Such as "5 March 2020" or "Thursday, March 5, 2020"."""
    return label[-1:].isdigit() and bool(_DAY.fullmatch(label))


def date_parts(numbers: list[int]) -> int:
    """How many parts of a date the numbers may give. The rest are ids, versions or tokens."""
    if any(map(is_year, numbers)):
        return 1 + sum(1 <= number <= _WEEKS for number in numbers)
    return max(map(len, map(unpacked, numbers)), default=0)


def moves_date(new: list[int], old: list[int]) -> bool:
    """Whether all that changes between the numbers of two URLs belongs to a date."""
    changed = [one for one, other in zip(new, old, strict=False) if one != other]
    return bool(date_parts(new)) and all(0 <= n < 60 or is_year(n) or unpacked(n) for n in changed)


def besides_month(old: list[str], new: list[str]) -> list[str] | None:
    """The other parts of two URLs, if they differ only in a year and one word beside it."""
    years = [at for at, one in enumerate(old) if one.isdecimal() and is_year(int(one[:9]))]
    if not years or len(old) != len(new):
        return None
    changed = [at for at, one in enumerate(old) if one != new[at] and at != years[0]]
    if len(changed) != 1 or abs(changed[0] - years[0]) > 2 or not new[changed[0]].isalpha():
        return None
    return [one for at, one in enumerate(old) if at not in (changed[0], years[0])]
