"""Keep the job's items: a row for each page that yields some, and one for each item key."""

import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from hashlib import blake2b
from operator import attrgetter
from typing import Any, NamedTuple

from .._errors import StoreError
from .._stores import values
from .._stores.base import Blobs
from .._stores.description import refuse_newer
from .fields import Digests
from .records import CHANGED, GONE, KEPT_GONE, NEW

VERSION = 1
_HEADER = 0  # the key of the version, and of a sample against which all rows are compressed
_SAMPLE_BYTES = 4000
_AT_ONCE = 500  # rows
_RAW = -15  # deflate without a header


def row_key(*parts: object) -> int:
    digest = blake2b(repr(parts).encode(errors="replace"), digest_size=8).digest()
    return int.from_bytes(digest, "big") >> 1 or 1


class Edit(NamedTuple):
    round: int
    old: dict[str, Any]  # the fields that changed, as they were before


@dataclass(slots=True)
class Stored:
    """Holds one item. Times are numbers of rounds, and 0 is never."""

    fields: dict[str, Any] | None  # as it left the pipelines; None if they dropped it
    kind: str  # the path of its class
    digests: Digests | None  # as the spider yielded it; None if `fields` give the same
    at: int  # when it was new or last changed, in milliseconds since 1970
    born: int
    seen: int = 0  # when its page last yielded it
    source: int = 0  # tells apart the requests for one page, where the spider makes several
    gone: int = 0
    edits: list[Edit] = field(default_factory=list)

    @property
    def is_current(self) -> bool:
        return self.fields is not None and not self.gone


class Reference(NamedTuple):
    """Holds an item with a key, as one page yielded it."""

    digest: int
    seen: int


@dataclass(slots=True)
class Row:
    url: str = ""
    page: int = 0  # the key of the page that it belongs to; 0 in the row of an item key
    seen: int = 0  # the last round in which that page's items were stored
    key: dict[str, Any] | None = None
    items: list[Stored] = field(default_factory=list)
    references: dict[int, Reference] = field(default_factory=dict)


class ItemChange(NamedTuple):
    change: str
    round: int
    url: str
    key: dict[str, Any] | None
    item: dict[str, Any]
    fields: dict[str, dict[str, Any]]  # `old` and `new`, by the name of each changed field


_stored_fields = attrgetter(*Stored.__slots__[:-1])


def change_of(row: Row, item: Stored, first: int) -> ItemChange | None:
    """Return what has become of an item in the rounds from `first` on."""
    if (fields := item.fields) is None or 0 < item.gone < first:
        return None
    if item.gone or item.born >= first:
        change, number = (GONE, item.gone) if item.gone else (NEW, item.born)
        return ItemChange(change, number, row.url, row.key, fields, {})
    edits = [edit for edit in item.edits if edit.round >= first]
    olds = {name: old for edit in reversed(edits) for name, old in edit.old.items()}
    changed = {
        name: {"old": old, "new": fields.get(name)}
        for name, old in olds.items()
        if old != fields.get(name)
    }
    return (
        ItemChange(CHANGED, edits[-1].round, row.url, row.key, fields, changed) if changed else None
    )


class ItemTable:
    def __init__(self, blobs: Blobs) -> None:
        self._blobs = blobs
        self._sample = b""

    def _sample_for(self, data: bytes | None) -> bytes:
        """Return the job's first row. If it has none yet, `data` becomes that."""
        if not self._sample:
            (header,) = self._blobs.get([_HEADER])
            if data and not header:
                header = self._blobs.setdefault(_HEADER, bytes([VERSION]) + data[:_SAMPLE_BYTES])
            if not header:
                raise StoreError("the stored items are damaged: their header is missing")
            refuse_newer("the table of items", header[0], VERSION)
            self._sample = header
        return self._sample

    def _packed(self, row: Row) -> bytes:
        items = [[*_stored_fields(one), [*map(list, one.edits)]] for one in row.items]
        references = {key: list(one) for key, one in row.references.items()}
        data = values.dumps([row.url, row.page, row.seen, row.key, items, references])
        packer = zlib.compressobj(wbits=_RAW, memLevel=5, zdict=self._sample_for(data))
        return packer.compress(data) + packer.flush()

    def _unpacked(self, data: bytes) -> Row:
        try:
            data = zlib.decompressobj(_RAW, self._sample_for(None)).decompress(data)
            url, page, seen, key, items, references = values.loads(data)
            stored = [Stored(*one, edits=[Edit(*e) for e in edits]) for *one, edits in items]  # type: ignore[misc]
        except (zlib.error, ValueError, TypeError, LookupError) as error:
            raise StoreError(f"the stored items are damaged: {error}") from None
        return Row(url, page, seen, key, stored, {k: Reference(*v) for k, v in references.items()})

    def get(self, keys: Sequence[int]) -> list[Row]:
        """Return the row of each key, which is an empty one if it has none."""
        return [self._unpacked(data) if data else Row() for data in self._blobs.get(keys)]

    def put(self, rows: Mapping[int, Row]) -> None:
        self._blobs.put(
            {
                k: self._packed(row) if row.items or row.references else None
                for k, row in rows.items()
            }
        )

    def _each(self, keys: Sequence[int]) -> Iterator[tuple[int, Row]]:
        for start in range(0, len(keys), _AT_ONCE):
            some = keys[start : start + _AT_ONCE]
            yield from zip(some, self.get(some), strict=True)

    def rows(self) -> Iterator[tuple[int, Row]]:
        return ((key, self._unpacked(data)) for key, data in self._blobs.scan() if key != _HEADER)

    def current(self, after: int = 0) -> Iterator[Stored]:
        """Yield the items that are not gone, oldest first. `after` is a time as `Stored.at` is."""

        def wanted(row: Row) -> list[Stored]:
            return [one for one in row.items if one.is_current and one.at > after]

        order = sorted((some[0].at, key) for key, row in self.rows() if (some := wanted(row)))
        for _, row in self._each([key for _, key in order]):
            yield from wanted(row)

    def changes(self, first: int) -> Iterator[ItemChange]:
        """Yield each item that is new, changed or gone in the rounds from `first` on."""
        for _, row in self.rows():
            yield from filter(None, (change_of(row, one, first) for one in row.items))

    def sweep(
        self,
        number: int,
        is_reached: Callable[[int], bool],
        has_failed: Callable[[int], bool],
        on_gone: Callable[[ItemChange], object],
    ) -> dict[str, int]:
        """Mark the items that no page yields any more as gone, and count the round's changes.

        `is_reached` takes the key of a row, and `has_failed` that of a page.
        """
        counts = dict.fromkeys(("current", NEW, CHANGED, GONE), 0)
        referred, keyed = set[int](), list[int]()

        def retire(key: int, row: Row, oldest: int) -> None:
            if _retire(row, number, oldest, on_gone):
                self.put({key: row})
            referred.update(row.references)
            for one in row.items:
                counts["current"] += one.is_current
                if found := change_of(row, one, number):
                    counts[found.change] += 1

        for key, row in self.rows():
            if row.key:
                keyed.append(key)
            elif row.seen == number or is_reached(key):
                retire(key, row, 0 if has_failed(row.page) else row.seen)
            else:
                retire(key, row, number + 1)
        for key, row in self._each(keyed):
            retire(key, row, 0 if key in referred else number + 1)
        return counts


def _retire(row: Row, number: int, oldest: int, on_gone: Callable[[ItemChange], object]) -> bool:
    """Mark what was last seen before round `oldest` as gone. Return whether the row changed."""
    size, has_changed = len(row.items) + len(row.references), False
    for one in row.items:
        if one.seen < oldest and not one.gone:
            one.gone, has_changed = number, True
            if change := change_of(row, one, number):
                on_gone(change)
    row.items = [one for one in row.items if not one.gone or one.gone > number - KEPT_GONE]
    row.references = {key: one for key, one in row.references.items() if one.seen >= oldest}
    return has_changed or size != len(row.items) + len(row.references)
