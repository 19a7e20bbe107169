"""URLs as they may be written to a log."""

from __future__ import annotations

import re

MAX_SHOWN = 4096
_PASSWORD = re.compile(r"(://[^/?#:]*):[^/?#]*@")
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")


def printable(text: str) -> str:
    """One line, with nothing in it that a terminal would obey."""
    return _UNPRINTABLE.sub(lambda match: f"%{ord(match[0]) & 0xFF:02X}", text)


def shown(url: str) -> str:
    """The URL without its password, cut to a length that a log can hold."""
    if "@" in url:
        url = _PASSWORD.sub(r"\1@", url)
    return printable(url[:MAX_SHOWN])
