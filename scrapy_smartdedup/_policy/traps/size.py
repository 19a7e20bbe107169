"""A URL that is longer or deeper than any real one."""

from __future__ import annotations

from collections.abc import Mapping

from ..decision import DROP, Decision
from ..._urls.canonical import Url


def too_long(url: Url, limits: Mapping[str, int]) -> Decision | None:
    if len(url.text) > limits["url_length"] and not url.text.startswith("data:"):
        return Decision(DROP, "url_length", None, len(url.text))
    return None


def too_deep(url: Url, limits: Mapping[str, int]) -> Decision | None:
    if url.path.count("/") <= limits["depth"]:
        return None
    depth = url.path.rstrip("/").count("/")
    return Decision(DROP, "depth", None, depth) if depth > limits["depth"] else None
