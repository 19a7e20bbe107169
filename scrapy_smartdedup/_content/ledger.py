"""All that is remembered of one site, within bounds, and the journal entries that restore it."""

from __future__ import annotations

import json
from base64 import b64decode, b64encode
from typing import Any, NamedTuple

from .._bounded import Bounded
from .._packed import PackedTable

MAX_FACTS = 4_000_000  # five bytes each
MAX_RECORDS = 50_000
MAX_NOTES = 100_000
_BYTES = [bytes([value]) for value in range(256)]


class Record(NamedTuple):
    """How the pages with one trait have turned out."""

    good: int = 0
    streak: float = 0  # dry pages since the last good one, less its credit
    tried: int = 0
    probes: int = 0
    spared: int = 0  # pages that are items' own, whether or not they had news


_UNTRIED = Record()


class Ledger:
    """Forgetting a fact makes text look new, and forgetting a record makes a trait look untried:
    both lead to fetching.

    Changes to records are journalled as steps, not as results, so that workers' counts add up.
    """

    def __init__(self, *, journalled: bool = False) -> None:
        self.facts = PackedTable(4, values=True)
        self.records: Bounded[str, Record] = Bounded(MAX_RECORDS)
        self.notes: Bounded[str, Any] = Bounded(MAX_NOTES)
        self.has_dry = False
        self.changes = 0
        self._journalled = journalled
        self._new_facts = bytearray()
        self._steps: list[tuple[str, str, Any]] = []

    @property
    def size(self) -> int:
        """Bytes, roughly."""
        return 2000 + 6 * len(self.facts) + 250 * (len(self.records) + len(self.notes))

    def record(self, trait: str) -> Record:
        return self.records.get(trait, _UNTRIED)

    def learn(self, key: bytes, value: int = 0) -> None:
        self.facts.put(key, _BYTES[value])
        if self._journalled:
            self._new_facts += key + _BYTES[value]

    def recall_or_learn(self, keys: list[bytes], value: int) -> list[int | None]:
        """Each fact's value, or None where it was new and has been learned with `value`."""
        known = self.facts.get_or_put(keys, byte := _BYTES[value])
        if self._journalled:
            new = (key + byte for key, old in zip(keys, known, strict=True) if old is None)
            self._new_facts += b"".join(new)
        return known

    def learn_once(self, key: bytes) -> bool:
        """Whether the fact is new."""
        is_new = self.facts.put(key, _BYTES[0], replace=False)
        if is_new and self._journalled:
            self._new_facts += key + _BYTES[0]
        return is_new

    def forget(self, note: str) -> None:
        if note in self.notes:
            self.step("note", note, None)

    def make_room(self) -> None:
        if len(self.facts) > MAX_FACTS:
            self.facts = PackedTable(4, values=True)
            self.records.clear()

    def step(self, kind: str, name: str, value: Any = None) -> None:
        """`good` (with a credit), `dry` (by a weight), `spared` or `probe` on a trait's record;
        or `note`.
        """
        self._apply(kind, name, value)
        if self._journalled:
            self._steps.append((kind, name, value))

    def _apply(self, kind: str, name: str, value: Any) -> None:
        self.changes += kind != "probe"
        if kind == "note":
            if value is None:
                self.notes.pop(name, None)
            else:
                self.notes.put(name, value)
            return
        good, streak, tried, probes, spared = value if kind == "record" else self.record(name)
        if kind == "good":
            good, streak, tried = good + 1, -(value or 0), tried + 1
        elif kind == "dry":
            streak, tried = streak + value, tried + 1
        elif kind == "probe":
            probes += 1
        elif kind == "spared":
            spared += 1
        elif kind != "record":
            raise ValueError(f"unknown step {kind!r}")
        self.has_dry |= streak > 0
        self.records.put(name, Record(good, streak, tried, probes, spared))

    def drain(self) -> bytes | None:
        if not (self._steps or self._new_facts):
            return None
        entry = _entry(bytes(self._new_facts), self._steps)
        self._new_facts, self._steps = bytearray(), []
        return entry

    def snapshot(self) -> bytes:
        records = [("record", name, list(record)) for name, record in self.records.items()]
        notes = [("note", name, value) for name, value in self.notes.items()]
        return _entry(self.facts.dump(), [*records, *notes])

    def absorb(self, entry: bytes) -> None:
        facts, steps = json.loads(entry)
        self.facts.load(b64decode(facts))
        for kind, name, value in steps:
            self._apply(kind, name, value)


def _entry(facts: bytes, steps: list[tuple[str, str, Any]]) -> bytes:
    return json.dumps([b64encode(facts).decode(), steps], separators=(",", ":")).encode()
