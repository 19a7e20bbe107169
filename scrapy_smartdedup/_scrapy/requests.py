"""Read a Scrapy request into a `Candidate`."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache

from scrapy import Request
from scrapy.http.request import NO_CALLBACK

from .._policy.lists import Lists
from .._urls.canonical import Url
from .._policy.candidate import Candidate
from .._policy.constants import Constants
from .._policy.note import note_in

SWITCH = "smart_dedup"
FRUITFUL = "smart_dedup_fruitful"
REPEATS = "smart_dedup_repeats"
CHANGE = "smart_dedup_change"
# What Scrapy writes into `meta` on the way to one answer.
OF_ONE_TRY = ("redirect_urls", "redirect_times", "redirect_ttl", "redirect_reasons", "retry_times")

# Keys by which Scrapy and its plugins are steered. Any other may hold part of an item.
_TECHNICAL = tuple(
    """_ allow_ autothrottle bindaddress cache cookie depth dont_ download_ ftp_ give_up_ handle_
    http_ impersonate is_start_request link_text max_retry playwright priority_adjust proxy
    redirect_ referrer_ retry_ rule smart_dedup splash verbatim_url zyte_""".split()
)
_IS_COUNTER = re.compile(
    r"(?:\w+_)?(?:hops?|page|level|depth|step|tries|retries|attempts?)"
).fullmatch


@lru_cache(maxsize=1000)
def _is_technical(key: object) -> bool:
    return str(key).startswith(_TECHNICAL)


def item_parts_of(request: Request) -> Iterator[tuple[str, object]]:
    """Each argument and `meta` key that may carry half an item. Flags and counters do not."""
    for name, value in request.cb_kwargs.items():
        yield f"cb_kwargs[{name!r}]", value
    for key, value in request.meta.items():
        if _is_technical(key) or value is None or isinstance(value, bool):
            continue
        if not (isinstance(value, int) and _IS_COUNTER(str(key))):
            yield f"meta[{key!r}]", value


def _name_of(callback: object, meta: Mapping[str, object]) -> str:
    if isinstance(rule := meta.get("rule"), int):  # a `CrawlSpider` has one callback
        return f"[rule{rule}] "
    name = getattr(callback, "__name__", "parse")
    return "" if name == "parse" else f"[{name}] "


def _referer_of(request: Request) -> str | None:
    """What a callback made has `meta`, if only its depth, and headers are dear to read."""
    meta = request.meta
    if not meta or (meta.get("is_start_request") and not meta.get("depth")):
        return None
    referer = request.headers.get(b"Referer")
    return referer.decode(errors="replace") if referer else None


class RequestReader:
    def __init__(self, parse: Callable[[str], Url], lists: Lists, *, uses_referer: bool) -> None:
        """Without `LinkMiddleware`, only the `Referer` header names a request's page."""
        self.parse = self._parse = parse
        self._lists = lists
        self._uses_referer = uses_referer
        self._constants = Constants()

    def parent_of(self, request: Request) -> str | None:
        parent = note_in(request.meta).parent
        return _referer_of(request) if self._uses_referer and not parent else parent

    def is_denied(self, url: str) -> bool:
        return bool(self._lists.deny and self._lists.denial(url, self._parse(url)))

    def _item_part(self, request: Request, parent: str | None) -> str | None:
        """Return the first argument or `meta` key whose value is not the same from page to page."""
        parts = item_parts_of(request)
        varying = [n for n, v in parts if not self._constants.has(n, v, request.url, parent)]
        return varying[0] if varying else None

    def read(self, request: Request) -> Candidate:
        raw, meta, callback, lists = request.url, request.meta, request.callback, self._lists
        note, is_page = note_in(meta), callback is not NO_CALLBACK
        parent = note.parent or (self._uses_referer and _referer_of(request))
        may_carry = (meta or request.cb_kwargs) and SWITCH not in meta
        is_exempt = request.dont_filter or not is_page or not meta.get(SWITCH, True)
        return Candidate(
            raw,
            self._parse(raw),
            request.method,
            request.body,
            is_exempt or (bool(lists.allow) and lists.allows(raw)),
            request.dont_filter,
            is_page,
            self._parse(parent) if parent else None,
            _name_of(callback, meta) if callback or meta else "",
            meta["redirect_urls"][note.inherited :] if "redirect_urls" in meta else (),
            self._item_part(request, parent or None) if may_carry else None,
            "allow_offsite" in meta,
            note,
        )
