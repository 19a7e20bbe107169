"""Keep a chain of Bloom filters whose error rates add up to no more than the stated one."""

import io
from collections.abc import Iterable

from pybloom_live import BloomFilter

from .base import Seen


def layer(capacity: int, error_rate: float, number: int) -> tuple[int, float]:
    """Return a layer's capacity and error rate: twice and half those of the one before."""
    return capacity << number, error_rate / (2 << number)


class BloomSeen(Seen):
    """Begins a larger filter whenever the last one is full. Its keys never expire."""

    def __init__(self, capacity: int, error_rate: float, saved: Iterable[bytes] = ()) -> None:
        self._first = capacity, error_rate
        self._layers = [BloomFilter.fromfile(io.BytesIO(blob)) for blob in saved]

    def add(self, key: bytes, max_age: float | None = None) -> bool:
        if key in self:
            return False
        if not self._layers or self._layers[-1].count >= self._layers[-1].capacity:
            self._layers.append(BloomFilter(*layer(*self._first, len(self._layers))))
        self._layers[-1].add(key.hex(), skip_check=True)
        return True

    def __contains__(self, key: bytes) -> bool:
        name = key.hex()
        return any(name in one for one in self._layers)

    def __len__(self) -> int:
        return sum(map(len, self._layers))

    @property
    def has_grown(self) -> bool:
        return len(self._layers) > 1

    def clear(self) -> None:
        self._layers = []

    def dump(self) -> list[bytes]:
        blobs = []
        for one in self._layers:
            one.tofile(buffer := io.BytesIO())
            blobs.append(buffer.getvalue())
        return blobs
