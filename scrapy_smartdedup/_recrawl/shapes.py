"""Pages of one shape have one callback and URLs that are built alike, and change alike."""

from __future__ import annotations

from zlib import crc32

from .._urls.canonical import Url
from .._urls.masks import masked

_NAMES = 8  # parameters; a URL with more is told apart well enough


def shape_of(url: Url, callback: str = "") -> str:
    """As a pattern that a person can read.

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


def number_of(text: str) -> int:
    return crc32(text.encode(errors="replace"))
