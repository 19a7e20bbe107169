"""Remember which requests of one route were kept."""

from __future__ import annotations

from .places import Place

Selection = frozenset[str]  # the `name=value` parts that say what a program is to do
NO_SELECTION: Selection = frozenset()
ANY_NUMBER = "=0"


class Route:
    """Holds one method and path pattern, and the parameters that have come with it."""

    __slots__ = ("ending", "is_known_bare", "is_program", "method", "pattern", "query")

    def __init__(self, method: str, ending: str, pattern: str, is_program: bool) -> None:
        self.method = method
        self.ending = ending
        self.pattern = pattern
        self.is_program = is_program  # such as index.php, which may serve many routes
        self.is_known_bare = False  # a request with no parameters would bring nothing new
        self.query: RouteQuery | None = None

    def absorb(self, other: Route) -> None:
        if other.query:
            self.query = self.query or RouteQuery(int(self.is_known_bare))
            self.query.absorb(other.query)
        elif self.query and other.is_known_bare:
            self.query.kept.setdefault(NO_SELECTION, set())
        self.is_known_bare |= other.is_known_bare


class RouteQuery:
    """Holds the parameters of one route."""

    __slots__ = (
        "_repeats",
        "_selectors",
        "empty",
        "facts",
        "kept",
        "name_sets",
        "names",
        "places",
        "requests",
    )

    def __init__(self, requests: int) -> None:
        self.requests = requests
        self.names: dict[str, int] = {}  # how many of the requests had each
        self.kept: dict[Selection, set[str]] = {NO_SELECTION: set()} if requests else {}
        self.facts = 0
        self.empty = 0  # names that came with no value, less the times that they came again
        self.places: dict[str, Place] = {}
        self.name_sets: dict[str, int] = {}
        # For speed: parameters that are known to bring nothing new, and their patterns.
        self._repeats: dict[Selection, dict[str, str]] = {}
        self._selectors = NO_SELECTION

    def absorb(self, other: RouteQuery) -> None:
        self.requests += other.requests
        self.facts += other.facts
        for name, count in other.names.items():
            self.names[name] = self.names.get(name, 0) + count
        for selection, facts in other.kept.items():
            self.kept.setdefault(selection, set()).update(facts)

    def known_as(self, parts: list[str]) -> str | None:
        """Return the pattern of a query's `name=value` parts, if none can bring anything new."""
        repeats = self._repeats.get(self._selectors and self._selectors.intersection(parts))
        if repeats is None:
            return None
        shown = {}
        for part in parts:
            name, _, value = part.partition("=")
            if name in repeats:
                shown[name] = repeats[name]
            elif (key := name + ANY_NUMBER if value.isdigit() else part) in repeats:
                shown[name] = repeats[key]
            else:
                return None
        return "&".join(sorted(shown.values())) if len(shown) == len(parts) else None

    def repeats_with(self, selection: Selection, parts: list[str]) -> dict[str, str]:
        """Return where to note what `known_as` may answer, by `name`, `name=0` or `name=value`."""
        if not selection <= self._selectors:
            self._selectors |= selection
        return self._repeats.setdefault(self._selectors.intersection(parts), {})
