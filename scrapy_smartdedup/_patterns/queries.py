"""Which parameters are news on a route: each name once, and each value that selects a route."""

from __future__ import annotations

from collections.abc import Mapping
from urllib.parse import unquote_plus

from .._bounded import Bounded
from .._urls.canonical import Pairs
from .marks import BOOL, CUSTOM, FIX_PARAM, LIST, LONG_VALUE, LOWER, NUMBER, marked_name, value_mark
from .places import Place
from .vocabulary import SELECTOR_NAMES, Vocabulary

MAX_FACTS = 20_000  # of one route; past that, nothing more is remembered and so all is kept
MAX_NAMES = 300  # of one route; more collapse into one
MAX_PAIRS = 300  # of one request
_NAME_SETS = 16  # that are counted on one route
_STRICT_FACTS = 5
_SELECTOR_ROOM = 6  # times as many values, for a name that usually selects a route


class Route:
    __slots__ = (
        "always",
        "empty",
        "facts",
        "is_known_bare",
        "is_script",
        "name_sets",
        "names",
        "places",
    )

    def __init__(self, *, is_script: bool) -> None:
        self.is_script = is_script
        self.is_known_bare = False  # a request with no parameters has been judged
        self.facts: set[str] = set()
        self.names: set[str] = set()
        self.empty = 0  # names that came with no value
        self.always: set[str] | None = None  # names with words that every request here has had
        self.places: dict[str, Place] = {}
        self.name_sets: dict[str, int] = {}

    def absorb(self, other: Route) -> None:
        self.facts |= other.facts
        self.names |= other.names
        if self.always and other.always is not None:
            self.always &= other.always


class Queries:
    def __init__(
        self,
        vocabulary: Vocabulary,
        thresholds: Mapping[str, int],
        strict: bool,
        custom_values: frozenset[str],
    ) -> None:
        self._vocabulary = vocabulary
        self._thresholds = thresholds
        self._strict = strict
        self._custom_values = custom_values
        self._custom_names: Bounded[str, None] = Bounded(1000)
        self._places: Bounded[str, Place] = Bounded(5000)  # a name, anywhere on the site
        self._varying: Bounded[str, None] = Bounded(5000)  # the names of such places that vary
        self.facts = 0

    def judge(self, route: Route, pairs: Pairs, counts: bool) -> tuple[bool, str]:
        """Whether the parameters are news, and their pattern. Only `counts` moves the counters."""
        values: dict[str, str | None] = dict(pairs)
        if len(values) < len(pairs) or not route.names.issuperset(values):
            values = self._by_name(route, pairs, counts)
        if route.always is None:
            route.always = set(values)
        elif route.always:
            route.always.intersection_update(values)
        route.is_known_bare |= not values

        is_news, selectors, others, shown = False, "", [""], []
        varying = self._varying
        for name, given in values.items():
            mark = (
                FIX_PARAM
                if name in varying and given is not None
                else self._mark(name, given, counts)
            )
            if mark is None and given:
                if name in route.always or (route.is_script and name in SELECTOR_NAMES):
                    if not counts or self._selects(route, name, given, values):
                        selectors += f"{name}={given}&"
                        shown.append(f"{name}={given}")
                        continue
                    mark = FIX_PARAM
                elif counts:
                    is_news |= self._is_new_choice(name, given)
                    mark = FIX_PARAM
                else:
                    mark = given
            shown.append(part := f"{name}={mark or ''}")
            others.append(name if mark is FIX_PARAM else part)

        if self._strict and len(route.facts) > _STRICT_FACTS and not route.is_script:
            del others[1:]  # a few parameters of each route stand for the rest
        if selectors or not route.facts.issuperset(others):
            is_news |= self._remember(route, selectors, others)
        return is_news, "&".join(shown)

    def _by_name(self, route: Route, pairs: Pairs, counts: bool) -> dict[str, str | None]:
        """A name that is repeated has None for its value."""
        values: dict[str, str | None] = {}
        for name, value in pairs[:MAX_PAIRS]:
            if name not in route.names:
                name = self._name_for(route, name, value, counts)
            values[name] = None if name in values else value
        return values

    def _is_new_choice(self, name: str, value: str) -> bool:
        """One of a few, such as a sort order: each is kept once on the site."""
        place = self._place(name)
        is_first = value not in place.names
        return self._count(place, name, value) and is_first and not self._strict

    def _remember(self, route: Route, selectors: str, facts: list[str]) -> bool:
        """Whether any of them is new."""
        is_news = False
        for fact in facts:
            if selectors + fact not in route.facts:
                is_news = True
                if len(route.facts) < MAX_FACTS:
                    route.facts.update((selectors + fact, selectors + fact.partition("=")[0]))
                    self.facts += 1
        return is_news

    def _name_for(self, route: Route, name: str, value: str, counts: bool) -> str:
        name = marked_name(name[:200])
        if name not in route.names:
            if not value and counts:
                route.empty += 1
                if route.empty > self._thresholds["empty_names"]:
                    return FIX_PARAM
            if len(route.names) >= MAX_NAMES:
                return FIX_PARAM
            route.names.add(name)
            self._vocabulary.add_fixed(name)
        return name

    def _place(self, name: str) -> Place:
        return self._places.get(name) or self._places.put(name, Place())

    def _mark(self, name: str, value: str | None, counts: bool) -> str | None:
        """None for a value that stands for itself, as far as spelling and the site can tell."""
        if value is None:
            return LIST.name
        if self._custom_values:
            if unquote_plus(value) in self._custom_values:
                self._custom_names.put(name, None)
            if name in self._custom_names:
                return CUSTOM.name
        place = self._places.get(name)
        if place and place.varies and name not in SELECTOR_NAMES:
            if not self._custom_values:
                self._varying.put(name, None)
            return FIX_PARAM
        if len(value) < LONG_VALUE and value.islower() and value.isalpha() and value.isascii():
            return BOOL.name if value in ("true", "false") else None
        if value.isdigit():
            return NUMBER.name
        mark = value_mark(value[:200], self._strict)
        if mark is None or mark is LOWER:
            return None
        if name in SELECTOR_NAMES and mark.name in ("{long}", "{mix_str}", "{no_lower}"):
            return None if counts and not any(map(str.isdigit, value)) else mark.name
        if mark.is_sure and counts and mark is not NUMBER and name not in SELECTOR_NAMES:
            self._count(self._place(name), name, value)
        # With no counters to wait for, spelling decides.
        return mark.name if mark.is_sure or not counts else None

    def _count(self, place: Place, name: str, value: str, limit: int | None = None) -> bool:
        """Whether the value is still kept apart."""
        if value in place.names:
            place.revisit(value)
            return True
        mark = value_mark(value[:200], self._strict)
        if not place.admit(value[:200], mark, self._vocabulary):
            return False
        room = _SELECTOR_ROOM if name in SELECTOR_NAMES else 1
        limit = (limit or self._thresholds["site_values"]) * room
        marked_limit = limit if room > 1 else self._thresholds["marked_values"]
        if not place.varies and place.is_over(limit, marked_limit):
            place.give_way(self._vocabulary)
        return value[:200] in place.names

    def _selects(self, route: Route, name: str, value: str, names: Mapping[str, object]) -> bool:
        place = route.places.get(name)
        if place is None:
            place = route.places[name] = Place()
        if value in place.names or place.varies or name in SELECTOR_NAMES:
            return self._count(place, name, value)
        key = "&".join(names)
        repeats = route.name_sets.get(key, 0) + 1
        if repeats > 1 or len(route.name_sets) < _NAME_SETS:
            route.name_sets[key] = repeats
        is_habit = repeats > self._thresholds["name_set_repeats"]
        limit = self._thresholds["name_set_values"] if is_habit else None
        is_apart = self._count(place, name, value, limit)
        return self._count(self._place(name), name, value) and is_apart
