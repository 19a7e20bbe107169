"""A link, and what the page that it stands on says about it."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, lru_cache, reduce
from typing import NamedTuple
from urllib.parse import urljoin
from zlib import crc32

from .._urls.canonical import Url
from .dates import DAY, YEAR, date_parts, is_year, may_be_part, unpacked
from .page import Anchor, Page, skeleton
from .parts import on_every_link, value_of, without_part
from .text import cut, without_digits, wording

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

LIST = 3  # links that make a list

_PAGER = 16  # page numbers that a pager shows, at the most
_DIGITS = re.compile(r"(?:(?<==)-)?[0-9]{1,18}")
_LETTERS = re.compile(r"[^\W\d_]+")
_PARTS = re.compile(r"[^/?&;=]+")
_CURSOR = re.compile(r"(?=.*[0-9A-Z])[\w%]{8,}")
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
    return _PARTS.findall(url.text, len(url.origin))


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
    return f"{crc32(words):x}" if _LETTERS.search(words.decode(errors="replace")) else ""


def _is_date(value: str) -> bool:
    return not _LETTERS.search(value) and date_parts(numbers_of(value)) > YEAR


def _moves_date(numbers: list[int], own: list[int]) -> bool:
    """Whether all that a link changes in the numbers of its page's URL belongs to a date."""
    changed = [new for new, old in zip(numbers, own, strict=False) if new != old]
    return bool(date_parts(numbers)) and all(map(may_be_part, changed))


def _alike(anchor: Anchor) -> tuple[int, str]:
    return anchor.place, without_digits(anchor.label)


class Surroundings:
    """The links of one page. Nothing is worked out until a new link asks for it."""

    def __init__(
        self, page: Page, url: Url, parse: Callable[[str], Url], bare: Callable[[Url], Url]
    ) -> None:
        self._anchors, self._base, self._url = page.anchors, page.base, url
        self._parse, self._bare = parse, bare
        self._listings: dict[str, str] = {}

    @cached_property
    def hrefs(self) -> dict[str, str]:
        """Each link's `href`, by its canonical URL."""
        base = self._url.text
        found: dict[str, str] = {}
        with suppress(ValueError):
            base = urljoin(base, self._base)
        origin = self._parse(base).origin
        for href, anchor in self._anchors.items():
            with suppress(ValueError):
                is_rooted = href[0] == "/" and href[1:2] != "/"
                text = self._parse(origin + href if is_rooted else urljoin(base, href.strip())).text
                if text not in found or len(anchor.label) > len(self._anchors[found[text]].label):
                    found[text] = href
        return found

    def targets(self) -> list[tuple[Url, Anchor]]:
        """Each link, with its URL."""
        return [(self._parse(text), self._anchors[href]) for text, href in self.hrefs.items()]

    def href(self, url: Url) -> str | None:
        """Most links are written in one of three ways, which spares resolving all the others."""
        folder = self._url.origin + self._url.path.rpartition("/")[0] + "/"
        for href in (
            url.text.removeprefix(self._url.origin),
            url.text.removeprefix(folder),
            url.text,
        ):
            if href in self._anchors and not self._base:
                return href
        return self.hrefs.get(url.text)

    @cached_property
    def _lists(self) -> Counter[tuple[int, bytes | str]]:
        """How many links of each place have one spelling of their URL, and one label."""
        sizes: Counter[tuple[int, bytes | str]] = Counter()
        sizes.update([(one.place, skeleton(href)) for href, one in self._anchors.items()])
        sizes.update([_alike(one) for one in self._anchors.values()])
        return sizes

    @cached_property
    def _titled(self) -> set[str]:
        """The parts of the URLs that this page links under a label of their own."""
        titled = [
            href
            for href, one in self._anchors.items()
            if self._lists[_alike(one)] == 1 and label_key(one.label[:200])
        ]
        return set(_PARTS.findall("/".join(titled)))

    @cached_property
    def _tokens(self) -> list[str]:
        url = self._bare(self._url)
        names = on_every_link(url, self._anchors)
        return [name for name in names if not _is_date(value_of(url, name) or "")]

    def _identity(self, url: Url) -> Url:
        return reduce(without_part, self._tokens, self._bare(url))

    @cached_property
    def plain(self) -> Url:
        """The page's URL without idle parts, and those that look like tokens."""
        return self._identity(self._url)

    @cached_property
    def _own(self) -> tuple[list[str], list[int], int]:
        url = self.plain
        return _LETTERS.findall(url.target), numbers_of(url.target), len(parts_of(url))

    def position(self, url: Url, arrival: Position | None) -> Position:
        """`arrival` is where the link to this page stood."""
        if (href := self.href(url)) is None:
            return Position(COMPOSED)
        anchor, url = self._anchors[href], self._identity(url)
        place, label = f"{anchor.place:x}", label_key(anchor.label[:200])
        numbers, size = numbers_of(url.target), len(parts_of(url))
        own_size = self._own[2]
        is_listed = self._lists[anchor.place, skeleton(href)] >= LIST
        is_alike = self._lists[_alike(anchor)] >= LIST
        folder, leaf = self._below(url, anchor, size)
        is_below = bool(leaf)
        is_few_numbers = leaf.isdecimal() and not label and self._lists[_alike(anchor)] <= _PAGER
        is_untitled = is_below and (
            is_few_numbers or (f"/{leaf}/" in f"{folder}/" and not is_alike)
        )
        step = self._step(url, numbers, anchor) if numbers or anchor.is_next else None
        # Among many links with a number, a pager's are those that show it or are next to this one.
        is_row = step and step[0] == STEP and not date_parts(numbers)  # as its id adds a number
        if step and (not is_listed or (not is_row and self._is_pager(numbers, anchor, label))):
            return Position(
                step[0], place, label, UNTITLED if is_untitled and step[0] == STEP else step[1]
            )
        if not (is_listed and is_alike) and (series := self._named_month(url, href)):
            return Position(NEXT, place, label, series)
        if self._is_page_number(anchor, arrival):
            return Position(NEXT, place, label)
        # The control that led to this page is here again: a cursor, say.
        is_again = arrival and arrival[1:3] == (place, label) and size == own_size
        if is_again and (not is_listed or (not is_alike and self._has_cursor(url))):
            return Position(NEXT, place, label)
        if not is_listed and not is_below:
            return Position(VIEW, place, label, "" if label else str(size - own_size))
        if is_alike and self._is_named(parts_of(url), anchor):
            return Position(VIEW, place, label, "of")
        shape = UNTITLED if is_untitled else BELOW * (is_below and not is_alike)
        is_day = is_below and date_parts(numbers) > date_parts(self._own[1]) > 0
        is_numbered = (
            (is_alike or not label) and not is_day and self._is_numbered(numbers, anchor, arrival)
        )
        return Position(ITEM if is_alike else MENU, place, label, shape, is_numbered=is_numbered)

    def _is_page_number(self, anchor: Anchor, arrival: Position | None) -> bool:
        """However it is spelled in the URL. A month has more days than a pager has numbers."""
        shown = self._lists[_alike(anchor)]
        if not anchor.label.isdecimal() or len(anchor.label) > 3 or shown >= _PAGER:
            return False
        # This page's own number is no link, and the next one may be known by its arrow.
        is_early = int(anchor.label) <= shown + 2
        return is_early or (arrival is not None and arrival[:2] == (NEXT, f"{anchor.place:x}"))

    def _named_month(self, url: Url, href: str) -> str:
        """The shape of an arrow from `/2020/dec` to `/2021/jan`, if the link is one."""
        if date_parts(self._own[1]) != YEAR:
            return ""
        own, parts = parts_of(self.plain), parts_of(url)
        years = [at for at, one in enumerate(own) if one.isdecimal() and is_year(int(one[:9]))]
        if not years or len(own) != len(parts):
            return ""
        changed = [at for at, one in enumerate(own) if one != parts[at] and at != years[0]]
        if len(changed) != 1 or abs(changed[0] - years[0]) > 2 or not parts[changed[0]].isalpha():
            return ""
        # The arrows are told apart by their order. More than two are a list, and so are items.
        key = self._anchors[href].place, skeleton(href)
        arrows = [h for h, one in self._anchors.items() if (one.place, skeleton(h)) == key]
        if len(arrows) > LIST:
            return ""
        rest = [one for at, one in enumerate(own) if at not in (changed[0], years[0])]
        return ("-" if href == arrows[0] else "+") + f"{crc32(' '.join(rest).encode()):x}"

    def _has_cursor(self, url: Url) -> bool:
        new = set(parts_of(url)).difference(parts_of(self.plain))
        return len(new) == 1 and bool(_CURSOR.fullmatch(new.pop()))

    def _below(self, url: Url, anchor: Anchor, size: int) -> tuple[str, str]:
        """This page's folder and the name in it that the link leads to, if it does."""
        folder, _, leaf = url.path.rstrip("/").rpartition("/")
        if folder == self.plain.path.rstrip("/") and size == self._own[2] + 1:
            return folder, leaf
        # A view of that name has it as a value too, but under a label that other names share.
        if self._lists[_alike(anchor)] == 1:
            for value in values_of(url):
                folder, _, leaf = value.rpartition("/")
                if folder and folder in values_of(self.plain):
                    return folder, leaf
        return "", ""

    def _is_numbered(self, numbers: list[int], anchor: Anchor, arrival: Position | None) -> bool:
        """Whether one number tells it from the rest of its list, and it is no day of a month."""
        own = self._own[1]
        if len(numbers) <= 1:
            return bool(numbers) and len(own) < 2 and date_parts(numbers) < DAY
        is_in_series = arrival and (arrival.role in (NEXT, STEP) or arrival.is_numbered)
        is_part = is_in_series and len(numbers) > len(own) and set(numbers) > set(own)
        if is_part or date_parts(numbers) >= DAY:
            return False
        return len(set(numbers) - self._fixed[_alike(anchor)]) <= 1

    @cached_property
    def _fixed(self) -> dict[tuple[int, str], set[int]]:
        """The numbers that all links of a list have."""
        fixed: dict[tuple[int, str], set[int]] = {}
        for url, anchor in self.targets():
            numbers = set(numbers_of(self._identity(url).target))
            fixed[_alike(anchor)] = numbers & fixed.get(_alike(anchor), numbers)
        return fixed

    def _is_named(self, parts: list[str], anchor: Anchor) -> bool:
        """Whether all but one part of the URL, such as `log` in `/log/NAME`, has a titled link."""
        if not parts or parts[-1] not in self._titled or len(set(parts) - self._titled) > 1:
            return False
        # One number may match by chance, so most of the list must.
        return (
            not parts[-1].isdecimal()
            or 2 * self._named[_alike(anchor)] > self._lists[_alike(anchor)]
        )

    @cached_property
    def _named(self) -> Counter[tuple[int, str]]:
        titled = {part for part in self._titled if part.isdecimal()}
        return Counter(
            _alike(one)
            for href, one in self._anchors.items()
            if titled.issuperset(n for n in _PARTS.findall(href) if n.isdecimal())
        )

    def listing(self, place: str) -> str:
        """The labels in one place."""
        if place not in self._listings:
            labels = sorted(
                one.label for one in self._anchors.values() if f"{one.place:x}" == place
            )
            self._listings[place] = f"{crc32(repr(labels).encode()):x}"
        return self._listings[place]

    def _is_pager(self, numbers: list[int], anchor: Anchor, label: str) -> bool:
        own = self._own[1]
        if anchor.is_next or (not label and len(numbers) <= max(len(own), 1)):
            return True
        if label and self._lists[_alike(anchor)] >= LIST:  # one of many, that happens to be next
            return False
        changes = [abs(a - b) for a, b in zip(numbers, own, strict=False) if a != b]
        by_rows = len(changes) == 1 and self._lists[anchor.place, ""]  # beside page numbers
        by_date = _moves_date(numbers, own) and self._lists[_alike(anchor)] == 1
        return len(numbers) == len(own) and bool(changes == [1] or by_rows or by_date)

    def _step(self, url: Url, numbers: list[int], anchor: Anchor) -> tuple[str, str] | None:
        """The role and the direction of a link that changes or adds numbers, and nothing else."""
        own_words, own, _ = self._own
        words = _LETTERS.findall(url.target)
        if words == own_words and len(numbers) == len(own) and numbers != own:
            new, old = max(
                (pair for pair in zip(numbers, own, strict=True) if pair[0] != pair[1]), key=max
            )
            if 0 < len(unpacked(old)) < len(unpacked(new)):  # a day of this month
                return None
            # A calendar's months and days are different series, but all categories' pages are one.
            view = f"{crc32(' '.join(words).encode()):x}" if _moves_date(numbers, own) else ""
            return NEXT, ("+" if new > old else "-") + view
        if anchor.is_next:
            return NEXT, "+"
        # A calendar opens at today, with no date in its URL, and its arrows name each part of one.
        names = len(numbers) - len(own) if date_parts(numbers) and not date_parts(own) else 1
        if (
            set(words) >= set(own_words)
            and len(words) <= len(own_words) + names
            and len(numbers) > len(own)
        ):
            is_second = numbers.count(2) > own.count(2) and len(numbers) == len(own) + 1
            return (NEXT, "+") if is_second else (STEP, "")
        return None
