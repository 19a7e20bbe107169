"""Learn which numbers on a site are clocks, counters and request ids, by their wording."""

from __future__ import annotations

import time
from zlib import crc32

from .._text import noise
from .._text.facts import fact
from .._text.reading import FIELD, Page
from .ledger import Ledger

FIRST_PAGES = 4  # on these every wording is followed; later, only one that has come up before
_SEVERAL = 3
_SETTLED = 12  # pages after which a wording's nature is taken as known
_STEP = 100  # the most that a counter rises between two pages


def _name(wording: bytes) -> str:
    return f"w{crc32(wording):x}"


class Tickers:
    """A wording ticks if it stands once on nearly every page, of more than one kind, and its
    number looks or moves like a clock, a counter or an id.
    """

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    def watch(self, page: Page, kind: str, echo: set[bytes]) -> bool:
        """Whether any wording has begun or ceased to tick."""
        has_changed = False
        notes = self._ledger.notes
        pages = notes.get("pages", 0) + 1
        self._ledger.step("note", "pages", pages)
        for wording, readings in page.numbers.items():
            name = _name(wording)
            note = notes.get(name)
            if note is None:
                is_known = wording[:1] == FIELD or fact(wording.rstrip(b":")) in self._ledger.facts
                if pages > FIRST_PAGES and not is_known:
                    continue
                note = [[], 0, 0, pages, ""]
            kinds, shown, ticked, first, last = note
            if len(kinds) >= _SEVERAL and shown >= _SETTLED:
                continue
            reading = readings[0].decode(errors="replace")[:64]
            if len(readings) == 1 and reading != last:
                ticked += _moves_like_a_ticker(wording, readings[0], last, echo)
            if (mark := crc32(kind.encode(errors="replace")) >> 16) not in kinds:
                kinds = [*kinds, mark][:_SEVERAL]
            is_everywhere = first <= FIRST_PAGES and shown + 1 >= 0.6 * pages
            is_general = len(kinds) > 1 or _is_surely_noise(wording, readings[0])
            ticks = is_everywhere and is_general and ticked > 0.5 * shown
            self._ledger.step("note", name, [kinds, shown + 1, ticked, first, reading])
            if ticks != self.ticks(wording):
                self._ledger.step("note", "t" + name, ticks)
                has_changed = True
        return has_changed

    def ticks(self, wording: bytes) -> bool:
        return bool(self._ledger.notes.get("t" + _name(wording)))

    def can_be_news(self, wording: bytes, readings: list[bytes], level: int) -> bool:
        """Whether a new number here is enough to make a page fruitful."""
        if len(readings) == 1 and noise.sounds_like_counter(wording):
            return False
        if level and wording.endswith(b":") and wording.count(b" ") > 3:
            return False  # a bare number after a sentence numbers a line
        note = self._ledger.notes.get(_name(wording))
        return level == 0 or note is None or len(note[0]) < _SEVERAL


def _is_surely_noise(wording: bytes, reading: bytes) -> bool:
    """A JSON field that is named like a counter, or holds the time of day."""
    if wording[:1] != FIELD:
        return False
    is_now = (
        len(reading) >= 10
        and reading[:10].isdigit()
        and abs(int(reading[:10]) - time.time()) < 3600
    )
    return is_now or noise.sounds_like_counter(wording)


def _moves_like_a_ticker(wording: bytes, reading: bytes, last: str, echo: set[bytes]) -> bool:
    if noise.sounds_like_counter(wording):
        return True
    if reading in echo:
        return False
    if not reading.isdigit() or len(reading) > 5:
        return True
    return (
        last.isascii()
        and last.isdigit()
        and abs(int(reading) - int(last)) <= _STEP
        and int(reading) > int(last) - 8
    )
