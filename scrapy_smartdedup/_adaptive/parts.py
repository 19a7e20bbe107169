"""The parts of a URL. Sites put parameters in the path as readily as in the query.

A part's name is that of a parameter, or `/name/` for a segment that is followed by its value.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator

from .._urls.canonical import Url

_MOST = 0.8  # of a page's links
_NUMBERED = 6  # links; a short number on fewer is more likely that of a series, such as a month


def value_of(url: Url, name: str) -> str | None:
    if name[0] == "/":
        return url.path.partition(name)[2].partition("/")[0] or None
    return next((value for one, value in url.pairs if one == name), None)


def without_part(url: Url, name: str) -> Url:
    if (value := value_of(url, name)) is None:
        return url
    path, pairs = url.path, [pair for pair in url.pairs if pair[0] != name]
    if name[0] == "/":
        path = path.replace(name + value, "", 1) or "/"
    start = url.text[: url.text.index("/", len(url.origin) - len(url.netloc))]
    query = "?" * bool(pairs) + "&".join(map("=".join, pairs))
    route = "#" * bool(url.route) + url.route
    return url._replace(text=start + path + query + route, path=path, pairs=pairs)


def on_every_link(url: Url, hrefs: Collection[str]) -> Iterator[str]:
    """Names in a page's URL that most of its links have too, with other values, and do not need to
    differ. Such a part looks like a token, and says nothing about a link's role.
    """
    links, last = "\n".join(hrefs), url.path.split("/")[-2:]
    parts = [(name, f"{name}=", value) for name, value in url.pairs[:8] if name]
    if len(last) == 2 and all(last):
        parts.append((f"/{last[0]}/", f"/{last[0]}/", last[1]))
    for name, written, value in parts:
        least = _NUMBERED if value.isdecimal() and len(value) <= 4 else 2
        if links.count(written) - links.count(written + value) >= max(_MOST * len(hrefs), least):
            rest = re.sub(re.escape(written) + r"[^/&\n]*", "", links).split("\n")
            if 2 * len(set(rest)) > len(rest):
                yield name
