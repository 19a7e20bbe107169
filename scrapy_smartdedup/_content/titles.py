"""Know which links bear a title, as an item's own page has, and not "diff" or "print"."""

from __future__ import annotations

import re
from urllib.parse import unquote_plus
from zlib import crc32

from .._text.facts import LABEL, text_fact
from .._text.noise import DATE_WORDS
from .._text.reading import Links, Page
from .._urls.canonical import Url
from .._urls.masks import NUMBER
from .survey import Survey

_COMMON = 3  # changes of target, after which a label is no title
_NUMBER = re.compile(NUMBER)
_WORD = re.compile(r"[^\W\d_]{2,}")


def _is_worded(label: str) -> bool:
    words = _WORD.findall(_NUMBER.sub("", label[:200]).lower())
    return any(word.encode(errors="replace") not in DATE_WORDS for word in words)


class Titles:
    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        self._ledger = survey.ledger

    def read(self, url: Url, page: Page) -> Links:
        """Returns the links whose labels the site had not shown.

        A label's fact holds how often its target has changed, and six bits of the last one.
        """
        ledger, recall = self._ledger, self._ledger.facts.get
        new: Links = []
        titles: dict[str, list[tuple[bytes, str]]] = {}
        for target, label in dict.fromkeys(page.links):
            if not label:
                continue
            known = recall(key := text_fact(label, LABEL))
            address = target.partition("#")[0]
            changes = -1 if known is None else known >> 6
            if changes == _COMMON and not address.endswith(label):
                continue
            mark = crc32(address.encode(errors="replace")) & 63
            if known is None:
                new.append((target, label))
            elif known & 63 == mark:
                continue
            ledger.learn(key, min(changes + 1, _COMMON) << 6 | mark)
            if address:
                titles.setdefault(address, []).append((key, label))
        for address, labels in titles.items():
            if own := [label for key, label in labels[:4] if self._is_title(key, label, address)]:
                self._entitle(url, address, own)
        return new

    def _is_title(self, key: bytes, label: str, address: str) -> bool:
        """A file's name is one however many views it labels, until it is common in URLs too."""
        is_rare = (self._ledger.facts.get(key) or 0) >> 6 < _COMMON
        is_name = address.endswith(label) and not self._survey.is_common(label.lower())
        return (is_rare or is_name) and _is_worded(label)

    def _entitle(self, url: Url, address: str, labels: list[str]) -> None:
        if (target := self._survey.follow(url, address)) is None:
            return
        values = {unquote_plus(value).replace("_", " ") for _, value in target.pairs[:2]}
        is_named = not values.isdisjoint(label.replace("_", " ") for label in labels)
        self._survey.entitle(target, is_named_by_query=is_named)
