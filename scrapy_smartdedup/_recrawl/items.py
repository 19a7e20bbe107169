"""Compare the items of one page with the stored ones, and store what the pipelines have taken."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import Any, NamedTuple

from .._items import item_adapter
from .._stores import values
from .._urls.dates import is_now
from .fields import Digests, Fields, digest_of, digests_of, flat
from .records import KEPT_GONE
from .table import Edit, ItemChange, ItemTable, Reference, Row, Stored, change_of, row_key

KeyFields = Mapping[str, Sequence[str]]  # by the name of an item class, or "*"

_MAX_PAIRED = 200  # changed items of one page that are each compared with every old one


class Fate(Enum):
    WAITING = auto()  # in the pipelines, or a pipeline raised
    UNCHANGED = auto()
    TAKEN = auto()
    INCOMPLETE = auto()  # taken, though one of its files could not be downloaded
    DROPPED = auto()


@dataclass(eq=False)
class Offer:
    """Holds an item on its way from a callback to the table."""

    digests: Digests
    key: dict[str, Any] | None = None
    row: int = 0  # of its key
    fate: Fate = Fate.WAITING
    fields: dict[str, Any] | None = None  # as it left the pipelines
    kind: str = ""

    def settle(self, fate: Fate, output: Any = None) -> None:
        self.fate = fate
        if item_adapter().is_item(output):  # copied, as the spider may fill the same object again
            self.fields = values.loads(values.dumps(dict(item_adapter()(output))))
            self.kind = values.path_of(type(output))


class Origin(NamedTuple):
    """Holds the page that items come from."""

    url: str
    page: int
    row: int
    source: int = 0
    marker: str | None = None  # `new` or `changed`, by its content
    is_in_body: Callable[[str], bool] = lambda _: True


def key_of(item: Any, keys: KeyFields) -> dict[str, Any] | None:
    """Return the values that say what an item is. None if it has no key, or lacks all of it."""
    names = [kind.__name__ for kind in type(item).__mro__]
    fields = next((keys[name] for name in (*names, "*") if name in keys), ())
    key = {name: item_adapter()(item).get(name) for name in fields}
    return key if any(value not in (None, "") for value in key.values()) else None


def now() -> int:
    return time.time_ns() // 1_000_000


class PageItems:
    """Holds the items of one response until its callback's output has been handled."""

    def __init__(
        self, table: ItemTable, number: int, fields: Fields, keys: KeyFields, origin: Origin
    ) -> None:
        self._table, self._number, self._fields, self._keys = table, number, fields, keys
        self.origin = origin
        self.offers: list[Offer] = []
        self.last_fields: Mapping[str, Any] = {}
        self._index: dict[int, Stored] = {}
        self._index_ignores: set[str] | None = None
        self._ignored: dict[str, bool] = {}
        self.has_changed = False  # known once it is committed

    @cached_property
    def _row(self) -> Row:
        return self._table.get([self.origin.row])[0]

    @property
    def had_items(self) -> bool:
        return bool(self._row.items or self._row.references)

    @property
    def is_waiting(self) -> bool:
        return any(one.fate == Fate.WAITING for one in self.offers)

    @property
    def is_complete(self) -> bool:
        return all(one.fate not in (Fate.WAITING, Fate.INCOMPLETE) for one in self.offers)

    def _is_ignored(self, name: str) -> bool:
        if name not in self._ignored:
            has_changed = bool(self.origin.marker)
            self._ignored[name] = self._fields.is_ignored(name, has_page_changed=has_changed)
        return self._ignored[name]

    def _compared(self, digests: Digests) -> Digests:
        return {name: one for name, one in digests.items() if not self._is_ignored(name)}

    def _digest(self, digests: Digests) -> int:
        return digest_of(self._compared(digests))

    def _stored_digests(self, row: Row, stored: Stored) -> Digests:
        return (
            digests_of(stored.fields or {}, row.url) if stored.digests is None else stored.digests
        )

    def digest_of(self, item: Any) -> int:
        fields = dict(item_adapter()(item))
        self._fields.note_stamps(fields, None)
        return self._digest(digests_of(fields, self.origin.url))

    def note_second_fetch(self, other: PageItems) -> bool:
        """Learn from a second fetch of the page. Return whether a third would tell more."""
        by_key = {one.row: one.digests for one in other.offers if one.row}
        pairs = [(one.digests, by_key[one.row]) for one in self.offers if one.row in by_key]
        for one in self.offers[:_MAX_PAIRED] if not pairs and other.offers else ():
            likeness = lambda two: len(one.digests.items() & two.digests.items())  # noqa: B023, E731
            pairs.append((one.digests, max(other.offers, key=likeness).digests))
        return bool(pairs) and self._fields.note_second_fetch(pairs, other.last_fields)

    def read(self, item: Any) -> Offer:
        """Note an item as the spider yielded it, before a pipeline can change it."""
        fields = self.last_fields = dict(item_adapter()(item))
        offer = Offer(digests_of(fields, self.origin.url), key_of(item, self._keys))
        if offer.key:
            offer.key = values.loads(values.dumps(offer.key))
            offer.row = row_key(type(item).__name__, values.dumps(offer.key))
        self.offers.append(offer)
        return offer

    def compare(self, offer: Offer) -> None:
        """Mark the offer as unchanged if the table has that item."""
        self._fields.note_stamps(self.last_fields, self.origin.marker)
        row = self._row
        known = row.references.get(offer.row)
        if known and known.digest == self._digest(offer.digests) and row.url == self.origin.url:
            offer.fate = Fate.UNCHANGED
            return
        own = self._table.get([offer.row])[0] if offer.row else row
        self._learn(offer, own)
        self._ignored = {}
        digest = self._digest(offer.digests)
        equal = self._by_digest(own).get(digest) if offer.row else self._equal_on_page(digest)
        if offer.row and not equal and (one := self._equal_on_page(digest)) and one.fields is None:
            equal, offer.row = one, 0  # it was dropped, so it keeps no key alive
        if equal:
            offer.fate, offer.fields, offer.kind = Fate.UNCHANGED, equal.fields, equal.kind

    def _by_digest(self, row: Row) -> dict[int, Stored]:
        live = (one for one in row.items if not one.gone)
        return {self._digest(self._stored_digests(row, one)): one for one in live}

    def _equal_on_page(self, digest: int) -> Stored | None:
        ignored = {name for name, is_ignored in self._ignored.items() if is_ignored}
        if self._index_ignores != ignored:
            self._index_ignores, self._index = ignored, self._by_digest(self._row)
        return self._index.get(digest)

    def _learn(self, offer: Offer, row: Row) -> None:
        """Note the fields that differ though the page has not changed."""
        live = [one for one in row.items if not one.gone]
        if self.origin.marker or len(live) != 1 or row.url != self.origin.url:
            return
        old = self._stored_digests(row, live[0])
        for name, value in flat(self.last_fields):
            is_other = old.get(name, offer.digests[name]) != offer.digests[name]
            if is_other and not self.origin.is_in_body(str(value)):
                self._fields.note_on_unchanged_page(name, offer.digests[name])

    def commit(self) -> list[ItemChange]:
        """Store what the pipelines have taken. Return the new and changed items."""
        origin, number, offers = self.origin, self._number, self.offers
        keys = [origin.row, *{one.row for one in offers if one.row}]
        rows = dict(zip(keys, self._table.get(keys), strict=True))
        row, self._ignored = rows[origin.row], {}
        changed: list[tuple[Row, Stored]] = []
        keyless = []
        for offer in (one for one in offers if one.fate != Fate.WAITING):
            if offer.row and self._store_by_key(offer, rows[offer.row], changed):
                is_whole = offer.fate != Fate.INCOMPLETE
                digest = self._digest(offer.digests) * is_whole
                row.references[offer.row] = Reference(digest, number)
            else:
                keyless.append(offer)
        for offer, stored in self._pairs(keyless, row):
            stored = self._update(row, stored, offer, changed)
            stored.seen, stored.source = number, origin.source
        self._move(row)
        row.page, row.seen = origin.page, number
        seen = [one.seen for one in row.items if one.is_current and one.source == origin.source]
        seen += [one.seen for one in row.references.values()]
        self.has_changed = min(seen, default=number) < number or any(
            change_of(each, one, number) for each in rows.values() for one in each.items
        )
        self._table.put({k: one for k, one in rows.items() if one.seen == number})
        return [*filter(None, (change_of(*pair, number) for pair in changed))]

    def _store_by_key(self, offer: Offer, row: Row, changed: list[tuple[Row, Stored]]) -> bool:
        """Return whether the page keeps the key alive."""
        stored = next(iter(row.items), None)
        is_equal = self._digest(offer.digests) in self._by_digest(row)
        if offer.fields is None:  # unchanged, or perhaps dropped as a repeat of another page's
            return is_equal or offer.fate == Fate.UNCHANGED
        if stored and stored.gone:
            row.items, stored = [], None
        self._update(row, stored, offer, changed).seen = self._number
        self._move(row)
        row.key, row.seen = offer.key, self._number
        return True

    def _move(self, row: Row) -> None:
        """Give the row its page's present URL, in the fields that hold it too."""
        old, row.url = row.url, self.origin.url
        for one in row.items if old and old != row.url else ():
            if one.fields and not one.gone:
                one.fields = {k: row.url if v == old else v for k, v in one.fields.items()}

    def _pairs(self, offers: list[Offer], row: Row) -> list[tuple[Offer, Stored | None]]:
        """Pair each item with the stored one that it equals, or else mostly resembles."""
        number, source = self._number, self.origin.source
        free: defaultdict[int, list[Stored]] = defaultdict(list)
        for one in reversed(row.items):
            if not one.gone and (one.seen < number or one.source == source):
                one.seen = min(one.seen, number - 1)
                free[self._digest(self._stored_digests(row, one))].append(one)
        found = [free[key].pop() if free[key := self._digest(o.digests)] else None for o in offers]
        left = [
            (one, self._compared(self._stored_digests(row, one)))
            for some in free.values()
            for one in some
        ]
        is_alone = len(self.offers) == len(left) == 1 and all(
            one.source in (source, 0) for one, _ in left
        )
        for at, offer in enumerate(offers):
            if found[at] or offer.fate == Fate.UNCHANGED or not 0 < len(left) <= _MAX_PAIRED:
                continue
            own = self._compared(offer.digests).items()
            shared = [len(own & old.items()) for _, old in left]
            if is_alone or 2 * max(shared) > len(own):
                found[at], _ = left.pop(shared.index(max(shared)))
        return list(zip(offers, found, strict=True))

    def _update(
        self, row: Row, stored: Stored | None, offer: Offer, changed: list[tuple[Row, Stored]]
    ) -> Stored:
        if stored and offer.fate == Fate.UNCHANGED:
            return stored
        if not stored or (stored.fields is None) != (offer.fields is None):
            row.items.append(stored := Stored(offer.fields, offer.kind, None, now(), self._number))
            changed.append((row, stored))
        elif old := self._old_values(row, stored.fields or {}, offer):
            edits = [one for one in stored.edits if one.round > self._number - KEPT_GONE]
            stored.edits, stored.at = [*edits, Edit(self._number, old)], now()
            changed.append((row, stored))
        stored.fields, stored.kind = offer.fields, offer.kind
        is_same = offer.digests == digests_of(offer.fields or {}, self.origin.url)
        # With no digests, it equals no later item, and is offered to the pipelines again.
        stored.digests = {} if offer.fate == Fate.INCOMPLETE else None if is_same else offer.digests
        return stored

    def _old_values(self, row: Row, old: Mapping[str, Any], offer: Offer) -> dict[str, Any]:
        """Return the old value of each field that has changed. A pipeline's own stamp has not."""
        new = offer.fields or {}
        before, after = digests_of(old, row.url), digests_of(new, self.origin.url)
        stamps = {name for name, value in flat(new) if name not in offer.digests and is_now(value)}
        names = {name for name, _ in self._compared(before).items() ^ self._compared(after).items()}
        return {
            name: old.get(name)
            for name in {**old, **new}
            if any(one == name or one.startswith(f"{name}.") for one in names - stamps)
        }
