"""A fact is four bytes of hash that stand for something a site has shown.

Its salt says what kind of thing, so a title that was a label is new as a heading. Facts are stored:
never reuse a salt.
"""

from __future__ import annotations

from collections.abc import Iterable
from struct import Struct
from zlib import crc32

LABEL_WORDS, READING, MEDIA, LABEL, QUANTITY = range(1, 6)  # on a page; a clause has no salt
VERDICT, BARE_PAGE, NAME, TITLED, HASHED, PATH, SPARED = range(11, 18)  # about a URL
ITEM, TITLED_TEXT, FAMILY_TEXT, COMBINATION, FRAME = range(21, 26)

_pack = Struct("<I").pack


def fact(data: bytes, salt: int = 0) -> bytes:
    return _pack(crc32(data, salt))


def text_fact(text: str, salt: int = 0) -> bytes:
    return _pack(crc32(text.encode(errors="replace"), salt))


def facts_of(clauses: Iterable[bytes]) -> list[bytes]:
    return [*map(_pack, map(crc32, clauses))]
