"""Sample what is parked, and say how much of it could have been worth fetching."""

from __future__ import annotations

from collections.abc import Mapping
from math import ceil, log
from random import Random
from typing import NamedTuple

from .kinds import place_of
from .ledger import Ledger

DEFAULT_BOUND = 0.03
RISK = 0.05  # that the stated bound is wrong
SMALL_SITE = 1000  # parked URLs; by default, fewer are sampled at the same rate, and not all
_BATCH = 16  # samples at a time, as one that pays makes the rest of its batch needless
_SUM_OF_CUBES = 1.2021  # of 1/k³ for all k


class Audit(NamedTuple):
    """The closing statement on one site."""

    parked: int
    sampled: int  # uniformly, since the last sample that paid
    bound: float | None  # with 95% confidence, a smaller share of the parked URLs would pay


def risk_of(attempt: int) -> float:
    """An audit that starts again gets another chance to be wrong, so attempts share the risk."""
    return RISK / (_SUM_OF_CUBES * attempt**3)


def samples_needed(bound: float | None, attempt: int, parked: int) -> int:
    """A bound that the user has set is reached on any site, if need be by fetching all."""
    share = min(parked / SMALL_SITE, 1) if bound is None else 1
    bound = DEFAULT_BOUND if bound is None else bound
    return ceil(share * log(risk_of(attempt)) / log(1 - bound)) if 0 < bound < 1 else 0


class Auditor:
    """Its counts are a record in the ledger: a sample that pays starts it again."""

    __slots__ = ("_bound", "_ledger")

    def __init__(self, ledger: Ledger, bound: float | None) -> None:
        self._ledger, self._bound = ledger, bound

    def samples(self, parked: Mapping[str, int]) -> list[str]:
        """A few of each kind, which finds a rare good kind; then uniformly, for the bound."""
        ledger = self._ledger
        chosen, total = [], sum(parked.values())
        uniform = samples_needed(self._bound, 1, total)
        for kind, size in parked.items():
            record = ledger.record(kind)
            # One for each fourfold in size, less those that the uniform draw will bring.
            wanted = (size.bit_length() - 1) // 2 + (record.paid > 1) - uniform * size // total
            if record.samples < wanted:
                ledger.count(kind, samples=1)
                chosen.append(kind)
        if chosen or self._bound == 0 or not parked:
            self.pause()
            return chosen
        record = ledger.record("audit")
        wanted = samples_needed(self._bound, record.paid + 1, sum(parked.values())) - int(
            record.dry
        )
        if wanted <= 0 or record.samples > 4 * (record.dry + wanted):  # samples that never answer
            return []
        ledger.note("auditing", True)
        ledger.count("audit", samples=(size := min(wanted, _BATCH, sum(parked.values()))))
        pick = Random(f"{record} {sum(parked.values())}")
        return pick.sample(list(parked), size, counts=list(parked.values()))

    def pause(self) -> None:
        """The next samples are not uniform, and say nothing about the bound."""
        if self._ledger.notes.get("auditing"):
            self._ledger.note("auditing", False)

    def observe(self, kind: str, *, has_paid: bool) -> None:
        """A sample has answered."""
        if has_paid:  # it may have been parked under another kind of its place
            self._ledger.count("place " + place_of(kind), paid=1)
        if self._ledger.notes.get("auditing"):
            self._ledger.count("audit", **{"paid" if has_paid else "dry": 1})
            self._ledger.note("auditing", not has_paid)

    def statement(self, parked: int) -> Audit:
        record = self._ledger.record("audit")
        sampled = int(record.dry)
        bound = 1 - risk_of(record.paid + 1) ** (1 / sampled) if sampled and parked else None
        return Audit(parked, sampled, bound)
