"""A digest of what a page says for itself, which is equal on two days if nothing has changed."""

from __future__ import annotations

import re
import secrets
from collections.abc import Mapping
from hashlib import blake2b
from string import ascii_lowercase

from .._pages.text import echoes, without_words
from .._urls.canonical import Url
from .shapes import number_of

Texts = Mapping[int, bytes]  # clauses by place in the markup

_FRAME_PLACES = 300  # of a start page that are remembered
_MADE_UP_DIGITS = 9
# An age moves too slowly to be found as noise within one round.
_AGE = re.compile(rb"\b(?:\d\d?|an?) (?:second|minute|min|hour|day|week|month|year)s? ago\b")
_CLOCK = re.compile(rb"(?<![\d:])\d\d?:\d\d:\d\d(?![\d:])").search  # a time with seconds


def _timeless(text: bytes) -> int:
    """A round may be over before a clock is found as noise, so that must make no difference."""
    return number_of(b",".join(one for one in text.split(b",") if one and not _CLOCK(one)).hex())


def frame_of(texts: Texts) -> dict[str, int]:
    return {str(place): _timeless(text) for place, text in list(texts.items())[:_FRAME_PLACES]}


def own_texts(texts: Texts, frame: Mapping[str, int]) -> dict[int, bytes]:
    """Without what the start page says in the same place today: a date, a list of latest posts."""
    return {
        place: text
        for place, text in texts.items()
        if str(place) not in frame or frame[str(place)] != _timeless(text)
    }


def digest_of(texts: Texts) -> bytes:
    clauses = (clause for text in texts.values() for clause in text.split(b",") if clause)
    text = b",".join(clauses)
    return blake2b(_AGE.sub(b"", text) if b" ago" in text else text, digest_size=8).digest()


def wording_of(texts: Texts, url: Url) -> str:
    """Equal for the "not found" pages of two addresses, each of which may quote its own."""
    words = echoes(url.target)
    clauses = (clause for text in texts.values() for clause in text.split(b","))
    return digest_of({0: b",".join(without_words(one, words) for one in clauses)}).hex()


def keeps_name(origin: Url, end: Url) -> bool:
    """Whether a redirect only respells an address, as by a slash, a language or a title."""
    name = [origin.path.rstrip("/").rpartition("/")[2], *(value for _, value in origin.pairs)]
    kept = [end.path, *(value for key, value in end.pairs if (key, value) in origin.pairs)]
    return set(re.findall(r"\w+", " ".join(name))) <= set(re.findall(r"\w+", " ".join(kept)))


def made_up(url: Url) -> str | None:
    """An address like this one that the site cannot have. None where asking could do something."""
    if len(url.pairs) > 1:
        return None
    target = url.target.rstrip("/")
    start = target[: max(target.rfind("/"), target.rfind("=")) + 1]
    name, dot, ending = target[len(start) :].partition(".")
    number = str(10 ** (_MADE_UP_DIGITS - 1) + secrets.randbelow(10 ** (_MADE_UP_DIGITS - 1)))
    word = "".join(secrets.choice(ascii_lowercase) for _ in range(12))
    name = re.sub(r"\d+", number, name) if re.search(r"\d", name) else word
    return url.origin + (start or "/") + name + dot + ending + "/" * url.target.endswith("/")
