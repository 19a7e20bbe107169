"""Tell a value that a spider puts on every request from one that is half an item."""

from dataclasses import dataclass, field

from .._bounded import Bounded

_PAGES = 3  # whose requests carry one value, which therefore came from none of them
_REQUESTS = 30  # that carry one value, under a name that has had no other
_MAX_VALUES = 10_000


@dataclass(slots=True)
class _Carriers:
    pages: set[int] = field(default_factory=set)
    requests: set[int] = field(default_factory=set)


class Constants:
    """Learns in this process only. Until it has, every value may be half an item."""

    def __init__(self) -> None:
        self._carriers: Bounded[int, _Carriers] = Bounded(_MAX_VALUES)
        self._only_value: Bounded[str, int | None] = Bounded(_MAX_VALUES)

    def has(self, name: str, value: object, url: str, page: str | None) -> bool:
        """Count a request that carries the value, and return whether that is a constant."""
        try:
            text = repr(value)
        except Exception:  # the spider's own class may raise anything
            return False
        if " at 0x" in text:  # an address says nothing of what the object holds
            return False
        key = hash((name, text))
        self._only_value.put(name, key if self._only_value.get(name, key) == key else None)
        carriers = self._carriers.pop(key, None) or _Carriers()
        self._carriers.put(key, carriers)
        if len(carriers.pages) < _PAGES:
            carriers.pages.add(hash(page))
        if len(carriers.requests) < _REQUESTS:
            carriers.requests.add(hash(url))
        is_alone = self._only_value[name] == key and len(carriers.requests) == _REQUESTS
        return is_alone or len(carriers.pages) == _PAGES
