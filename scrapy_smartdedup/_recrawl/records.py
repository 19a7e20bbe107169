"""Keep what is remembered of one page from round to round."""

from __future__ import annotations

from dataclasses import dataclass, replace
from operator import attrgetter
from struct import Struct
from typing import NamedTuple

from .._pages.rows import CELLS

NEW, CHANGED, GONE = "new", "changed", "gone"
LONGEST_GAP = 14  # rounds from one whole fetch of a linked page to the next, at most
KEPT_GONE = 100  # rounds for which what is gone is remembered
MAX_ROWS = 4  # of one page: enough for a listing, a category and a sitemap

PLACE_BITS = 13  # of a row's place; those above say how much such a row tells

# A cause to fetch a page has a bit for each cell of its rows that has changed, or one of these.
DOUBT = 1 << 62  # its last answer left one
CARRIES_NEWS = 1 << 63  # its callback must run, even if the page has not changed


class Flag:
    """Names the bits of a record's flags."""

    DRY = 1  # the learner found nothing new on it
    LEADS = 2  # the spider must see it to make its requests
    REDIRECTS = 4  # `end` is the page that it leads to
    NEEDS_PARENT = 8  # its request carries data, so only the spider can make it
    NOT_GET = 16
    REWRITABLE = 32  # its key follows its URL as parts prove idle
    START = 64  # the spider asks for it whatever links to it
    EXEMPT = 128  # its request bypassed the dupefilter, so a link to it is no duplicate
    NOINDEX = 256
    ASKS_PASSWORD = 512
    PASSING = 1024  # its redirect may be a login or a notice, so every round asks for it
    UNLINKED = 2048  # a round has ended without a link to it, so its items have left the table
    SIGNED_IN = 4096  # it was fetched with a cookie or a credential
    BUILDS_ITEMS = 8192  # its requests bypass the dupefilter, and their items are its own
    OF_CONTENT = DRY | NOINDEX | ASKS_PASSWORD | SIGNED_IN


class End(NamedTuple):
    site: str
    key: int


class Row(NamedTuple):
    """Holds the text around a link."""

    place: int
    digest: int
    round: int = 0  # when it was last seen


@dataclass(slots=True)
class Record:
    """Holds what is known of a page. Times are numbers of rounds, and 0 is never."""

    # From the links to the page.
    linked: int = 0
    parent: int = 0  # the key of the page that best stands for its listing
    parent_score: int = 0
    place: int = 0  # of its link on that page
    owed: int = 0  # when a reason to fetch it turned up; it stands until the page is fetched
    cause: int = 0  # of that reason
    # From its answers.
    revision: int = 0  # counts the changes to the fields below, so that the newest wins a merge
    shape: int = 0
    flags: int = 0
    fetched: int = 0
    fetched_at: int = 0  # seconds since 1970
    born: int = 0  # when it was new; 0 if it has never had content
    changed: int = 0
    missing: int = 0  # when it was found missing, which the end of the round makes `gone`
    gone: int = 0
    unlisted_changes: int = 0  # those that no row announced
    watched: int = 0  # rounds in which such a change would have been found
    digest: bytes = b""
    read: int = 0  # when its body last went to its callback; a 304 has none
    items: int = 0  # the key of its row in the table of items, if it yields any
    signature: bytes = b""  # hashes of its longest clauses
    links: int = 0  # how many of its own it had, up to 255
    canonical: int = 0  # a hash of the URL that it calls its own
    shown: int = 0  # when a page linked it, whether or not the spider asked for it
    url: str = ""
    etag: str = ""
    last_modified: str = ""
    rows: tuple[Row, ...] = ()

    @property
    def is_live(self) -> bool:
        return bool(self.born) and not self.gone

    @property
    def open_cause(self) -> int:
        return self.cause if self.owed > self.fetched else 0

    @property
    def end(self) -> End:
        """Return where it redirects. Such a record has no URL or digest, and uses their room."""
        return End(self.url, int.from_bytes(self.digest, "big"))

    @end.setter
    def end(self, end: End) -> None:
        self.url, self.digest = end.site, end.key.to_bytes(8, "big")

    def pack(self) -> bytes:
        rows = b"".join(
            [_ROW.pack(at, cells.to_bytes(2 * CELLS, "little"), on) for at, cells, on in self.rows]
        )
        text = f"{self.etag}\n{self.last_modified}\n{self.url}".encode(errors="replace")
        return _FIXED.pack(*_fixed_of(self), len(self.rows)) + rows + text

    @classmethod
    def unpack(cls, data: bytes) -> Record:
        *fixed, count = _FIXED.unpack_from(data)
        end = _FIXED.size + count * _ROW.size
        etag, last_modified, url = data[end:].decode().split("\n", 2)
        packed = _ROW.iter_unpack(data[_FIXED.size : end])
        rows = tuple([Row(at, int.from_bytes(cells, "little"), on) for at, cells, on in packed])
        return cls(*fixed, url, etag, last_modified, rows)  # type: ignore[call-arg]


_FIXED = Struct("<IQBHIQ IIHIIIIIIII8s IQ8sBII B")
_ROW = Struct(f"<H{2 * CELLS}sI")
_fixed_of = attrgetter(*Record.__slots__[:24])


def best_rows(rows: list[Row]) -> tuple[Row, ...]:
    return tuple(sorted(rows, key=lambda row: (-(row.place >> PLACE_BITS), -row.round))[:MAX_ROWS])


def merged(one: Record, other: Record) -> Record:
    """Return what two workers know of a page. The order does not matter."""
    answered = max(one, other, key=lambda record: (record.revision, record.digest))
    linked = max(one, other, key=attrgetter("linked", "parent_score", "parent", "place"))
    owed = max(one.owed, other.owed)
    rows = sorted({*one.rows, *other.rows})
    newest = {row.place: row.round for row in sorted(rows, key=lambda row: row.round)}
    return replace(
        answered,
        linked=linked.linked,
        parent=linked.parent,
        parent_score=linked.parent_score,
        place=linked.place,
        owed=owed,
        shown=max(one.shown, other.shown),
        cause=one.cause * (one.owed == owed) | other.cause * (other.owed == owed),
        rows=best_rows([row for row in rows if row.round == newest[row.place]]),
    )
