"""Find a query that a page keeps appending to itself."""

from __future__ import annotations

import re
from collections import Counter

from ..._urls.canonical import Url
from ..decision import DROP, Decision

_REPEATS = 5
_ESCAPED_AGAIN = re.compile(r"amp(?:;|%3B)(?:amp(?:;|%3B)){2}")


def repeated_parameters(url: Url) -> Decision | None:
    if len(url.pairs) >= _REPEATS and len(url.pairs) - len(set(url.pairs)) >= _REPEATS - 1:
        # `tag[]=1&tag[]=1` is how a form sends a list, which may hold one value many times.
        (name, _), count = Counter(url.pairs).most_common(1)[0]
        if count >= _REPEATS and not name.endswith("%5B%5D"):
            return Decision(DROP, "repeated_parameters", f"/**?{name}=*&**", count)
    if _ESCAPED_AGAIN.search(url.text, len(url.origin)):
        return Decision(DROP, "repeated_parameters", "/**?amp;amp;amp;**", 3)
    return None
