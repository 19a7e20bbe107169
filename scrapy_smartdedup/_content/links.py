"""A URL as the evidence sees it: with the page it was found on, and the callback it is for."""

from __future__ import annotations

from typing import NamedTuple

from .._urls.canonical import Url


class Link(NamedTuple):
    url: Url
    parent: Url | None = None
    callback: str = ""  # `[name] `, which leads each of the link's traits
