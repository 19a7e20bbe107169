"""Read a Scrapy request into a `Candidate`."""

from collections.abc import Callable, Mapping
from weakref import ref

from scrapy import Request
from scrapy.http.request import NO_CALLBACK

from .._policy.candidate import Candidate
from .._policy.constants import Constants
from .._policy.lists import Lists
from .._policy.meta import SWITCH, item_parts_of
from .._policy.note import note_in
from .._urls.canonical import Url


def _name_of(callback: object, meta: Mapping[str, object]) -> str:
    if isinstance(rule := meta.get("rule"), int):  # a `CrawlSpider` has one callback
        return f"[rule{rule}] "
    name = getattr(callback, "__name__", "parse")
    return "" if name == "parse" else f"[{name}] "


def _referer_of(request: Request) -> str | None:
    """Return the `Referer`.

    What a callback made has `meta`, if only its depth, and headers are dear to read.
    """
    meta = request.meta
    if not meta or (meta.get("is_start_request") and not meta.get("depth")):
        return None
    referer = request.headers.get(b"Referer")
    return referer.decode(errors="replace") if referer else None


class RequestReader:
    def __init__(self, parse: Callable[[str], Url], lists: Lists, *, uses_referer: bool) -> None:
        """Read a request's page from `Referer` too, if `uses_referer`: no middleware notes it."""
        self.parse = parse
        self._lists = lists
        self._uses_referer = uses_referer
        self._constants = Constants()

    def parent_of(self, request: Request) -> str | None:
        parent = note_in(request.meta).parent
        return _referer_of(request) if self._uses_referer and not parent else parent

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
        return Candidate(
            raw,
            self.parse(raw),
            request.method,
            request.body,
            not meta.get(SWITCH, True) or (bool(lists.allow) and lists.allows(raw)),
            request.dont_filter,
            is_page,
            self.parse(parent) if parent else None,
            _name_of(callback, meta) if callback or meta else "",
            meta["redirect_urls"][note.inherited :] if "redirect_urls" in meta else (),
            self._item_part(request, parent or None) if may_carry else None,
            "allow_offsite" in meta,
            note,
            ref(request),
        )
