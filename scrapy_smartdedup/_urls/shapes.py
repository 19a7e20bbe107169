"""Make patterns from URLs, in the syntax of the rule file. `patterns.py` matches them."""

import re
from random import Random
from string import ascii_lowercase

from .canonical import Url

FAR = 30_000_001  # no real id is that much higher, and no multiple of it spells a date
_MAX_PARTS = 12
_NAMES = 8  # parameters; a URL with more is told apart well enough
_NUMBER = re.compile(
    r"(%[0-9A-F]{2})|(?<![0-9A-Za-z])(?=[a-f]*\d)[0-9a-f]{7,64}(?![0-9A-Za-z])|\d+"
)


def masked(text: str) -> str:
    """Write the numbers and hashes in a piece of a URL as `#`."""
    return _NUMBER.sub(lambda match: match[1] or "#", text[:200].replace("*", "%2A"))


def pattern_of(url: Url) -> str:
    """Return the URL's path and query, with `#` for its numbers."""
    segments = url.path.split("/")
    path = "/".join(map(masked, segments[:_MAX_PARTS])) + "/**" * (len(segments) > _MAX_PARTS)
    pairs = {name[:60]: _value(value) for name, value in url.pairs[:_MAX_PARTS]}
    return _joined(path or "/", pairs, is_open=len(url.pairs) > _MAX_PARTS)


def _value(value: str) -> str:
    return "*" if len(value) > 60 else masked(value)


def _joined(path: str, pairs: dict[str, str], *, is_open: bool) -> str:
    query = [f"{name}={value}" for name, value in pairs.items()] + ["**"] * is_open
    return f"{path}?{'&'.join(query)}" if query else path


def widened(pattern: str, other: str) -> str:
    """Return a pattern that covers both, as nearly as the syntax allows."""
    (path, _, query), (other_path, _, other_query) = pattern.partition("?"), other.partition("?")
    ours, theirs = path.split("/"), other_path.split("/")
    segments = [a if a == b else "*" for a, b in zip(ours, theirs, strict=False)]
    if len(ours) != len(theirs) or "**" in ours + theirs:
        segments = [*segments[: max([*segments[:-1], "*"].index("*"), 1)], "**"]
    mine, yours = (
        dict(p.partition("=")[::2] for p in q.split("&") if p) for q in (query, other_query)
    )
    pairs = {n: v if v == yours[n] else "*" for n, v in mine.items() if n in yours and n != "**"}
    return _joined("/".join(segments), pairs, is_open=len(pairs) < max(len(mine), len(yours)))


def shape_of(url: Url, callback: str = "") -> str:
    """Return a pattern that is equal for URLs that are built alike, and have one callback.

    >>> from scrapy_smartdedup._urls.canonical import UrlParser
    >>> shape_of(UrlParser().parse("http://shop.example/item/blue-mug?size=2"))
    '/item/*?size=*'
    """
    first, *rest = url.path[1:].split("/")
    start = masked(first) if any(rest) else "*" * bool(first)
    path = "/".join(["", start, *("*" * bool(part) for part in rest)])
    names = sorted({masked(name) for name, _ in url.pairs})[:_NAMES]
    return callback + path + "?" * bool(names) + "&".join(f"{name}=*" for name in names)


def without_callback(shape: str) -> str:
    return shape[shape.find("/") :]


def is_vague(pattern: str) -> bool:
    """Return whether it has only wildcards, as when the links of a kind lead all over the site."""
    return "*" in pattern and not pattern.rpartition(" ")[2].strip("/*?")


def telling_pattern(pattern: str | None, url: Url) -> str:
    """Return the kind's pattern, or if that is vague, `/wiki/*?rev=#` for `/wiki/Oak?rev=3`."""
    if pattern and not is_vague(pattern):
        return pattern
    path, mark, query = pattern_of(url).partition("?")
    folder, _, leaf = path.rpartition("/")
    return f"{folder}/*{mark}{query}" if folder and leaf.strip("#") else path + mark + query


def any_page(pattern: str) -> str:
    """Return a view of one page, `/wiki/Oak?rev=*`, as that view of all: `/wiki/*?rev=*`."""
    path, mark, query = pattern.partition("?")
    folder, _, leaf = path.rpartition("/")
    is_page = bool(mark and leaf) and "/" in folder and "#" not in leaf
    return f"{folder}/*?{query}" if is_page else pattern


def made_up(model: Url, kept: int, turn: int = 1) -> str:
    """Return an address that the site cannot have. It keeps so much of the model's target."""
    pick = Random(f"{model.text} {turn}")

    def other(found: re.Match[str]) -> str:
        if found[0].isdigit():
            return str(int(found[0][:18]) + turn * FAR)
        is_hash = re.fullmatch("[0-9a-f]{7,}", found[0])
        letters = "0123456789abcdef" if is_hash else ascii_lowercase
        return "".join(pick.choices(letters, k=max(len(found[0]), 7)))

    # Extensions and the names of parameters stay as they are.
    word = r"(?<![.\w%])(?:%[0-9A-F]{2}|[A-Za-z0-9_])+(?![\w%=])"
    return model.origin + model.target[:kept] + re.sub(word, other, model.target[kept:])
