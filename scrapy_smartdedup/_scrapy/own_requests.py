"""Make requests of our own. They never reach the spider, and most say nothing of who it is."""

from collections.abc import Mapping
from typing import Any

from scrapy import Request

from .._policy import note as notes
from .._policy.meta import CHANGE, OF_ONE_TRY

# How a request gets to its site. Any other key may hold a session, as a browser's context does.
_ROUTING = frozenset(
    """_auth_proxy _scheme_proxy allow_offsite bindaddress download_maxsize download_slot
    download_timeout impersonate proxy""".split()
)
_HARMLESS = frozenset(
    b"accept accept-encoding accept-language proxy-authorization user-agent".split()
)
# A browser's page that no callback closes would stay open.
_NOT_COPIED = frozenset(
    {*OF_ONE_TRY, "is_start_request", "playwright_include_page", "playwright_page"}
)
_ANY_ANSWER = {"dont_cache": True, "dont_retry": True}


def ignore(*_: object, **__: object) -> None:
    """Stand in for the callback and the errback of a request of our own."""


def resent(request: Request, note: notes.Note) -> Request:
    """Return the spider's request for another try, with nothing left on it of the last."""
    meta = {key: one for key, one in request.meta.items() if key not in (*OF_ONE_TRY, CHANGE)}
    meta |= {notes.KEY: tuple(note), "dont_cache": True}
    again = request.replace(url=note.url, meta=meta, dont_filter=not note.was_filtered)
    if note.visit:  # a round's second look, which the spider did not ask for
        again.errback, again.priority = None, again.priority + 1
    return again


def own_request(model: Request | None, note: notes.Note) -> Request:
    assert note.url
    if model and not note.is_anonymous:
        return _repeat_of(model, note.url, note)
    return _anonymous(model, note.url, note)


def _repeat_of(request: Request, url: str, note: notes.Note) -> Request:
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


def _anonymous(model: Request | None, url: str, note: notes.Note) -> Request:
    """Return a request for any other URL. It takes the model's route, and nothing else of it."""
    theirs: Mapping[str, Any] = model.meta if model else {}
    meta = {key: value for key, value in theirs.items() if key in _ROUTING}
    if theirs.get("playwright"):
        meta |= {"playwright": True, "playwright_context": "smartdedup"}
    meta |= {**_ANY_ANSWER, notes.KEY: tuple(note), "dont_merge_cookies": True}
    if note.visit:  # a round reads the redirect itself
        meta["dont_redirect"] = True
    priority = model.priority + 1 if model else 0
    return Request(url, ignore, meta=meta, priority=priority, dont_filter=True, errback=ignore)


def strip_credentials(request: Request) -> None:
    """Take from an anonymous request what settings and middlewares have added to it."""
    if notes.note_in(request.meta).is_anonymous:
        for name in [name for name in request.headers if name.lower() not in _HARMLESS]:
            del request.headers[name]
