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

from ..._learner.learner import Learner
from ..._pages import rows
from ..._pages.links import PageLinks
from ..._pages.page import Page, read_binary
from ..content import Content
from ..records import (
    ASKS_PASSWORD,
    EXEMPT,
    NEEDS_PARENT,
    NOINDEX,
    NOT_GET,
    REWRITABLE,
    SIGNED_IN,
    START,
)
from ..round import Round
from ..targets import Answer, Target
from ..._urls.canonical import Url
from ..._urls.keys import key_of, number_of
from ..._urls.shapes import shape_of
from ..._policy.candidate import Candidate
from ..._scrapy.identity import Identity
from ..._scrapy.own_requests import is_signed_in
from ..._scrapy.pages import read_page
from ..._scrapy.requests import SWITCH, item_parts_of

if TYPE_CHECKING:
    from scrapy import Request
    from scrapy.http import Response

_LARGEST_SITEMAP = 52_428_800  # bytes, by the sitemap protocol
_XML_STARTS = (b"<?xml", b"<urlset", b"<sitemapindex", b"<feed", b"<rss")
_KEPT_PAGES = 1000  # of a site; its noise is learned early
_KEPT_BYTES = 16_000_000  # of text, for all sites


def carried_by(request: Request) -> int:
    """Return a digest of a request's data. What has no steady `repr` always differs."""
    return number_of(repr(list(item_parts_of(request))))


def mentions_in(response: Response, parse: Callable[[str], Url]) -> rows.Mentions:
    body = response.body
    if isinstance(response, HtmlResponse) and b"<html" in body[:2000].lower():
        return rows.in_html(response.selector.root, get_base_url(response), parse)
    with suppress(OSError, EOFError, ValueError, zlib.error):
        body = gunzip(body, max_size=_LARGEST_SITEMAP) if gzip_magic_number(response) else body
    # Servers give sitemaps any content type.
    if isinstance(response, XmlResponse) or body.lstrip(b"\xef\xbb\xbf \r\n").startswith(
        _XML_STARTS
    ):
        return rows.in_xml(
            Selector(text=body.decode(errors="replace"), type="xml").root, response.url, parse
        )
    if isinstance(response, HtmlResponse) and response.selector.type == "html":
        return rows.in_html(response.selector.root, get_base_url(response), parse)
    return rows.in_json(response.text) if isinstance(response, TextResponse) else rows.Mentions()


class RecrawlReader:
    def __init__(self, parse: Callable[[str], Url], learner: Learner, identity: Identity) -> None:
        self._parse = parse
        self._learner = learner
        self._identity = identity
        self._kept: dict[str, list[tuple[Target, Answer]]] = {}
        self._sizes: dict[str, int] = {}
        self._bytes = 0
        self._digested_under: dict[str, object] = {}

    def key_of(self, url: Url) -> int:
        return int.from_bytes(key_of(self._learner.identity(url).text), "big")

    def target(self, request: Request, one: Candidate) -> Target:
        is_get = one.method == "GET" and not one.body
        is_special = self._identity.is_custom or one.is_exempt or "verbatim_url" in request.meta
        flags = NOT_GET * (not is_get) | NEEDS_PARENT * bool(one.item_part)
        if flags & NOT_GET or is_special:
            key = int.from_bytes(self._identity.key(request), "big")
        else:
            key, flags = self.key_of(one.url), flags | REWRITABLE
        is_exempt = one.dont_filter or not (
            is_get and one.parent and request.meta.get(SWITCH, True)
        )
        flags |= START * (not one.parent) | EXEMPT * one.dont_filter
        return Target(
            one.url.netloc, key, one.raw, shape_of(one.url, one.callback), flags, is_exempt
        )

    def target_at(self, url: Url) -> Target:
        return Target(url.netloc, self.key_of(url), url.text, "")

    def answer(self, response: Response, request: Request, url: Url, page: Page | None) -> Answer:
        page = page or read_page(response, lambda _: None, is_exact=True)
        is_file = page is None or not isinstance(response, TextResponse)
        is_empty = not response.body.strip() or (not is_file and not (page and page.texts))
        if page is None or is_empty:
            page = read_binary(response.body)
        etag, last_modified, location = (
            (response.headers.get(name) or b"").decode("latin-1")
            for name in ("ETag", "Last-Modified", "Location")
        )
        canonical = url.text
        with suppress(ValueError):
            location = location and self._parse(urljoin(response.url, location)).text
            canonical = self._parse(urljoin(response.url, page.canonical.strip())).text
        flags = NOINDEX * page.is_noindex | ASKS_PASSWORD * page.asks_password
        return Answer(
            response.status,
            url,
            Content.of(page, PageLinks(page, url, self._parse)),
            self._learner.noise_of(url.netloc),
            etag,
            last_modified,
            flags | SIGNED_IN * is_signed_in(request),
            location,
            canonical,
            is_file=is_file and not is_empty,
            is_empty=is_empty,
        )

    def keep(self, this_round: Round, target: Target, answer: Answer) -> None:
        """Keep a site's first pages, to digest them again once its noise is known."""
        kept = self._kept.setdefault(target.site, [])
        if len(kept) >= _KEPT_PAGES:
            return
        kept.append((target, answer))
        size = sum(map(len, answer.content.texts.values()))
        self._sizes[target.site] = self._sizes.get(target.site, 0) + size
        self._bytes += size
        while self._bytes > _KEPT_BYTES:
            self._redigest(this_round, site := next(iter(self._sizes)))
            self._bytes -= self._sizes.pop(site)
            del self._kept[site]

    def redigest(self, this_round: Round) -> None:
        for site in self._kept:
            self._redigest(this_round, site)

    def forget(self) -> None:
        self._kept, self._sizes, self._bytes = {}, {}, 0

    def _redigest(self, this_round: Round, site: str) -> None:
        kept, notes, noise = (
            self._kept[site],
            this_round.histories[site].notes,
            self._learner.noise_of(site),
        )
        state = noise, [notes.get(name) for name in ("frame", "noise", "shuffled")], len(kept)
        if self._digested_under.get(site) != state:
            self._digested_under[site] = state
            for target, answer in kept:
                this_round.redigest(target, answer._replace(noise=noise))
