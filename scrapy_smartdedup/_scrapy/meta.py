"""What we read from a request, and the one private note that we keep in its `meta`."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

from scrapy.http.request import NO_CALLBACK

if TYPE_CHECKING:
    from scrapy import Request
    from scrapy.http import Response

SWITCH = "smart_dedup"
FRUITFUL = "smart_dedup_fruitful"
REPEATS = "smart_dedup_repeats"
NOTE = "_smart_dedup"  # plain JSON values, replaced and never changed: copies of a request share it

# Keys by which Scrapy and its plugins are steered. Any other may hold part of an item.
_TECHNICAL = tuple(
    """_ allow_ autothrottle bindaddress cache cookie depth dont_ download_ ftp_ give_up_ handle_
    http_ impersonate is_start_request link_text max_retry playwright priority_adjust proxy
    redirect_ referrer_ retry_ rule smart_dedup splash verbatim_url zyte_""".split()
)
_IS_COUNTER = re.compile(
    r"(?:\w+_)?(?:hops?|page|level|depth|step|tries|retries|attempts?)"
).fullmatch
_EMPTY: dict[str, Any] = {}


def note_of(request: Request) -> dict[str, Any]:
    note: dict[str, Any] = request.meta.get(NOTE, _EMPTY)
    return note


def annotate(request: Request, **values: Any) -> None:
    request.meta[NOTE] = {**note_of(request), **values}


def is_page(request: Request) -> bool:
    """As against robots.txt, or a file for a pipeline."""
    return request.callback is not NO_CALLBACK


def parent_of(request: Request) -> str | None:
    note = note_of(request)
    if "parent" in note:
        return str(note["parent"])
    referer = request.headers.get(b"Referer")  # without `LinkMiddleware`, this is all we have
    return referer.decode(errors="replace") if referer else None


def redirects_of(request: Request) -> list[str]:
    """The URLs that redirected to this request, less any that a spider copied over with `meta`."""
    urls: list[str] = request.meta.get("redirect_urls", [])
    return urls[note_of(request).get("inherited", 0) :]


def _attempt(request: Request) -> list[Any]:
    return [request.url, len(request.meta.get("redirect_urls", ()))]


def mark_as_tried(request: Request) -> None:
    annotate(request, tried=_attempt(request))


def is_retry(request: Request) -> bool:
    """This very download was begun before. A redirect inherits `retry_times`, and is not one."""
    is_again = "retry_times" in request.meta or "waits" in note_of(request)
    return is_again and note_of(request).get("tried", _attempt(request)) == _attempt(request)


def _withheld(response: Response, **_: Any) -> None:
    """The callback of a page that the spider is not to see."""


def withhold(response: Response, request: Request) -> None:
    meta = {**request.meta, "handle_httpstatus_all": True}  # or its errback would be called
    response.request = request.replace(callback=_withheld, meta=meta)


def callback_of(request: Request) -> str:
    if isinstance(rule := request.meta.get("rule"), int):
        return f"[rule{rule}] "
    name = getattr(request.callback, "__name__", "parse")
    return "" if name == "parse" else f"[{name}] "


def item_part_in(request: Request) -> str | None:
    """The argument or `meta` key that may carry half an item. Flags and counters do not."""
    for name in request.cb_kwargs:
        return f"cb_kwargs[{name!r}]"
    for key, value in request.meta.items():
        if str(key).startswith(_TECHNICAL) or value is None or isinstance(value, bool):
            continue
        if not (isinstance(value, int) and _IS_COUNTER(str(key))):
            return f"meta[{key!r}]"
    return None
