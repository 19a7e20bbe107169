"""Know a page again that has another URL."""

from dataclasses import replace

from .._urls.keys import number_of
from .history import Count, Fact, History
from .links import note_row
from .records import Record
from .targets import Visit

_PROOFS = 6  # pages of a shape that were equal under their new query, for each that was not


def _name_of(record: Record) -> int:
    return hash((record.shape, record.url.partition("?")[0]))


class Moves:
    """Indexes the pages of one site, for one round."""

    def __init__(self, history: History, number: int) -> None:
        self._number = number
        self._latest: dict[int, int | None] = {}  # by path: the one page that was linked last
        linked_in: dict[int, int] = {}
        self._with_items: dict[bytes | int, int] = {}  # by digest, and by canonical URL
        for key, record in history.items():
            if record.is_live and record.items:
                self._with_items |= {record.digest: key, record.canonical: key}
            if record.is_live and "?" in record.url:
                name, linked = _name_of(record), min(record.linked, number - 1)
                if linked >= (before := linked_in.get(name, -1)):
                    linked_in[name], self._latest[name] = linked, key if linked > before else None

    def earlier_key(self, history: History, visit: Visit) -> int:
        """Return the key of a page that is not linked, and had this content or canonical URL."""
        for name in (visit.digest, number_of(visit.answer.canonical)):
            old = history.get(key := self._with_items.get(name, 0))
            if old.items and old.linked < self._number and not visit.own.has_lost(old.signature):
                return key
        return 0

    def take_record(self, history: History, key: int, digest: bytes | None = None) -> bool:
        """Give a new URL the record of one that is not linked, and differs only in its query.

        A link may carry its rank or the day's token. One round sees only one spelling of it, so
        the learner cannot prove that part idle. It takes an equal `digest`, or proof for the shape.
        """
        record = history.get(key)
        if (old_key := self._latest.get(_name_of(record))) is None:
            return False
        old = history.get(old_key)
        if not old.is_live or self._number in (old.linked, old.fetched):
            return False
        if digest and not history.noted(Fact.RESPELLED, shape := record.shape):
            history.count(Count.RESPELLED, shape, digest == old.digest)
            equal, unequal = (history.counted(Count.RESPELLED, shape, so) for so in (True, False))
            if equal >= _PROOFS * (1 + unequal):
                history.note(Fact.RESPELLED, shape)
        if digest != old.digest and not history.noted(Fact.RESPELLED, record.shape):
            return False
        history.put(old_key, Record(revision=old.revision + 1))
        old = replace(old, url=record.url, linked=record.linked, parent=record.parent)
        for row in record.rows:
            note_row(old, row, is_telling=True)
        history.put(key, old)
        return True
