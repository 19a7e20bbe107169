"""Find the links of one page, as canonical URLs."""

from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple
from urllib.parse import unquote, urljoin

from .._urls.canonical import Url
from .page import Anchor, Page
from .text import without_digits


class Target(NamedTuple):
    url: Url
    anchor: Anchor


class PageLinks:
    """Resolves a page's links. Nothing is worked out until it is asked for."""

    def __init__(self, page: Page, url: Url, parse: Callable[[str], Url]) -> None:
        self._anchors, self._base, self.url = page.anchors, page.base, url
        self._parse = parse

    @cached_property
    def targets(self) -> dict[str, Target]:
        """Return each link by the text of its canonical URL, in the order of the page."""
        base = self.url.text
        found: dict[str, Target] = {}
        with suppress(ValueError):
            base = urljoin(base, self._base)
        origin = self._parse(base).origin
        for href, anchor in self._anchors.items():
            with suppress(ValueError):
                is_rooted = href[0] == "/" and href[1:2] != "/"
                url = self._parse(origin + href if is_rooted else urljoin(base, href.strip()))
                if url.text not in found or len(anchor.label) > len(found[url.text].anchor.label):
                    found[url.text] = Target(url, anchor)
        return found

    @cached_property
    def by_place(self) -> dict[int, list[Url]]:
        """Return the links to other pages of the site, by the place in which they stand."""
        places = defaultdict(list)
        for url, anchor in self.targets.values():
            if url.origin == self.url.origin and url.text != self.url.text:
                places[anchor.place].append(url)
        return dict(places)

    @cached_property
    def entries(self) -> dict[str, str]:
        """Return the links that lead one level down under their own name, as a folder's do."""
        folder, found = self.url.path.rstrip("/") + "/", {}
        for url, anchor in self.targets.values() if folder != "/" else ():
            name = unquote(url.path.removeprefix(folder)).rstrip("/")
            if name and name == anchor.label.rstrip("/") and url.origin == self.url.origin:
                found[url.text] = name
        return found

    def anchor_of(self, url: Url) -> Anchor | None:
        """Return the link to a URL. The three usual ways to write it are tried first."""
        folder = self.url.origin + self.url.path.rpartition("/")[0] + "/"
        for href in (
            url.text.removeprefix(self.url.origin),
            url.text.removeprefix(folder),
            url.text,
        ):
            if href in self._anchors and not self._base:
                return self._anchors[href]
        return self.targets[url.text].anchor if url.text in self.targets else None

    @cached_property
    def _sizes(self) -> Counter[int | tuple[int, str]]:
        anchors = self._anchors.values()
        sizes = Counter[int | tuple[int, str]]([one.place for one in anchors])
        sizes.update([(one.place, without_digits(one.label)) for one in anchors])
        return sizes

    def count_beside(self, anchor: Anchor) -> int:
        """Return how many links stand in this one's place."""
        return self._sizes[anchor.place]

    def count_alike(self, anchor: Anchor) -> int:
        """Return how many of those have its label too, numbers aside."""
        return self._sizes[anchor.place, without_digits(anchor.label)]

    def destinations(self, ignored: set[int]) -> int:
        """Return a hash that is equal for two pages only if their links lead to the same URLs."""
        hrefs = [href for href, one in self._anchors.items() if one.place not in ignored]
        base = ""
        if relative := [href for href in hrefs if href[0] != "/" and ":" not in href[:12]]:
            base = self.url.path
            if not (self._base or any(href[0] == "?" for href in relative)):
                base = base.rpartition("/")[0]
        return hash((self._base, base, *hrefs))
