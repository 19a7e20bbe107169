"""Read Scrapy's requests and responses as a round needs them."""

from __future__ import annotations

import zlib
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING
from urllib.parse import urljoin

from scrapy import Selector
from scrapy.http import HtmlResponse, TextResponse, XmlResponse
from scrapy.utils.gz import gunzip, gzip_magic_number
from scrapy.utils.response import get_base_url

from .._learner.learner import Learner
from .._pages.page import Page, read_binary
from .._rounds import rows
from .._rounds.records import (
    ASKS_PASSWORD,
    EXEMPT,
    NEEDS_PARENT,
    NOINDEX,
    NOT_GET,
    REWRITABLE,
    START,
)
from .._rounds.round import Answer, Round, Target
from .._rounds.shapes import number_of, shape_of
from .._urls.canonical import Url
from .._urls.keys import key_of
from .candidate import Candidate
from .identity import Identity
from .pages import read_page
from .requests import SWITCH, item_parts_of

if TYPE_CHECKING:
    from scrapy import Request
    from scrapy.http import Response

_LARGEST_SITEMAP = 52_428_800  # bytes, by the sitemap protocol
_KEPT_PAGES = 1000  # of a site; its noise is learned early
_KEPT_BYTES = 32_000_000  # for all sites


def carried_by(request: Request) -> int:
    """A digest of the data that a request carries. What has no steady `repr` always differs."""
    return number_of(repr(list(item_parts_of(request))))


def mentions_in(response: Response, parse: Callable[[str], Url]) -> rows.Mentions:
    if gzip_magic_number(response):
        with suppress(OSError, EOFError, ValueError, zlib.error):
            sitemap = gunzip(response.body, max_size=_LARGEST_SITEMAP).decode(errors="replace")
            return rows.in_xml(Selector(text=sitemap, type="xml").root, parse)
    elif isinstance(response, XmlResponse) and response.selector.type == "xml":
        return rows.in_xml(response.selector.root, parse)
    elif isinstance(response, HtmlResponse) and response.selector.type == "html":
        return rows.in_html(response.selector.root, get_base_url(response), parse)
    elif isinstance(response, TextResponse):
        return rows.in_json(response.text)
    return rows.Mentions()


class RecrawlReader:
    def __init__(self, this_round: Round, learner: Learner, identity: Identity) -> None:
        self._round = this_round
        self._learner = learner
        self._identity = identity
        self._kept: dict[str, list[tuple[Target, Url, Page]]] = {}
        self._sizes: dict[str, int] = {}
        self._bytes = 0
        self._digested_under: dict[str, object] = {}

    def key_of(self, url: Url) -> int:
        return int.from_bytes(key_of(self._learner.identity(url).text), "big")

    def target(self, request: Request, one: Candidate) -> Target:
        is_get = one.method == "GET" and not one.body
        is_special = self._identity.is_custom or one.is_exempt or "verbatim_url" in request.meta
        flags = NOT_GET * (not is_get) | NEEDS_PARENT * bool(one.item_part)
        if flags or is_special:
            key = int.from_bytes(self._identity.key(request), "big")
        else:
            key, flags = self.key_of(one.url), REWRITABLE
        is_exempt = one.dont_filter or not (
            is_get and one.parent and request.meta.get(SWITCH, True)
        )
        flags |= START * (not one.parent) | EXEMPT * one.dont_filter
        return Target(
            one.url.netloc, key, one.raw, shape_of(one.url, one.callback), flags, is_exempt
        )

    def target_at(self, url: Url) -> Target:
        return Target(url.netloc, self.key_of(url), url.text, "")

    def answer(self, response: Response, one: Candidate, page: Page | None) -> Answer:
        page = page or read_page(response, lambda _: None)
        if response.status < 300 and (page is None or not page.texts):
            page = read_binary(response.body)
        etag, last_modified, location = (
            (response.headers.get(name) or b"").decode("latin-1")
            for name in ("ETag", "Last-Modified", "Location")
        )
        texts = self._learner.without_noise(one.url, page) if page else {}
        flags = NOINDEX * page.is_noindex | ASKS_PASSWORD * page.asks_password if page else 0
        with suppress(ValueError):
            location = location and urljoin(response.url, location)
        return Answer(response.status, one.url, texts, etag, last_modified, flags, location)

    def keep(self, target: Target, url: Url, page: Page | None) -> None:
        """A site's first pages are read before its noise is known, so they are digested again.

        Only for a page whose content has entered its record, or its change would be overwritten.
        """
        kept = self._kept.setdefault(target.site, [])
        if not (page and page.texts) or len(kept) >= _KEPT_PAGES:
            return
        kept.append((target, url, Page(page.texts)))
        self._sizes[target.site] = self._sizes.get(target.site, 0) + sum(
            map(len, page.texts.values())
        )
        self._bytes += sum(map(len, page.texts.values()))
        while self._bytes > _KEPT_BYTES:
            self._redigest(site := next(iter(self._sizes)))
            self._bytes -= self._sizes.pop(site)
            del self._kept[site]

    def redigest(self) -> None:
        for site in self._kept:
            self._redigest(site)

    def _redigest(self, site: str) -> None:
        kept, frame = self._kept[site], self._round.histories[site].notes.get("frame")
        state = self._learner.noise_version(site), frame, len(kept)
        if self._digested_under.get(site) != state:
            self._digested_under[site] = state
            for target, url, page in kept:
                self._round.redigest(target, self._learner.without_noise(url, page))
