"""Read text files as people save them: UTF-8 or UTF-16, with any line ending, gzipped or not."""

import gzip
import io
import json
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import cast

from ._errors import SettingError

READ_ERRORS = (OSError, EOFError, zlib.error, UnicodeError)
_PADDING = " \t\r\n\ufeff\u00a0\u200b\x1a"
_UNDECODED = re.compile("[\udc80-\udcff]").search
_QUOTES = {'"': '"', "'": "'", "<": ">", "“": "”", "‘": "’"}


def numbered_lines(stream: io.BufferedReader) -> Iterator[tuple[int, str]]:
    """Yield each line that is neither blank nor a comment, as soon as it arrives.

    Bytes that are not UTF-8 become surrogates, so that they can be written out unchanged.
    """
    if stream.peek(2)[:2] == b"\x1f\x8b":
        stream = cast(io.BufferedReader, gzip.GzipFile(fileobj=stream))
    encoding = json.detect_encoding(stream.peek(4)[:4])  # with or without a byte-order mark
    with io.TextIOWrapper(stream, encoding, "surrogateescape") as text:
        for number, line in enumerate(text, 1):
            line = line.strip(_PADDING)
            if line and line[0] != "#":
                yield number, line


def unquoted(line: str) -> str:
    if _QUOTES.get(line[0]) == line[-1] and len(line) > 1:
        return line[1:-1].strip(_PADDING)
    return line


def read_lines(path: str | Path) -> list[tuple[int, str]]:
    """Return the lines of a file of settings, all of which must be readable."""
    try:
        with Path(path).open("rb") as stream:
            lines = list(numbered_lines(stream))
    except READ_ERRORS as error:
        reason = getattr(error, "strerror", None) or error
        raise SettingError(f"cannot read {path}: {reason}") from None
    for number, line in lines:
        if _UNDECODED(line):
            raise SettingError(f"{path}, line {number}, is not in UTF-8: save the file as UTF-8")
    return lines
