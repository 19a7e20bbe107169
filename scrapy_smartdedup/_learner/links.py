"""Describe a link, where it stood on its page, and how its URL follows from that page's."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple
from zlib import crc32

from .._pages.text import cut, wording
from .._stores.upgrades import position_fields
from .._urls.canonical import Url
from .._urls.dates import DAYS_IN_MONTH, days_between, is_year, numbers_of

# Roles. Each is one letter, as it is stored with every request.
COMPOSED = "c"  # the URL stands in no link of its page: the spider made it, or read it from data
DATED = "d"  # its page's URL with another date
STEP = "s"  # its page's URL with other numbers
PLAIN = "l"  # any other link

LIST = 3  # links that make a list

_LETTERS = re.compile(r"[^\W\d_]+")
_PARTS = re.compile(r"[^/?&;=]+")


class Position(NamedTuple):
    """Holds where a link stood.

    It is stored with the request, so that any worker can judge the link. Add fields at the end.
    """

    role: str = PLAIN
    place: int = 0
    label: int = 0  # a hash of its words, or 0 if it has none
    beside: int = 0  # links in its place, counted up to `LIST`
    alike: int = 0  # those of them that have its label, likewise
    gap: int = 0  # pages since the last one that paid, ending with its own page
    is_behind_view: bool = False  # a page on the way to it showed known things again
    is_again: bool = False  # the link to its page stood in the same place
    trail: tuple[int, ...] = ()  # places of the links to the last pages that had only figures
    reach: float = 0  # the share of the longest gap in a series that this step takes
    walk: tuple[int, ...] = ()  # if a walk goes on by this link, the kinds that it has passed


class Link(NamedTuple):
    url: Url
    parent: Url | None = None  # None for a start request
    callback: str = ""  # empty, or `[name] `
    at: Position = Position()


def position_of(stored: Sequence[Any]) -> Position:
    return Position(*position_fields(stored))


def parts_of(url: Url) -> list[str]:
    """Return one flat list, since sites put parameters in the path as readily as in the query."""
    return _PARTS.findall(url.text, len(url.origin))


@lru_cache(4096)
def label_key(label: str) -> int:
    """Return a hash of the words of a label, numbers aside, or 0 if it has none."""
    words = wording(cut(label))
    return crc32(words) if _LETTERS.search(words.decode(errors="replace")) else 0


def step_between(page: Url, link: Url) -> tuple[str, int]:
    """Return the role that a link's URL gives it, and for a dated step how many days it spans."""
    old, new = numbers_of(page.target), numbers_of(link.target)
    if not old or len(old) != len(new) or page.origin != link.origin:
        return PLAIN, 0
    old_words, new_words = _LETTERS.findall(page.target), _LETTERS.findall(link.target)
    if old_words == new_words:
        days = days_between(page.target, link.target)
        return (DATED, days) if days else (STEP, 0)
    if _differ_in_month_name(parts_of(page), parts_of(link)):
        return DATED, 1 if len(old) > 1 and old != new else DAYS_IN_MONTH
    return PLAIN, 0


def _differ_in_month_name(old: list[str], new: list[str]) -> bool:
    """Return whether one word beside a year is all that differs, numbers aside."""
    years = [at for at, one in enumerate(old) if one.isdecimal() and is_year(int(one[:9]))]
    if not years or len(old) != len(new):
        return False
    changed = [at for at, one in enumerate(old) if one != new[at] and not one.isdecimal()]
    return len(changed) == 1 and abs(changed[0] - years[0]) <= 2 and new[changed[0]].isalpha()
