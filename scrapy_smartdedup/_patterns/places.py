"""A place in a site's URLs, and the counters that show whether it varies."""

from __future__ import annotations

from .marks import LOWER, Mark
from .vocabulary import Vocabulary

MAX_NAMES = 400  # that one place keeps apart, however fixed they look
_KNOWN_VALUES = 3  # seen as values elsewhere on the site; with that many a place varies early


def _is_slug(name: str) -> bool:
    return name.count("-") + name.count("_") > 1


class Place:
    """Ids are many and keep coming; the names of routes are few and recur."""

    __slots__ = ("known", "last", "marked", "names", "regulars", "strangers", "varies", "visits")

    def __init__(self) -> None:
        self.names: dict[str, int] = {}  # how often each came back after another
        self.last = ""
        self.visits = 0  # a run of one name counts once, or sorted input would seem to recur
        self.strangers = 0  # names that do not look fixed
        self.regulars = 0  # names that have come back
        self.known = 0
        self.marked = 0
        self.varies = False

    def revisit(self, name: str) -> None:
        if name != self.last:
            self.last = name
            self.visits += 1
            self.names[name] += 1
            self.regulars += self.names[name] == 2

    def admit(self, name: str, mark: Mark | None, vocabulary: Vocabulary) -> bool:
        """Whether a name that is new here is kept apart from the rest."""
        if self.varies:
            if name in vocabulary.values:
                return False
            if len(self.names) >= MAX_NAMES or not vocabulary.looks_fixed(name):
                if len(name) < 40:
                    vocabulary.values.put(name, None)
                return False
        elif name in vocabulary.values:
            self.known += 1
            self.strangers += 1
        elif not vocabulary.looks_fixed(name):
            self.strangers += 1
            self.marked += (mark is not None and mark is not LOWER) or _is_slug(name)
        self.names[name] = 0
        self.revisit(name)
        return True

    def is_over(self, limit: int, marked_limit: int) -> bool:
        if self.known > _KNOWN_VALUES and 4 * self.known > self.strangers:
            return True
        recurrence = 3 * self.regulars
        return (
            self.strangers > limit + min(recurrence, 3 * limit)
            or self.marked > marked_limit + recurrence
            or len(self.names) > MAX_NAMES
        )

    def give_way(self, vocabulary: Vocabulary) -> list[str]:
        """From now on the place varies. Returns the names that turn out to be values."""
        self.varies = True
        values = [
            name
            for name, visits in self.names.items()
            if name in vocabulary.values
            or not (vocabulary.looks_fixed(name) or visits > max(5, self.visits // 8))
        ]
        for name in values:
            del self.names[name]
            vocabulary.values.put(name[:40], None)
        return values
