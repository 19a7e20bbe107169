"""Reduce a response to what it says: clauses, numbers with their wording, links and pictures."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property
from hashlib import blake2b
from itertools import compress, count
from pathlib import Path
from string import ascii_lowercase, ascii_uppercase
from typing import Any
from zlib import crc32

from lxml import etree

Links = list[tuple[str, str]]  # target and label, as written

MAX_BYTES = 5_000_000  # of one body; what is longer is not read, and so is never dry
MAX_CLAUSES = 50_000
MAX_LINKS = 20_000
PICTURE = b"<"  # leads the wording of a picture's query
FIELD = b"{"  # and of a JSON value

_LINK = re.compile("\ue000([^\ue000-\ue005]*)\ue001([^\ue000-\ue005]*)\ue002")
_PICTURE = re.compile("\ue003([^\ue000-\ue005]*)\ue002")
_SCRIPT = re.compile("\ue005([^\ue000-\ue005]*)\ue002")
_CACHE_BUSTER = re.compile(rb"(?<![^&])(?:(?:t|ts|_|r|rand|cb|nonce)=[^& ]*|\d{9,})&?")
_PASSWORD_FIELD = "\ue004"
_WIDE = {**dict.fromkeys("。，、；：！？（）「」“”«»·•…→←", b"\n"), "\u00a0": b" "}
_ASCII = bytes(range(128))
_STOPS = b'\n,.;:!?|\t\r"()<>[]{}=&'
_GAPS = bytes(b for b in range(128) if not chr(b).isalnum() and b not in _STOPS + b"\1\2")
_CUT = bytes.maketrans(
    _STOPS + _GAPS + b"\1\2" + ascii_uppercase.encode(),
    b"," * len(_STOPS) + b" " * len(_GAPS) + b":." + ascii_lowercase.encode(),
)
# Within a number, a date or a time. A pattern that starts with one fixed byte is found quickest.
_JOINTS = [
    (re.compile(rb"[%c](?<=[0-9].)(?=[0-9])" % joint).sub, b"\2" if joint == ord(".") else b"\1")
    for joint in b".-,:/"
]
_SPACES = re.compile(rb"   *")
_REQUEST_ID = re.compile(
    r"(equest(?:[ _-]?[Ii][Dd])?\W{1,4})(?=[\w-]{1,63}[A-Z])([\w-]{8,64})", re.A
)
_UUID = re.compile(rb"-(?i:[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{4}-(?=[0-9a-f]{12}))")
_HAS_DIGIT = re.compile(rb"[0-9]").search
_CODE_WORD = re.compile(rb"[a-z]+\d{1,6}").fullmatch
_IS_PROSE = re.compile(r"[^\x21-\x7e]").search
_JSON_START = re.compile(r"[=(,]\s*(?=[\[{])|^\s*(?=[\[{])|JSON\.parse\((?=\")")
_PHRASE = re.compile(r""": ?(["'])([^"'<>{}=\\\n ]{1,80} [^"'<>{}=\\\n]{1,2000})\1""")


@dataclass
class Page:
    """Clauses are lower-case words in UTF-8, cut at punctuation, with their numbers taken out."""

    clauses: set[bytes] = field(default_factory=set)
    numbers: dict[bytes, list[bytes]] = field(default_factory=dict)  # by the wording around them
    links: Links = field(default_factory=list)
    media: set[bytes] = field(default_factory=set)  # picture addresses, or a file's hash
    asks_password: bool = False
    is_cut_short: bool = False
    room: int = MAX_CLAUSES  # that may still be read
    is_data: bool = False  # the whole body is JSON

    @cached_property
    def wording(self) -> int:
        """A sum that is equal for pages with the same clauses."""
        return sum(map(crc32, self.clauses))

    @property
    def is_short(self) -> bool:
        return len(self.clauses) < 40


def _as_id(found: re.Match[str]) -> str:
    """One word with a digit in it, though chance may have given it dashes and no digit."""
    return found[1] + re.sub("[_-]", "", found[2]).ljust(16, "0") + "0"


def _folded(data: bytes) -> bytes:
    """What `_CUT` does for ASCII, for the other characters."""
    wide = data.translate(None, _ASCII).decode()
    if wide != wide.lower():
        data = data.decode().lower().encode()
    for character in _WIDE.keys() & set(wide):
        data = data.replace(character.encode(), _WIDE[character])
    return data


def clauses_of(text: str) -> list[bytes]:
    """In bytes, and in as few passes as may be: this is most of what a page costs."""
    data = (_REQUEST_ID.sub(_as_id, text) if "equest" in text else text).encode(errors="replace")
    data = _UUID.sub(b"0", data if data.isascii() else _folded(data))
    if _HAS_DIGIT(data):
        for replace, joint in _JOINTS:
            data = replace(joint, data)
    clauses = _SPACES.sub(b" ", data.translate(_CUT)).split(b",")
    return [*filter(None, map(bytes.strip, clauses))]


def wording_of(clause: bytes) -> tuple[bytes, list[bytes]]:
    """The clause without its numbers and ids, and those."""
    if not _HAS_DIGIT(clause):
        return clause, []
    words: list[bytes] = []
    numbers: list[bytes] = []
    for word in clause.split():
        if word.isascii():
            (numbers if _HAS_DIGIT(word) else words).append(word)
        else:  # a script without spaces
            words.append(re.sub(rb"\d[\d:.]*", b"", word))
            numbers += re.findall(rb"\d[\d:.]*", word)
    if len(numbers) > 2 and sum(1 for number in numbers if _CODE_WORD(number)) > 2:
        return clause, []  # part numbers or the like, in a row: text, not a reading
    return b" ".join(words), numbers


def _cut_short(page: Page, rest: bytes) -> None:
    """What is not read counts as one file, so that it cannot pass for dry."""
    page.is_cut_short = True
    page.media |= read_binary(rest).media


def _add_text(page: Page, text: str) -> None:
    before = b""
    clauses = clauses_of(text)
    if len(clauses) > (room := page.room):
        _cut_short(page, b"\n".join(clauses[room:]))
        del clauses[room:]
    page.room -= len(clauses)
    for at in compress(count(), map(_HAS_DIGIT, clauses)):
        clauses[at], numbers = wording_of(clauses[at])
        if not clauses[at] and at and clauses[at - 1]:
            before = clauses[at - 1]
        if numbers:
            page.numbers.setdefault(clauses[at] or before + b":", []).append(b" ".join(numbers))
    page.clauses.update(filter(None, clauses))


def _leaves(data: Any) -> Iterator[tuple[str, Any]]:
    stack = [("", data)]
    while stack:
        name, value = stack.pop()
        if isinstance(value, dict):
            stack += value.items()
        elif isinstance(value, list):
            stack += [(name, one) for one in value]
        else:
            yield name, value


def _add_json(page: Page, data: Any) -> None:
    lines = []
    for name, value in _leaves(data):
        if isinstance(value, str) and value.startswith(("/", "?", "http://", "https://")):
            page.links.append((value, ""))
        elif isinstance(value, str) and _IS_PROSE(value):
            lines.append(value)
        else:  # a lone word may be a token or a cursor, so it is judged as numbers are
            reading = b" ".join(clauses_of(str(value)))
            page.numbers.setdefault(FIELD + b" ".join(clauses_of(name)), []).append(reading)
    _add_text(page, "\n".join(lines))


def _add_script(page: Page, script: str) -> None:
    """Code is full of one-time tokens, so only JSON counts, or else strings of several words."""
    decoder = json.JSONDecoder()
    position, has_json = 0, False
    for _ in range(8):
        if not (start := _JSON_START.search(script, position)):
            break
        try:
            data, position = decoder.raw_decode(script, start.end())
            data = json.loads(data) if isinstance(data, str) else data
        except (ValueError, RecursionError):
            position = start.end() + 1
        else:
            has_json |= bool(data)
            _add_json(page, data)
    if not has_json:
        _add_text(page, "\n".join(phrase for _, phrase in _PHRASE.findall(script)))


@cache
def _visible() -> etree.XSLT:
    return etree.XSLT(etree.fromstring(Path(__file__).with_name("visible.xsl").read_bytes()))


def read_markup(root: etree._Element) -> Page | None:
    """Leaves the tree as it is. None if it is nested too deep to read."""
    # At its own limit the parser gives up on the rest of the page, and only its log says so.
    errors = getattr(root.getroottree().parser, "error_log", None)
    if errors and "depth" in errors[-1].message:
        return None
    try:
        text = str(_visible()(root))
    except (etree.XSLTApplyError, UnicodeError):
        return None
    page = Page(asks_password=_PASSWORD_FIELD in text)
    pieces = _LINK.split(text.replace(_PASSWORD_FIELD, ""))
    page.links = list(zip(pieces[1::3], pieces[2::3], strict=True))
    if len(page.links) > MAX_LINKS:
        _cut_short(page, repr(page.links[MAX_LINKS:]).encode(errors="replace"))
        del page.links[MAX_LINKS:]
    pieces = _PICTURE.split("\n".join(pieces[::3]))
    for address in pieces[1::2]:
        path, _, query = address.strip().encode(errors="replace").partition(b"?")
        page.media.add(path)
        if query := _CACHE_BUSTER.sub(b"", query):  # it may pick the picture, or count visits
            page.numbers.setdefault(PICTURE + path, []).append(query)
    pieces = _SCRIPT.split("\n".join(pieces[::2]))
    _add_text(page, "\n".join(pieces[::2]))
    for script in pieces[1::2]:
        _add_script(page, script)
    return page


def read_text(text: str) -> Page:
    page = Page()
    try:
        data = json.loads(text) if text.lstrip().startswith(("{", "[")) else None
    except (ValueError, RecursionError):
        data = None
    if data is None:
        _add_text(page, text)
    else:
        page.is_data = True
        _add_json(page, data)
    return page


def read_binary(body: bytes) -> Page:
    return Page(media={blake2b(body, digest_size=16).hexdigest().encode()})
