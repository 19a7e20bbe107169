"""Tell the fixed names of a site's routes from the values that fill them."""

import re
from collections.abc import Callable, Collection
from functools import lru_cache

from .._bounded import Bounded
from .words import COMMON_WORDS, ROUTE_WORDS

_MAX_WORDS = 8192  # of one site's routes; the largest APIs use about a thousand
_MAX_VALUES = 32_768  # of one site: about 3 MB
_MAX_VALUE_LENGTH = 40  # a longer value is unlikely to come again
_SHARED_BY_FIXED = 30  # `/users/me` may have most of the routes that `/users/ada` has
_SHARED_BY_INFLECTED = 2  # `/orders/drafts/count` beside `/orders/ab/count` is chance
_INFLECTED = re.compile(r"[A-Za-z][a-z]{1,12}(?:[^siu\W]s|ed|ing)").fullmatch
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_VERSION = r"[vV]\d{1,2}(?:\.\d\d?|(?:alpha|beta)\d?)?"
is_version = re.compile(_VERSION).fullmatch
_VERSION_OR_CAMEL_CASE = re.compile(_VERSION + "|[A-Za-z][a-z]+(?:[A-Z][a-z]+)+").fullmatch
_FEW_WORDS = re.compile(r"[-_./~$@]?[A-Za-z]+(?:[-_./:][A-Za-z]+){0,3}:?").fullmatch
_ROUTE_STEMS = frozenset(word.removesuffix("s") for word in ROUTE_WORDS)
_COMMON_STEMS = _ROUTE_STEMS | {word.removesuffix("s") for word in COMMON_WORDS}

NameTest = Callable[[str], object]


def any_of(patterns: Collection[str]) -> NameTest:
    """Return a test for names, in any case. In a pattern `*` stands for any text."""
    choices = (re.escape(pattern).replace(r"\*", ".*") for pattern in patterns)
    return re.compile("|".join(choices) or "(?!)", re.IGNORECASE).fullmatch


@lru_cache(maxsize=4096)
def _stems(name: str) -> frozenset[str]:
    return frozenset([word.lower().removesuffix("s") for word in _WORD.findall(name)])


def is_inflected(name: str) -> bool:
    """Return whether a word is inflected.

    Routes are often plurals and participles, as `orders`, `watched` and `following` are.
    """
    return bool(_INFLECTED(name))


class Vocabulary:
    """Learns a site's words.

    The same words name routes all over a site, and the same values fill them.
    """

    __slots__ = ("_folders_of_values", "_route_stems", "is_listed", "values")

    def __init__(self, is_listed: NameTest) -> None:
        self.is_listed = is_listed  # by the user, as a name that is never a value
        self.values: Bounded[str, None] = Bounded(_MAX_VALUES)
        self._route_stems: set[str] = set()
        self._folders_of_values: set[str] = set()

    def __len__(self) -> int:
        return len(self._route_stems) + len(self.values)

    def add_value(self, name: str) -> None:
        if len(name) < _MAX_VALUE_LENGTH:
            self.values.put(name, None)

    def add_route_name(self, name: str) -> None:
        if len(self._route_stems) < _MAX_WORDS and name not in self.values:
            self._route_stems |= _stems(name)

    def correct(self, name: str) -> None:
        """Note that what was taken for a value names a route."""
        self.values.pop(name, None)
        self.add_route_name(name)

    def add_folder_of_values(self, name: str) -> None:
        if name[:1].isalpha() and len(self._folders_of_values) < _MAX_WORDS:
            self._folders_of_values.add(name)

    def leads_to_values(self, name: str) -> bool:
        """Return whether a folder of this name, such as `tags`, holds values elsewhere."""
        return name in self._folders_of_values

    def looks_fixed(self, name: str) -> bool:
        """Return whether a name is worth keeping apart even among values."""
        if name in self.values:
            return False
        if _FEW_WORDS(name):
            for word in _WORD.findall(name):
                stem = word.lower().removesuffix("s")
                if stem not in _ROUTE_STEMS and stem not in self._route_stems:
                    break
            else:
                return True
        return bool(_VERSION_OR_CAMEL_CASE(name) or self.is_listed(name))

    def routes_to_share(self, name: str) -> int:
        """Return how many routes a name may share with the values beside it, and be none."""
        if self.is_listed(name) or is_version(name) or _stems(name) <= self._route_stems:
            return _SHARED_BY_FIXED
        return _SHARED_BY_INFLECTED if is_inflected(name) else 0

    def hints_at_route(self, name: str) -> bool:
        """Return a hint that is too weak to judge one name by, but tells among many."""
        stems = _stems(name)
        usual = sum(stem in _COMMON_STEMS or stem in self._route_stems for stem in stems)
        return is_inflected(name) or usual >= max(1, len(stems) - 1)
