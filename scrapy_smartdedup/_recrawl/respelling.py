"""Know a page again whose link has another query each day, as with its rank or the day's token.

One round sees only one spelling of such a page, so the learner cannot prove that part idle. No two
links are merged here either: the new spelling takes over the record of one that is not linked.
"""

from __future__ import annotations

from dataclasses import replace

from .history import History
from .links import note_row
from .records import Record

_PROOFS = 6  # pages of a shape that were equal under their new query, for each that was not


def _name_of(record: Record) -> int:
    return hash((record.shape, record.url.partition("?")[0]))


class Respelling:
    """Finds a site's known pages under other queries, for one round."""

    def __init__(self, history: History, number: int) -> None:
        self._number = number
        self._latest: dict[int, tuple[int, int | None]] = {}  # a round, and its one page
        for key, record in history.items():
            if record.is_live and "?" in record.url:
                name, linked = _name_of(record), min(record.linked, number - 1)
                before = self._latest.get(name, (-1,))[0]
                if linked >= before:
                    self._latest[name] = linked, key if linked > before else None

    def take_over(self, history: History, key: int, digest: bytes | None = None) -> bool:
        """Move a record to a page that no round has fetched, on proof or by its `digest`."""
        record = history.get(key)
        if (old_key := self._latest.get(_name_of(record), (0, None))[1]) is None:
            return False
        old = history.get(old_key)
        if not old.is_live or self._number in (old.linked, old.fetched):
            return False
        proved = f"respelled {record.shape}"
        if digest and proved not in history.notes:
            history.count(f"{proved} {digest == old.digest}")
            if history.counts[f"{proved} True"] >= _PROOFS * (
                1 + history.counts[f"{proved} False"]
            ):
                history.note(proved, True)
        if digest != old.digest and proved not in history.notes:
            return False
        history.put(old_key, Record(revision=old.revision + 1))
        old = replace(old, url=record.url, linked=record.linked, parent=record.parent)
        for row in record.rows:
            note_row(old, row, is_telling=True)
        history.put(key, old)
        return True
