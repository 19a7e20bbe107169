"""Say how often pages change without any row saying so, and when that makes one due."""

import math

from .history import Count, History
from .records import Record

STALE = 0.025  # the chance of a change at which a page is due; on average it is half that
_PRIOR = 0.2  # changes that a shape's rate counts for, beside a page's own: few pages may be busy


def changes_per_round(visits: float, changes: float, rounds: float) -> float:
    """Estimate a rate as Cho and Garcia-Molina do, allowing for changes between two visits.

    >>> round(changes_per_round(visits=100, changes=50, rounds=100), 2)
    0.69
    """
    if not (changes and rounds):
        return 0
    return -math.log((visits - changes + 0.5) / (visits + 0.5)) * visits / rounds


def note_visit(history: History, record: Record, number: int) -> None:
    """Count a visit that no row prompted, as only those are a fair sample."""
    record.watched += (age := number - record.fetched)
    history.count(Count.VISITS, record.shape)
    history.count(Count.ROUNDS, record.shape, by=age)


def note_change(history: History, record: Record) -> None:
    """Count a change that such a visit found, and that no row of its round announced."""
    record.unlisted_changes += 1
    history.count(Count.CHANGES, record.shape)


def is_due(history: History, key: int, record: Record, number: int) -> bool:
    names = Count.VISITS, Count.CHANGES, Count.ROUNDS
    counts = (history.counted(name, record.shape) for name in names)
    if not (of_shape := changes_per_round(*counts)):
        return False
    rate = (record.unlisted_changes + _PRIOR) / (record.watched + _PRIOR / of_shape)
    # Each page has a threshold of its own, so that they do not all fall due in one round.
    threshold = STALE * (0.5 + key % 1000 / 1000)
    return 1 - math.exp(-rate * (number - record.fetched)) >= threshold
