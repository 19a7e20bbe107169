"""Sample the kinds that were found to hold nothing, and say how much could still be new."""

from collections.abc import Mapping
from math import ceil, log
from random import Random
from typing import NamedTuple

from .kinds import Kind
from .ledger import Ledger

DEFAULT_BOUND = 0.03
LOOSEST_BOUND = 0.1  # one that is looser says too little to be stated
RISK = 0.05  # that the stated bound is wrong
SMALL_SITE = 1000  # parked URLs; by default, fewer are sampled at the same rate, and not all
_BATCH = 16  # samples at a time, as one that pays makes the rest of its batch needless
_SUM_OF_CUBES = 1.2021  # of 1/k³ for all k
_RECORD = "audit of settled kinds"


class Audit(NamedTuple):
    sampled: int  # uniformly, since the last sample that paid
    bound: float | None  # with 95% confidence, a smaller share of the parked URLs would pay


def risk_of(attempt: int) -> float:
    """Return the chance of error that one audit may take.

    An audit that starts again gets another chance to be wrong, so attempts share the risk.
    """
    return RISK / (_SUM_OF_CUBES * attempt**3)


def _bound_after(sampled: int, attempt: int) -> float | None:
    bound = 1 - risk_of(attempt) ** (1 / sampled) if sampled else 1
    return bound if bound < LOOSEST_BOUND else None


def samples_needed(bound: float | None, attempt: int, parked: int) -> int:
    """Return the size of the sample. A bound that the user has set is reached on any site."""
    if bound is not None:
        return ceil(log(risk_of(attempt)) / log(1 - bound)) if 0 < bound < 1 else 0
    size = ceil(min(parked / SMALL_SITE, 1) * samples_needed(DEFAULT_BOUND, attempt, parked))
    return size if _bound_after(size, attempt) else 0


class Auditor:
    """Samples the parked requests.

    Its counts are a record in the ledger: a sample that pays starts it again.
    """

    __slots__ = ("_bound", "_ledger")

    def __init__(self, ledger: Ledger, bound: float | None) -> None:
        self._ledger, self._bound = ledger, bound

    @property
    def is_running(self) -> bool:
        return bool(self._ledger.notes.get("auditing"))

    def samples(self, parked: Mapping[Kind, int]) -> list[Kind]:
        """Return the kind of each link to fetch next, drawn uniformly from the parked links."""
        record, total = self._ledger.record(_RECORD), sum(parked.values())
        wanted = samples_needed(self._bound, record.paid + 1, total) - record.unpaid
        if min(wanted, total) <= 0 or record.walks > 4 * (record.unpaid + wanted):  # no answers
            return []
        self._ledger.note("auditing", True)
        self._ledger.count(_RECORD, walks=(size := min(wanted, _BATCH, total)))
        return Random(f"{record} {total}").sample(list(parked), size, counts=list(parked.values()))

    def pause(self) -> None:
        """Note that the next samples are not uniform, and say nothing about the bound."""
        self._ledger.note("auditing", None)

    def observe(self, *, has_paid: bool) -> None:
        """Count a sample's answer."""
        if self.is_running:
            self._ledger.count(_RECORD, paid=has_paid, unpaid=not has_paid)
            self._ledger.note("auditing", not has_paid)

    def statement(self) -> Audit:
        record = self._ledger.record(_RECORD)
        return Audit(record.unpaid, _bound_after(record.unpaid, record.paid + 1))
