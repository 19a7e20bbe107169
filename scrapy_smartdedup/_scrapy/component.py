"""Build a component as Scrapy asks."""

from __future__ import annotations

from typing import TYPE_CHECKING

from scrapy.crawler import Crawler

if TYPE_CHECKING:
    from typing_extensions import Self


class Component:
    def __init__(self, crawler: Crawler) -> None:
        """Take what it needs of the crawler."""

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)
