"""Note the URLs that were worth fetching, so that no exported rule covers one."""

import re
from collections.abc import Callable

from .._bounded import Bounded
from .._urls.canonical import Url
from .._urls.shapes import masked, pattern_of, widened

TABLE = "new_pages1"  # a tally in the job, of which only the names count
EVERYTHING = "**"

# The last three may be, for all we know.
_WORTHWHILE = ("fruitful", "distinct", "slight", "fetched", "redirect")
_NAMED = 24  # URLs of one shape that are named, before a pattern stands for them
_SHAPES = 300  # of one site; with more, every URL of it is taken to be worth fetching
_SITES = 10_000  # that are in memory; another is only accounted for again
_PATHS = 50_000  # pages with nothing new, of which it is known what led to them
_WORDS = re.compile(r"[^\W\d_]+")

Shape = tuple[int, str, tuple[str, ...]]


def shape_of(url: Url, *, by_folder: bool = True) -> Shape:
    """Return a URL's shape. URLs of one shape have a common pattern that covers each of them."""
    segments = url.path.split("/", 13)
    folder = masked(segments[1]) if by_folder and len(segments) > 2 else ""
    return len(segments), folder, tuple(dict(url.pairs))


def _is_next_page(url: Url, before: Url) -> bool:
    """Return whether only a number differs, with at most one new word to name it."""
    own, earlier = masked(url.target), masked(before.target)
    words, known = set(_WORDS.findall(own)), set(_WORDS.findall(earlier))
    is_turned = own == earlier or own.count("#") > earlier.count("#")
    return is_turned and words >= known and len(words - known) <= 1


class NewPages:
    """Notes the URLs that paid or led to one that did, and the next page of their series.

    Its entries are `url SITE TARGET` and `like SITE PATTERN`. Those of many runs can be pooled.
    """

    def __init__(self, parse: Callable[[str], Url]) -> None:
        self._parse = parse
        self._shapes: Bounded[str, dict[Shape, set[str] | str]] = Bounded(_SITES)
        self._found_on: Bounded[str, str | None] = Bounded(_PATHS)
        self.entries: set[str] = set()  # whoever stores them may clear it

    def fetched(self, url: str, rule: str, referer: str | None) -> None:
        if rule in _WORTHWHILE:
            self.add(url, referer)
        elif rule != "experiment":
            parsed, before = self._parse(url), self._parse(referer or "")
            if before.host and before.text not in self._found_on and _is_next_page(parsed, before):
                self._note(parsed, is_series=True)
            self._found_on.put(parsed.text, referer)

    def add(self, url: str, referer: str | None) -> None:
        self._note(parsed := self._parse(url))
        self._found_on.pop(parsed.text, None)
        while referer:
            self._note(parsed := self._parse(referer))
            referer = self._found_on.pop(parsed.text, None)

    def _note(self, url: Url, *, is_series: bool = False) -> None:
        site = url.netloc
        shapes = self._shapes.get(site) or self._shapes.put(site, {})
        shape = shape_of(url)
        if shape not in shapes and len(shapes) > _SHAPES // 2:
            shape = shape_of(url, by_folder=False)
        if shape not in shapes and len(shapes) >= _SHAPES:
            self.entries.add(f"like {site} {EVERYTHING}")
            return
        known = shapes.setdefault(shape, set())
        if isinstance(known, str):
            if (wider := widened(known, pattern_of(url))) != known:
                shapes[shape] = wider
                self.entries.add(f"like {site} {wider}")
        elif url.target not in known or is_series:
            known.add(url.target)
            if is_series or len(known) > _NAMED:
                shapes[shape] = pattern = pattern_of(url)
                self.entries.add(f"like {site} {pattern}")
            else:
                self.entries.add(f"url {site} {url.target}")
