"""Know a page whose content an earlier page of its site had."""

from collections.abc import Iterator
from typing import NamedTuple

from .._bounded import Bounded
from .._pages.links import PageLinks
from .._pages.noise import Marks, Texts, figures_as_marks, without
from .._urls.canonical import Url
from .noise import Noise, digest_of, sort_of

MAX_PAGES = 20_000


class _Earlier(NamedTuple):
    url: str
    links: int  # a hash of where they lead


class FirstPage(NamedTuple):
    """Holds the first page of a site that this process saw."""

    url: Url
    texts: Texts
    links: int
    figures: Marks


class Repeats:
    def __init__(self, noise: Noise) -> None:
        self._noise, self._version = noise, 0
        self._by_digest: Bounded[bytes, _Earlier] = Bounded(MAX_PAGES)
        self.first: FirstPage | None = None

    def __len__(self) -> int:
        return len(self._by_digest)

    def latest(self, count: int) -> Iterator[tuple[str, bytes]]:
        return ((one.url, digest) for digest, one in list(self._by_digest.items())[-count:])

    def drop_outdated(self) -> bool:
        """Drop the digests if more noise is known than when they were taken, and say whether."""
        if self._version == self._noise.version:
            return False
        self._version = self._noise.version
        self._by_digest.clear()
        if first := self.first:
            digest = digest_of(self._noise.without(first.texts))
            self._by_digest.put(digest, _Earlier(first.url.text, first.links))
        return True

    def earlier(
        self, links: PageLinks, said: Texts, digest: bytes, *, guess: bool
    ) -> tuple[str | None, bool]:
        """Return the first page with this text, and whether its links led to the same places.

        With `guess`, no page has been fetched twice yet, so figures pass for noise.
        """
        url, own = links.url, _Earlier(links.url.text, links.destinations(self._noise.places))
        known = self._by_digest.get(digest) or self._by_digest.put(digest, own)
        if known.url != own.url:
            return known.url, known.links == own.links
        first = self.first = self.first or FirstPage(url, said, own.links, figures_as_marks(said))
        is_alike = guess and first.url.path != url.path and first.texts.keys() == said.keys()
        if is_alike and self.without_counters(url, first.texts) == self.without_counters(url, said):
            return first.url.text, first.links == own.links
        return None, False

    def without_counters(self, url: Url, texts: Texts) -> Texts:
        """Take out a guess at the noise: figures that the first page, of another sort, has too."""
        if not self.first or sort_of(self.first.url) == sort_of(url):
            return texts
        return without(texts, self.first.figures)
