"""Keep the items of a job without rounds, for the feeds that a later run cannot add to."""

from collections import Counter, defaultdict
from typing import Any

from ..._policy.candidate import Candidate, Reply
from ..._policy.context import Context
from ..._policy.rule import Rule
from ..._urls.dates import is_now
from ..fields import digest_of
from ..items import Fate, Offer, now
from ..table import ItemTable, Row, Stored, row_key


def table_for(context: Context) -> ItemTable:
    assert context.store.blobs
    return ItemTable(context.store.blobs)


class KeptItems(Rule):
    def __init__(self, context: Context) -> None:
        self._table = context.shared(table_for)
        self._offers: defaultdict[Candidate | None, list[Offer]] = defaultdict(list)
        self._counts = Counter[int]()

    @classmethod
    def is_used(cls, context: Context) -> bool:
        is_stored = context.installed.scheduler and context.store.is_durable
        return is_stored and not context.config.recrawl

    def offer(self, item: Any, candidate: Candidate | None) -> Offer | None:
        """Return what follows an item through the pipelines."""
        self._offers[candidate].append(offer := Offer({}))
        return offer

    def on_done(self, candidate: Candidate, reply: Reply | None, *, has_failed: bool) -> None:
        """Store a request's items under its place in the queue, which it keeps over a crash."""
        if offers := self._offers.get(candidate):
            if candidate.parent or not candidate.dont_filter:
                self._table.put(
                    {row_key(candidate.order): Row(candidate.raw, items=_stored(offers))}
                )
            else:
                self._store_by_content(candidate.raw, offers)
            del self._offers[candidate]

    def flush(self) -> None:
        if done := [one for one in self._offers.get(None, ()) if one.fate != Fate.WAITING]:
            self._store_by_content("", done)
            self._offers[None] = [one for one in self._offers[None] if one.fate == Fate.WAITING]

    def _store_by_content(self, url: str, offers: list[Offer]) -> None:
        """Store items by their content.

        Each run makes the start requests again, and must not add their items again.
        """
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
