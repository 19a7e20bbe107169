"""Cut text into clauses of lower-case words in UTF-8. No language is assumed."""

import re
from collections.abc import Iterable
from hashlib import blake2b
from string import ascii_uppercase
from urllib.parse import unquote_plus
from zlib import crc32

from .._urls.dates import unpacked

BREAK = "\0"  # parts texts that are cut in one pass; nothing else in `cut`'s input may hold it

_STOPS = b'\n,.;:!?|"()<>[]{}=&'
_GAPS = bytes(b for b in range(3, 128) if not chr(b).isalnum() and b not in _STOPS)
_CUT = bytes.maketrans(
    _STOPS + _GAPS + b"\1\2" + ascii_uppercase.encode(),
    b"," * len(_STOPS) + b" " * len(_GAPS) + b":." + ascii_uppercase.lower().encode(),
)
_WIDE_STOP = re.compile("[«·»¿¡،؟।\u2018-\u2026‹›←→、。「」！（），：；？]")
# Spaces, and marks of direction.
_UNSEEN = re.compile("[\xa0\u2000-\u200b\u200e\u200f\u202a-\u202f\u3000\ufeff]")
_UNSPACED = re.compile("[\u0e00-\u0eff\u3040-\u9fff]+")  # Thai, Lao, Japanese and Chinese
# Punctuation within a number, a date or a time. A pattern led by a fixed byte is found quickest.
_JOINTS = [
    (re.compile(rb"[%c](?<=[0-9].)(?=[0-9])" % mark).sub, b"\2" if mark in b".," else b"\1")
    for mark in b".,-:/"
]
_UUID = re.compile(rb"-(?:[0-9a-fA-F]{4}-){3}(?=[0-9a-fA-F]{12})")
_WITH_DIGIT = re.compile(rb"(?<![^ ,])[^ ,\d]*\d[^ ,]*")
_NO_DIGITS = str.maketrans("", "", "0123456789")
_AS_LETTERS = str.maketrans("0123456789", "ghijklmnop")

has_digit = re.compile(rb"\d").search


def cut(text: str) -> bytes:
    """Return clauses with a comma between them, some of them empty.

    This is most of what a page costs.
    """
    if not text.isascii():
        text = _WIDE_STOP.sub("\n", _UNSEEN.sub(" ", text.lower()))
        text = _UNSPACED.sub(lambda run: f" {' '.join(run[0])} ", text)
    data = text.encode(errors="replace")
    if has_digit(data):
        data = _UUID.sub(b"0", data)
        for replace, joint in _JOINTS:
            data = replace(joint, data)
    return b" ".join(data.translate(_CUT).split()).replace(b" ,", b",").replace(b", ", b",")


def wording(clauses: bytes) -> bytes:
    """Put `#` for each word that has a digit in it."""
    return _WITH_DIGIT.sub(b"#", clauses) if has_digit(clauses) else clauses


def without_digits(label: str) -> str:
    return label.translate(_NO_DIGITS)


def without_words(clause: bytes, words: frozenset[bytes]) -> bytes:
    return b" ".join([word for word in clause.split() if word not in words])


def echoes(target: str) -> frozenset[bytes]:
    """Return what a page can read from its URL: its words, and the numbers next to its own."""
    words = re.split(rb"[ ,]", cut(unquote_plus(target)))
    numbers = [int(number) for number in re.findall(r"[0-9]{1,18}", target)[:32]]
    numbers += [part for number in numbers for part in unpacked(number)]
    return frozenset(
        [
            *words,
            *(
                form % (n + step)
                for n in numbers
                for step in (-1, 0, 1)
                for form in (b"%d", b"%02d")
            ),
        ]
    )


def rough_digest(texts: Iterable[bytes]) -> int:
    """Return a hash that is blind to figures and hashes, whether or not they are noise."""
    return crc32(b"".join(texts).translate(None, b"0123456789abcdef.:, "))


def as_word(data: bytes) -> str:
    """Return one word that stands for a picture or a file."""
    return blake2b(data, digest_size=6).hexdigest().translate(_AS_LETTERS)
