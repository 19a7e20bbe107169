"""Find the parts of a URL. Sites put parameters in the path as readily as in the query.

A part's name is that of a parameter; or `/name/` for a segment that is followed by its value; or
`/name-#` for a last segment that is spelled so, where `#` is any number.
"""

from __future__ import annotations

from .._urls.canonical import Url
from .._urls.shapes import masked


def last_segment(url: Url) -> str | None:
    """Return the name of the last segment as a part. A bare number is too often an id for that."""
    shape = masked(url.path.rstrip("/").rpartition("/")[2])
    return "/" + shape if "#" in shape and shape != "#" else None


def value_of(url: Url, name: str) -> str | None:
    if name[0] != "/":
        return next((value for one, value in url.pairs if one == name), None)
    if name[-1] == "/":
        return url.path.partition(name)[2].partition("/")[0] or None
    return url.path.rstrip("/").rpartition("/")[2] if last_segment(url) == name else None


def without_part(url: Url, name: str) -> Url:
    if (value := value_of(url, name)) is None:
        return url
    path, pairs = url.path, [pair for pair in url.pairs if pair[0] != name]
    if name[0] == "/" and name[-1] == "/":
        path = path.replace(name + value, "", 1) or "/"
    elif name[0] == "/":
        path = path.rstrip("/").rpartition("/")[0] or "/"
    start = url.text[: url.text.index("/", len(url.origin) - len(url.netloc))]
    query = "?" * bool(pairs) + "&".join(map("=".join, pairs))
    route = "#" * bool(url.route) + url.route
    return url._replace(text=start + path + query + route, path=path, pairs=pairs)
