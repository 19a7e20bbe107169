"""Apply the generic cell rate algorithm, and answer as redis-cell's `CL.THROTTLE` does."""

from typing import NamedTuple

from .._settings.values import Rate
from .._stores.base import Control


class Throttle(NamedTuple):
    """Holds a rate's answer. Times are in seconds."""

    limited: bool
    capacity: int  # the burst, and one
    remaining: int
    retry_after: float  # -1 if the call was let through, or never can be
    reset_after: float  # until the whole capacity is free again


def throttle(control: Control, key: str, rate: Rate, burst: int = 0, cost: int = 1) -> Throttle:
    interval = rate.seconds / rate.limit
    tolerance = interval * (burst + 1)
    moved, ahead = control.advance(key, interval * cost, tolerance)
    remaining = max(int((tolerance - ahead + 1e-5) / interval), 0)
    wait = -1 if moved or cost > burst + 1 else ahead + interval * cost - tolerance
    return Throttle(not moved, burst + 1, min(remaining, burst + 1), wait, ahead)
