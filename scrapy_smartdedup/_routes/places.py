"""Describe a place in a site's URLs, and the counters that show whether it varies."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from .marks import LOWER, Shape, is_slug, segment_mark, shape_of
from .vocabulary import Vocabulary, is_inflected

MAX_NAMES = 400  # that one place keeps apart, however fixed they look
_MAX_WITH_LISTED = 800  # the user's list has patterns, which any number of names may match
RECURRING = 3  # visits; values come back once by chance, and seldom twice
_KNOWN_VALUES = 2  # from other places: one may be chance
_KNOWN_SHARE = 4  # and they must be over one name in this many
_ROOM_PER_SIGN = 3  # further names that each sign of routes buys
_SIGN_SHARE = 3  # among values too, up to one name in this many looks like a route's
_MOST_ROOM = 4  # times a threshold, however many signs there are
_FAVOURITE = 8  # a name with one visit in this many is too popular to be a value by chance
_FAVOURITE_VISITS = 6  # and at least so many, as in a small place each has such a share
_RARE = 10  # a spelling that under one value in this many has is not the values' own
_SURPRISE = 20  # known values for each new one, after which a new name stands out
_MAX_DOUBTS = 12  # names that one place keeps apart from its values on such weak grounds
_FAMILY = 3  # names with one prefix; two may be chance
_IDENTIFIER = re.compile(r"([a-z]+[_.])[a-z][a-z_.]*").fullmatch
_REVIEW_STEP = 16  # a review reads every name, so it waits until they are a sixteenth more


class Limits(NamedTuple):
    """Holds a place's thresholds.

    A place varies after more than this many names, or this many that are marked.
    """

    names: int
    marked: int


class Place:
    """Counts the names in a folder or a parameter: a few fixed ones, or any value.

    Values are many, keep coming and turn up in other places too. Fixed names are few and recur.
    """

    # Most places stay small, and never need their own copy of these.
    varies = False
    _takes_any_shape = False
    _shapes: frozenset[Shape] = frozenset()  # of its values
    _new_values = 0  # since it began to vary
    _inflected = 0  # of those
    _doubts = 0
    _marked = 0
    _is_in_doubt = False  # enough has come for a review to find values
    _last = ""

    def __init__(self, names: Iterable[str] = ()) -> None:
        self.names = dict.fromkeys(names, 1)  # those that are kept apart, with their visits
        if self.names:
            self._marked = sum(map(is_marked, self.names))

    def visit(self, name: str) -> int:
        """Count a name.

        A run of one name counts once, or in sorted input every value would seem to recur.
        """
        if name != self._last:
            self._last = name
            self.names[name] = self.names.get(name, 0) + 1
        return self.names.get(name, 0)

    def takes_as_value(self, name: str, vocabulary: Vocabulary, known: int = 0) -> bool:
        """Return whether a new name is one more value, after `known` that were known."""
        if name in vocabulary.values:
            return True
        if len(self.names) >= MAX_NAMES:
            return len(self.names) >= _MAX_WITH_LISTED or not vocabulary.is_listed(name)
        has_shape = self._takes_any_shape or shape_of(name) in self._shapes
        if not has_shape or vocabulary.looks_fixed(name):
            return False
        self._new_values += 1
        stands_out = known > _SURPRISE * self._new_values
        if is_inflected(name):
            self._inflected += 1
            stands_out |= self._inflected * _RARE <= self._new_values + known
        if stands_out and self._doubts < _MAX_DOUBTS:
            self._doubts += 1
            return False
        vocabulary.add_value(name)
        return True

    def admit(self, name: str, limits: Limits, vocabulary: Vocabulary) -> list[str]:
        """Keep a new name apart. Returns the names that have now turned out to be values."""
        self._last = name
        self.names[name] = 1
        count = len(self.names)
        if name in vocabulary.values or self.varies:
            self._is_in_doubt = True
        elif not self._is_in_doubt:
            self._marked += is_marked(name)
            self._is_in_doubt = count > limits.names or self._marked > limits.marked
        if not self._is_in_doubt or count % (1 + count // _REVIEW_STEP):
            return []
        values = self._review(limits, vocabulary)
        self.give_up(values, vocabulary)
        return values

    def give_up(self, values: list[str], vocabulary: Vocabulary) -> None:
        """Take these names, and others of their shapes, for values from now on."""
        if values:
            self.varies = True
            self._shapes = self._shapes.union(map(shape_of, values))
            for name in values:
                self.names.pop(name, None)
                vocabulary.add_value(name)

    def fixed_names(self) -> list[str]:
        """Return all of its names, once most have recurred."""
        recurring = sum(visits >= RECURRING for visits in self.names.values())
        return list(self.names) if 2 * recurring > len(self.names) and not self.varies else []

    def take_any_shape(self) -> None:
        self.varies = self._takes_any_shape = True
        self._doubts = _MAX_DOUBTS

    def take_shapes(self, other: Place) -> None:
        self.varies |= other.varies
        self._shapes |= other._shapes

    def _review(self, limits: Limits, vocabulary: Vocabulary) -> list[str]:
        """Return the names that are values, if the counters show that there are any."""
        names, known = self.names, vocabulary.values
        if len(names) <= min(limits) and len(known.keys() & names) < _KNOWN_VALUES:
            return []
        self.varies |= len(names) >= MAX_NAMES
        prefixes = Counter(map(_prefix, names))
        suspects = [
            name
            for name in names
            if name in known
            or not (
                vocabulary.looks_fixed(name)
                or vocabulary.hints_at_route(name)
                or prefixes[_prefix(name)] >= _FAMILY
            )
        ]
        if self.varies:
            values = self._of_common_shapes(suspects, limits)
        else:
            values = self._too_many(suspects, limits, sum(name in known for name in suspects))
        # One name of a shape of its own, as `Special:` among titles, is unlike the rest.
        shapes = Counter(map(shape_of, values))
        values = [name for name in values if shapes[shape_of(name)] > 1 or name in known]
        often = max(_FAVOURITE_VISITS, sum(names.values()) // _FAVOURITE)
        return [name for name in values if names[name] < often or name in known]

    def _too_many(self, suspects: list[str], limits: Limits, known: int) -> list[str]:
        signs = len(self.names) - len(suspects)  # that the place holds routes
        if known >= _KNOWN_VALUES and known > signs and known * _KNOWN_SHARE > len(self.names):
            return suspects
        recurring = sum(self.names[name] >= RECURRING for name in suspects)
        if (signs + recurring) * _SIGN_SHARE <= len(self.names):
            signs = 0
        if len(self.names) - signs > _raised(limits.names, signs + recurring):
            return suspects
        marked = [name for name in suspects if is_marked(name)]
        return marked if len(marked) > _raised(limits.marked, signs) else []

    def _of_common_shapes(self, suspects: list[str], limits: Limits) -> list[str]:
        """Return the names of usual shapes.

        Beside the values of one shape, those of another may turn up.
        """
        shapes = {name: shape_of(name) for name in suspects}
        counts = Counter(shapes.values())
        most = max(_KNOWN_VALUES, min(limits.names, self._new_values // _RARE))
        return [
            name
            for name, shape in shapes.items()
            if counts[shape] > most and shape not in self._shapes
        ]


@lru_cache(maxsize=4096)
def _prefix(name: str) -> str:
    """Return a name's family.

    Programmers name things in families: `geo_kml`, `geo_gpx`. Any other name is alone.
    """
    found = _IDENTIFIER(name)
    return found[1] if found else name


def _raised(limit: int, signs: int) -> int:
    return min(limit + _ROOM_PER_SIGN * signs, limit * _MOST_ROOM)


@lru_cache(maxsize=4096)
def is_marked(name: str) -> bool:
    return is_slug(name) or segment_mark(name) not in (None, LOWER)
