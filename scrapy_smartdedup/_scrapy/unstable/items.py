"""See each item on its way to the pipelines, and what becomes of it there."""

from collections import defaultdict, deque
from collections.abc import Callable
from typing import Any

from itemadapter import ItemAdapter
from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.exceptions import DropItem

from ..._policy.candidate import Candidate
from ..._recrawl.items import Fate, Offer
from . import internals
from .whole_feeds import WholeFeeds


class ItemWatcher:
    def __init__(
        self,
        crawler: Crawler,
        feeds: WholeFeeds,
        offer: Callable[[Any, Candidate | None], Offer | None],
        candidate_of: Callable[[Any], Candidate | None],
    ) -> None:
        """Give `offer` each item with its request. It returns None to hold the item back."""
        self._candidate_of = candidate_of
        self._crawler = crawler
        self._offer = offer
        self._feeds = feeds
        self._waiting: defaultdict[int, deque[Offer]] = defaultdict(deque)  # by the item's id
        self._lacks_file: set[int] = set()
        crawler.signals.connect(self._open, signals.spider_opened)

    def _open(self) -> None:
        if self._feeds.keeps_items:
            internals.watch_items(self._crawler, self._passes, self._processed, self._file_failed)

    def _passes(self, item: Any, response: Any) -> bool:
        if not ItemAdapter.is_item(item):
            return True
        if offer := self._offer(item, self._candidate_of(response)):
            self._waiting[id(item)].append(offer)
        return bool(offer)

    def _file_failed(self, item: Any) -> None:
        self._lacks_file.add(id(item))

    def _processed(self, item: Any, output: Any, error: BaseException | None) -> None:
        if not (offers := self._waiting.pop(id(item), None)):
            return
        offer, is_whole = offers.popleft(), self._lacks_file.isdisjoint([id(item), id(output)])
        self._lacks_file -= {id(item), id(output)}
        if offers:
            self._waiting[id(item)] = offers
        if not error:
            offer.settle(Fate.TAKEN if is_whole else Fate.INCOMPLETE, output)
        elif isinstance(error, DropItem) and is_whole:
            offer.settle(Fate.DROPPED)
