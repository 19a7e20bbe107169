"""Tell by its name a static file, a program on the server, or a script's build."""

import re

from .._urls.canonical import Pairs
from .marks import LONG_VALUE, NUMBER, TIME, segment_mark

PROGRAMS = frozenset("php asp aspx asa ashx jsp cgi pl cfm do action".split())
SCRIPTS = frozenset({"js", "mjs"})
# In which one route may offer its page.
FORMATS = frozenset("atom csv htm html ics json pdf rss txt xls xlsx xml zip".split())
_EXTENSION = re.compile(r"[^/]\.([A-Za-z][A-Za-z0-9]{0,4}|[37][a-z]{1,2})\Z").search
_EXTENSION_SPAN = 7  # characters that it can match

_CACHE_BUSTERS = frozenset(
    """_ build cache cachebuster cb hash itok mtime nocache rev revision t time timestamp ts v ver
    version""".split()
)
# Bundlers write a hash in hex, or as eight characters of base64.
_HASH = re.compile(
    r"(?<=[^.~_-][.~_-])(?:[0-9a-f]{8,}|(?=[a-f]*\d)[0-9a-f]{5,}|([A-Za-z0-9_-]{8}))"
    r"(?=(?:\.[a-z][a-z0-9]*)*$)"
)
_WORDS = re.compile(r"(?:(?:[A-Z][a-z]{2,}|[A-Z]{2,4}(?![a-z])|\b[a-z]+|_[a-z]+)-?){1,3}\d{0,2}")


def extension_of(path: str) -> str:
    """Return the extension in lower case, which `/v1.2` and `/.env` lack."""
    found = _EXTENSION(path[-_EXTENSION_SPAN:])
    return found[1].lower() if found else ""


def asks_for_more(pairs: Pairs) -> bool:
    """Return whether a static file's query does more than defeat caches, as `?v=3` does."""
    return any(value and name.lower() not in _CACHE_BUSTERS for name, value in pairs)


def script_name(stem: str) -> str | None:
    """Return what all builds of a script share, if its name has a hash: `app.{hash}`."""
    for found in _HASH.finditer(stem):
        if not (found[1] and _WORDS.fullmatch(found[1])):
            name = stem[: found.start()]
            # Many different scripts are called `chunk`, so there only the hash tells them apart.
            return stem if name[:-1] == "chunk" else f"{name}{{hash}}{stem[found.end() :]}"
    return None


def is_named_by_id(stem: str) -> bool:
    """Return whether a script's name is an id.

    `/embed/1234.js` is a route with an id in it, and `/assets/5d41402a.js` a script.
    """
    mark = segment_mark(stem)
    return mark in (NUMBER, TIME) or bool(mark and mark.is_sure and len(stem) >= LONG_VALUE)
