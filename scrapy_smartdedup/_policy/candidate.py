"""A request as the rules see it, with no Scrapy in it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from .._learner.links import Link
from .._urls.canonical import Url
from .note import Note


@dataclass(slots=True)
class Candidate:
    raw: str  # the URL as it will be fetched
    url: Url
    method: str = "GET"
    body: bytes = b""
    is_exempt: bool = False  # by `dont_filter`, the allow list or `meta`: no heuristic touches it
    dont_filter: bool = False
    is_page: bool = True  # as against robots.txt, or a file for a pipeline
    parent: Url | None = None
    callback: str = ""  # `[name] `, or empty for `parse`
    redirects: Sequence[str] = ()  # the URLs that redirected to it
    item_part: str | None = None  # the argument or `meta` key that may carry half an item
    allows_offsite: bool = False
    note: Note = Note()  # noqa: RUF009
    # Filled in on the way into the queue.
    key: bytes = b""
    has_idle_part: bool = False  # which the key leaves out
    max_age: float | None = None  # seconds after which "seen" expires
    returns: int = 0  # above zero if a redirect led back to a spelling of a URL before it
    step: Sequence[Any] | None = None

    @property
    def link(self) -> Link:
        return Link(self.url, self.parent, self.callback, self.note.place)

    @property
    def is_plain_get(self) -> bool:
        """Whether its URL is all that it asks, so that the learner may speak about it."""
        return self.method == "GET" and self.is_page and not self.is_exempt and bool(self.url.host)
