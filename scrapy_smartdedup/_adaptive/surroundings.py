"""What the page that a link stands on says about it: its role, place, label and shape."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, reduce
from urllib.parse import urljoin
from zlib import crc32

from .._urls.canonical import Url
from .dates import DAY, YEAR, besides_month, date_parts, moves_date, unpacked
from .links import (
    BELOW,
    COMPOSED,
    ITEM,
    LETTERS,
    LIST,
    MENU,
    NEXT,
    OWN_PAGE,
    PARTS,
    STEP,
    UNTITLED,
    VIEW,
    Position,
    label_key,
    numbers_of,
    parts_of,
    values_of,
)
from .page import Anchor, Page, skeleton
from .parts import on_every_link, value_of, without_part
from .text import without_digits

_PAGER = 16  # page numbers that a pager shows, at the most
_CURSOR = re.compile(r"(?=.*[0-9A-Z])[\w%]{8,}")


def _is_date(value: str) -> bool:
    return not LETTERS.search(value) and date_parts(numbers_of(value)) > YEAR


def _alike(anchor: Anchor) -> tuple[int, str]:
    return anchor.place, without_digits(anchor.label)


def _group(anchor: Anchor) -> tuple[int, bool]:
    """Signs and pictures stand apart from the worded links of their place."""
    return anchor.place, bool(label_key(anchor.label[:200]))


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
        return set(PARTS.findall("/".join(titled)))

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
        return LETTERS.findall(url.target), numbers_of(url.target), len(parts_of(url))

    def position(self, url: Url, arrival: Position | None) -> Position:
        """`arrival` is where the link to this page stood."""
        if (href := self.href(url)) is None:
            return Position(COMPOSED)
        anchor, url = self._anchors[href], self._identity(url)
        place, label = f"{anchor.place:x}", label_key(anchor.label[:200])
        numbers, size = numbers_of(url.target), len(parts_of(url))
        own_size = self._own[2]
        is_listed = self._lists[anchor.place, skeleton(href)] >= LIST
        alike = self._lists[_alike(anchor)]
        is_alike = alike >= LIST
        folder, leaf = self._below(url, anchor, size)
        is_below = bool(leaf)
        is_few_numbers = leaf.isdecimal() and not label and alike <= _PAGER
        is_untitled = is_below and (
            is_few_numbers or (f"/{leaf}/" in f"{folder}/" and not is_alike)
        )
        step = self._step(url, numbers, anchor) if numbers or anchor.is_next else None
        if step == (STEP, "") and not is_untitled and self._is_page_number(anchor, arrival):
            return Position(NEXT, place, label)
        # Among many links with a number, a pager's are those that show it or are next to this one.
        is_row = step and step[0] == STEP and not date_parts(numbers)  # as its id adds a number
        if step and (not is_listed or (not is_row and self._is_pager(numbers, href, label))):
            return Position(
                step[0], place, label, UNTITLED if is_untitled and step[0] == STEP else step[1]
            )
        if series := self._named_month(url, anchor):
            return Position(NEXT, place, label, series)
        if self._is_page_number(anchor, arrival):
            return Position(NEXT, place, label)
        # The control that led to this page is here again: a cursor, say.
        is_again = arrival and arrival[1:3] == (place, label) and size == own_size
        is_alone = not is_listed and alike == 1
        if is_again and (is_alone or (not is_alike and self._has_cursor(url))):
            return Position(NEXT, place, label)
        if not is_listed and self._is_only_row(url, arrival):
            return Position(ITEM, place, label, OWN_PAGE)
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

    def _named_month(self, url: Url, anchor: Anchor) -> str:
        """The shape of an arrow from `/2020/dec` to `/2021/jan`, if the link is one."""
        if date_parts(self._own[1]) != YEAR:
            return ""
        own = parts_of(self.plain)
        if (rest := besides_month(own, parts_of(url))) is None:
            return ""
        # The arrows are told apart by their order. Many such links are a list, and so are items.
        arrows = self._months[_group(anchor)]
        if len(arrows) > LIST or url.text not in arrows:
            return ""
        return f"{arrows.index(url.text)}{crc32(' '.join(rest).encode()):x}"

    @cached_property
    def _months(self) -> defaultdict[tuple[int, bool], list[str]]:
        months, own = defaultdict(list), parts_of(self.plain)
        for target, anchor in self.targets():
            if besides_month(own, parts_of(url := self._identity(target))) is not None:
                months[_group(anchor)].append(url.text)
        return months

    def _is_only_row(self, url: Url, arrival: Position | None) -> bool:
        """A listing may show one item to a page. A view of that page would share its first part."""
        if not arrival or arrival.role != NEXT or arrival.is_aside or date_parts(self._own[1]):
            return False
        return not set(parts_of(self.plain)[:1]) <= set(parts_of(url))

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
        # Its list is absent if each of its URLs is linked under a longer label too.
        return len(set(numbers).difference(self._fixed.get(_alike(anchor), ()))) <= 1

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
            if titled.issuperset(n for n in PARTS.findall(href) if n.isdecimal())
        )

    def listing(self, place: str) -> str:
        """The labels in one place."""
        if place not in self._listings:
            labels = sorted(
                one.label for one in self._anchors.values() if f"{one.place:x}" == place
            )
            self._listings[place] = f"{crc32(repr(labels).encode()):x}"
        return self._listings[place]

    @cached_property
    def _siblings(self) -> Counter[tuple[tuple[int, str], str]]:
        return Counter((_alike(one), without_digits(href)) for href, one in self._anchors.items())

    def _is_pager(self, numbers: list[int], href: str, label: str) -> bool:
        own, anchor = self._own[1], self._anchors[href]
        if anchor.is_next or (not label and len(numbers) <= max(len(own), 1)):
            return True
        if label and self._siblings[_alike(anchor), without_digits(href)] >= LIST:
            return False  # one of many, that happens to be next
        changes = [abs(a - b) for a, b in zip(numbers, own, strict=False) if a != b]
        by_rows = len(changes) == 1 and self._lists[anchor.place, ""]  # beside page numbers
        by_date = moves_date(numbers, own) and self._lists[_alike(anchor)] == 1
        return len(numbers) == len(own) and bool(changes == [1] or by_rows or by_date)

    def _step(self, url: Url, numbers: list[int], anchor: Anchor) -> tuple[str, str] | None:
        """The role and the direction of a link that changes or adds numbers, and nothing else."""
        own_words, own, _ = self._own
        words = LETTERS.findall(url.target)
        if words == own_words and len(numbers) == len(own) and numbers != own:
            new, old = max(
                (pair for pair in zip(numbers, own, strict=True) if pair[0] != pair[1]), key=max
            )
            if 0 < len(unpacked(old)) < len(unpacked(new)):  # a day of this month
                return None
            # A calendar's months and days are different series, but all categories' pages are one.
            view = f"{crc32(' '.join(words).encode()):x}" if moves_date(numbers, own) else ""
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
