"""Keep what is known of one site's routes."""

import json

from .._settings.config import Config
from .._urls.canonical import Pairs, split_query
from .paths import Paths
from .places import Limits
from .queries import Queries
from .routes import Route
from .small_site import SmallSite
from .tree import Tree
from .vocabulary import Vocabulary, any_of

_GET_LIKE = frozenset({"GET", "HEAD", "DELETE", "OPTIONS"})  # only these move the counters
_STRICT_SHARE = 3  # `strict` allows a folder a third of the children
# Bytes, as measured: an empty site, a node or route, a parameter that was kept, and a word.
_SITE_BYTES, _NODE_BYTES, _FACT_BYTES, _WORD_BYTES = 1500, 500, 500, 100
_SMALL_SITE_BYTES, _REQUEST_BYTES = 800, 700


class SiteSettings:
    """Holds the settings in the form in which every site needs them."""

    def __init__(self, config: Config) -> None:
        self.is_strict = config.mode == "strict"
        self.thresholds = config.thresholds
        children = config.thresholds["children"] // (_STRICT_SHARE if self.is_strict else 1)
        self.folder_limits = Limits(children, config.thresholds["marked_values"])
        self.lowest_threshold = min(config.thresholds.values())
        self.custom_values = frozenset(config.custom_values)
        self.is_fixed_name = any_of(config.fixed_names)


class CountedSite:
    """Holds a site's tree of paths and its parameters, with the counters that show what varies."""

    __slots__ = ("_last_path", "_last_route", "_paths", "_queries", "_tree", "_vocabulary")

    def __init__(self, settings: SiteSettings) -> None:
        self._vocabulary = Vocabulary(settings.is_fixed_name)
        self._tree = Tree(self._vocabulary, settings.folder_limits, settings.is_strict)
        self._paths = Paths(self._tree, self._vocabulary)
        self._queries = Queries(
            self._vocabulary, settings.thresholds, settings.is_strict, settings.custom_values
        )
        self._last_path = ""  # that `known_as` found the route of, so that it is not counted twice
        self._last_route: Route | None = None

    def judge(self, method: str, path: str, pairs: Pairs) -> tuple[bool, str]:
        counts, route, self._last_route = method in _GET_LIKE, self._last_route, None
        if not (route and method == "GET" and self._last_path == path):
            route = self._paths.route(path, method, counts)
        if not pairs and not route.query:
            is_new, route.is_known_bare = not route.is_known_bare, True
            return is_new, route.pattern
        if route.query and (known := route.query.known_as(list(map("=".join, pairs)))):
            return False, f"{route.pattern}?{known}"
        is_new, query = self._queries.judge(route, pairs, counts)
        return is_new, f"{route.pattern}?{query}" if query else route.pattern

    def known_as(self, path: str, query: str) -> str | None:
        """Return the pattern of a GET, if it is plain that `judge` would drop it."""
        route = self._paths.route(path, "GET", True)
        self._last_path, self._last_route = path, route
        if not query:
            return route.pattern if route.is_known_bare else None
        known = route.query and route.query.known_as(query.split("&"))
        return f"{route.pattern}?{known}" if known else None

    @property
    def size(self) -> int:
        routes = _NODE_BYTES * self._tree.size + _FACT_BYTES * self._queries.facts
        return _SITE_BYTES + routes + _WORD_BYTES * len(self._vocabulary)


class SiteRoutes:
    """Holds one site for the cache. Its journal is the kept requests, to be judged again."""

    __slots__ = ("_kept", "_settings", "_small", "counted")

    def __init__(self, settings: SiteSettings, *, journalled: bool = False) -> None:
        self._settings = settings
        self._small = SmallSite(
            settings.folder_limits, settings.lowest_threshold, settings.is_fixed_name
        )
        self.counted: CountedSite | None = None
        if settings.is_strict or settings.custom_values:  # these need counters from the start
            self.counted = CountedSite(settings)
        self._kept: list[tuple[str, str, Pairs]] | None = [] if journalled else None

    def judge(self, method: str, path: str, pairs: Pairs, fragment: str = "") -> tuple[bool, str]:
        """Return whether the request is the first of its pattern, and that pattern."""
        if fragment:
            inner, _, query = fragment.lstrip("!/").partition("?")
            path, pairs = f"{path.rstrip('/')}/#/{inner}", pairs + split_query(query)
        verdict = None if self.counted or method != "GET" else self._small.judge(path, pairs)
        is_new, pattern = verdict or (self.counted or self._start_counting()).judge(
            method, path, pairs
        )
        if self._kept is not None and is_new:
            self._kept.append((method, path, pairs))
        return is_new, pattern

    def _start_counting(self) -> CountedSite:
        self.counted = CountedSite(self._settings)
        for path, pairs in self._small.requests:
            self.counted.judge("GET", path, pairs)
        self._small.clear()
        return self.counted

    @property
    def size(self) -> int:
        small = _SMALL_SITE_BYTES + _REQUEST_BYTES * len(self._small.requests)
        return small + self.counted.size if self.counted else small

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
