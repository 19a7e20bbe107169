"""Content fingerprints: equal for pages that differ in their clocks and counters only."""

from __future__ import annotations

from hashlib import blake2b
from zlib import crc32

from .._text import noise
from .._text.reading import Page
from .._urls.canonical import Url
from .survey import Survey
from .tickers import FIRST_PAGES, Tickers

_LARGEST_KEPT = 500  # clauses and links


class Repeats:
    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        self._ledger = survey.ledger
        self.tickers = Tickers(survey.ledger)
        self._first_pages: list[tuple[Page, str]] = []

    @property
    def size(self) -> int:
        return sum(150 * (len(page.clauses) + len(page.links)) for page, _ in self._first_pages)

    def _fingerprint(self, page: Page) -> str:
        readings = (
            wording + b"\0" + b"\0".join(readings)
            for wording, readings in page.numbers.items()
            if not self.tickers.ticks(wording)
        )
        labels = "\0".join([label for _, label in page.links]).encode(errors="replace")
        parts = page.wording + sum(map(crc32, [*readings, *page.media]))
        return blake2b(b"%d %s" % (parts, labels), digest_size=8).hexdigest()

    def look_up(self, url: Url, page: Page, status: int) -> tuple[str, str | None]:
        """The page's fingerprint, and the earlier page that had it, if any."""
        if status >= 300:
            return f"{status} {url.path if status < 400 else ''}", None
        section = self._survey.shape(url).family.split("/")[1].partition("&")[0]
        # An API's first page has no cursor, and is no other kind of page for that.
        kind = "&".join([section, *(name for name, _ in url.pairs[:12] if not page.is_data)])
        has_changed = self.tickers.watch(page, kind, noise.echo_of(url.target))
        notes = self._ledger.notes
        # The first pages were read before their clocks were known.
        for early, address in self._first_pages if has_changed else ():
            if (name := "=" + self._fingerprint(early)) not in notes:
                self._ledger.step("note", name, address)
        if notes["pages"] < FIRST_PAGES and len(page.clauses) + len(page.links) < _LARGEST_KEPT:
            self._first_pages.append((page, url.text))
        elif notes["pages"] > 4 * FIRST_PAGES:
            self._first_pages.clear()
        mark = self._fingerprint(page)
        first = notes.get("=" + mark)
        if first is None:
            self._ledger.step("note", "=" + mark, url.text[:2100])
        return mark, None if first == url.text else first
