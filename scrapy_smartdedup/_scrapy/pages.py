"""Read a Scrapy response into a `Page`."""

from __future__ import annotations

from collections.abc import Callable

from scrapy.http import HtmlResponse, Response, TextResponse, XmlResponse

from .._pages.page import MAX_BYTES, Page, read_binary, read_markup, read_text

_SAY_NOTHING = (304, 408, 429)  # about the page, nor does a 5xx


def read_page(
    response: Response, count: Callable[[str], object], *, is_exact: bool = False
) -> Page | None:
    """None if the response is no evidence."""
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
