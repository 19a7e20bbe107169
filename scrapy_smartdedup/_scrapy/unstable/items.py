"""See each item on its way to the pipelines, and what becomes of it there."""

from __future__ import annotations

from collections import Counter, defaultdict, deque
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from itemadapter import ItemAdapter
from scrapy import signals
from scrapy.exceptions import DropItem

from ..._recrawl.fields import digest_of, is_now
from ..._recrawl.items import Fate, Offer, now
from ..._recrawl.table import ItemTable, Row, Stored, row_key
from . import internals
from ..._policy.candidate import Candidate
from .whole_feeds import WholeFeeds

if TYPE_CHECKING:
    from scrapy import Request
    from scrapy.crawler import Crawler


def request_of(response: Any) -> Request | None:
    """Return the request of a response or a failure. Items from `start()` have none."""
    return getattr(response, "request", None)


class ItemWatcher:
    def __init__(
        self, crawler: Crawler, offer: Callable[[Any, Any], Offer | None], feeds: WholeFeeds | None
    ) -> None:
        """`offer` gets each item with its response, and returns None to hold it back."""
        self._crawler = crawler
        self._offer = offer
        self._feeds = feeds
        self._waiting: defaultdict[int, deque[Offer]] = defaultdict(deque)  # by the item's id
        self._lacks_file: set[int] = set()
        crawler.signals.connect(self._open, signals.spider_opened)

    def _open(self) -> None:
        if self._feeds and self._feeds.keeps_items:
            internals.watch_items(self._crawler, self._passes, self._processed, self._file_failed)

    def _passes(self, item: Any, response: Any) -> bool:
        if not ItemAdapter.is_item(item):
            return True
        if offer := self._offer(item, response):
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


class KeptItems:
    """Keeps the items of a job without rounds, for the feeds that a later run cannot add to."""

    def __init__(self, table: ItemTable) -> None:
        self._table = table
        self._offers: defaultdict[Request | None, list[Offer]] = defaultdict(list)
        self._counts = Counter[int]()

    def offer(self, item: Any, response: Any) -> Offer:
        self._offers[request_of(response)].append(offer := Offer({}))
        return offer

    def ended(self, request: Request, one: Candidate, order: bytes) -> None:
        """Store a request's items under its place in the queue, which it keeps over a crash."""
        if offers := self._offers.get(request):
            if one.parent or not one.dont_filter:
                self._table.put({row_key(order): Row(one.raw, items=_stored(offers))})
            else:
                self._store_by_content(one.raw, offers)
            del self._offers[request]

    def flush(self) -> None:
        if done := [one for one in self._offers.get(None, ()) if one.fate != Fate.WAITING]:
            self._store_by_content("", done)
            self._offers[None] = [one for one in self._offers[None] if one.fate == Fate.WAITING]

    def _store_by_content(self, url: str, offers: list[Offer]) -> None:
        """Each run makes the start requests again, and must not add their items again."""
        rows = {}
        for item in _stored(offers):
            digest = digest_of({k: v for k, v in (item.fields or {}).items() if not is_now(v)})
            self._counts[hash((url, digest))] += 1
            rows[row_key(url, digest, self._counts[hash((url, digest))])] = Row(url, items=[item])
        self._table.put(rows)


def _stored(offers: list[Offer]) -> list[Stored]:
    return [
        Stored(one.fields, one.kind, None, now(), 1) for one in offers if one.fields is not None
    ]
