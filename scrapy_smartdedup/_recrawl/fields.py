"""Compare the fields of items, without those that change by themselves."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple
from zlib import crc32

from .._items import item_adapter
from .._urls.dates import is_now
from .history import Fact, History

Digests = dict[str, int]  # by field; `a.b` names a field within a field

_OWN_URL = 1  # the digest of a field that holds its page's URL
_SHORT = 60  # characters; a longer value is a text
_PROOFS = 2  # times in a row that a field changed by itself
_MAX_NOTES = 5000  # of a site, as some spiders use data for the names of fields
_TIME, _MARKER, _DATA = "time", "marker", "data"


def plain(value: Any) -> Any:
    """Return what JSON can hold in place of a value that it cannot."""
    if isinstance(value, set | frozenset):
        return sorted(value, key=repr)
    return dict(item_adapter()(value)) if item_adapter().is_item(value) else str(value)


def flat(fields: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in fields.items():
        is_plain = value is None or isinstance(value, str | int | float | list)
        if not is_plain and item_adapter().is_item(value) and len(item_adapter()(value)):
            yield from flat(item_adapter()(value), f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


def digest_of(value: Any) -> int:
    try:
        return crc32(json.dumps(value, default=plain, sort_keys=True).encode())
    except TypeError:  # a dict has keys that JSON cannot
        return crc32(repr(value).encode(errors="replace"))


def digests_of(fields: Mapping[str, Any], url: str) -> Digests:
    return {
        name: _OWN_URL if isinstance(value, str) and value == url else digest_of(value)
        for name, value in flat(fields)
    }


class _Shared(NamedTuple):
    """Holds the value that a field had on all unchanged pages of a round."""

    round: int = 0
    digest: int = 0
    streak: int = 0  # rounds in a row in which that was a new value


class Fields:
    """Learns which fields of a site's items make no change. Other workers learn it too."""

    def __init__(self, history: History, number: int, named: Collection[str]) -> None:
        """Read a site's history. `named` are the fields that the user leaves out."""
        self._history, self._noted, self._number, self._named = (
            history,
            history.noted,
            number,
            named,
        )

    def _note(self, fact: Fact, name: str, value: Any) -> None:
        if self._noted(fact, name) is not None or self._history.facts < _MAX_NOTES:
            self._history.note(fact, name, value=value)

    def note_stamps(self, fields: Mapping[str, Any], marker: str | None) -> None:
        """Note the fields that have held the present time, or the page's marker, on every item."""
        for name, value in flat(fields):
            known = self._noted(Fact.FIELD, name)
            if known == _DATA or value is None or (known == _MARKER and not marker):
                continue
            is_marker = isinstance(value, str) and value == marker
            sort = _TIME if is_now(value) else _MARKER if is_marker else _DATA
            self._note(Fact.FIELD, name, sort if known in (None, sort) else _DATA)

    def note_second_fetch(
        self, pairs: Sequence[tuple[Digests, Digests]], fields: Mapping[str, Any]
    ) -> bool:
        """Compare the items of two fetches of a page. Return whether a third would tell more."""
        is_open = False
        for name, value in flat(fields):
            differs = 2 * sum(one.get(name) != other.get(name) for one, other in pairs) > len(pairs)
            streak = min((self._noted(Fact.UNSTEADY, name) or 0) + 1, _PROOFS) * differs
            if differs or self._noted(Fact.UNSTEADY, name):
                self._note(Fact.UNSTEADY, name, streak)
                self._note(Fact.LONG, name, isinstance(value, list) or len(str(value)) > _SHORT)
            is_open |= 0 < streak < _PROOFS
        return is_open

    def note_on_unchanged_page(self, name: str, digest: int) -> None:
        """Note a value that its page does not show, and that the page's last item lacked.

        One that all pages share, and that is new in round after round, stamps the run. A mended
        selector gives each page another value.
        """
        last = _Shared(*self._noted(Fact.SHARED, name) or ())
        if last.round < self._number:
            streak = (last.streak + 1) * (digest != last.digest)
        else:
            streak = last.streak * (digest == last.digest)
        self._note(Fact.SHARED, name, [*_Shared(self._number, digest, streak)])

    @property
    def has_unsteady(self) -> bool:
        return any(self._history.all_of(Fact.UNSTEADY))

    def is_ignored(self, name: str, *, has_page_changed: bool) -> bool:
        if any(name == one or name.startswith(one + ".") for one in self._named):
            return True
        if self._noted(Fact.UNSTEADY, name) == _PROOFS:  # a text with a counter may have news too
            return not (has_page_changed and self._noted(Fact.LONG, name))
        is_stamp = self._noted(Fact.FIELD, name) in (_TIME, _MARKER)
        return is_stamp or _Shared(*self._noted(Fact.SHARED, name) or ()).streak >= _PROOFS
