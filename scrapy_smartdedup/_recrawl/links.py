"""Say what a link to a page tells a round: who lists the page, and whether its row has changed."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from .._pages.rows import CELLS, Mention
from .history import Fact, History
from .records import CARRIES_NEWS, DOUBT, LONGEST_GAP, PLACE_BITS, Record, Row, best_rows, merged

LISTED = 3  # links of one shape in one place, from which on their page is a listing of that shape
_FULL_LISTING = 8  # more links than a column of related pages has, as a rule

# How much a row tells, in the top bits of its place. The most telling rows are kept.
_STRAY, _STRAY_DETAILS, _LABEL, _DETAILS, _CARRIED = (rank << PLACE_BITS for rank in range(5))
_PLACE = (1 << PLACE_BITS) - 1
_CAUSE_BITS = 61  # that the cells of all places share
# In a parent's score, above four bits for the plainness of its URL.
_MANY, _ALIKE, LISTS_IT = 16, 32, 64


class Source(NamedTuple):
    """Holds the page that a link stands on."""

    key: int
    shape: int
    parts: int  # of its URL
    above: Collection[int] = ()  # the pages that led to it, to which a breadcrumb leads back
    is_overdue: bool = False  # it was fetched as its turn had come


def _score(history: History, source: Source, shape: int, siblings: int) -> int:
    """Rate a link's page.

    A listing beats a page of the same shape (a pager, a related product), which beats a stray link
    such as a breadcrumb. Then the fuller list wins, and then the plainer URL.
    """
    score = max(_MANY - 1 - source.parts, 0) + _MANY * (siblings >= _FULL_LISTING)
    if source.shape == shape:
        return score + _ALIKE
    if siblings >= LISTED:
        history.note(Fact.LISTS, source.shape, shape)
    return score + LISTS_IT * bool(history.noted(Fact.LISTS, source.shape, shape))


def note_link(
    history: History,
    key: int,
    record: Record,
    number: int,
    source: Source,
    shape: int,
    mentions: Sequence[Mention],
    carried: int | None,
) -> None:
    """Note a link.

    `carried` is a digest of the data that the request carries, if any: it is a row too.
    """
    siblings, place = max(((one.siblings, one.place) for one in mentions), default=(0, 0))
    score = _score(history, source, shape, siblings)
    is_best, is_listed = score >= record.parent_score, score >= LISTS_IT
    # A page that was missing may be there now, though a stray link is slight cause to think so.
    is_back = is_listed or score & _MANY or not mentions or record.linked < number - 1
    if is_back if record.gone else record.missing:
        owe(record, number, DOUBT)
    # The pages of a trap are fetched with their parents, which must therefore stay the same.
    kept_for = LONGEST_GAP if history.is_trap(record) else 0
    is_free = record.linked < number - kept_for
    if is_free or (score > record.parent_score and key not in source.above):
        record.parent, record.parent_score, record.place = source.key, score, place & _PLACE
    record.linked = number
    for one in mentions:
        rank = ((_STRAY, _STRAY_DETAILS), (_LABEL, _DETAILS))[is_listed][one.says_more]
        is_telling = one.says_more and (is_best or (is_listed and one.siblings == 1))
        note_row(record, Row(rank | one.place & _PLACE, one.digest, number), is_telling)
    if carried is not None:
        note_row(record, Row(_CARRIED | source.shape & _PLACE, carried, number), is_best)


def _cause(row: Row, before: int) -> int:
    """Return which cells differ.

    A row in which only a counter moves is then told from one with news.
    """
    if row.place >= _CARRIED:
        return CARRIES_NEWS
    cells = (at for at in range(CELLS) if (row.digest ^ before) >> 16 * at & 0xFFFF)
    return sum(1 << (row.place * CELLS + at) % _CAUSE_BITS for at in cells)


def note_row(record: Record, row: Row, is_telling: bool) -> None:
    """Note a link's row.

    A row in a new place is a reason only if it `is_telling`: side columns come and go.
    """
    rows = [one for one in record.rows if (one.place, one.digest) != (row.place, row.digest)]
    if len(rows) == len(record.rows):
        if causes := [_cause(row, one.digest) for one in rows if one.place == row.place]:
            owe(record, row.round, min(causes, key=int.bit_count))
        elif is_telling and all(one.digest != row.digest for one in rows):
            owe(record, row.round, _cause(row, ~row.digest))
        rows = [one for one in rows if one.place != row.place or one.round == row.round]
    record.rows = best_rows([*rows, row])


def last_listed(record: Record) -> int:
    """Return the last round in which its listing had the page.

    A stray link may outlive that, and it.
    """
    rounds = [row.round for row in record.rows if _LABEL <= row.place < _CARRIED]
    return max(rounds, default=record.linked)


def may_be_linked(record: Record, number: int) -> bool:
    """Return whether a page that this round has not fetched may have a stray link to it."""
    return any(row.place < _LABEL and number - row.round < LONGEST_GAP for row in record.rows)


def owe(record: Record, number: int, cause: int) -> None:
    """Note a reason to fetch a known page. One that this round has fetched is not due by it."""
    if 0 < record.fetched <= number:
        record.owed, record.cause = max(number, record.owed), cause | record.open_cause


def pass_links_on(record: Record, history: History, key: int) -> None:
    """Give the links of a URL that redirects to the page that it leads to."""
    links = Record(record.linked, record.parent, record.parent_score, record.place)
    links.rows = record.rows
    history.put(key, merged(history.get(key), links))
