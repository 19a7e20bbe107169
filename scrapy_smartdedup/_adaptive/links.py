"""A link, and where it stood on its page."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple
from zlib import crc32

from .._urls.canonical import Url
from .text import cut, wording

# Roles. Each is one letter, as it is stored with every request.
COMPOSED = "c"  # the URL stands in no link of its page: the spider made it, or read it from data
NEXT = "n"  # the next page of a series
STEP = "s"  # its page's URL with a number more, which may be the next page or a view
ITEM = "i"  # one of a list under one label, such as "more"
MENU = "m"  # one of a list under different labels: an item, unless many pages use its label
VIEW = "v"  # anything else

# Shapes of a link from a folder to something that it holds.
BELOW = "/"
UNTITLED = "//"  # named by a number, or by a name that is in the path already, as in a loop
# The shape of a link to an item, which is no view of its listing even if that shows nothing else.
OWN_PAGE = "own"

LIST = 3  # links that make a list

_DIGITS = re.compile(r"(?:(?<==)-)?[0-9]{1,18}")
LETTERS = re.compile(r"[^\W\d_]+")
PARTS = re.compile(r"[^/?&;=]+")
_VALUES = re.compile(r"(?<==)[^&;=]+|(?<=/)[^/?&;=]+")


class Link(NamedTuple):
    url: Url
    parent: Url | None = None  # None for a start request
    callback: str = ""  # empty, or `[name] `
    place: str = ""  # a `Position` as text; empty if nothing is known


class Position(NamedTuple):
    """Where a link stood. It is stored with the request, so that any worker can judge the link."""

    role: str
    place: str = ""
    label: str = ""  # a hash of its words; empty if it has none
    shape: str = ""  # what tells it from other controls in that place
    gap: int = 0  # dry pages since the last one that paid, ending with its own page
    is_aside: bool = False  # one of those was a view, so its page is off the site's main line
    is_numbered: bool = False  # an item that is told from the others by a number of its own
    is_on_missing: bool = False  # its page says that there is no such page
    parent_kind: str = ""
    parent_text: int = 0  # a hash of two long clauses of its page
    parent_size: int = 0  # of all its page's text

    def __str__(self) -> str:
        return _FORMAT % self


_FORMAT = "2|%s|%s|%s|%s|%d|%d|%d|%d|%s|%x|%d"
_FIELDS = re.compile(
    r"2\|([cnsimv])\|([0-9a-f]*)\|(\w*)\|([^|]*)\|(\d+)\|(\d)\|(\d)\|(\d)\|([^|]*)\|([0-9a-f]+)\|(\d+)"
)


@lru_cache(1024)
def position_of(text: str) -> Position | None:
    if not (found := _FIELDS.fullmatch(text)):
        return None
    role, place, label, shape, gap, aside, numbered, missing, kind, mark, size = found.groups()
    return Position(
        role,
        place,
        label,
        shape,
        int(gap),
        aside == "1",
        numbered == "1",
        missing == "1",
        kind,
        int(mark, 16),
        int(size),
    )


def parts_of(url: Url) -> list[str]:
    """One flat list, since sites put parameters in the path as readily as in the query."""
    return PARTS.findall(url.text, len(url.origin))


def values_of(url: Url) -> list[str]:
    """Its segments and its parameters' values. A file browser may keep a whole path in one."""
    return [one.replace("%2F", "/").rstrip("/") for one in _VALUES.findall(url.target)]


def numbers_of(text: str) -> list[int]:
    return list(map(int, _DIGITS.findall(text)))


def with_number(text: str, old: int, new: int) -> str:
    return _DIGITS.sub(lambda found: str(new) if int(found[0]) == old else found[0], text)


@lru_cache(4096)
def label_key(label: str) -> str:
    """Equal for labels that differ only in numbers, and empty for one with no word."""
    words = wording(cut(label))
    return f"{crc32(words):x}" if LETTERS.search(words.decode(errors="replace")) else ""
