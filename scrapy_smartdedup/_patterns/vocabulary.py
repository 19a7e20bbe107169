"""Tell the fixed names of a site's routes from the values that fill them."""

from __future__ import annotations

import re
from functools import lru_cache

from .._bounded import Bounded

# Words that web applications at large use to name routes.
ROUTE_WORDS = frozenset(
    """about access account actions activity add admin all analytics api archive assets auth
    autocomplete batch blog browse bulk callback cart categories check checkout comments config
    confirm contact copy count create current dashboard default delete details diff disable docs
    download edit enable events explore export faq favorites feed files filter graphql groups health
    help history home import index info invite items latest list login logout logs manage me members
    messages metrics mine move new notifications oauth options orders password permissions ping
    popular preferences preview privacy profile public raw recent register remove reports reset
    restore rss save search self sessions settings setup show signin signup sitemap static stats
    status summary sync tags terms test token tree update upload users validate verify version view
    webhooks""".split()
)
# Names by which a front controller is told what to do.
SELECTOR_NAMES = frozenset(
    """act action cmd command component controller ctrl do fn func function fuseaction handler list
    meta method mod mode module op operation option page prop r route service task view""".split()
)
GET_LIKE = frozenset({"GET", "HEAD", "DELETE", "OPTIONS"})  # only these move the counters
SCRIPTS = frozenset("php asp aspx asa ashx jsp cgi pl cfm do action".split())
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_VERSION_OR_CAMEL = re.compile(
    r"v\d{1,2}(?:(?:alpha|beta)\d?)?|[A-Za-z][a-z]+(?:[A-Z][a-z]+)+"
).fullmatch
_WORDS_ONLY = re.compile(r"[-_./~$]?[A-Za-z]+(?:[-_./:][A-Za-z]+){0,3}:?").fullmatch
_LIMIT = 8192


_ROUTE_STEMS = frozenset(word.removesuffix("s") for word in ROUTE_WORDS)


@lru_cache(maxsize=4096)
def _own_words(name: str) -> frozenset[str]:
    """The stems in a name that are no common route words."""
    return (
        frozenset([word.lower().removesuffix("s") for word in _WORD.findall(name)]) - _ROUTE_STEMS
    )


class Vocabulary:
    """The same words name routes all over a site, and the same values fill them."""

    __slots__ = ("_fixed", "values")

    def __init__(self) -> None:
        self._fixed: set[str] = set()
        self.values: Bounded[str, None] = Bounded(4 * _LIMIT)

    def __len__(self) -> int:
        return len(self._fixed) + len(self.values)

    def add_fixed(self, name: str) -> None:
        if len(self._fixed) < _LIMIT and name not in self.values:
            self._fixed |= _own_words(name)

    def looks_fixed(self, name: str) -> bool:
        if name.isalpha() and name.islower():
            stem = name.removesuffix("s")
            return stem in _ROUTE_STEMS or stem in self._fixed
        if _VERSION_OR_CAMEL(name):
            return True
        return bool(_WORDS_ONLY(name)) and _own_words(name) <= self._fixed
