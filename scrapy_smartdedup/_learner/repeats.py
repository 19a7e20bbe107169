"""Know a page whose content an earlier page of its site had."""

from __future__ import annotations

from collections.abc import Iterator

from .._bounded import Bounded
from .._pages.links import PageLinks
from .._pages.noise import Texts, figures_as_marks, without
from .._urls.canonical import Url
from .noise import Noise, digest_of, sort_of

MAX_PAGES = 20_000


class Repeats:
    __slots__ = ("_first_with", "_its_links", "_noise", "_version", "first")

    def __init__(self, noise: Noise) -> None:
        self._noise, self._version = noise, 0
        self._first_with: Bounded[bytes, tuple[str, int]] = Bounded(MAX_PAGES)  # URL and links
        self.first: tuple[Url, Texts] | None = None  # the first page that this process saw
        self._its_links = 0

    def __len__(self) -> int:
        return len(self._first_with)

    def latest(self, count: int) -> Iterator[tuple[str, bytes]]:
        return ((url, digest) for digest, (url, _) in list(self._first_with.items())[-count:])

    def is_outdated(self) -> bool:
        """Return whether more noise is known than when the digests were taken.

        They are then dropped.
        """
        if self._version == self._noise.version:
            return False
        self._version = self._noise.version
        self._first_with.clear()
        if self.first:
            url, texts = self.first
            self._first_with.put(digest_of(self._noise.without(texts)), (url.text, self._its_links))
        return True

    def earlier(
        self, links: PageLinks, said: Texts, digest: bytes, *, guess: bool
    ) -> tuple[str | None, bool]:
        """Return the first page with this text, and whether its links led to the same places.

        With `guess`, no page has been fetched twice yet, so figures pass for noise.
        """
        url, targets = links.url, links.destinations(self._noise.places)
        known = self._first_with.get(digest) or self._first_with.put(digest, (url.text, targets))
        if known[0] != url.text:
            return known[0], known[1] == targets
        if not self.first:
            self.first, self._its_links = (url, said), targets
        first, texts = self.first
        is_alike = guess and first.path != url.path and texts.keys() == said.keys()
        if is_alike and self.without_counters(url, texts) == self.without_counters(url, said):
            return first.text, self._its_links == targets
        return None, False

    def without_counters(self, url: Url, texts: Texts) -> Texts:
        """Return a guess at the noise: the figures that the first page, of another sort, has as
        well.
        """
        if not self.first or sort_of(self.first[0]) == sort_of(url):
            return texts
        return without(texts, figures_as_marks(self.first[1]))
