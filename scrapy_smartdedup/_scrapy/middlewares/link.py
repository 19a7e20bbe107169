"""Note on each request which page it was found on, and show each item to the learner."""

from collections.abc import AsyncIterator, Iterable, Iterator
from typing import Any

from scrapy import Request, Spider
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response

from ..._policy.note import EXPERIMENT, KEY, SECOND_FETCH, VERSION, note_in
from ..component import Component
from ..crawl import crawl_of


class LinkMiddleware(Component):
    """Notes the page of a spider's output, and keeps experiments from other middlewares."""

    def __init__(self, crawler: Crawler) -> None:
        self._responses = crawl_of(crawler).responses

    def process_spider_input(self, response: Response, spider: Spider | None = None) -> None:
        if _is_experiment(response):
            raise IgnoreRequest("An experiment")  # its errback takes this in silence

    def process_spider_output(
        self, response: Response, result: Iterable[Any], spider: Spider | None = None
    ) -> Iterator[Any]:
        if _is_experiment(response):
            return
        for output in result:
            if _is_wanted(output, response):
                yield self._noted(output, response)
        self._responses.callback_ended(response)

    async def process_spider_output_async(
        self, response: Response, result: AsyncIterator[Any], spider: Spider | None = None
    ) -> AsyncIterator[Any]:
        if _is_experiment(response):
            return
        async for output in result:
            if _is_wanted(output, response):
                yield self._noted(output, response)
        self._responses.callback_ended(response)

    def _noted(self, output: Any, response: Response) -> Any:
        if isinstance(output, Request):
            meta, page = output.meta, response.request or response
            if not (output.dont_filter and _is_retry_of(output, response)):
                # A spider may have copied all of the page's `meta`, so the note is made anew.
                meta[KEY] = VERSION, page.url, len(meta.get("redirect_urls", ()))
        elif output is not None:
            self._responses.scraped(output, response)
        return output


def _is_experiment(response: Response) -> bool:
    return response.request is not None and note_in(response.request.meta).role == EXPERIMENT


def _is_wanted(output: Any, response: Response) -> bool:
    """Return whether to pass the output on.

    A page's second fetch in a round is only for comparing its items.
    """
    is_link = isinstance(output, Request) and response.request
    return not (is_link and note_in(response.meta).role == SECOND_FETCH)


def _is_retry_of(output: Request, response: Response) -> bool:
    """Return whether it is a retry, as `get_retry_request` makes one in a callback."""
    tried = response.request
    if tried is None or output.url != tried.url:
        return False
    return bool(output.meta.get("retry_times", 0) > tried.meta.get("retry_times", 0))
