"""A spider that follows every link too, and yields only the shop's products."""

from collections.abc import Iterator
from typing import Any

from scrapy.http import HtmlResponse, Response

from example.spiders import pages


class ProductsSpider(pages.PagesSpider):
    name = "products"

    def parse(self, response: Response) -> Iterator[Any]:
        if isinstance(response, HtmlResponse):
            if "/product/" in response.url:
                price = response.css("main").re_first(r"(\d+) euros")
                yield {"url": response.url, "price": price}
            yield from response.follow_all(self.links.extract_links(response))
