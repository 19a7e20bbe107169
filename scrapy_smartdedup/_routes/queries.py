"""Keep each parameter name of a route once, and each value that selects a route."""

from collections.abc import Mapping
from functools import lru_cache
from urllib.parse import unquote_plus

from .._bounded import Bounded
from .._urls.canonical import Pairs
from . import marks
from .marks import BOOL, CUSTOM, FIX_PARAM, LIST, LOWER, MAX_TEXT, NUMBER, marked_name, value_mark
from .places import RECURRING, Limits, Place
from .routes import ANY_NUMBER, NO_SELECTION, Route, RouteQuery, Selection
from .vocabulary import Vocabulary
from .words import SELECTOR_NAMES

MAX_FACTS = 20_000  # of one route; past that, nothing more is remembered and so all is kept
MAX_NAMES = 300  # of one route; more collapse into one
MAX_PAIRS = 300  # of one request
_MAX_SITE_NAMES = 5000  # that have counters; the largest APIs have about two thousand
_NAME_SETS = 16  # that are counted on one route
_STRICT_FACTS = 5  # parameters that stand for all of a route's
_SELECTOR_ROOM = 6  # times as many values, for a name that usually selects a route
_WARM_UP = 32  # requests to a program that show which parameters it usually has
# Marks that the name of an action can have too.
_WORDY = (marks.LONG, marks.MIX_STR, marks.NO_LOWER)


@lru_cache(maxsize=4096)
def names_selector(name: str) -> bool:
    return name.lower().rpartition("_")[2] in SELECTOR_NAMES


def is_free_text(value: str) -> bool:
    """Return whether a value is free text.

    What somebody searched for, or an address, is no route's name.
    """
    return "+" in value or "://" in value


class Queries:
    """Judges the parameters of one site's requests."""

    __slots__ = (
        "_choices",
        "_custom_names",
        "_custom_values",
        "_places",
        "_strict",
        "_thresholds",
        "_vocabulary",
        "facts",
    )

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
        self._custom_names: set[str] = set()
        self._places: Bounded[str, Place] = Bounded(_MAX_SITE_NAMES)  # a name, on any route
        self._choices: Bounded[str, None] = Bounded(_MAX_SITE_NAMES)
        self.facts = 0

    def judge(self, route: Route, pairs: Pairs, counts: bool) -> tuple[bool, str]:
        """Return whether the parameters are news, and their pattern.

        Only `counts` moves the counters.
        """
        query = route.query
        if query is None:
            query = route.query = RouteQuery(int(route.is_known_bare))
        values = self._by_name(query, pairs, counts)
        is_selected = route.is_program and any(
            names_selector(name) and value and not value.isdigit() for name, value in values.items()
        )
        shown: dict[str, str] = {}
        is_news, selection, named, facts = False, [], [], []
        flags = [name for name, value in values.items() if value == ""]
        for name, value in values.items():
            if flags == [name]:  # as in `?acl`; a form has several empty fields
                selection.append(part := shown.setdefault(name, f"{name}="))
                named.append(part)
                continue
            mark = self._mark(name, value, counts)
            if mark is None and value:
                if self._may_select(route, query, name, is_selected):
                    if not counts or self._selects(route, query, name, value, values):
                        selection.append(part := f"{name}={value}")
                        if not counts or self._is_likely_selector(route, name, value):
                            named.append(part)
                        else:
                            facts.append(name)
                        shown[name] = part
                        continue
                    mark = FIX_PARAM
                elif counts:
                    is_news |= self._is_new_choice(name, value)
                    mark = FIX_PARAM
                else:
                    mark = value
            shown[name] = part = f"{name}={mark or ''}"
            facts.append(name if mark is FIX_PARAM else part)

        if self._strict and query.facts > _STRICT_FACTS and not route.is_program:
            facts.clear()  # a few parameters of each route stand for the rest
        is_news |= self._remember(query, frozenset(selection), facts)
        if len(named) < len(selection):  # in case the others turn out to select nothing
            self._remember(query, frozenset(named), facts)
        route.is_known_bare = NO_SELECTION in query.kept
        if counts and query.requests > 1 and not self._custom_values:
            self._note_repeats(route, query, frozenset(selection), pairs, shown)
        return is_news, "&".join(sorted(shown.values()))

    def _by_name(self, query: RouteQuery, pairs: Pairs, counts: bool) -> dict[str, str | None]:
        """Return the values by name. A name that is repeated has None for its value."""
        values: dict[str, str | None] = {}
        names = query.names
        for name, value in pairs[:MAX_PAIRS]:
            if name not in names:
                name = marked_name(name[:MAX_TEXT])
            if name not in names:
                is_junk = not value and query.empty >= self._thresholds["empty_names"]
                query.empty += counts and not (value or is_junk)
                if is_junk or len(names) >= MAX_NAMES:
                    name = FIX_PARAM
            elif not value:  # a name that recurs picks an operation, and makes room for another
                query.empty -= 1
            if name in values:
                values[name] = None
            else:
                values[name] = value[:MAX_TEXT]
                names[name] = names.get(name, 0) + 1
        query.requests += 1
        return values

    def _mark(self, name: str, value: str | None, counts: bool) -> str | None:
        """Return None for a value that stands for itself, going by spelling and the site."""
        if value is None:
            return LIST.name
        if self._custom_values:
            if unquote_plus(value) in self._custom_values and len(self._custom_names) < MAX_NAMES:
                self._custom_names.add(name)
            if name in self._custom_names:
                return CUSTOM.name
        if self._varies(name):
            if value.isalpha() and not self._vocabulary.looks_fixed(value):
                self._vocabulary.add_value(value)
            return FIX_PARAM
        mark = NUMBER if value.isdigit() else value_mark(value, self._strict)
        if mark is None or mark is LOWER:
            return None
        if not counts:  # with no counters to wait for, spelling decides
            return mark.name
        if not mark.is_sure:
            return None
        if names_selector(name):
            is_wordy = mark in _WORDY and not any(map(str.isdigit, value))
            return None if is_wordy else mark.name
        if mark is not NUMBER and mark is not BOOL:
            self._count(self._place(name), value, self._limits(name))
        return mark.name

    def _varies(self, name: str) -> bool:
        place = self._places.get(name)
        return place is not None and place.varies and not names_selector(name)

    def _may_select(self, route: Route, query: RouteQuery, name: str, is_selected: bool) -> bool:
        if names_selector(name):
            return True
        if route.is_program and not is_selected:  # it may have a default for its selector
            return 2 * query.names[name] > query.requests
        return query.names[name] == query.requests

    def _is_likely_selector(self, route: Route, name: str, value: str) -> bool:
        return route.is_program or names_selector(name) or self._vocabulary.looks_fixed(value)

    def _selects(
        self, route: Route, query: RouteQuery, name: str, value: str, names: Mapping[str, object]
    ) -> bool:
        if (value in self._vocabulary.values or is_free_text(value)) and not names_selector(name):
            self._count(self._place(name), value, self._limits(name, route.is_program))
            return False
        if query.requests == 1 and name not in self._places:
            return True  # nothing to compare it with, and on most small sites there never is
        place = query.places.get(name)
        if place is None:
            place = query.places[name] = Place()
        limits = self._limits(name, route.is_program)
        if value in place.names or names_selector(name):
            return self._count(place, value, limits)
        key = "&".join(names)
        repeats = query.name_sets.get(key, 0) + 1
        if repeats > 1 or len(query.name_sets) < _NAME_SETS:
            query.name_sets[key] = repeats
        own = limits
        if repeats > self._thresholds["name_set_repeats"] and not route.is_program:
            own = Limits(self._thresholds["name_set_values"], limits.marked)
        is_apart = self._count(place, value, own)
        return self._count(self._place(name), value, limits) and is_apart

    def _is_new_choice(self, name: str, value: str) -> bool:
        """Return whether it is a new one of a few, such as a sort order."""
        if not self._count(self._place(name), value, self._limits(name)) or value in self._choices:
            return False
        self._choices.put(value, None)
        return not (self._strict or value in self._vocabulary.values or is_free_text(value))

    def _place(self, name: str) -> Place:
        return self._places.get(name) or self._places.put(name, Place())

    def _limits(self, name: str, is_selector: bool = False) -> Limits:
        values = self._thresholds["site_values"]
        if is_selector or names_selector(name):
            return Limits(values * _SELECTOR_ROOM, values * _SELECTOR_ROOM)
        return Limits(values, self._thresholds["marked_values"])

    def _count(self, place: Place, value: str, limits: Limits) -> bool:
        """Return whether the value is still kept apart."""
        if value in place.names:
            place.visit(value)
        elif not (place.varies and place.takes_as_value(value, self._vocabulary)):
            place.admit(value, limits, self._vocabulary)
        return value in place.names

    def _remember(self, query: RouteQuery, selection: Selection, facts: list[str]) -> bool:
        """Return whether the selection is new, or any of the facts is new with it."""
        kept = query.kept.get(selection)
        if kept is not None and kept.issuperset(facts):
            return False
        if query.facts < MAX_FACTS:
            if kept is None:
                kept = query.kept[selection] = set()
            added = 1 + len(facts) - len(kept.intersection(facts))
            kept.update(facts, [fact.partition("=")[0] for fact in facts])
            query.facts += added
            self.facts += added
        return True

    def _note_repeats(
        self,
        route: Route,
        query: RouteQuery,
        selection: Selection,
        pairs: Pairs,
        shown: dict[str, str],
    ) -> None:
        """Let the route answer for those parameters from which there is no more to learn."""
        is_early = route.is_program and query.requests < _WARM_UP
        if is_early or len(shown) != len(pairs) or query.facts >= MAX_FACTS:
            return
        parts = list(map("=".join, pairs))
        repeats = query.repeats_with(selection, parts)
        if len(repeats) >= MAX_FACTS:
            return
        for (name, value), part, pattern in zip(pairs, parts, shown.values(), strict=True):
            if pattern.endswith(FIX_PARAM) and self._varies(name):
                repeats[name] = pattern
            elif value.isdigit():
                repeats[name + ANY_NUMBER] = pattern
            elif value in ("true", "false") or (not value and query.empty < -MAX_NAMES):
                repeats[part] = pattern
            else:
                place = (query.places if part in selection else self._places).get(name)
                if place and place.names.get(value, 0) >= RECURRING:
                    repeats[part] = pattern
