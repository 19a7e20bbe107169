"""Learn that two origins, or a folder and its default document, give the same pages."""

import re
from collections.abc import Callable, Iterator

from .._bounded import Bounded
from .._urls.canonical import Url
from .ledger import Ledger

AGREEMENTS = 4  # different pages that were equal under both spellings, since any differed
_MAX_SPELLINGS = 16
_DOCUMENT = re.compile(r"[a-zA-Z]{1,12}\.[a-z]{3,5}").fullmatch
_ADDRESS = re.compile(r"[\d.]+|\[.*\]").fullmatch


def _may_be_mirrors(one: Url, other: Url) -> bool:
    if one.host.removeprefix("www.") == other.host.removeprefix("www."):
        return one.host != other.host or one.origin[:5] != other.origin[:5]
    return bool(_ADDRESS(one.host)) != bool(_ADDRESS(other.host))


def _split(url: Url) -> tuple[str, str, str]:
    """Return the target's folder, its last segment, and its query."""
    at = url.path.rfind("/") + 1
    return url.path[:at], url.path[at:], url.target[len(url.path) :]


class Mirrors:
    """Finds hosts and names that give the same pages.

    What is learned goes into the ledgers of the sites concerned, so it lasts and is shared.
    """

    def __init__(self, ledger_of: Callable[[Url], Ledger]) -> None:
        self._ledger_of = ledger_of
        self._recent: Bounded[str, list[tuple[Url, int]]] = Bounded(500)

    def observe(self, url: Url, content: int) -> None:
        folder, leaf, query = _split(url)
        target = folder + query if _DOCUMENT(leaf) else url.target
        earlier = self._recent.get(target, [])
        for other, other_content in earlier:
            other_leaf = _split(other)[1]
            if other.origin == url.origin and bool(leaf) != bool(other_leaf):
                self._weigh(url, leaf or other_leaf, content, other_content)
            elif other.target == url.target and _may_be_mirrors(url, other):
                self._weigh(url, other.origin, content, other_content)
                self._weigh(other, url.origin, content, other_content)
        self._recent.put(target, [(url, content), *earlier[:3]])

    def _weigh(self, url: Url, spelling: str, content: int, other: int) -> None:
        ledger = self._ledger_of(url)
        known = ledger.notes.get("mirrors", {})
        name = f"{url.origin} {spelling}"
        if content != other:
            ledger.note("mirrors", {one: pages for one, pages in known.items() if one != name})
        elif len(known) < _MAX_SPELLINGS or name in known:
            ledger.note(
                "mirrors", {**known, name: sorted({*known.get(name, ()), content})[:AGREEMENTS]}
            )

    def twins(self, url: Url, ledger: Ledger) -> Iterator[tuple[str, str, str]]:
        """Return other URLs of this page, each with the rule and the pattern that say so."""
        for name, pages in ledger.notes.get("mirrors", {}).items():
            origin, spelling = name.split()
            if origin != url.origin or len(pages) < AGREEMENTS:
                continue
            folder, leaf, query = _split(url)
            if "/" in spelling:
                yield spelling + url.target, "mirror", f"= {spelling}"
            elif leaf in ("", spelling):
                twin = origin + folder + ("" if leaf else spelling) + query
                yield twin, "default_document", f"/**/{spelling}"
