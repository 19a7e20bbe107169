"""Make requests of our own. They never reach the spider, and most say nothing of who it is."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from scrapy import Request

from .._policy import note as notes
from .requests import OF_ONE_TRY

# How a request gets to its site. Any other key may hold a session, as a browser's context does.
_ROUTING = frozenset(
    """_auth_proxy _scheme_proxy allow_offsite bindaddress download_maxsize download_slot
    download_timeout impersonate proxy""".split()
)
_HARMLESS = frozenset(
    b"accept accept-encoding accept-language proxy-authorization user-agent".split()
)
_CREDENTIALS = (b"auth", b"cookie", b"key", b"session", b"token")
# A browser's page that no callback closes would stay open.
_NOT_COPIED = frozenset(
    {*OF_ONE_TRY, "is_start_request", "playwright_include_page", "playwright_page"}
)
_ANY_ANSWER = {"dont_cache": True, "dont_retry": True}


def ignore(*_: object, **__: object) -> None:
    """Stand in for the callback and the errback of a request of our own."""


def repeat_of(request: Request, url: str, note: notes.Note) -> Request:
    """Return a request, as the spider makes them, for a URL that it has asked for in this run."""
    meta = {key: value for key, value in request.meta.items() if key not in _NOT_COPIED}
    meta |= {**_ANY_ANSWER, notes.KEY: tuple(note)}
    options: dict[str, Any] = {
        "callback": ignore,
        "errback": ignore,
        "cb_kwargs": {},
        "dont_filter": True,
    }
    again: Request = request.replace(url=url, meta=meta, priority=request.priority + 1, **options)
    return again


def anonymous(model: Request | None, url: str, note: notes.Note, **more: object) -> Request:
    """Return a request for any other URL. It takes the model's route, and nothing else of it."""
    theirs: Mapping[str, Any] = model.meta if model else {}
    meta = {key: value for key, value in theirs.items() if key in _ROUTING}
    if theirs.get("playwright"):
        meta |= {"playwright": True, "playwright_context": "smartdedup"}
    meta |= {**_ANY_ANSWER, **more, "dont_merge_cookies": True}
    meta[notes.KEY] = tuple(note._replace(is_anonymous=True))
    priority = model.priority + 1 if model else 0
    return Request(url, ignore, meta=meta, priority=priority, dont_filter=True, errback=ignore)


def strip_credentials(request: Request) -> None:
    """Take from an anonymous request what settings and middlewares have added to it."""
    if notes.note_in(request.meta).is_anonymous:
        for name in [name for name in request.headers if name.lower() not in _HARMLESS]:
            del request.headers[name]


def is_signed_in(request: Request) -> bool:
    """Return whether a downloaded request may have told the site who asks."""
    names = (name.lower() for name in request.headers if name.lower() not in _HARMLESS)
    has_header = any(part in name for name in names for part in _CREDENTIALS)
    return has_header or bool(request.meta.get("playwright")) or "@" in request.url
