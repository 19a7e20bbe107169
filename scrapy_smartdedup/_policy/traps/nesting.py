"""Find a URL inside itself, as when a login page links to a login page that returns to it."""

from __future__ import annotations

import re
from collections import Counter

from ..._urls.canonical import Url
from ..decision import DROP, Decision

_LEVELS = 4  # single sign-on nests other URLs nearly this deep, but not the same one
_DELIMITER = re.compile(r"%(?:25){0,40}(?:3F|3D|26)")
_NAME = re.compile(r"[?&]([\w.-]{1,64})=")


def nested_url(url: Url) -> Decision | None:
    if url.text.count("?") < 2:
        return None
    for name, value in url.pairs:
        if "?" in value:
            plain = _DELIMITER.sub(lambda match: chr(int(match[0][-2:], 16)), value)
            levels = 1 + Counter(_NAME.findall(plain))[name]
            if levels >= _LEVELS and plain.count("?") >= _LEVELS - 1:
                return Decision(DROP, "nested_url", f"{url.path}?{name}=*&**", levels)
    return None
