"""Read a Scrapy response into a `Page`."""

import zlib
from collections.abc import Callable
from contextlib import suppress

from scrapy import Selector
from scrapy.http import HtmlResponse, Response, TextResponse, XmlResponse
from scrapy.utils.gz import gunzip, gzip_magic_number
from scrapy.utils.response import get_base_url

from .._pages import rows
from .._pages.page import MAX_BYTES, Page, read_binary, read_markup, read_text
from .._urls.canonical import Url

_SAY_NOTHING = (304, 408, 429)  # about the page, nor does a 5xx
_LARGEST_SITEMAP = 52_428_800  # bytes, by the sitemap protocol
_XML_STARTS = (b"<?xml", b"<urlset", b"<sitemapindex", b"<feed", b"<rss")


def read_page(
    response: Response, count: Callable[[str], object], *, is_exact: bool = False
) -> Page | None:
    """Return None if the response is no evidence."""
    if response.status >= 500 or response.status in _SAY_NOTHING:
        return None
    if response.status >= 300:
        return Page()
    if not isinstance(response, TextResponse):
        return None if b"Content-Encoding" in response.headers else read_binary(response.body)
    if len(response.body) > MAX_BYTES:
        count("unread/too_large")
        return None
    page: Page | None
    if isinstance(response, HtmlResponse | XmlResponse) and response.selector.type != "json":
        if (page := read_markup(response.selector.root, is_exact=is_exact)) is None:
            count("unread/too_deep")
    else:
        page = read_text(response.text, is_exact=is_exact)
    if page and page.is_cut_short:
        count("unread/cut_short")
    return page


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
