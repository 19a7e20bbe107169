"""Read text files as people save them: any common encoding and line ending, gzipped or not."""

from __future__ import annotations

import codecs
import gzip
import io
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import cast

from ._errors import SettingError

READ_ERRORS = (OSError, EOFError, zlib.error, UnicodeError)
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_PADDING = " \t\r\n\ufeff\u00a0\u200b\x1a"
_QUOTES = {'"': '"', "'": "'", "<": ">", "“": "”", "‘": "’"}


def _encoding(head: bytes) -> str:
    for mark, encoding in _BYTE_ORDER_MARKS:
        if head.startswith(mark):
            return encoding
    if head[1:2] == b"\0":
        return "utf-16-le"
    return "utf-16-be" if head[:1] == b"\0" else "utf-8"


def numbered_lines(stream: io.BufferedReader) -> Iterator[tuple[int, str]]:
    """Each line that is neither blank nor a comment, as soon as it arrives.

    Bytes that are not UTF-8 become surrogates, so that they can be written out unchanged.
    """
    if stream.peek(2)[:2] == b"\x1f\x8b":
        stream = cast(io.BufferedReader, gzip.GzipFile(fileobj=stream))
    encoding = _encoding(stream.peek(4)[:4])
    errors = "surrogateescape" if encoding == "utf-8" else "replace"
    with io.TextIOWrapper(stream, encoding, errors) as text:
        for number, line in enumerate(text, 1):
            line = line.strip(_PADDING)
            if line and line[0] != "#":
                yield number, line


def unquoted(line: str) -> str:
    if _QUOTES.get(line[0]) == line[-1] and len(line) > 1:
        return line[1:-1].strip(_PADDING)
    return line


def read_lines(path: str | Path) -> list[tuple[int, str]]:
    """The lines of a file of settings, in which bytes that are not UTF-8 are Windows-1252."""
    try:
        with Path(path).open("rb") as stream:
            return [(number, _repaired(line)) for number, line in numbered_lines(stream)]
    except READ_ERRORS as error:
        reason = getattr(error, "strerror", None) or error
        raise SettingError(f"cannot read {path}: {reason}") from None


def _repaired(line: str) -> str:
    try:
        line.encode()
    except UnicodeEncodeError:
        return line.encode(errors="surrogateescape").decode("cp1252", "replace").strip(_PADDING)
    return line
