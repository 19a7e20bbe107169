"""A spider that follows every link and has no rule of its own."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

from scrapy import Spider
from scrapy.http import HtmlResponse, Response
from scrapy.linkextractors import LinkExtractor


class PagesSpider(Spider):
    """`scrapy crawl pages -a url=https://...` stays on that URL's host."""

    name = "pages"
    links = LinkExtractor()

    def __init__(self, url: str = "http://127.0.0.1:8000/", **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.start_urls = [url]
        self.allowed_domains = [urlsplit(url).hostname or ""]

    def parse(self, response: Response) -> Iterator[Any]:
        if isinstance(response, HtmlResponse):
            words = response.xpath("//body//text()[not(parent::script or parent::style)]").getall()
            title = response.css("title::text").get("")
            yield {"url": response.url, "title": title, "text": " ".join(" ".join(words).split())}
            yield from response.follow_all(self.links.extract_links(response))
