"""Note on each request which page it was found on."""

from __future__ import annotations

from collections.abc import AsyncIterator, Iterable, Iterator
from typing import TYPE_CHECKING, Any

from scrapy import Request

from .keeper import start
from .meta import FRUITFUL, NOTE, is_retry
from .pages import Pages

if TYPE_CHECKING:
    from scrapy import Spider
    from scrapy.crawler import Crawler
    from scrapy.http import Response
    from typing_extensions import Self


class LinkMiddleware:
    """A spider middleware."""

    def __init__(self, crawler: Crawler) -> None:
        self._pages = start(crawler).part(Pages)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def process_spider_output(
        self, response: Response, result: Iterable[Any], spider: Spider | None = None
    ) -> Iterator[Any]:
        for output in result:
            yield _noted(output, response)
        self._done(response)

    async def process_spider_output_async(
        self, response: Response, result: AsyncIterator[Any], spider: Spider | None = None
    ) -> AsyncIterator[Any]:
        async for output in result:
            yield _noted(output, response)
        self._done(response)

    def _done(self, response: Response) -> None:
        if response.request and response.request.meta.get(FRUITFUL):
            self._pages.credit(response.request)


def _noted(output: Any, response: Response) -> Any:
    if isinstance(output, Request):
        meta, page = output.meta, response.request or response
        if not (output.url == page.url and is_retry(output)):
            # A spider may have copied all of the page's `meta`, so the note is made anew.
            meta[NOTE] = {"parent": page.url}
            if inherited := len(meta.get("redirect_urls", ())):
                meta[NOTE]["inherited"] = inherited
            if "retry_times" in meta:
                meta[NOTE]["tried"] = None
    return output
