"""Find a URL that is longer or deeper than any real one."""

from __future__ import annotations

from ..._urls.canonical import Url
from ..decision import DROP, Decision


def too_long(url: Url, limit: int) -> Decision | None:
    if len(url.text) > limit and not url.text.startswith("data:"):
        return Decision(DROP, "url_length", None, len(url.text))
    return None


def too_deep(url: Url, limit: int) -> Decision | None:
    if url.path.count("/") <= limit:
        return None
    depth = url.path.rstrip("/").count("/")
    return Decision(DROP, "depth", None, depth) if depth > limit else None
