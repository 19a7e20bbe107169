"""Keep caches and counters from growing without end."""

from itertools import islice
from typing import TypeVar

K = TypeVar("K")
V = TypeVar("V")


class Bounded(dict[K, V]):
    """Forgets the older half of its keys when `put` finds it full.

    It is on the path of every request, where the caches of `cachetools` take four to seven times
    as long.
    """

    __slots__ = ("limit",)

    def __init__(self, limit: int) -> None:
        self.limit = limit

    def put(self, key: K, value: V) -> V:
        if len(self) >= self.limit and key not in self:
            for old in list(islice(self, self.limit // 2 + 1)):
                del self[old]
        self[key] = value
        return value
