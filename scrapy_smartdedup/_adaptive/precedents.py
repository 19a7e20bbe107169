"""What earlier links showed of a link that its own page says too little about."""

from __future__ import annotations

import re
from collections.abc import Iterator
from zlib import crc32

from .._urls.canonical import Url
from .ledger import Ledger, fact
from .links import LIST, NEXT, PARTS, Position

_PAGES = 2  # that paid, as the first of any kind brings the words of its frame
_NEAR = 7  # dry pages
_PAID_PER_DRY = 4  # in a family of items, at the least
_MAX_PARTS = 8  # of a URL, counted from its end
_NUMBERS = re.compile(r"[0-9]+")


def _series(at: Position) -> str:
    """Names the calendar that a link steps through, in either direction. Empty for other links."""
    return at.shape[1:] if at.role == NEXT else ""


def _pager(at: Position) -> bytes:
    return fact(f"pager {at.place} {at.label}")


def _families(url: Url) -> Iterator[tuple[str, str]]:
    """The URL with each of its parts left open in turn, and that part."""
    target = url.target
    for part in list(PARTS.finditer(target))[-_MAX_PARTS:]:
        spelling = _NUMBERS.sub("0", f"{target[: part.start()]}*{target[part.end() :]}")
        yield f"family {crc32(spelling.encode(errors='replace')):x}", part[0]


class Precedents:
    __slots__ = ("_ledger",)

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    @property
    def count(self) -> int:
        """It grows when a parked link might now be judged otherwise."""
        return self._ledger.record("precedents").tried

    def note_pager(self, at: Position, url: Url) -> None:
        """For a step that paid."""
        if at.label and self._ledger.facts.count_distinct(_pager(at), url.text, _PAGES):
            self._ledger.count("precedents", tried=1)

    def is_pager(self, at: Position) -> bool:
        """On a first page, "next" may add so much to the URL that it looks like a view."""
        return bool(at.label) and self._ledger.facts.distinct(_pager(at)) >= _PAGES

    def note_walk(self, at: Position) -> None:
        """For a link on the site's main line."""
        if _series(at) and self._ledger.facts.add([fact("series " + _series(at))]) == [None]:
            self._ledger.count("precedents", tried=1)

    def is_walked(self, at: Position) -> bool:
        """A view may reach a month before the arrows do, and the series must go on from there.

        Months far from any page that paid would only use up its patience.
        """
        return bool(
            _series(at)
            and at.gap <= _NEAR
            and self._ledger.facts.get(fact("series " + _series(at)))
        )

    def note_item(self, url: Url, *, has_paid: bool, is_model: bool) -> None:
        """Three models found a family. From then on it is judged by all its members."""
        facts = self._ledger.facts
        for family, part in _families(url):
            if facts.distinct(key := fact(family)) >= LIST:
                self._ledger.count(family, tried=1, paid=has_paid)
            elif is_model and facts.count_distinct(key, part, LIST):
                self._ledger.count("precedents", tried=1)

    def family(self, url: Url) -> str | None:
        """Items whose URLs differ from this one in the same one part, if nearly all have paid."""
        for family, _ in _families(url):
            if self._ledger.facts.distinct(fact(family)) >= LIST:
                tried, paid = self._ledger.record(family)[:2]
                if tried - paid <= 1 + paid / _PAID_PER_DRY:
                    return family
        return None
