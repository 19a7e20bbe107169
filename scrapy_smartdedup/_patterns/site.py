"""What is known of one site's routes."""

from __future__ import annotations

import json

from .._settings.config import Config
from .._urls.canonical import Pairs, split_query
from .paths import Paths
from .queries import Queries
from .vocabulary import GET_LIKE, Vocabulary


class SiteRoutes:
    """The journal holds the requests that were kept: replaying them rebuilds the routes."""

    def __init__(self, config: Config, *, journalled: bool = False) -> None:
        strict = config.mode == "strict"
        self._vocabulary = Vocabulary()
        self._paths = Paths(self._vocabulary, config.thresholds, strict)
        custom = frozenset(config.custom_values)
        self._queries = Queries(self._vocabulary, config.thresholds, strict, custom)
        self._kept: list[tuple[str, str, Pairs]] | None = [] if journalled else None

    def judge(self, method: str, path: str, pairs: Pairs, fragment: str = "") -> tuple[bool, str]:
        """Whether the request is the first of its pattern, and that pattern."""
        if fragment:
            inner, _, query = fragment.lstrip("!/").partition("?")
            path, pairs = f"{path.rstrip('/')}/#/{inner}", pairs + split_query(query)
        route, pattern = self._paths.locate(path, method)
        if method != "GET":
            pattern = f"{method} {pattern}"
        if not pairs and route.is_known_bare:
            return False, pattern
        is_new, query = self._queries.judge(route, pairs, method in GET_LIKE)
        if is_new and self._kept is not None:
            self._kept.append((method, path, pairs))
        return is_new, f"{pattern}?{query}" if query else pattern

    def known_as(self, path: str) -> str | None:
        """The pattern of a bare path, if `judge` would drop it."""
        route, pattern = self._paths.locate(path, "GET")
        return pattern if route.is_known_bare else None

    @property
    def size(self) -> int:
        return (
            2500 + 700 * self._paths.nodes + 200 * self._queries.facts + 100 * len(self._vocabulary)
        )

    def drain(self) -> bytes | None:
        if not self._kept:
            return None
        entry = json.dumps(self._kept).encode()
        self._kept.clear()
        return entry

    def absorb(self, entry: bytes) -> None:
        kept, self._kept = self._kept, None
        try:
            for method, path, pairs in json.loads(entry):
                self.judge(method, path, [(name, value) for name, value in pairs])
        finally:
            self._kept = kept

    def snapshot(self) -> None:
        return None
