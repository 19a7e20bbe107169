"""Cache the canonical form of URLs, so that each is parsed once."""

from __future__ import annotations

from .._bounded import Bounded
from .aliases import Aliases
from .canonical import Url, UrlParser

_LONGEST_CACHED = 2100


class CachedParser:
    def __init__(self, aliases: Aliases, size: int = 10_000) -> None:
        self._parse = UrlParser(aliases).parse
        self._urls: Bounded[str, Url] = Bounded(size)

    def parse(self, raw: str) -> Url:
        url = self._urls.get(raw)
        if url is None:
            url = self._parse(raw)
            if len(raw) <= _LONGEST_CACHED:
                self._urls.put(raw, url)
        return url
