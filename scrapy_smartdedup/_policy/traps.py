"""Find the traps that a URL shows by its spelling alone."""

import re
from collections import Counter

from .._urls.canonical import Url
from .decision import DROP, Decision

_ROUNDS = {1: 5, 2: 4}  # by the length of the cycle; three rounds for any longer one
_LONGEST_CYCLE = 8
_JUMBLED_REPEATS = 7
_REPEATS = 5
_ESCAPED_AGAIN = re.compile(r"amp(?:;|%3B)(?:amp(?:;|%3B)){2}")
_LEVELS = 4  # single sign-on nests other URLs nearly this deep, but not the same one
_DELIMITER = re.compile(r"%(?:25){0,40}(?:3F|3D|26)")
_NAME = re.compile(r"[?&]([\w.-]{1,64})=")


def too_long(url: Url, limit: int) -> Decision | None:
    if len(url.text) > limit and not url.text.startswith("data:"):
        return Decision(DROP, "url_length", None, len(url.text))
    return None


def too_deep(url: Url, limit: int) -> Decision | None:
    if url.path.count("/") <= limit:
        return None
    depth = url.path.rstrip("/").count("/")
    return Decision(DROP, "depth", None, depth) if depth > limit else None


def repeated_segments(url: Url) -> Decision | None:
    """Find a path that goes round in circles, as relative links and symbolic links make it."""
    parts = url.path.split("/")
    if len(parts) < 6 or len({*parts}) >= len(parts) - 1:
        return None
    # Numbers repeat honestly: in dates, map tiles and hashed folders.
    segments = [segment for segment in parts if segment]
    names = [segment for segment in segments if not segment.isdigit()]
    repeats = len(names) - len(set(names))
    if repeats < 2:
        return None
    for length in range(1, _LONGEST_CYCLE + 1):
        rounds, run = _ROUNDS.get(length, 3), 0
        for at in range(length, len(segments)):
            run = run + 1 if segments[at] == segments[at - length] else 0
            if run >= length * (rounds - 1):
                cycle = "/".join(segments[at - length + 1 : at + 1])
                if not cycle.replace("/", "").isdigit():
                    return Decision(DROP, "repeated_segments", f"/**/{cycle}/**", rounds)
    if repeats >= max(_JUMBLED_REPEATS, 2 * len(set(names))):
        return Decision(DROP, "repeated_segments", None, repeats)
    return None


def repeated_parameters(url: Url) -> Decision | None:
    """Find a query that a page keeps appending to itself."""
    if len(url.pairs) >= _REPEATS and len(url.pairs) - len(set(url.pairs)) >= _REPEATS - 1:
        # `tag[]=1&tag[]=1` is how a form sends a list, which may hold one value many times.
        (name, _), count = Counter(url.pairs).most_common(1)[0]
        if count >= _REPEATS and not name.endswith("%5B%5D"):
            return Decision(DROP, "repeated_parameters", f"/**?{name}=*&**", count)
    if _ESCAPED_AGAIN.search(url.text, len(url.origin)):
        return Decision(DROP, "repeated_parameters", "/**?amp;amp;amp;**", 3)
    return None


def nested_url(url: Url) -> Decision | None:
    """Find a URL inside itself, as when a login page links to a login page that returns to it."""
    if url.text.count("?") < 2:
        return None
    for name, value in url.pairs:
        if "?" in value:
            plain = _DELIMITER.sub(lambda match: chr(int(match[0][-2:], 16)), value)
            levels = 1 + Counter(_NAME.findall(plain))[name]
            if levels >= _LEVELS and plain.count("?") >= _LEVELS - 1:
                return Decision(DROP, "nested_url", f"{url.path}?{name}=*&**", levels)
    return None
