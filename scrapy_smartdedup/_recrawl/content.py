"""Compare what a page says for itself on two days."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping
from hashlib import blake2b
from struct import Struct
from typing import NamedTuple
from zlib import crc32

from .._pages.dates import has_clock, without_ages
from .._pages.links import PageLinks
from .._pages.noise import Marks, Texts, differences, split, without
from .._pages.page import Page
from .._pages.text import as_word, cut, echoes, without_words
from .._urls.canonical import Url
from .._urls.keys import number_of
from .._urls.shapes import made_up
from .history import Fact, History
from .links import LISTED

_FRAME_PLACES = 300  # of a start page that are remembered
_SIGNATURE = Struct("<4H")
_TELLING = 12  # words, that a page must have for their loss to mean anything
_NOTICE = 100  # words that a notice has at most
_MAX_MARKS = 400


class Content(NamedTuple):
    """Holds all that a page shows: its text, data, options and the targets of its links."""

    texts: Texts  # as clauses, in which noise can be found
    lines: Mapping[int, str] = {}  # as written
    link_places: Collection[int] = ()  # in which each clause stands for a link's target

    @classmethod
    def of(cls, page: Page, links: PageLinks) -> Content:
        targets: dict[int, list[bytes]] = {}
        for url, anchor in links.targets.values():
            word = as_word(url.text.encode(errors="replace")).encode()
            targets.setdefault(-anchor.place - 1, []).append(word)
        joined = {place: b",".join(words) for place, words in targets.items()}
        return cls({**page.content, **page.details, **joined}, page.lines, targets.keys())


class Own(NamedTuple):
    """Holds what is left of a page without its noise and its site's frame."""

    content: Content
    texts: Texts

    def _lines(self, place: int) -> Iterator[str]:
        text, written = self.texts.get(place, b""), self.content.lines.get(place)
        if written is None:
            yield from text.decode(errors="replace").split(",")
            return
        steady = None if text == self.content.texts.get(place, b"") else set(text.split(b","))
        for line in (" ".join(line.split()) for line in written.split("\n")):
            if steady is None or steady.issuperset(clauses := split(cut(line))):
                yield without_ages(line)  # an age moves too slowly to be found as noise
            else:
                yield b",".join(filter(steady.__contains__, clauses)).decode(errors="replace")

    def digest(self, shuffled: Collection[int]) -> bytes:
        """Return a hash that heeds case, signs, and order outside the `shuffled` places."""
        parts = []
        for place in self.texts.keys() | self.content.lines.keys() - self.content.texts.keys():
            lines = [*filter(None, self._lines(place))]
            parts.append("\n".join(sorted(lines) if place in shuffled else lines))
        text = "\0".join(sorted(filter(None, parts)))
        return blake2b(text.encode(errors="replace"), digest_size=8).digest()

    @property
    def _clauses(self) -> list[bytes]:
        said = (text for place, text in self.texts.items() if place not in self.content.link_places)
        return split(b",".join(said))

    @property
    def links(self) -> int:
        return min(sum(len(split(self.texts.get(at, b""))) for at in self.content.link_places), 255)

    @property
    def signature(self) -> bytes:
        """Return hashes of the longest clauses, or nothing for a page that says little."""
        clauses = sorted(set(self._clauses), key=lambda one: (-len(one), one))
        if sum(one.count(b" ") + 1 for one in clauses[:_TELLING]) < _TELLING:
            return bytes(_SIGNATURE.size)
        return _SIGNATURE.pack(*(crc32(one) & 0xFFFF for one in (clauses * 4)[:4]))

    def has_lost(self, signature: bytes) -> bool:
        """Return whether most of the clauses of an earlier signature are gone."""
        said = {crc32(one) & 0xFFFF for one in self._clauses}
        return any(signature) and sum(map(said.__contains__, _SIGNATURE.unpack(signature))) < 2

    def may_be_notice(self, links_before: int) -> bool:
        """Return whether it is short, and has lost the list of links that the page had."""
        is_short = sum(one.count(b" ") + 1 for one in self._clauses) <= _NOTICE
        return is_short and (self.links < LISTED or 4 * self.links <= 3 * links_before)

    def wording(self, url: Url) -> str:
        """Return a hash that is equal for one notice at two addresses, which it may quote."""
        words = echoes(url.target)
        text = b",".join(filter(None, (without_words(one, words) for one in self._clauses)))
        return blake2b(text, digest_size=8).hexdigest()


def without_noise(history: History, content: Content, learned: Marks) -> Texts:
    return without(without(content.texts, learned), history.noted(Fact.NOISE) or {})


def note_second_fetch(history: History, first: Content, second: Content) -> bool:
    """Learn noise from two fetches of a page. Return whether a third would tell more.

    What differs once may be an edit, so it is noise only when it has differed twice.
    """
    shuffled = {
        place
        for place, text in first.texts.items()
        if text != (other := second.texts.get(place, b"")) and {*split(text)} == {*split(other)}
    }
    if shuffled:
        shuffled.update(history.noted(Fact.SHUFFLED) or ())
        history.note(Fact.SHUFFLED, value=sorted(shuffled)[:_MAX_MARKS])
    noise, is_open = dict(history.noted(Fact.NOISE) or {}), False
    suspects = history.noted(Fact.SUSPECTS) or []
    for place, marks in differences(first.texts, second.texts).items():
        for mark in (mark for mark in marks if mark not in noise.get(place, ())):
            if [place, mark] in suspects and len(noise) < _MAX_MARKS:
                noise[place] = [*noise.get(place, ()), mark]
            else:
                suspects, is_open = [*suspects, [place, mark]], True
    history.note(Fact.NOISE, value=noise)
    history.note(Fact.SUSPECTS, value=suspects[-_MAX_MARKS:])
    return is_open


def _timeless(text: bytes) -> int:
    """Take the times out.

    A round may be over before a clock is found as noise, so that must make no difference.
    """
    return number_of(b",".join(one for one in split(text) if not has_clock(one)).hex())


def frame_of(texts: Texts) -> dict[str, int]:
    return {str(place): _timeless(text) for place, text in list(texts.items())[:_FRAME_PLACES]}


def without_frame(texts: Texts, frame: Mapping[str, int]) -> Texts:
    """Leave out what the start page says in the same place today, such as its latest posts."""
    return {
        place: text
        for place, text in texts.items()
        if str(place) not in frame or frame[str(place)] != _timeless(text)
    }


def keeps_name(origin: Url, end: Url) -> bool:
    """Return whether a redirect only respells an address, as by a slash, a language or a title."""
    name = [origin.path.rstrip("/").rpartition("/")[2], *(value for _, value in origin.pairs)]
    kept = [end.path, *(value for key, value in end.pairs if (key, value) in origin.pairs)]
    words = set(re.findall(r"\w+", " ".join(name)))
    return bool(words) and words <= set(re.findall(r"\w+", " ".join(kept)))


def missing_like(url: Url) -> str | None:
    """Return an address like this one that the site cannot have, unless asking could do harm."""
    target = url.target.rstrip("/")
    address = made_up(url, max(target.rfind("/"), target.rfind("=")) + 1)
    return address if len(url.pairs) <= 1 and address != url.text else None
