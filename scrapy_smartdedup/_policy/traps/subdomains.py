"""A domain that answers to any name, and links to new ones without end."""

from __future__ import annotations

from ..._bounded import Bounded
from ..decision import DROP, Decision
from ..._urls.hosts import registrable_domain
from ..._packed import PackedTable
from ..._urls.keys import KEY_BYTES, key_of


class Subdomains:
    """Counted by each worker for itself, within one run."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._admitted = PackedTable(KEY_BYTES)
        self._counts: Bounded[str, int] = Bounded(100_000)

    def refusal(self, host: str) -> Decision | None:
        if host.count(".") < 2 or host[-1].isdigit() or key_of(host) in self._admitted:
            return None
        domain = registrable_domain(host)
        count = self._counts.pop(domain, 0)  # put back last, so that a busy domain is not forgotten
        if self._counts.put(domain, count + 1) > self._limit:
            return Decision(DROP, "subdomains", f"*.{domain}", self._limit)
        self._admitted.put(key_of(host))
        return None
