"""Judge a site by spelling alone, until it has enough URLs for a threshold to matter.

Most hosts of a long list have only a few URLs. This takes about half of the time that counters
take, and a third of the memory.
"""

from .._urls.canonical import Pairs
from . import files
from .marks import (
    FIX_PARAM,
    LONG,
    LONG_VALUE,
    MAX_TEXT,
    MIX_NUM,
    NUMBER,
    marked_name,
    segment_mark,
    value_mark,
)
from .paths import segments_of
from .places import Limits, is_marked
from .queries import is_free_text, names_selector
from .tree import is_api_version
from .vocabulary import NameTest, is_version

_EMPTY = "="  # parameters with no value are counted together


class SmallSite:
    """Judges a site of few URLs.

    Every word is taken to name a route, so it drops nothing that counters would keep.
    """

    __slots__ = ("_counted", "_facts", "_is_listed", "_limits", "_most_values", "requests")

    def __init__(self, limits: Limits, most_values: int, is_listed: NameTest) -> None:
        self._is_listed = is_listed
        self._limits = limits  # of a folder
        self._most_values = most_values  # of a parameter
        self._facts: set[str] = set()
        self._counted: dict[str, tuple[str, ...]] = {}
        self.requests: list[tuple[str, Pairs]] = []

    def judge(self, path: str, pairs: Pairs) -> tuple[bool, str] | None:
        """Return whether a GET is news, and its pattern.

        None if the site needs counters from now on.
        """
        is_full = len(self.requests) >= self._limits.names
        if is_full or len(path) > MAX_TEXT or not (pattern := self._route(path)):
            return None
        route = pattern.replace(LONG.name, MIX_NUM.name)  # ids come in several lengths
        facts = [route]
        if pairs:
            if not (query := self._query(pairs)):
                return None
            marked, words = query
            selected = "&".join([route, *words])
            facts = [selected, *[f"{selected}?{part}" for part in marked]]
            pattern += "?" + "&".join(sorted(marked + words))
        self.requests.append((path, pairs))
        is_new = not self._facts.issuperset(facts)
        self._facts.update(facts)
        return is_new, pattern

    def clear(self) -> None:
        self._facts, self._counted, self.requests = set(), {}, []

    def _route(self, path: str) -> str | None:
        names, extension = segments_of(path)
        if extension in files.SCRIPTS and not names[-1].replace("_", "").isalpha():
            return None  # it may have a hash
        pattern = folder = ""
        for name in names:
            folder = pattern if pattern[-1:] == ":" else pattern + "/"
            if len(name) < LONG_VALUE and name.isalpha() and name.islower() and name.isascii():
                pattern = folder + name
                continue
            mark = NUMBER if name.isdigit() else segment_mark(name)
            if mark and mark.is_sure:
                if len(name) < LONG_VALUE and self._may_be_fixed(name, pattern):
                    return None
                pattern = folder + mark.name
            elif is_marked(name) and self._is_over(folder, name, self._limits.marked):
                return None
            else:
                pattern = folder + name
        if not extension:
            return pattern
        is_users_file = extension not in files.FORMATS and extension not in files.PROGRAMS
        if is_users_file and self._is_over(folder, names[-1], self._limits.marked):
            return None
        return f"{pattern}.{extension}"

    def _may_be_fixed(self, name: str, folder: str) -> bool:
        """Return whether a name may be fixed, in spite of its mark."""
        if is_api_version(folder, name):
            return True
        return not name.isdigit() and bool(is_version(name) or self._is_listed(name))

    def _query(self, pairs: Pairs) -> tuple[list[str], list[str]] | None:
        """Return the parts that have marks, and those that have words."""
        marked: list[str] = []
        words: list[str] = []
        names = set()
        for name, value in pairs:
            name, value = marked_name(name[:MAX_TEXT]), value[:MAX_TEXT]
            names.add(name)
            mark = NUMBER if value.isdigit() else value_mark(value)
            counted = (name, value) if value else (_EMPTY, name)
            if mark is not NUMBER and self._is_over(*counted, self._most_values):
                return None
            if mark and mark.is_sure:
                if mark is not NUMBER and names_selector(name):
                    return None
                marked.append(f"{name}={mark.name}")
            elif is_free_text(value) and not names_selector(name):
                marked.append(f"{name}={FIX_PARAM}")
            else:
                words.append(f"{name}={value}")
        return (marked, words) if len(names) == len(pairs) else None

    def _is_over(self, place: str, name: str, limit: int) -> bool:
        """Count a name in a folder, or a value of a parameter."""
        names = self._counted.get(place, ())
        if name not in names:
            names = self._counted[place] = (*names, name)
        return len(names) > limit
