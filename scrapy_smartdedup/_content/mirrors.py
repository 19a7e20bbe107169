"""Learn that two origins, or a folder and its default document, give the same pages."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from zlib import crc32

from .._bounded import Bounded
from .._text.reading import Page
from .._urls.canonical import Url
from .ledger import Ledger

AGREEMENTS = 4  # different pages that were equal under both spellings, with none that differed
_DOCUMENT = re.compile(r"/((?:index|default|home|main)\.[a-z]{3,5})$", re.IGNORECASE)
_ADDRESS = re.compile(r"[\d.]+|\[.*\]").fullmatch


def _may_be_mirrors(one: Url, other: Url) -> bool:
    if one.host.removeprefix("www.") == other.host.removeprefix("www."):
        return one.host != other.host or one.origin[:5] != other.origin[:5]
    return bool(_ADDRESS(one.host)) != bool(_ADDRESS(other.host))


def _folder(url: Url) -> tuple[str, str]:
    """The URL's target without its default document, and that document."""
    found = _DOCUMENT.search(url.path)
    if not found:
        return url.target, ""
    return url.path[: found.start() + 1] + url.target[len(url.path) :], found[1]


class Mirrors:
    """What is learned goes into the ledgers of the sites concerned, so it lasts and is shared."""

    def __init__(self, ledger_of: Callable[[Url], Ledger]) -> None:
        self._ledger_of = ledger_of
        self._recent: Bounded[str, list[tuple[Url, str]]] = Bounded(500)

    def observe(self, url: Url, page: Page) -> None:
        # Lone numbers are left out: a mirror has too few pages of its own to know its clocks by.
        tables = (b" ".join(readings) for readings in page.numbers.values() if len(readings) > 1)
        labels = "".join([label for _, label in page.links]).encode(errors="replace")
        fingerprint = f"{page.wording + sum(map(crc32, [*page.media, *tables, labels])):x}"
        target, document = _folder(url)
        earlier = self._recent.get(target, [])
        for other, other_fingerprint in earlier:
            mark = fingerprint if fingerprint == other_fingerprint else None
            if other.origin == url.origin:
                if bool(document) != bool(other_document := _folder(other)[1]):
                    self._tally(url, "documents", document or other_document, mark)
            elif other.target == url.target and _may_be_mirrors(url, other):
                self._tally(url, "mirrors", other.origin, mark)
                self._tally(other, "mirrors", url.origin, mark)
        self._recent.put(target, [(url, fingerprint), *earlier[:7]])

    def _tally(self, url: Url, kind: str, name: str, fingerprint: str | None) -> None:
        ledger = self._ledger_of(url)
        kind = f"{kind} {url.origin}"
        known = dict(ledger.notes.get(kind, {}))
        agreed = known.get(name, [])
        if fingerprint is None:
            known[name] = []
        elif len(agreed) < AGREEMENTS and fingerprint not in agreed:
            known[name] = [*agreed, fingerprint]
        if known.get(name, []) != agreed and len(known) <= 16:
            ledger.step("note", kind, known)

    def _learned(self, url: Url, kind: str) -> list[str]:
        known = self._ledger_of(url).notes.get(f"{kind} {url.origin}", {})
        return [name for name, agreed in known.items() if len(agreed) >= AGREEMENTS]

    def twins(self, url: Url) -> Iterator[tuple[str, str, str]]:
        """Other URLs of this page, each with the rule and the pattern that say so."""
        for origin in self._learned(url, "mirrors"):
            yield origin + url.target, "mirror", f"= {origin}"
        for name in self._learned(url, "documents"):
            target, document = _folder(url)
            if document == name:
                yield url.origin + target, "default_document", f"/**/{name}"
            elif url.path.endswith("/"):
                twin = url.origin + url.path + name + url.target[len(url.path) :]
                yield twin, "default_document", f"/**/{name}"
